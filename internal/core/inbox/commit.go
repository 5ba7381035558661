package inbox

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// commitRoutings stores a batch of events' writes, together with the record that each event was handled.
func (in *Inbox) commitRoutings(tx *db.Tx, batch []*routing) error {
	var targets []string
	for _, r := range batch {
		targets = append(targets, r.router.targets...)
	}
	if err := target.Lock(tx, targets...); err != nil {
		return err
	}
	if err := saveHolds(tx, slicesx.Filter(batch, func(r *routing) bool { return r.hold != notHeld })); err != nil {
		return err
	}
	decided := slicesx.Filter(batch, func(r *routing) bool { return r.hold == notHeld })
	if err := markOutdated(tx.Reader, decided); err != nil {
		return err
	}
	decided = slicesx.Filter(decided, func(r *routing) bool { return !r.isOutdated })
	changes, err := in.carryOut(tx, decided)
	if err != nil {
		return err
	}
	if err := in.closeEvents(tx, decided, changes); err != nil {
		return err
	}
	return wakeNextHeld(tx, batch)
}

// markOutdated finds the routings that must be decided again. Their events stay due, so the next pass does that.
func markOutdated(reader db.Reader, batch []*routing) error {
	var keys []stateKey
	for _, r := range batch {
		for _, d := range r.decisions {
			keys = append(keys, d.stateKey())
			if d.parent != "" {
				keys = append(keys, d.parentKey())
			}
		}
	}
	states, err := loadStates(reader, keys...)
	if err != nil {
		return err
	}
	overtaking, err := findOvertaking(reader, batch)
	if err != nil {
		return err
	}
	changing := map[stateKey]bool{} // by the routings before this one in the batch
	hasMoved := func(key stateKey, before route.State) bool { return changing[key] || !states[key].Agrees(before) }
	events := map[int64]bool{}
	for _, r := range batch {
		r.isOutdated = overtaking[r.event.ID] || events[r.event.ID]
		for _, d := range r.decisions {
			r.isOutdated = r.isOutdated || hasMoved(d.stateKey(), d.facts.State) || d.parent != "" && hasMoved(d.parentKey(), d.facts.Parent)
		}
		if r.isOutdated {
			continue
		}
		events[r.event.ID] = true
		for _, d := range r.decisions {
			changing[d.stateKey()] = true
		}
	}
	return nil
}

// findOvertaking returns the ids of follow-ups whose parent has only just arrived, and which would pass an
// earlier event that waited for the same parent, as a refund might pass its payment.
func findOvertaking(reader db.Reader, batch []*routing) (map[int64]bool, error) {
	var rows db.Rows
	for _, r := range batch {
		if r.retry == nil && slices.ContainsFunc(r.decisions, func(d *decision) bool { return d.parent != "" && d.delivers() }) {
			rows = append(rows, []any{r.event.ID, r.event.OrderKey, r.event.Target, atOnce})
		}
	}
	// The + 0 keeps the databases off the index of due events, which may hold a whole backlog.
	ids, err := db.Column[int64](reader.QueryEach(`
		SELECT CAST($1 AS BIGINT) FROM events WHERE order_key = $2 AND id < $1 AND target = $3 AND due_at + 0 = $4 LIMIT 1`, rows))
	if err != nil {
		return nil, fmt.Errorf("look for earlier events that have been woken: %w", err)
	}
	overtaking := map[int64]bool{}
	for _, id := range ids {
		overtaking[id] = true
	}
	return overtaking, nil
}
