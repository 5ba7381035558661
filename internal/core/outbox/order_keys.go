package outbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Writes that share an order key are sent one at a time, in the order in which they were accepted.
//
// A write takes a turn, a row of the table turns, under each of its keys. It is blocked while any of those keys has an earlier
// turn that is still open. All of a write's turns are taken at once, so writes cannot wait for each other in a circle.
// A turn that has closed may still hold its key for a time, because an attempt of its write could yet land.

// Unordered is the order key of a write that waits for no other.
const Unordered = "none"

// orderKeys returns a write's keys as they are stored.
func orderKeys(w *Write, plan provider.Plan) []string {
	var keys []string
	switch w.orderKey {
	case Unordered:
	case "":
		keys = slices.Clone(plan.Resources)
	default:
		keys = []string{w.orderKey}
	}
	for i, key := range keys {
		keys[i] = storedOrderKey(key)
	}
	return keys
}

// storedOrderKey replaces a long key with its digest, since an index entry has a size limit.
func storedOrderKey(key string) string {
	if len(key) > MaxKey {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return key
}

// joinOrderKeys gives writes that are not blocked the last turn under each of their keys. It
// notes in each Write whether that blocks it or puts it off.
func joinOrderKeys(tx *db.Tx, writes ...plannedWrite) error {
	var turns db.Rows
	ordered := map[int64]*Write{}
	for _, w := range writes {
		for _, key := range orderKeys(w.Write, w.plan) {
			turns, ordered[w.ID] = append(turns, []any{w.ID, w.Target, key}), w.Write
		}
	}
	if err := tx.ExecEach(`INSERT INTO turns (write_id, target, order_key) VALUES ($1, $2, $3)`, turns); err != nil {
		return fmt.Errorf("store order keys: %w", err)
	}
	positions, err := loadPositions(tx.Reader, slices.Collect(maps.Keys(ordered)))
	if err != nil {
		return err
	}
	waiting := slicesx.Filter(positions, func(p position) bool { return p.blocked || !p.heldUntil.IsZero() })
	for _, p := range waiting {
		w := ordered[p.writeID]
		w.blocked = p.blocked
		if p.heldUntil.After(w.DueAt) {
			w.DueAt = p.heldUntil
		}
	}
	return savePositions(tx, waiting)
}

// position is whether, and from when, a write's order keys let it go.
type position struct {
	writeID   int64
	blocked   bool
	heldUntil time.Time
}

func loadPositions(r db.Reader, ids []int64) ([]position, error) {
	now := time.Now()
	positions, err := db.All(r.QueryEach(`
		SELECT CAST($1 AS BIGINT), EXISTS (
			SELECT 1 FROM turns mine WHERE mine.write_id = $1 AND (
				SELECT ahead.id FROM turns ahead
				WHERE ahead.target = mine.target AND ahead.order_key = mine.order_key AND ahead.open = TRUE AND ahead.write_id <> $1
				ORDER BY ahead.id LIMIT 1
			) < mine.id
		), (
			SELECT MAX((
				SELECT MAX(other.held_until) FROM turns other
				WHERE other.target = mine.target AND other.order_key = mine.order_key AND other.held_until > 0 AND other.held_until > $2 AND other.write_id <> $1
			)) FROM turns mine WHERE mine.write_id = $1
		)`, db.RowsOf(ids, func(id int64) []any { return []any{id, now} })),
		func(p *position) []any { return []any{&p.writeID, &p.blocked, &p.heldUntil} })
	if err != nil {
		return nil, fmt.Errorf("find the writes ahead on order keys: %w", err)
	}
	return positions, nil
}

func savePositions(tx *db.Tx, positions []position) error {
	err := tx.ExecEach(`
		UPDATE writes SET blocked = $2, due_at = CASE WHEN due_at > $3 THEN due_at ELSE $3 END
		WHERE id = $1 AND (blocked <> $2 OR due_at < $3)`,
		db.RowsOf(positions, func(p position) []any { return []any{p.writeID, p.blocked, p.heldUntil} }))
	if err != nil {
		return fmt.Errorf("block or unblock writes: %w", err)
	}
	return nil
}

// updatePositions blocks or unblocks queued writes after a change to the turns ahead of them.
func updatePositions(tx *db.Tx, ids ...int64) error {
	positions, err := loadPositions(tx.Reader, ids)
	if err != nil {
		return err
	}
	return savePositions(tx, positions)
}

// turnState is what a write's turns should be.
type turnState struct {
	writeID   int64
	open      bool
	heldUntil time.Time
}

// turnsAfterEnding returns the state of an ended write's turns. They let the writes behind
// it go, though not while an attempt of it could still land on top of those.
func turnsAfterEnding(w *Write) turnState {
	state := turnState{writeID: w.ID, open: w.blocking && w.State.Dead(), heldUntil: w.settlesAt}
	if w.State == Done && w.Safety == provider.Keyed {
		state.heldUntil = time.Time{} // The target would take a late attempt for a repeat, and do nothing.
	}
	return state
}

// leaveOrderKeys closes the turns of writes that have ended.
func (o *Outbox) leaveOrderKeys(tx *db.Tx, ended []*Write) error {
	var states []turnState
	for _, w := range ended {
		if err := o.releaseWaitersForSetup(tx, w); err != nil {
			return err
		}
		// A write's subject is the first of its default keys, so one with neither has no turns.
		if w.Subject != "" || w.orderKey != "" {
			states = append(states, turnsAfterEnding(w))
		}
	}
	return o.setTurns(tx, states...)
}

// setTurns opens or closes writes' turns where they stand, and blocks or unblocks the next write under each key.
func (o *Outbox) setTurns(tx *db.Tx, states ...turnState) error {
	type turn struct {
		id, writeID      int64
		target, orderKey string
	}
	changed, err := db.All(tx.QueryEach(`UPDATE turns SET open = $2, held_until = $3 WHERE write_id = $1 RETURNING id, write_id, target, order_key`,
		db.RowsOf(states, func(s turnState) []any { return []any{s.writeID, s.open, s.heldUntil} })),
		func(t *turn) []any { return []any{&t.id, &t.writeID, &t.target, &t.orderKey} })
	if err != nil {
		return fmt.Errorf("open or close turns: %w", err)
	}
	next, err := db.All(tx.QueryEach(`
		SELECT write_id, target FROM turns WHERE target = $1 AND order_key = $2 AND open = TRUE AND id > $3 AND write_id <> $4 ORDER BY id LIMIT 1`,
		db.RowsOf(changed, func(t turn) []any { return []any{t.target, t.orderKey, t.id, t.writeID} })),
		func(t *turn) []any { return []any{&t.writeID, &t.target} })
	if err != nil {
		return fmt.Errorf("find the next writes on order keys: %w", err)
	}
	followers := map[int64]bool{}
	for _, t := range next {
		followers[t.writeID] = true
		o.wakeFeeder(tx, t.target)
	}
	return updatePositions(tx, slices.Collect(maps.Keys(followers))...)
}

// reopenTurns gives a dead letter that is retried its old places back.
func (o *Outbox) reopenTurns(tx *db.Tx, w *Write) error {
	if err := o.setTurns(tx, turnState{writeID: w.ID, open: true, heldUntil: w.settlesAt}); err != nil {
		return err
	}
	return updatePositions(tx, w.ID)
}

// retakeTurns gives a dead letter that is retried the last turn under each of its keys.
func retakeTurns(tx *db.Tx, w *Write, plan provider.Plan) error {
	if err := tx.Exec(`DELETE FROM turns WHERE write_id = $1`, w.ID); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE writes SET blocked = FALSE WHERE id = $1`, w.ID); err != nil {
		return err
	}
	w.blocked = false
	return joinOrderKeys(tx, plannedWrite{Write: w, plan: plan})
}

// laterWriteThatMayHaveLanded returns a write that came after this one under one of its order
// keys and has, or may have, taken effect. It returns 0 if there is none.
func laterWriteThatMayHaveLanded(r db.Reader, id int64) (later int64, err error) {
	err = r.Query(`
		SELECT w.id FROM turns mine
		JOIN turns behind ON behind.target = mine.target AND behind.order_key = mine.order_key AND behind.id > mine.id
		JOIN writes w ON w.id = behind.write_id
		WHERE mine.write_id = $1 AND w.id <> $1 AND (w.state IN ('sending', 'done') OR w.ambiguous)
		LIMIT 1`, id).Scan(&later)
	return later, db.Optional(err)
}
