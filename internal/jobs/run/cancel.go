package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
)

// Cancel ends a run of rows permanently, and cancels its writes that have not been sent. It undoes nothing. If
// Cancel is interrupted, calling it again does the rest.
func (r *Runner) Cancel(ctx context.Context, id int64, decision outbox.Attribution) error {
	var run *Run
	err := r.db.Write(ctx, func(tx *db.Tx) (err error) {
		run, err = loadLocked(tx, id)
		if err != nil {
			return err
		}
		if run.State == Done {
			return usererr.New(usererr.ErrConflict, "run %d is done, so there is nothing to cancel", id)
		}
		if run.State == Cancelled { // it keeps the name of whoever cancelled it first
			return nil
		}
		r.wakeOnCommit(tx)
		// Raising the revision keeps an iteration in progress from committing. A run that had already stopped keeps
		// its ended_at, because a later time would make it outdate the plans that were made since.
		return tx.Exec(`
			UPDATE runs SET state = 'cancelled', reason = $2, ended_at = COALESCE(NULLIF(ended_at, 0), $3), steps = steps + 1
			WHERE id = $1`, id, "cancelled by "+decision.Actor, time.Now())
	})
	if err != nil {
		return err
	}
	r.notifyWaiters()
	for {
		rows, err := r.PendingRows(ctx, id, 0, ChunkSize)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return r.clearSpills(ctx, run)
		}
		err = r.db.Write(ctx, func(tx *db.Tx) error {
			if err := target.Lock(tx, run.Target); err != nil {
				return err
			}
			for i := range rows {
				if err := rows[i].cancelWrites(tx, r.outbox, decision); err != nil {
					return err
				}
			}
			return SaveRows(tx, id, rows)
		})
		if err != nil {
			return err
		}
	}
}

// cancelWrites cancels a row's queued writes, and ends the row according to how far its writes had got.
func (row *Row) cancelWrites(tx *db.Tx, o *outbox.Outbox, decision outbox.Attribution) error {
	states := map[outbox.State]bool{}
	for _, id := range slices.Backward(row.Writes) {
		w, err := o.CancelQueued(tx, id, decision)
		if err != nil {
			return err
		}
		states[w.State] = true
	}
	switch {
	case states[outbox.Queued] || states[outbox.Sending] || states[outbox.InDoubt]: // One that is still queued has a job running.
		row.End(InDoubt, fmt.Sprint("it was under way when the run was cancelled; see the writes ", row.Writes))
	case states[outbox.Failed] || states[outbox.Done] && len(states) > 1:
		row.End(Unapplied, fmt.Sprint("not all of it was written when the run was cancelled; see the writes ", row.Writes))
	case states[outbox.Done]:
		row.End(row.Result, "the run was cancelled after its writes, and before any that would follow them")
	default:
		row.End(Skipped, "the run was cancelled")
	}
	return nil
}

func (r *Runner) clearSpills(ctx context.Context, run *Run) error {
	names, err := db.Column[string](r.db.Read(ctx).Query(`SELECT DISTINCT shelf FROM shelves WHERE run_id = $1`, run.ID))
	if err != nil {
		return fmt.Errorf("list the working data of run %d: %w", run.ID, err)
	}
	for _, name := range names {
		if err := NewSpill[struct{}](r, run, name).Clear(ctx); err != nil {
			return err
		}
	}
	return nil
}
