package stock

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
)

// updateSlack is how much later than a write's end the shop may date the level that it changed.
const updateSlack = 5 * time.Second

// sentChange is what a row keeps of its change, so that an undo can reverse it in the shop and in the baseline.
type sentChange struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Known and ChangedBy are the baseline's, from before the change.
	Known     int    `json:"known"`
	ChangedBy int64  `json:"changed_by,omitempty"`
	MoveFile  string `json:"move_file,omitempty"` // the digest of the row's file, if the row was a move
	// WasTouched means that the level had changed between the run before and this one.
	WasTouched bool `json:"was_touched,omitempty"`
}

// Undo starts a run that reverses a stock sync, and returns its id.
func (s *Service) Undo(ctx context.Context, origin string, sync *run.Run, request api.Undo) (int64, error) {
	if _, err := s.Shop(sync.Target); err != nil {
		return 0, err
	}
	var done input
	if err := sync.Decode(&done, &checkpoint{}); err != nil {
		return 0, err
	}
	return s.Runner.QueueUndo(ctx, origin, sync, input{
		SyncOptions: api.SyncOptions{Target: sync.Target, DryRun: request.DryRun}, Yes: request.Yes,
		Policy: policy{QuantityName: done.Policy.QuantityName, OnConflict: cmp.Or(request.OnConflict, skip)},
	})
}

// beginUndo is the first stage of an undo.
func (j *job) beginUndo(ctx context.Context) (run.Progress, error) {
	if err := j.Runner.AwaitUndoneWrites(ctx, j.run); err != nil {
		return run.Progress{}, err
	}
	done, err := j.Runner.Tally(ctx, j.run.Undoes)
	if done.Results[run.Created] > 0 {
		j.at.Notes = append(j.at.Notes, fmt.Sprintf("The items that run %d stocked at a location stay stocked there.", j.run.Undoes))
	}
	j.at.Enter(stagePlan)
	return run.Progress{}, err
}

// planUndo is the stage that decides each quantity that the undone run set, a batch at a time.
func (j *job) planUndo(ctx context.Context) (run.Progress, error) {
	done, err := j.Runner.RowsToUndo(ctx, j.run, j.at.After, batchSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(done) == 0 {
		j.at.Enter(stageRecord)
		return j.at.ReviewUndo(j.in.DryRun, j.in.Yes), nil
	}
	j.at.After = done[len(done)-1].Number
	tasks, err := reversalsOf(done)
	if err != nil {
		return run.Progress{}, err
	}
	levels, err := j.readLevels(ctx, tasks)
	if err != nil {
		return run.Progress{}, err
	}
	var rows []run.Row
	for _, t := range tasks {
		t.Shop = levels[t.row.Subject]
		if err := j.planReversal(ctx, t); err != nil {
			return run.Progress{}, err
		}
		rows = append(rows, *t.row)
	}
	return run.Progress{Commit: func(tx *db.Tx) error { return run.SaveRows(tx, j.run.ID, rows) }}, nil
}

// recheckUndo is the stage that reads the planned levels again, a batch at a time. Shopify compares only the quantity
// as it writes, and that may have gone up and come down again while the undo waited for consent.
func (j *job) recheckUndo(ctx context.Context) (run.Progress, error) {
	tasks, err := j.pendingTasks(ctx)
	if err != nil {
		return run.Progress{}, err
	}
	if len(tasks) == 0 {
		j.at.Enter(stageApply)
		return run.Progress{}, nil
	}
	j.at.After = tasks[len(tasks)-1].row.Number
	levels, err := j.readLevels(ctx, tasks)
	if err != nil {
		return run.Progress{}, err
	}
	for i, t := range tasks {
		if inShop := levels[t.row.Subject]; inShop != nil && *inShop != *t.Shop {
			j.in.Policy.decideAgain(&tasks[i], inShop, time.Now())
		}
	}
	return j.commit(func(tx *db.Tx) error { return j.saveTasks(tx, tasks) }), nil
}

// isTouched reports whether the shop's level may have changed since a run last set it, even if its quantity is the same.
func (t *task) isTouched() bool {
	updatedAt, err := time.Parse(time.RFC3339, t.Shop.UpdatedAt)
	return err != nil || updatedAt.After(t.Base.SetAt.Add(updateSlack))
}

// reversalsOf returns a task for each of a run's rows that may have changed a quantity.
func reversalsOf(done []run.Row) (tasks []task, err error) {
	for _, row := range done {
		t := task{row: new(row.Reversal())}
		if err := json.Unmarshal(row.Undo, &t.Undoes); err != nil {
			return nil, fmt.Errorf("decode the change of row %d: %w", row.Number, err)
		}
		if t.Undoes != nil && !slices.Contains([]run.Result{run.Conflict, run.Refused, run.Skipped}, row.Result) {
			t.Want, t.row.Result = t.Undoes.Known, run.Updated
			tasks = append(tasks, t)
		}
	}
	return tasks, nil
}

func (j *job) planReversal(ctx context.Context, t task) (err error) {
	t.Base, err = loadBaseline(j.DB.Read(ctx), j.run.Target, t.row.Subject, j.in.Policy.QuantityName)
	if err != nil {
		return err
	}
	if err := j.resolveUnconfirmed(ctx, &t); err != nil {
		return err
	}
	j.in.Policy.decideUndoFirst(&t, j.run.Undoes)
	if t.row.Pending {
		return j.at.AddToPlan(t.row, 0, t)
	}
	t.row.Work, err = json.Marshal(t) // the row has ended, but its baseline has yet to be recorded
	return err
}

// decideUndoFirst makes the first decision on reversing a change of the run with the given id. It goes on only if that
// is the last change that stands. Quantities cannot show this: after an undo, a sale may bring the shop back to the
// run's quantity, and a second undo would then undo the sale.
func (p policy) decideUndoFirst(t *task, undone int64) {
	switch b := t.Base; {
	case t.Shop == nil:
		t.end(run.Conflict, "it is no longer stocked at that location")
	case b.Unconfirmed != nil:
		t.end(run.InDoubt, "%s", b.Unconfirmed.doubtReason(t.Shop.Quantity))
	case b.ChangedBy > undone:
		t.end(run.Conflict, "run %d has set it since, so it is left alone; the shop has %d", b.ChangedBy, t.Shop.Quantity)
	case b.ChangedBy < undone:
		t.end(run.Unchanged, "its change has been undone already, or was never applied")
	default:
		p.decideUndo(t)
	}
}

// decideUndo compares the shop's quantity with the change that is to be reversed, and either ends the row or plans
// the reversal. It does no I/O.
func (p policy) decideUndo(t *task) {
	c, shop := t.Undoes, t.Shop.Quantity
	switch without := shop - (c.To - c.From); {
	case shop == c.From:
		t.Base.revert(c)
		t.end(run.Unchanged, "it is back at %d already", shop)
	case shop == c.To && c.From > c.To && p.OnConflict != delta && t.isTouched(): // raising it could undo a sale
		t.end(run.Conflict, "the run set it from %d to %d, and the shop has %[2]d again after later changes, so it is left alone; "+
			"if nobody has put stock back since, --on-conflict delta makes it %[1]d", c.From, c.To)
	case shop == c.To:
		p.planSet(t, c.From)
	case p.OnConflict == delta:
		t.row.Reason = fmt.Sprintf("the change from %d to %d, taken back as a delta", c.From, c.To)
		p.planSet(t, without)
	default:
		t.end(run.Conflict, "the run set it from %d to %d, and the shop now has %d, so it is left alone; if sales explain that, --on-conflict delta makes it %d",
			c.From, c.To, shop, without)
	}
}
