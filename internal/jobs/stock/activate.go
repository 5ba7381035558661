package stock

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// activateDocument passes no quantity, because Shopify would set it without comparing it to the current one.
const activateDocument = `mutation($item: ID!, $location: ID!) { inventoryActivate(inventoryItemId: $item, locationId: $location) { inventoryLevel { id } } }`

// activate is the stage that stocks items at the locations that lack them. Their quantities are set afterwards,
// like any other.
func (j *job) activate(ctx context.Context) (run.Progress, error) {
	tasks, err := j.pendingTasks(ctx)
	if err != nil {
		return run.Progress{}, err
	}
	if len(tasks) == 0 || !j.in.Policy.Activate {
		j.at.Enter(stageApply)
		return run.Progress{}, nil
	}
	j.at.After = tasks[len(tasks)-1].row.Number
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return t.Shop != nil })
	writes, err := j.sendActivations(ctx, tasks)
	if err != nil {
		return run.Progress{}, err
	}
	levels, err := j.readLevels(ctx, tasks)
	if err != nil {
		return run.Progress{}, err
	}
	for i := range tasks {
		t := &tasks[i]
		t.row.Writes = append(t.row.Writes, writes[i].ID)
		t.Shop = levels[t.row.Subject]
		switch {
		case t.Shop == nil && writes[i].State == outbox.Done:
			t.end(run.Unapplied, "write %d activated it, and it is still not stocked at that location", writes[i].ID)
		case t.Shop == nil:
			t.end(run.Unapplied, "write %d did not stock it: %s", writes[i].ID, writes[i].Reason)
		case t.Shop.Quantity == t.Want:
			t.succeed()
		case j.at.WasHeld && t.Shop.Quantity != 0:
			t.endStale("not stocked")
		default:
			t.Base.Known = new(t.Shop.Quantity) // an inactive level keeps what it held
		}
	}
	return j.commit(func(tx *db.Tx) error {
		for _, w := range writes {
			if err := j.cancelIfDead(tx, w.ID); err != nil {
				return err
			}
		}
		return j.saveTasks(tx, tasks)
	}), nil
}

// sendActivations stores a write for each task and waits for all of them. It is safe to repeat, since each write's
// key comes from its row.
func (j *job) sendActivations(ctx context.Context, tasks []task) ([]*outbox.Write, error) {
	var ids []int64
	for _, t := range tasks {
		item, location := shopify.SplitLevel(t.row.Subject)
		request := j.shop.Request(activateDocument, shopify.Variables{"item": shopify.JSON(item), "location": shopify.JSON(location)})
		draft, err := j.Outbox.Prepare(j.run.Submission(request, "activate", t.row.Number))
		if err != nil {
			return nil, err
		}
		receipt, err := j.Outbox.Accept(ctx, draft)
		if err != nil {
			return nil, err
		}
		ids = append(ids, receipt.ID)
	}
	var writes []*outbox.Write
	for _, id := range ids {
		w, err := run.AwaitWrite(ctx, j.Outbox, id)
		if err != nil {
			return nil, err
		}
		writes = append(writes, w)
	}
	return writes, nil
}
