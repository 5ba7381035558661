package stock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
)

// maxLinesNamed is how many row numbers are listed when a file gives one quantity several times.
const maxLinesNamed = 10

// plan is the stage that decides each entry, a chunk at a time. When none is left, it reviews the plan.
func (j *job) plan(ctx context.Context) (run.Progress, error) {
	groups, err := j.entries().Groups(ctx, j.at.After, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(groups) == 0 {
		return j.review(ctx)
	}
	var rows []run.Row
	for _, group := range groups {
		refuseRepeats(group.Items)
		for _, e := range group.Items {
			row := run.Row{Number: e.Number, Name: e.Name, Lines: fmt.Sprint(e.Line), Subject: e.Level, Result: e.Result, Reason: e.Reason}
			if e.Result == "" {
				if err := j.planRow(ctx, &row, e); err != nil {
					return run.Progress{}, err
				}
			}
			rows = append(rows, row)
		}
		j.at.After = group.Number
	}
	return run.Progress{Commit: func(tx *db.Tx) error { return run.SaveRows(tx, j.run.ID, rows) }}, nil
}

// refuseRepeats refuses all the entries of a level that has more than one. Even entries that agree are refused,
// since they may be two bins that should be added up.
func refuseRepeats(entries []entry) {
	if len(entries) < 2 {
		return
	}
	var lines []int
	for _, e := range entries[:min(len(entries), maxLinesNamed)] {
		lines = append(lines, e.Line)
	}
	err := fmt.Errorf("the file gives this quantity %d times, as in rows %s; give it once, with the total", len(entries), run.FormatLines(lines))
	for i := range entries {
		entries[i].refuse(err)
	}
}

func (j *job) planRow(ctx context.Context, row *run.Row, e entry) (err error) {
	t := task{Want: e.Want, Shop: e.Shop, row: row}
	t.Base, err = loadBaseline(j.DB.Read(ctx), j.run.Target, e.Level, j.in.Policy.QuantityName)
	if err != nil {
		return err
	}
	if err := j.resolveUnconfirmed(ctx, &t); err != nil {
		return err
	}
	row.Result = run.Updated
	noBaseline := j.in.Policy.decideFirst(&t, e.Current, j.at.ReadAt)
	switch {
	case row.Result == run.Refused:
		return nil
	case !row.Pending:
		row.Work, err = json.Marshal(t) // the row has ended, but its baseline has yet to be recorded
		return err
	}
	err = j.at.AddToPlan(row, j.in.Limit, t)
	if row.Pending && noBaseline {
		j.at.NoBaseline++
	}
	if row.Pending && e.Untracked {
		j.at.Untracked++
	}
	return err
}

// resolveUnconfirmed updates a baseline whose last change an earlier run left in doubt, if the write's state or
// the shop's level shows the outcome.
func (j *job) resolveUnconfirmed(ctx context.Context, t *task) error {
	o := t.Base.Unconfirmed
	if o == nil {
		return nil
	}
	var state outbox.State
	switch w, err := outbox.Load(j.DB.Read(ctx), o.Write); {
	case err == nil:
		state = w.State
		o.noteEnd(w)
		if !slices.Contains(j.at.WritesInDoubt, w.ID) {
			j.at.WritesInDoubt = append(j.at.WritesInDoubt, w.ID)
		}
		if state == outbox.Cancelled && w.Attempts == 0 { // its run was cancelled before it was sent
			state = outbox.Failed
		}
	case !errors.Is(err, usererr.ErrNotFound):
		return err
	}
	switch {
	case state == outbox.Queued || state == outbox.Sending: // a person is retrying it
	case state == outbox.Failed:
		t.Base.Unconfirmed = nil
	case state == outbox.Done, t.Shop != nil && t.Shop.Quantity == o.To:
		t.Base.accept(o.Want, o.Move)
	case t.Shop != nil && *t.Shop == o.From:
		t.Base.Unconfirmed = nil
	}
	return nil
}

func (j *job) review(ctx context.Context) (run.Progress, error) {
	if j.at.NoBaseline > 0 {
		j.at.Notes = append(j.at.Notes, fmt.Sprintf("First run for %d of the changes: with no baseline, each is compared with the value just read, "+
			"so a sale between the count and that reading is not seen.", j.at.NoBaseline))
	}
	if j.at.Untracked > 0 {
		j.at.Notes = append(j.at.Notes, fmt.Sprintf("The shop does not track the stock of %d of the changed items, and sells them whatever the quantity.", j.at.Untracked))
	}
	j.at.Enter(stageRecord)
	progress, err := j.Runner.ReviewGuardedPlan(ctx, j.run, &j.at.Position, j.in.SyncOptions, false, j.guardZeroed)
	if err != nil {
		return progress, err
	}
	return progress, j.entries().Clear(ctx)
}

// recordBaselines is the stage that stores the baselines which the plan has worked out.
func (j *job) recordBaselines(ctx context.Context) (run.Progress, error) {
	rows, err := j.Runner.Rows(ctx, j.run.ID, run.RowFilter{}, j.at.After, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(rows) == 0 {
		j.at.Enter(stageActivate)
		return run.Progress{}, nil
	}
	j.at.After = rows[len(rows)-1].Number
	tasks, err := tasksOf(rows)
	return j.commit(func(tx *db.Tx) error { return j.saveBaselines(tx, tasks) }), err
}

// tasksOf decodes the task of each row that has one. Each task points to its row.
func tasksOf(rows []run.Row) (tasks []task, err error) {
	for i := range rows {
		var t *task
		if err := json.Unmarshal(rows[i].Work, &t); err != nil {
			return nil, fmt.Errorf("decode the plan of row %d: %w", rows[i].Number, err)
		}
		if t != nil {
			t.row = &rows[i]
			tasks = append(tasks, *t)
		}
	}
	return tasks, nil
}

// saveTasks stores the rows and the baselines of tasks.
func (j *job) saveTasks(tx *db.Tx, tasks []task) (err error) {
	rows := make([]run.Row, len(tasks))
	for i, t := range tasks {
		rows[i] = *t.row
		if t.row.Pending {
			rows[i].Work, err = json.Marshal(t)
			if err != nil {
				return fmt.Errorf("encode the plan of row %d: %w", t.row.Number, err)
			}
		}
	}
	if err := run.SaveRows(tx, j.run.ID, rows); err != nil {
		return err
	}
	return j.saveBaselines(tx, tasks)
}
