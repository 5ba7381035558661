package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
)

// FindingInRun is a finding, with the run that made it.
type FindingInRun struct {
	Finding
	RunID  int64
	Target string
	At     time.Time
	Latest bool // no later run has finished, so if it is open it still stands
}

// FindingsAbout returns up to limit of the newest findings on a resource, in any shop.
func (r *Reconciler) FindingsAbout(ctx context.Context, resource string, limit int) ([]FindingInRun, error) {
	findings, err := db.All(r.DB.Read(ctx).Query(`
		SELECT f.id, f.kind, f.resource, f.route, f.status, f.detail, f.event_id, f.lost_event_id, f.line, r.id, r.target, r.created_at,
		       NOT EXISTS (SELECT 1 FROM runs later JOIN reconciliations ON reconciliations.target = later.target AND last_run_id = later.id
		                   WHERE later.kind = r.kind AND later.name = r.name AND later.id > r.id)
		FROM findings f JOIN runs r ON r.id = f.run_id WHERE f.resource = $1 ORDER BY f.id DESC LIMIT $2`, resource, limit),
		func(m *FindingInRun) []any {
			return []any{&m.ID, &m.Kind, &m.Resource, &m.Route, &m.Status, &m.Detail, &m.EventID, &m.LostEventID, &m.orderKey, &m.RunID, &m.Target, &m.At, &m.Latest}
		})
	if err != nil {
		return nil, fmt.Errorf("read the findings on %s: %w", resource, err)
	}
	return findings, nil
}

// Search is like FindingsAbout, but takes a global id or the bare number of any kind of record that is reconciled.
func (r *Reconciler) Search(ctx context.Context, id string, limit int) (found []FindingInRun, err error) {
	for _, kind := range kinds {
		if resource, valid := kind.ParseID(id); valid {
			more, err := r.FindingsAbout(ctx, resource, limit)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
	}
	return found, nil
}
