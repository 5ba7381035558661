package stock

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	batchSize = 250
	// changeFromSince is the API version that replaced compareQuantity with changeFromQuantity.
	changeFromSince = "2026-01"
	setDocument     = `mutation($input: InventorySetQuantitiesInput!) {
  inventorySetQuantities(input: $input) { inventoryAdjustmentGroup { id } userErrors { code field message } }
}`
)

type setInput struct {
	Name       string          `json:"name"`
	Reason     string          `json:"reason"`
	Reference  string          `json:"referenceDocumentUri"`
	Quantities []quantityInput `json:"quantities"`
}

// quantityInput sets one quantity. Exactly one of ChangeFrom and Compare is set; they are pointers so that a zero
// is sent.
type quantityInput struct {
	Item       string `json:"inventoryItemId"`
	Location   string `json:"locationId"`
	Quantity   int    `json:"quantity"`
	ChangeFrom *int   `json:"changeFromQuantity,omitempty"`
	Compare    *int   `json:"compareQuantity,omitempty"`
}

func (j *job) pendingTasks(ctx context.Context) ([]task, error) {
	rows, err := j.Runner.PendingRows(ctx, j.run.ID, j.at.After, batchSize)
	if err != nil {
		return nil, err
	}
	return tasksOf(rows)
}

// nextBatch returns the pending rows of the current batch or, if there are none, starts the next batch. The two
// are never mixed, so that rows which have just been read again do not fail because of a stale row from the next
// batch.
func (j *job) nextBatch(ctx context.Context) ([]task, error) {
	tasks, err := j.pendingTasks(ctx)
	if len(tasks) > 0 && tasks[0].row.Number > j.at.LastBatchRow {
		j.at.LastBatchRow = tasks[len(tasks)-1].row.Number
	}
	return slices.DeleteFunc(tasks, func(t task) bool { return t.row.Number > j.at.LastBatchRow }), err
}

// sendBatch stores the write of a batch, and in the same commit marks each row's change as unconfirmed.
func (j *job) sendBatch(ctx context.Context) (run.Progress, error) {
	tasks, err := j.nextBatch(ctx)
	if err != nil {
		return run.Progress{}, err
	}
	if len(tasks) == 0 {
		return j.finish(), nil
	}
	submission := j.run.Submission(j.request(tasks), "set", j.run.Revision)
	submission.OrderKey = outbox.Unordered // each row is compared, so none can land on top of another write
	draft, err := j.Outbox.Prepare(submission)
	if err != nil {
		return run.Progress{}, err
	}
	return j.commit(func(tx *db.Tx) error {
		receipt, err := j.Outbox.Enqueue(tx, draft)
		if err != nil {
			return err
		}
		j.at.Write = receipt.ID
		for i := range tasks {
			tasks[i].markSent(j.run.ID, receipt.ID)
		}
		return j.saveTasks(tx, tasks)
	}), nil
}

// markSent records that a write will set the task's quantity, and what it would take to undo that.
func (t *task) markSent(run, write int64) {
	sent := sentChange{From: t.Shop.Quantity, To: t.To, Known: *t.Base.Known, ChangedBy: t.Base.ChangedBy, WasTouched: t.isTouched()}
	if t.Move != nil {
		sent.MoveFile = t.Move.File
	}
	t.row.Writes, t.row.Undo = append(t.row.Writes, write), shopify.JSON(sent)
	t.Base.Unconfirmed = &unconfirmedChange{Run: run, Write: write, From: *t.Shop, To: t.To, Want: t.Want, Move: t.Move, Undoes: t.Undoes}
}

func (j *job) request(tasks []task) provider.Request {
	in := setInput{Name: j.in.Policy.QuantityName, Reason: "correction", Reference: fmt.Sprint("gid://waybill/StockSync/", j.run.ID)}
	for _, t := range tasks {
		q := quantityInput{Quantity: t.To, ChangeFrom: &t.Shop.Quantity}
		q.Item, q.Location = shopify.SplitLevel(t.row.Subject)
		if j.shop.Version < changeFromSince {
			q.Compare, q.ChangeFrom = q.ChangeFrom, nil
		}
		in.Quantities = append(in.Quantities, q)
	}
	return j.shop.Request(setDocument, shopify.Variables{"input": shopify.JSON(in)})
}

// finish ends the run, and cancels the earlier runs' writes that no quantity is still in doubt over.
func (j *job) finish() run.Progress {
	progress := j.commit(func(tx *db.Tx) error {
		for _, write := range j.at.WritesInDoubt {
			if err := j.cancelIfResolved(tx, write); err != nil {
				return err
			}
		}
		return nil
	})
	progress.Finished = true
	return progress
}
