package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// maxShown is how many characters of an old or new value a plan keeps for display.
const maxShown = 1000

// rowPlan is what a pending row stores in order to be carried out.
type rowPlan struct {
	Want *product `json:"want"`
	Edit *edit    `json:"edit,omitempty"` // nil if the product is to be created
	// Left says what an undo does not put back. It makes the row a conflict, even once the rest is written.
	Left []string `json:"left,omitempty"`

	values []valueChange // stored apart, as the row's Undo, since they outlive the plan
}

// plan is the stage that makes a row for each product, a chunk at a time.
func (j *job) plan(ctx context.Context) (run.Progress, error) {
	if j.Prune && j.Scope.FirstUnnamedLine != 0 {
		return run.Progress{}, fmt.Errorf("row %d could belong to any product, whose variant or image --prune would then delete; mend it, and run the file again", j.Scope.FirstUnnamedLine)
	}
	groups, err := j.matches.Groups(ctx, j.After, run.ChunkSize)
	if err != nil {
		return run.Progress{}, err
	}
	if len(groups) == 0 {
		j.Enter(stageReview)
	}
	rows := make([]run.Row, len(groups))
	for i, group := range groups {
		rows[i].Number = group.Number
		if err := j.planRow(ctx, &rows[i], group.Items); err != nil {
			return run.Progress{}, err
		}
		j.After = group.Number
	}
	return j.saveRowsOnCommit(rows), nil
}

func (j *job) saveRowsOnCommit(rows []run.Row) run.Progress {
	return run.Progress{Commit: func(tx *db.Tx) error { return run.SaveRows(tx, j.run.ID, rows) }}
}

func (j *job) planRow(ctx context.Context, row *run.Row, matches []match) error {
	want, err := j.fileProduct(ctx, matches)
	if err != nil {
		return err
	}
	row.Name, row.Lines, row.Subject = want.name(), run.FormatLines(want.Lines), matches[0].ID
	if j.IDColumn != "" && want.Key == "" && want.Problem == "" {
		want.refuse("it has no %s; give each product its key", j.IDColumn)
	}
	if j.Prune && slices.ContainsFunc(matches, func(m match) bool { return m.Joins }) {
		want.refuse("a row that has only a SKU does not list a whole product, as --prune needs; give the file handles")
	}
	w := rowPlan{Want: want}
	if want.Problem == "" && want.Commands.Product == commandIgnore {
		row.End(run.Skipped, "its Command is IGNORE")
		return nil
	}
	if want.Problem != "" {
		j.checkMetafieldCells(want)
		row.End(run.Refused, want.Problem)
		return nil
	}
	want.checkCommand(row.Subject != "")
	if row.Subject == "" {
		w.values = []valueChange{{Kind: addedProduct, Label: "the product", Unread: true}}
		err = j.planCreation(ctx, row, want)
	} else {
		err = j.planUpdate(ctx, row, &w)
	}
	if err != nil {
		return err
	}
	return j.addRow(row, w)
}

// addRow adds a row that has changes to the plan, and ends any other.
func (j *job) addRow(row *run.Row, w rowPlan) error {
	want := w.Want
	switch {
	case want.Problem != "":
		row.Changes = nil
		row.End(run.Refused, want.Problem)
		return nil
	case len(row.Changes) == 0 && row.Reason != "":
		row.End(run.Conflict, row.Reason)
		return nil
	case len(row.Changes) == 0:
		row.End(run.Unchanged, "")
		return nil
	}
	for i, c := range row.Changes {
		row.Changes[i].Old, row.Changes[i].New = english.Clip(c.Old, maxShown), english.Clip(c.New, maxShown)
	}
	err := j.AddToPlan(row, j.Limit, w)
	if row.Pending {
		row.Undo = shopify.JSON(w.values)
	}
	for _, c := range want.Collections {
		if row.Pending && j.collectionNamed(c.Title).ID == "" {
			insertSorted(&j.Lookups.Missing, c.Title)
		}
	}
	return err
}

func (j *job) planUpdate(ctx context.Context, row *run.Row, w *rowPlan) error {
	want := w.Want
	have, err := j.shopProduct(ctx, row.Subject)
	if err == nil && (have == nil || len(have.Variants) == 0) {
		want.refuse("it was made or deleted while the shop was being read; run the file again")
	}
	if err != nil || want.Problem != "" {
		return err
	}
	if want.isBySKU() {
		row.Name = have.Fields[handle.Name]
	}
	if err := j.resolveEntries(ctx, want, have); err != nil {
		return err
	}
	j.resolve(want, have)
	j.resolveVariantIDs(want, have)
	d := &differ{job: j, want: want, have: have, prune: j.Prune}
	d.history, err = j.loadHistory(ctx, have)
	if err != nil {
		return err
	}
	d.compare()
	row.Result, row.Changes, row.Reason = run.Updated, d.changes, strings.Join(d.conflicts, "; ")
	w.Edit, w.values = &d.edit, d.changedValues()
	return nil
}

// review is the stage that ends a dry run, or holds a plan for consent. It clears the spills, since the rows hold
// all that later stages need.
func (j *job) review(ctx context.Context) (run.Progress, error) {
	if err := errors.Join(j.fileRows.Clear(ctx), j.shopObjects.Clear(ctx), j.matches.Clear(ctx)); err != nil {
		return run.Progress{}, err
	}
	for _, name := range j.Lookups.Missing {
		j.note("the collection %q is new to the shop", english.Clip(name, 200))
	}
	j.Enter(stagePrepare)
	progress, err := j.Runner.ReviewGuardedPlan(ctx, j.run, &j.Position, j.SyncOptions, j.Yes, j.guardPrices)
	progress.Finished = progress.Finished || j.Planned == 0 && progress.Hold == ""
	return progress, err
}
