package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

// An undo is a sync whose rows come from an earlier sync of its series, in place of a file. This file holds what the
// undos of both kinds of sync share.

// QueueUndo stores a run that reverses a sync, and returns its id. It refuses a sync that cannot be undone.
func (r *Runner) QueueUndo(ctx context.Context, origin string, sync *Run, input any) (int64, error) {
	if err := sync.checkUndoable(); err != nil {
		return 0, err
	}
	return r.Queue(ctx, Run{Target: sync.Target, Kind: sync.Kind, Name: sync.Name, Origin: origin, FileName: sync.FileName, Undoes: sync.ID}, input)
}

func (r *Run) checkUndoable() error {
	var why string
	switch {
	case r.Undoes != 0:
		why = fmt.Sprintf("it is itself an undo; to have the changes of run %d again, sync its file again", r.Undoes)
	case r.isDryRun():
		why = "it is a dry run, which changes nothing"
	case r.State == Held:
		why = fmt.Sprintf("it is held, and has changed nothing; `waybill runs cancel %d` drops its plan", r.ID)
	case r.State == Running || r.State == Failed:
		why = fmt.Sprintf("it has not finished, and could still write; end it first with `waybill runs cancel %d`", r.ID)
	case r.State == expired:
		why = "it is past its retention, and is being removed"
	case r.FileName == "":
		why = "an earlier release made it, and did not keep all that an undo needs; its report shows the old values"
	default:
		return nil
	}
	return usererr.New(usererr.ErrConflict, "run %d cannot be undone: %s", r.ID, why)
}

// AwaitUndoneWrites waits for the writes of the sync that an undo reverses, since a cancelled sync may have left some
// under way. If the undo read the shop first, it would find nothing to put back, and they would land after it.
func (r *Runner) AwaitUndoneWrites(ctx context.Context, undo *Run) error {
	return r.EachRow(ctx, undo.Undoes, RowFilter{Result: InDoubt}, func(row *Row) error {
		for _, id := range row.Writes {
			// A write that retention has removed ended long ago.
			if _, err := AwaitWrite(ctx, r.outbox, id); err != nil && !errors.Is(err, usererr.ErrNotFound) {
				return fmt.Errorf("wait for write %d of run %d: %w", id, undo.Undoes, err)
			}
		}
		return nil
	})
}

// RowsToUndo returns up to limit rows of the sync that an undo reverses, with numbers above after. It returns only
// those for which a write was stored.
func (r *Runner) RowsToUndo(ctx context.Context, undo *Run, after, limit int) ([]Row, error) {
	rows, err := db.All(r.db.Read(ctx).Query(selectRows+`AND writes <> 'null' ORDER BY number LIMIT $3`, undo.Undoes, after, limit), (*Row).columns)
	if err != nil {
		return nil, fmt.Errorf("read the changes of run %d: %w", undo.Undoes, err)
	}
	// Retention removes a run's rows a few at a time, and those that remain must not pass for all.
	sync, err := r.Get(ctx, undo.Undoes)
	if err != nil {
		return nil, err
	}
	return rows, sync.checkUndoable()
}

// MayHaveWritten reports whether any of an ended row's writes may have changed the shop. A failed row's writes are
// looked at again, since a person may have retried them.
func (r *Runner) MayHaveWritten(ctx context.Context, row *Row) (bool, error) {
	if row.Result != Unapplied {
		return row.Result != Skipped, nil
	}
	for _, id := range row.Writes {
		switch w, err := outbox.Load(r.db.Read(ctx), id); {
		case errors.Is(err, usererr.ErrNotFound): // retention removes writes that are done, among others
			return true, nil
		case err != nil:
			return false, fmt.Errorf("read write %d: %w", id, err)
		case w.State != outbox.Failed && w.State != outbox.Cancelled, w.MayHaveTakenEffect():
			return true, nil
		}
	}
	return false, nil
}

// NewPlanAdvice says what to do when the run's plan is outdated.
func (r *Run) NewPlanAdvice() string {
	if r.Undoes != 0 {
		return fmt.Sprintf("undo run %d again for a new plan", r.Undoes)
	}
	return "run the file again for a new plan"
}

// Reversal returns the row of an undo that reverses this row, with no result yet.
func (row *Row) Reversal() Row {
	return Row{Number: row.Number, Name: row.Name, Lines: row.Lines, Subject: row.Subject}
}

// ReviewUndo decides what follows the plan of an undo. Nobody has seen its values in a file, so unlike a sync's plan
// it always needs consent.
func (p *Position) ReviewUndo(dryRun, hasConsent bool) (progress Progress) {
	switch {
	case dryRun:
		progress.Finished = true
	case !hasConsent && p.Planned > 0:
		progress.Hold = "an undo needs consent, and this one changes " + english.Count(p.Planned, "row")
	}
	return progress
}

// UndoneBy returns the id of the latest undo of a run that has gone ahead, or 0. An undo that is a dry run, is held,
// or was cancelled before it stored a write does not count.
func UndoneBy(r db.Reader, id int64) (int64, error) {
	undos, err := db.All(r.Query(selectRuns+`WHERE undoes > 0 AND undoes = $1
		AND (state = 'done' OR EXISTS (SELECT 1 FROM run_rows WHERE run_id = runs.id AND writes <> 'null')) ORDER BY id DESC`, id), (*Run).columns)
	if err != nil {
		return 0, fmt.Errorf("look for an undo of run %d: %w", id, err)
	}
	for _, undo := range undos {
		if !undo.isDryRun() {
			return undo.ID, nil
		}
	}
	return 0, nil
}
