package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// A restore loses the routes' states from after its backup. Until reconciliation has made them again, an
// event about an older resource may be one whose write was sent in the meantime. Such a write is marked as possibly sent.

// afterReconciling is how much longer that holds, for a resource that changed as it was being listed.
const afterReconciling = 24 * time.Hour

// doubtWithoutPoll is how long that holds for a REST target's records, where no poll shows which of them existed.
const doubtWithoutPoll = 7 * 24 * time.Hour

var untilReconciled = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// DistrustRouteStates records that every route may have sent more than its states tell.
func DistrustRouteStates(tx *db.Tx) error {
	if err := tx.Exec(`UPDATE polls SET doubts_until = $1`, untilReconciled); err != nil {
		return err
	}
	return tx.Exec(`UPDATE routes SET doubts_until = $1`, untilReconciled)
}

// Reconciled records that a route has been given all changes up to a time.
func Reconciled(tx *db.Tx, routeName string, upTo time.Time) error {
	if later, err := db.LostPeriodsAfter(tx.Reader, upTo); err != nil || len(later) > 0 {
		return err
	}
	return tx.Exec(`UPDATE routes SET doubts_until = $3 WHERE name = $1 AND doubts_until = $2`,
		routeName, untilReconciled, time.Now().Add(afterReconciling))
}

// Polled records that a poll has stored all changes up to a time. If that is past the last restore,
// its records stay in doubt only for the margin, which covers one that changed as it was being listed.
func Polled(tx *db.Tx, sourceName, poll string, upTo time.Time, margin time.Duration) error {
	if later, err := db.LostPeriodsAfter(tx.Reader, upTo); err != nil || len(later) > 0 {
		return err
	}
	return tx.Exec(`UPDATE polls SET doubts_until = $4 WHERE target = $1 AND name = $2 AND doubts_until = $3`,
		sourceName, poll, untilReconciled, time.Now().Add(margin))
}

// firstRequest is a write that has just got its first request.
type firstRequest struct {
	writeID   int64
	event     *route.Event
	route     *route.Route
	createdAt time.Time // of the resource; zero if it is not known
}

// markWritesFromBeforeARestore marks each of some writes as possibly sent, if its cause is from before a restore.
func (in *Inbox) markWritesFromBeforeARestore(tx *db.Tx, writes []firstRequest) error {
	writes = slicesx.Filter(writes, func(w firstRequest) bool { return !w.event.Forced && w.route.Deliver != route.Latest })
	if len(writes) == 0 {
		return nil
	}
	restores, err := db.LostPeriodsAfter(tx.Reader, time.Time{})
	if err != nil || len(restores) == 0 {
		return err
	}
	for _, w := range writes {
		if err := in.markIfFromBeforeARestore(tx, w, restores); err != nil {
			return fmt.Errorf("check event %d against the restores: %w", w.event.ID, err)
		}
	}
	return nil
}

func (in *Inbox) markIfFromBeforeARestore(tx *db.Tx, w firstRequest, restores []db.LostPeriod) error {
	e := w.event
	// A REST target does not say when a record was made, and a poll does not say when one with no time changed.
	if w.route.HasRESTSource && (w.route.Deliver == route.Once || e.IsUntimed && e.Via == route.Poll) {
		since, err := recordInDoubtSince(tx.Reader, w, restores)
		if err != nil {
			return err
		}
		if !since.IsZero() {
			return in.parts.Outbox.MarkPossiblySent(tx, w.writeID, since)
		}
	}
	earliest := e.ChangedAt
	if w.route.Deliver == route.Once && !w.createdAt.IsZero() {
		earliest = w.createdAt
	}
	periods, err := db.LostPeriodsAfter(tx.Reader, earliest)
	if err != nil || len(periods) == 0 {
		return err
	}
	var until time.Time
	if err := tx.Query(`SELECT doubts_until FROM routes WHERE id = $1`, w.route.ID).Scan(&until); err != nil || e.ChangedAt.After(until) {
		return err
	}
	if earliest.Before(periods[0].TakenAt) {
		earliest = periods[0].TakenAt
	}
	return in.parts.Outbox.MarkPossiblySent(tx, w.writeID, earliest)
}

// recordInDoubtSince returns the time from which a REST target's record may have been sent, or zero if it came after the doubt had ended.
func recordInDoubtSince(r db.Reader, w firstRequest, restores []db.LostPeriod) (since time.Time, err error) {
	e := w.event
	var pollUntil time.Time // It stays zero unless the poll was running at the time of the backup.
	err = r.Query(`SELECT doubts_until FROM polls WHERE target = $1 AND name = $2`, w.route.From, e.Kind).Scan(&pollUntil)
	if err := db.Optional(err); err != nil || !pollUntil.IsZero() && e.ReceivedAt.After(pollUntil) {
		return since, err
	}
	recent := slices.IndexFunc(restores, func(p db.LostPeriod) bool { return e.ReceivedAt.Before(p.RestoredAt.Add(doubtWithoutPoll)) })
	switch {
	case recent >= 0:
		since = restores[recent].TakenAt
	case !pollUntil.IsZero() && e.Via == route.Poll: // The poll has been paused or failing ever since.
		since = restores[len(restores)-1].TakenAt
	}
	return since, nil
}
