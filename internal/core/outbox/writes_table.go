package outbox

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// SelectWrites begins a query whose rows can be read with Write.Columns. Outside this package, it is for package report alone.
const SelectWrites = `
	SELECT id, target, key, key_minted, origin, traceparent, priority, order_key, accepted_at,
	       operation, subject, safety, demand, state, reason, request_id, fence, attempts, failures,
	       key_renewals, ambiguous, forgotten, refused, checking, blocked, blocking, erase, waiter,
	       key_sent_at, settles_at, due_at, expires_at, ended_at, batch, job
	FROM writes `

// Columns returns where to scan a row of SelectWrites.
func (w *Write) Columns() []any {
	return []any{
		&w.ID, &w.Target, &w.Key, &w.KeyMinted, &w.Origin, &w.Traceparent, &w.Priority, &w.orderKey, &w.AcceptedAt,
		&w.Operation, &w.Subject, &w.Safety, db.JSON{Of: &w.demand}, &w.State, &w.Reason, &w.RequestID, &w.Fence, &w.Attempts, &w.failures,
		&w.keyRenewals, &w.ambiguous, &w.keyForgotten, &w.refused, &w.checking, &w.blocked, &w.blocking, &w.erase, &w.waiter,
		&w.keySentAt, &w.settlesAt, &w.DueAt, &w.expiresAt, &w.EndedAt, &w.batch, db.JSON{Of: &w.Job},
	}
}

// Load returns a write without its history.
func Load(r db.Reader, id int64) (*Write, error) {
	var w Write
	err := r.Query(SelectWrites+`WHERE id = $1`, id).Scan(w.Columns()...)
	if errors.Is(err, db.ErrNoRows) {
		return nil, usererr.New(usererr.ErrNotFound, "there is no write %d", id)
	} else if err != nil {
		return nil, fmt.Errorf("read write %d: %w", id, err)
	}
	return &w, nil
}

// LaterWritesOfSubject returns the writes with the same target and subject that came after one, newest first. It leaves out
// those that have failed or been cancelled.
func LaterWritesOfSubject(r db.Reader, w *Write) ([]Write, error) {
	// The || keep the databases on the index of subjects.
	later, err := db.All(r.Query(SelectWrites+`WHERE subject = $1 AND id > $2 AND target || '' = $3 AND state || '' NOT IN ('failed', 'cancelled') ORDER BY id DESC`,
		w.Subject, w.ID, w.Target), (*Write).Columns)
	if err != nil {
		return nil, fmt.Errorf("find the writes after write %d: %w", w.ID, err)
	}
	return later, nil
}

// LoadAll returns some writes by their ids, and leaves out any that does not exist.
func LoadAll(r db.Reader, ids []int64) (map[int64]*Write, error) {
	all, err := db.All(r.QueryEach(SelectWrites+`WHERE id = $1`, db.Values(ids)), (*Write).Columns)
	if err != nil {
		return nil, fmt.Errorf("read writes: %w", err)
	}
	byID := make(map[int64]*Write, len(all))
	for i := range all {
		byID[all[i].ID] = &all[i]
	}
	return byID, nil
}

// nowAsStored returns the present time as the database will give it back, so that a write in memory equals the stored write.
func nowAsStored() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// save stores the progress of some writes, and does all that follows from an ending.
func (o *Outbox) save(tx *db.Tx, writes ...*Write) error {
	for _, w := range writes {
		if w.State == Queued {
			o.wakeFeeder(tx, w.Target)
		} else if w.State.Ended() && w.EndedAt.IsZero() {
			w.EndedAt, w.DueAt = nowAsStored(), time.Time{}
			tx.OnCommit(func() { o.announceEnd(w) })
			tx.Signal(signalEnded, strconv.FormatInt(w.ID, 10))
		}
	}
	// The operation enters an index only once the write is a dead letter, and an earlier release may have stored it too long for that.
	err := tx.ExecEach(`
		UPDATE writes SET state = $2, reason = $3, request_id = $4, failures = $5, key_renewals = $6, ambiguous = $7, forgotten = $8,
		       refused = $9, checking = $10, waiter = $11, key_sent_at = $12, settles_at = $13, due_at = $14, expires_at = $15,
		       ended_at = $16, batch = $17, queue = $18, cause = $19, operation = $20
		WHERE id = $1`, db.RowsOf(writes, func(w *Write) []any {
		return []any{
			w.ID, w.State, w.Reason, w.RequestID, w.failures, w.keyRenewals, w.ambiguous, w.keyForgotten,
			w.refused, w.checking, w.waiter, w.keySentAt, w.settlesAt, w.DueAt, w.expiresAt,
			w.EndedAt, w.batch, w.queue(), w.Cause(), db.Shorten(w.Operation),
		}
	}))
	if err != nil {
		return fmt.Errorf("store the progress of writes: %w", err)
	}
	if err := saveJobs(tx, slicesx.Filter(writes, func(w *Write) bool { return w.Job != nil })); err != nil {
		return err
	}
	return o.afterEnding(tx, slicesx.Filter(writes, func(w *Write) bool { return w.State.Ended() }))
}

// afterEnding lets the writes behind some ended ones go, tells the makers of Waybill's own, and erases any that is due for that.
func (o *Outbox) afterEnding(tx *db.Tx, ended []*Write) error {
	if err := o.leaveOrderKeys(tx, ended); err != nil {
		return err
	}
	var endings []Ending
	for _, w := range slicesx.Filter(ended, (*Write).isOwn) {
		endings = append(endings, Ending{Write: w, Reply: w.reply, FoundID: w.foundID})
	}
	if len(endings) > 0 {
		if err := o.parts.OnEnd(tx, endings); err != nil {
			return fmt.Errorf("tell routes of their writes: %w", err)
		}
	}
	for _, w := range slicesx.Filter(ended, func(w *Write) bool { return w.erase }) {
		if err := o.Erase(tx, w.ID); err != nil {
			return err
		}
	}
	return nil
}
