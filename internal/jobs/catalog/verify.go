package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// readBack is the stage that reads the changed products back, since Shopify can accept a value and not keep it.
func (j *job) readBack(ctx context.Context) (run.Progress, error) {
	j.Enter(stageVerify)
	j.Sales.IsCurrent = false
	j.shop.WaitsIfPaused = true // the writes waited if the target was paused, so these reads wait too
	return run.Progress{}, j.spillPendingProducts(ctx, j.Planned)
}

// spillPendingProducts reads the products of the pending rows that the stage has not dealt with.
func (j *job) spillPendingProducts(ctx context.Context, wanted int) error {
	return j.spillProductsOfRows(ctx, wanted, func(after int) ([]run.Row, error) {
		return j.Runner.PendingRows(ctx, j.run.ID, max(after, j.After), run.ChunkSize)
	})
}

// spillProductsOfRows reads the products of about wanted rows. nextRows returns the rows with numbers above after,
// a chunk at a call.
func (j *job) spillProductsOfRows(ctx context.Context, wanted int, nextRows func(after int) ([]run.Row, error)) error {
	return j.spillProducts(ctx, wanted, func(read func(identifier) (bool, error)) error {
		for after := 0; ; {
			rows, err := nextRows(after)
			if err != nil || len(rows) == 0 {
				return err
			}
			after = rows[len(rows)-1].Number
			for _, row := range slices.DeleteFunc(rows, func(row run.Row) bool { return row.Subject == "" }) {
				if _, err := read(identifier{ID: row.Subject}); err != nil {
					return err
				}
			}
		}
	})
}

// verify is the stage that compares each changed product with the file again and stores its history. It also
// queues the deletions, and the writes that needed ids from the first ones.
func (j *job) verify(ctx context.Context) (run.Progress, error) {
	rows, err := j.nextRows(ctx, run.ChunkSize, stageFinish)
	if err != nil {
		return run.Progress{}, err
	}
	if err := j.Runner.CheckPlanCurrent(ctx, j.run, j.ShopReadAt); err != nil {
		return run.Progress{}, err
	}
	drafts, learned := make([][]*outbox.Draft, len(rows)), make([]history, len(rows))
	for i := range rows {
		learned[i] = newHistory()
		requests, err := j.verifyRow(ctx, &rows[i], &learned[i])
		if err != nil {
			return run.Progress{}, err
		}
		drafts[i] = j.drafts(&rows[i], requests)
		if len(drafts[i]) == 0 {
			rows[i].End(rows[i].Result, rows[i].Reason)
		}
	}
	return run.Progress{Commit: func(tx *db.Tx) error {
		for i, row := range rows {
			if err := j.saveHistory(tx, row.Subject, learned[i]); err != nil {
				return err
			}
		}
		return j.run.Enqueue(tx, j.Outbox, rows, drafts)
	}}, nil
}

// verifyRow updates a row's result from the product as it was read back, adds to learned, and returns the requests
// that remain to be sent.
func (j *job) verifyRow(ctx context.Context, row *run.Row, learned *history) ([]provider.Request, error) {
	var planned rowPlan
	have, err := j.shopProduct(ctx, row.Subject)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(row.Work, &planned); err != nil {
		return nil, fmt.Errorf("decode the plan of row %d: %w", row.Number, err)
	}
	isWritten := row.Result == run.Created || row.Result == run.Updated
	if have == nil {
		if isWritten {
			row.Result, row.Reason = run.Conflict, "it was written, and then the shop no longer had it"
		}
		return nil, nil
	}
	d := &differ{job: j, want: planned.Want, have: have}
	d.history, err = j.loadHistory(ctx, have)
	if err != nil {
		return nil, err
	}
	planned.learnSources(have, learned)
	if sent := planned.Want.Fields[handle.Name]; planned.Edit == nil && sent != have.Fields[handle.Name] {
		learned.handle = sent
	}
	maps.Copy(d.imageSources, learned.imageSources)
	d.compare()
	changed, err := storedValues(row)
	if err != nil {
		return nil, err
	}
	row.Undo = shopify.JSON(d.completeValues(changed, learned.imageSources))
	if !isWritten {
		return nil, nil
	}
	for _, change := range d.changes {
		if reason := planned.explainDifference(change, row.Changes, learned); reason != "" {
			d.conflicts = append(d.conflicts, reason)
		}
	}
	if j.run.Undoes != 0 {
		if err := j.spareWhatIsInUse(ctx, &planned, changed, have); err != nil {
			return nil, err
		}
	}
	row.Reason = strings.Join(slices.Concat(planned.Left, d.conflicts), "; ")
	if row.Reason != "" {
		row.Result = run.Conflict
	}
	w := requestBuilder{job: j, id: row.Subject}
	if e := planned.Edit; e != nil { // only planned changes follow; any other difference is left to the next run
		d.edit.Publish = e.Publish
		d.edit.Pictures = e.plannedPictures(d.edit.Pictures, have)
		if len(e.DropImages) > 0 && d.lacksAnImage {
			e.DropImages, row.Result, row.Reason = nil, run.Conflict, row.Reason+"; so no image is deleted"
		}
		w.prune(e)
	}
	w.followUp(&d.edit)
	return w.requests, nil
}

// plannedPictures returns those of the pictures that the edit planned, either for a variant that the shop had or for one
// that it adds. Any other picture differs from the file because someone has changed it since the plan.
func (e *edit) plannedPictures(pictures []variant, have *product) []variant {
	isPlanned := map[string]bool{}
	for _, v := range e.Pictures {
		isPlanned[v.ID] = true
	}
	isAdded := map[string]bool{}
	for _, v := range slices.Concat(e.Create, e.Update) {
		isAdded[fold(optionsKey(v))] = v.ID == ""
	}
	for _, v := range have.Variants {
		isPlanned[v.ID] = isPlanned[v.ID] || isAdded[fold(optionsKey(v))]
	}
	return slices.DeleteFunc(pictures, func(v variant) bool { return !isPlanned[v.ID] })
}

// learnSources pairs the images that were sent with the media that have appeared, which come in the same order.
func (w rowPlan) learnSources(have *product, learned *history) {
	sent, appeared := w.Want.Images, have.Images
	if w.Edit != nil {
		sent = w.Edit.AddImages
		appeared = slices.DeleteFunc(slices.Clone(appeared), func(i image) bool { return slices.Contains(w.Edit.HadImages, i.ID) })
	}
	if len(sent) == len(appeared) {
		for i, media := range appeared {
			learned.imageSources[media.ID] = sent[i].Source
		}
	}
}

// explainDifference returns why a difference that remains after the writes needs a person's attention, or "" if it
// needs none.
func (w rowPlan) explainDifference(left api.Change, planned []api.Change, learned *history) string {
	isPlanned := slices.ContainsFunc(planned, func(c api.Change) bool { return c.Field == left.Field && c.New == english.Clip(left.New, maxShown) })
	switch {
	case w.Edit != nil && !isPlanned:
		return "" // this run did not try to change it
	case left.Action != api.Set:
		return fmt.Sprintf("the shop accepted %q, and does not show it", english.Clip(left.String(), 200))
	case left.Field == published.Name || strings.HasPrefix(left.Field, picture):
		return "" // its write is still to come
	}
	learned.ignoredChanges[changeDigest(left)] = true
	if isHTMLReformatting(left) {
		return ""
	}
	return ignoredReason(left)
}
