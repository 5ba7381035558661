package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// Undo starts a run that reverses a catalog sync, and returns its id. Only the planning is its own: its rows are
// written and read back like any other.
func (s *Service) Undo(ctx context.Context, origin string, sync *run.Run, request api.Undo) (int64, error) {
	if _, err := s.bulk.Shop(sync.Target); err != nil {
		return 0, err
	}
	if request.OnConflict == "delta" {
		return 0, usererr.New(usererr.ErrInvalid, "--on-conflict delta is for quantities, and run %d is a sync of products", sync.ID)
	}
	var done input
	if err := sync.Decode(&done, &checkpoint{}); err != nil {
		return 0, err
	}
	return s.bulk.Runner.QueueUndo(ctx, origin, sync, input{ProductSync: api.ProductSync{
		SyncOptions: api.SyncOptions{Target: sync.Target, DryRun: request.DryRun}, Yes: request.Yes, Bulk: done.Bulk, Rewrite: true,
	}})
}

// beginUndo is the first stage of an undo. It takes from the undone run what must be read of each product.
func (j *job) beginUndo(ctx context.Context) (run.Progress, error) {
	if err := j.Runner.AwaitUndoneWrites(ctx, j.run); err != nil {
		return run.Progress{}, err
	}
	sync, err := j.Runner.Get(ctx, j.run.Undoes)
	if err != nil {
		return run.Progress{}, err
	}
	done := job{checkpoint: &checkpoint{}}
	if err := sync.Decode(&done.input, done.checkpoint); err != nil {
		return run.Progress{}, err
	}
	j.Scope, j.Lookups = done.Scope, done.Lookups
	j.Scope.Products, j.Scope.BySKU, j.Scope.Lists.Metafields = done.Planned, false, done.readsMetafields()
	j.Scope.VariantImages = j.Scope.VariantImages || j.Scope.Lists.Images // a variant may have been given an added image since
	j.Lookups.Missing = nil
	for _, title := range done.Lookups.Missing {
		if done.collectionNamed(title).ID != "" {
			j.note("the collection %q, which run %d made, stays in the shop", english.Clip(title, 200), sync.ID)
		}
	}
	j.Enter(stageReadShop)
	return run.Progress{}, nil
}

// readUndoneProducts is the stage that reads the products to which the undone run wrote.
func (j *job) readUndoneProducts(ctx context.Context) (run.Progress, error) {
	j.Enter(stagePlan)
	j.ShopReadAt = time.Now()
	return run.Progress{}, j.spillProductsOfRows(ctx, j.Scope.Products, func(after int) ([]run.Row, error) {
		return j.Runner.RowsToUndo(ctx, j.run, after, run.ChunkSize)
	})
}

// planUndo is the stage that makes a row for each product to which the undone run wrote, a chunk at a time.
func (j *job) planUndo(ctx context.Context) (run.Progress, error) {
	done, err := j.Runner.RowsToUndo(ctx, j.run, j.After, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(done) == 0 {
		j.Enter(stagePrepare)
		progress := j.ReviewUndo(j.DryRun, j.Yes)
		progress.Finished = progress.Finished || j.Planned == 0
		return progress, errors.Join(j.shopObjects.Clear(ctx), j.soldVariants.Clear(ctx))
	}
	rows := make([]run.Row, len(done))
	for i := range done {
		rows[i] = done[i].Reversal()
		j.After = done[i].Number
		if err := j.planReversal(ctx, &rows[i], &done[i]); err != nil {
			return run.Progress{}, fmt.Errorf("plan the undo of %s: %w", done[i].Name, err)
		}
	}
	return j.saveRowsOnCommit(rows), nil
}

func (j *job) planReversal(ctx context.Context, row, done *run.Row) error {
	changed, err := storedValues(done)
	if err != nil {
		return err
	}
	mayHaveWritten, err := j.Runner.MayHaveWritten(ctx, done)
	if err != nil {
		return err
	}
	have, err := j.shopProduct(ctx, row.Subject)
	switch {
	case err != nil:
		return err
	case !mayHaveWritten: // if the shop has the run's values, someone else gave it those
		row.End(run.Unchanged, "none of the run's writes to it was applied")
		return nil
	case row.Subject == "":
		row.End(run.Conflict, "the run may have created it, and never learned its id; look for it in the shop")
		return nil
	case have == nil && len(changed) == 1 && changed[0].Kind == addedProduct:
		row.End(run.Unchanged, "it has been deleted since")
		return nil
	case have == nil:
		row.End(run.Conflict, "it has been deleted since")
		return nil
	}
	r := reversal{differ: differ{job: j, want: &product{ID: have.ID, Fields: values{}}, have: have}}
	r.history, err = j.loadHistory(ctx, have)
	if err != nil {
		return err
	}
	r.sales, err = j.possibleSales(ctx, changed, have)
	if err != nil {
		return err
	}
	r.weigh(changed)
	if r.want.Options != nil { // a variant is to get its old name, which for a linked option must be sent as an entry
		if err := j.resolveEntries(ctx, r.want, have); err != nil {
			return err
		}
	}
	r.finish()
	row.Result, row.Changes, row.Reason = run.Updated, r.changes, strings.Join(r.left, "; ")
	return j.addRow(row, rowPlan{Want: r.want, Edit: &r.edit, Left: r.left, values: r.reversed})
}

// spareWhatIsInUse is an undo's last look before it deletes. It keeps each variant that has been sold or edited since the
// plan, and each image that a variant still shows. have is the product as it was read back.
func (j *job) spareWhatIsInUse(ctx context.Context, w *rowPlan, changed []valueChange, have *product) error {
	deletions, _ := partition(changed, func(c valueChange) bool { return c.Kind == addedVariant && slices.Contains(w.Edit.Delete, c.Name) })
	reasons, err := j.possibleSales(ctx, deletions, have)
	if err != nil {
		return err
	}
	for _, c := range deletions {
		if inShop, ok := j.valueIn(have, c); inShop != c.Old {
			reasons[c.Name] = "since the plan, " + c.describeChange(c.Old, inShop, ok) + ", so it is left alone"
		}
	}
	w.Edit.Delete = w.spare(w.Edit.Delete, reasons)
	for _, c := range changed {
		if c.Kind == addedImage {
			reasons[c.Name] = have.whyImageStays(c, w.Edit.Delete)
		}
	}
	w.Edit.DropImages = w.spare(w.Edit.DropImages, reasons)
	return nil
}

// spare returns the ids that have no reason to stay, and adds the reasons of the others to what is left alone.
func (w *rowPlan) spare(ids []string, reasons map[string]string) []string {
	toDelete, spared := partition(ids, func(id string) bool { return reasons[id] == "" })
	for _, id := range spared {
		w.Left = append(w.Left, reasons[id])
	}
	return toDelete
}
