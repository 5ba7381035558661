package inbox

import (
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Events that share an order key are routed one at a time, in order. An event that cannot be finished yet is held,
// and so are the later events of its key. That takes them off the list of due events, where they would crowd out other keys'.
//
// The first held event of a key is always due, waiting for a read, or waiting out a failure. Each event that finishes wakes the next.

// hold is why an event is held.
type hold string

const (
	notHeld       hold = ""
	forRead       hold = "read"    // it is woken when its reads have been answered
	behindEarlier hold = "turn"    // it is woken when the events before it have been routed
	afterFailure  hold = "failure" // the database refused its result, so it is tried again after failureWait
)

const failureWait = time.Minute

// heldEvent is the first held event of an order key.
type heldEvent struct {
	id       int64
	orderKey string
	hold     hold
}

const selectFirstHeld = `SELECT id, order_key, hold FROM events WHERE target = $1 AND order_key = $2 AND hold <> '' ORDER BY id LIMIT 1`

func (h *heldEvent) columns() []any { return []any{&h.id, &h.orderKey, &h.hold} }

// schedule returns a routing for the first due event of each order key, and one that holds any event that is behind a held one.
// The other events of a key stay due, unless the pass is full. They are then held too, so that one busy key cannot fill every pass.
func (rt *router) schedule(reader db.Reader, due []*Event, isFull bool) ([]*routing, error) {
	first := map[string]*Event{}
	var keys db.Rows
	for _, e := range due {
		if first[e.OrderKey] == nil {
			keys = append(keys, []any{rt.name, e.OrderKey})
		}
		if earlier := first[e.OrderKey]; earlier == nil || e.ID < earlier.ID {
			first[e.OrderKey] = e
		}
	}
	held, err := db.All(reader.QueryEach(selectFirstHeld, keys), (*heldEvent).columns)
	if err != nil {
		return nil, fmt.Errorf("find the events that are held: %w", err)
	}
	firstHeld := map[string]int64{}
	for _, h := range held {
		firstHeld[h.orderKey] = h.id
	}

	var routings []*routing
	for _, e := range due {
		heldID, keyHasHeld := firstHeld[e.OrderKey]
		r := &routing{router: rt, event: e, keyHasHeld: keyHasHeld}
		switch {
		case keyHasHeld && heldID < e.ID, first[e.OrderKey] != e && isFull:
			r.hold = behindEarlier
		case first[e.OrderKey] != e:
			continue
		}
		routings = append(routings, r)
	}
	return routings, nil
}

// saveHolds holds events, and stores the reads that they wait for.
func saveHolds(tx *db.Tx, batch []*routing) error {
	err := tx.ExecEach(`UPDATE events SET hold = $2, due_at = $3 WHERE id = $1`, db.RowsOf(batch, func(r *routing) []any {
		if r.hold == afterFailure {
			return []any{r.event.ID, r.hold, time.Now().Add(failureWait)}
		}
		return []any{r.event.ID, r.hold, whenWoken}
	}))
	if err != nil {
		return fmt.Errorf("hold events: %w", err)
	}
	return requestReads(tx, slicesx.Filter(batch, func(r *routing) bool { return r.hold == forRead }))
}

// wakeNextHeld makes the first held event of each routing's order key due, if it was only waiting for earlier events.
func wakeNextHeld(tx *db.Tx, batch []*routing) error {
	keys := map[*router]map[string]bool{}
	for _, r := range batch {
		if !r.keyHasHeld && r.hold != behindEarlier {
			continue
		}
		if keys[r.router] == nil {
			keys[r.router] = map[string]bool{}
		}
		keys[r.router][r.event.OrderKey] = true
	}
	for rt, orderKeys := range keys {
		var rows db.Rows
		for key := range orderKeys {
			rows = append(rows, []any{rt.name, key})
		}
		held, err := db.All(tx.QueryEach(selectFirstHeld, rows), (*heldEvent).columns)
		if err != nil {
			return fmt.Errorf("find the next held events: %w", err)
		}
		var next []int64
		for _, h := range held {
			if h.hold == behindEarlier {
				next = append(next, h.id)
			}
		}
		if err := rt.makeDue(tx, next); err != nil {
			return err
		}
	}
	return nil
}
