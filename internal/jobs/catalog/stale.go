package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// Shopify has no conditional write for products. So a plan that has waited is compared with the shop once more, just
// before its writes are stored.

const newPlanAdvice = "; run it again for a new plan"

// readAgain reads the products that the plan has yet to update.
func (j *job) readAgain(ctx context.Context) error {
	j.ReadAgain = true
	tally, err := j.Runner.Tally(ctx, j.run.ID)
	if err != nil || tally.Results[run.Updated] == 0 {
		return err
	}
	return j.spillPendingProducts(ctx, tally.Results[run.Updated])
}

// endStaleRows ends each row of a plan that has waited if the shop is no longer as the row's plan saw it.
func (j *job) endStaleRows(ctx context.Context, rows []run.Row, plans []rowPlan) error {
	if !j.Waited {
		return nil
	}
	var creations []int
	for i := range rows {
		if plans[i].Edit == nil {
			creations = append(creations, i)
		} else if err := j.endIfEdited(ctx, &rows[i], plans[i].Edit); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(creations, pageSize) {
		var parameters, fields strings.Builder
		names := shopify.Variables{}
		for _, i := range some {
			fmt.Fprintf(&parameters, " $p%d: ProductIdentifierInput!", i)
			fmt.Fprintf(&fields, " p%d: productByIdentifier(identifier: $p%[1]d) { id }", i)
			names[fmt.Sprint("p", i)] = shopify.JSON(j.identifierOf(plans[i].Want))
		}
		data, err := j.shop.Query(ctx, fmt.Sprintf("query(%s) {%s }", &parameters, &fields), names)
		if err != nil {
			return fmt.Errorf("look again for the plan's new products: %w", err)
		}
		for _, i := range some {
			if data.Get(fmt.Sprint("p", i)).IsObject() {
				endUnsent(&rows[i], run.Conflict, "someone has made it since the plan"+newPlanAdvice)
			}
		}
	}
	return nil
}

func (j *job) endIfEdited(ctx context.Context, row *run.Row, e *edit) error {
	have, err := j.shopProduct(ctx, row.Subject)
	if err != nil {
		return err
	}
	values, err := storedValues(row)
	if err != nil {
		return err
	}
	if have == nil {
		endUnsent(row, run.Conflict, "someone has deleted it since the plan")
		return nil
	}
	var edits []string
	isDone := true
	for _, c := range values {
		inShop, ok := j.valueIn(have, c)
		if !ok || inShop != c.Old {
			edits = append(edits, c.describeChange(c.Old, inShop, ok))
		}
		isDone = isDone && ok && !c.Unread && c.same(c.New, inShop)
	}
	if e.Reshape && len(have.Variants) > e.variantsSeen() {
		edits, isDone = append(edits, "a variant has been added"), false
	}
	// It may be the image that the plan adds, which the product would then have twice.
	if len(e.AddImages) > 0 && slices.ContainsFunc(have.Images, func(i image) bool { return !slices.Contains(e.HadImages, i.ID) }) {
		edits, isDone = append(edits, "an image has been added"), false
	}
	switch {
	case len(edits) == 0:
	case isDone:
		endUnsent(row, run.Unchanged, "someone has made the same change since the plan")
	default:
		endUnsent(row, run.Conflict, "since the plan, "+strings.Join(edits[:min(len(edits), maxProblems)], "; ")+newPlanAdvice)
	}
	return nil
}

// endUnsent ends a planned row for which no write will be sent.
func endUnsent(row *run.Row, result run.Result, reason string) {
	row.Changes, row.Undo = nil, nil
	row.End(result, reason)
}
