package dashboard

import (
	"fmt"

	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

// remedyLink returns the link to the form that carries a remedy out, or nil if there is no remedy.
func remedyLink(r *reconcile.Remedy) *namedLink {
	switch {
	case r == nil:
		return nil
	case r.EventID != 0:
		return &namedLink{"Send it again", link(fmt.Sprintf("/events/%d/send-again", r.EventID), "route", r.Route)}
	}
	return &namedLink{"Decide whether to send it", link("/unsent-record", "route", r.Route, "resource", r.Resource, "only", r.Only)}
}

// remediesOfRows returns the remedies of a run's rows, by row number. Only a backfill's rows for a once route
// have any. Another kind of route sends the record at its next change, whatever a person has said of it.
func (d *Dashboard) remediesOfRows(summary runSummary, rows []run.Row) map[int]*reconcile.Remedy {
	if summary.Kind != reconcile.BackfillKind || !summary.is(run.Held, run.Done) {
		return nil
	}
	remedies := map[int]*reconcile.Remedy{}
	for _, row := range rows {
		remedy := reconcile.RemedyOfRow(row)
		if remedy == nil {
			continue
		}
		if r := d.Config().Routes[remedy.Route]; r != nil && r.Deliver == route.Once {
			remedies[row.Number] = remedy
		}
	}
	return remedies
}

// requestedRoutes returns the route that a form's address names, and then its follow-ups.
func (d *Dashboard) requestedRoutes(v *pageRequest) ([]*route.Route, error) {
	return d.Inbox.WithFollowUps(v.URL.Query().Get("route"))
}
