package reconcile

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// FindingKind is how the two sides differ.
type FindingKind string

// The kinds of finding. The last four concern a route's destination.
const (
	NeverHeard   FindingKind = "never_heard"
	Behind       FindingKind = "behind"
	Deleted      FindingKind = "deleted"
	NotDelivered FindingKind = "not_delivered" // though its webhook was received
	TooOld       FindingKind = "too_old"       // paid, cancelled or fulfilled since the route started, and skipped as made before
	AlreadyThere FindingKind = "already_there" // missed by the route, and not sent, as the destination lists it
	AbsentThere  FindingKind = "absent_there"
	ThereTwice   FindingKind = "there_twice"
	DiffersThere FindingKind = "differs_there"
)

// Status is what was done about a finding.
type Status string

// The statuses of a finding.
const (
	Repaired Status = "repaired" // an event was stored that makes up for it
	Open     Status = "open"     // it needs a person, and every run looks at it again
	Reported Status = "reported" // nothing can be done, and it is not reported again
	Found    Status = "found"    // by a dry run
)

// Finding is one difference.
type Finding struct {
	ID       int64
	Kind     FindingKind
	Resource string
	Route    string // empty if it concerns no one route
	Status   Status
	Detail   string
	EventID  int64 // of the repair
	// LostEventID is the event that a person may send again, as the destination no longer lists its record, or 0.
	LostEventID int64

	orderKey string // what to look up in the shop to check it again; empty if that would not tell
}

// addFinding queues a finding, to be stored once the iteration's repairs have their ids.
func (rc *reconciliation) addFinding(f Finding, eventID *int64) {
	if rc.DryRun {
		f.Status = Found
	}
	rc.findings = append(rc.findings, func(tx *db.Tx) error {
		if eventID != nil {
			f.EventID = *eventID
		}
		err := tx.Exec(`
			INSERT INTO findings (run_id, kind, resource, line, route, status, detail, event_id, lost_event_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT DO NOTHING`, rc.runID, f.Kind, f.Resource, f.orderKey, f.Route, f.Status, f.Detail, f.EventID, f.LostEventID)
		if err != nil {
			return fmt.Errorf("store a finding on %s: %w", f.Resource, err)
		}
		return nil
	})
}

// findDeadLetters is the stage that reports the routes' dead letters. It reads them from storage, since a write
// can fail long after its resource last changed, or for a resource that the shop no longer lists.
func (rc *reconciliation) findDeadLetters(ctx context.Context) error {
	dead, err := rc.Inbox.DeadLetters(ctx, rc.Target, rc.AfterWrite, shopify.PageSize)
	if err != nil {
		return fmt.Errorf("read the routes' dead letters: %w", err)
	}
	if len(dead) == 0 {
		rc.enter(stageRecheck)
	}
	for _, d := range dead {
		rc.AfterWrite = d.WriteID
		if rc.compares(shopify.Kind(d.Kind)) {
			rc.addFinding(Finding{Kind: NotDelivered, Resource: d.Resource, Route: d.Route, Status: Open,
				Detail: fmt.Sprintf("write %d is %s; retry or resolve it", d.WriteID, d.State)}, nil)
		}
	}
	return nil
}

// Findings returns up to limit of a run's findings with ids above after.
func (r *Reconciler) Findings(ctx context.Context, runID, after int64, limit int) ([]Finding, error) {
	findings, err := db.All(r.DB.Read(ctx).Query(`
		SELECT id, kind, resource, route, status, detail, event_id, lost_event_id, line FROM findings WHERE run_id = $1 AND id > $2 ORDER BY id LIMIT $3`, runID, after, limit),
		func(f *Finding) []any {
			return []any{&f.ID, &f.Kind, &f.Resource, &f.Route, &f.Status, &f.Detail, &f.EventID, &f.LostEventID, &f.orderKey}
		})
	if err != nil {
		return nil, fmt.Errorf("read the findings of run %d: %w", runID, err)
	}
	return findings, nil
}

// Tally counts a run's findings.
type Tally struct {
	Total, Repaired, Open int
}

const tallyColumns = `COUNT(*), COUNT(*) FILTER (WHERE status = 'repaired'), COUNT(*) FILTER (WHERE status = 'open')`

// Tally counts a run's findings so far.
func (r *Reconciler) Tally(ctx context.Context, runID int64) (t Tally, err error) {
	err = r.DB.Read(ctx).Query(`SELECT `+tallyColumns+` FROM findings WHERE run_id = $1`, runID).Scan(&t.Total, &t.Repaired, &t.Open)
	if err != nil {
		return t, fmt.Errorf("count the findings of run %d: %w", runID, err)
	}
	return t, nil
}
