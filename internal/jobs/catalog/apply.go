package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/run"
)

const (
	// bulkThreshold is the number of changed products above which a bulk operation is faster than single writes.
	bulkThreshold = 100
	// rowsAwaitedWithoutBulk is how many rows one iteration waits for when writes are sent singly. It is small so that the
	// reported progress keeps moving.
	rowsAwaitedWithoutBulk = 20
)

func (j *job) usesBulk() bool {
	if j.Bulk != nil {
		return *j.Bulk
	}
	return j.Planned > bulkThreshold
}

// nextRows returns the stage's next pending rows. When there are none, it enters the following stage.
func (j *job) nextRows(ctx context.Context, limit int, following string) ([]run.Row, error) {
	rows, err := j.Runner.PendingRows(ctx, j.run.ID, j.After, limit)
	if len(rows) == 0 {
		j.Enter(following)
	} else {
		j.After = rows[len(rows)-1].Number
	}
	return rows, err
}

// queue is the stage that stores the plan's writes.
func (j *job) queue(ctx context.Context) (run.Progress, error) {
	if j.Waited && !j.ReadAgain {
		return run.Progress{}, j.readAgain(ctx)
	}
	rows, err := j.nextRows(ctx, run.ChunkSize, stageAwait)
	if err != nil {
		return run.Progress{}, err
	}
	if err := j.Runner.CheckPlanCurrent(ctx, j.run, j.ShopReadAt); err != nil {
		return run.Progress{}, err
	}
	plans := make([]rowPlan, len(rows))
	for i := range rows {
		if err := json.Unmarshal(rows[i].Work, &plans[i]); err != nil {
			return run.Progress{}, fmt.Errorf("decode the plan of row %d: %w", rows[i].Number, err)
		}
	}
	if err := j.endStaleRows(ctx, rows, plans); err != nil {
		return run.Progress{}, err
	}
	drafts := make([][]*outbox.Draft, len(rows))
	for i, planned := range plans {
		w := requestBuilder{job: j, id: rows[i].Subject}
		switch {
		case !rows[i].Pending:
		case planned.Edit == nil:
			w.requests = []provider.Request{j.creation(planned.Want)}
		default:
			w.apply(planned.Edit)
		}
		drafts[i] = j.drafts(&rows[i], w.requests)
	}
	return run.Progress{Commit: func(tx *db.Tx) error { return j.run.Enqueue(tx, j.Outbox, rows, drafts) }}, nil
}

// drafts prepares a write for each of a row's requests. If any cannot be prepared, it ends the row and returns
// none.
func (j *job) drafts(row *run.Row, requests []provider.Request) (all []*outbox.Draft) {
	for i, request := range requests {
		submission := j.run.Submission(request, row.Number, len(row.Writes)+i)
		submission.OrderKey = row.Subject
		draft, err := j.Outbox.Prepare(submission)
		if err != nil {
			row.End(run.Unapplied, err.Error())
			return nil
		}
		if j.usesBulk() {
			bulk.AsLine(draft)
		}
		all = append(all, draft)
	}
	return all
}

// await is the stage that waits for the writes, and learns the ids of new products.
func (j *job) await(ctx context.Context) (run.Progress, error) {
	limit := rowsAwaitedWithoutBulk
	if j.usesBulk() {
		limit = run.ChunkSize
	}
	rows, err := j.nextRows(ctx, limit, stageReadBack)
	if err != nil {
		return run.Progress{}, err
	}
	for i := range rows {
		row := &rows[i]
		if err := row.AwaitWrites(ctx, j.Outbox); err != nil {
			return run.Progress{}, err
		}
		if row.Subject != "" {
			continue
		}
		row.Subject, err = j.createdID(ctx, row.Writes[0])
		if err != nil {
			return run.Progress{}, err
		}
		if row.Subject == "" { // there is no product to read back
			row.End(row.Result, row.Reason)
		}
	}
	j.Sent += len(rows)
	return j.saveRowsOnCommit(rows), nil
}

// finish is the stage that waits for the writes that followed the reading back.
func (j *job) finish(ctx context.Context) (run.Progress, error) {
	rows, err := j.nextRows(ctx, run.ChunkSize, stageFinish)
	if err == nil && len(rows) == 0 {
		return run.Progress{Finished: true}, errors.Join(j.shopObjects.Clear(ctx), j.soldVariants.Clear(ctx))
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = rows[i].AwaitWrites(ctx, j.Outbox)
		rows[i].End(rows[i].Result, rows[i].Reason)
	}
	return j.saveRowsOnCommit(rows), err
}
