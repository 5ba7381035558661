package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/sim"
)

// perDocument keeps a set-up document under the cost ceiling.
const perDocument = 50

// job is one intended write.
type job struct {
	key    string // its idempotency key, and its name in the ledger
	target string
	path   string
	body   string
}

func keyOf(effect sim.Effect) string {
	input := gjson.ParseBytes(effect.Input)
	return input.Get("id").Str + input.Get("input.referenceDocumentUri").Str + input.Get("ref").Str
}

// prepareWork makes the customers and products that the jobs need. Wherever the
// API takes an idempotency key the jobs carry one, so the retry loop is at its best.
func (w *simulation) prepareWork(ctx context.Context) ([]job, error) {
	for first := 1; first <= eachKind; first += perDocument {
		var fields strings.Builder
		for n := first; n < first+perDocument; n++ {
			fmt.Fprintf(&fields, `c%d: customerCreate(input: {email: "c%[1]d@example.com"}) { customer { id } }
				p%[1]d: productCreate(product: {title: "Item %[1]d"}) { product { id } } `, n)
		}
		r, err := w.post(ctx, "http://"+simAddress+graphQLPath, "sim", "", graphQL("mutation { "+fields.String()+" }"))
		if err != nil {
			return nil, fmt.Errorf("set up the shop: %w", err)
		}
		if !r.succeeded() {
			return nil, fmt.Errorf("set up the shop: %s", r.body)
		}
	}

	var jobs []job
	for n := 1; n <= eachKind; n++ {
		customer, order := fmt.Sprintf("gid://shopify/Customer/%d", n), fmt.Sprintf("order-%d", n)
		jobs = append(jobs,
			job{customer, "shop", graphQLPath, graphQL(fmt.Sprintf(`mutation {
				storeCreditAccountCredit(id: %q, creditInput: {creditAmount: {amount: "5.00", currencyCode: USD}}) { userErrors { message } } }`, customer))},
			stockJob(n, n),
			job{order, "erp", "/api/v1/orders", fmt.Sprintf(`{"ref": %q, "total": "19.90"}`, order)},
		)
	}
	return jobs, nil
}

// stockJob books a delivery of an item.
func stockJob(delivery, item int) job {
	key := fmt.Sprintf("gid://demo/Delivery/%d", delivery)
	return job{key, "shop", graphQLPath, graphQL(fmt.Sprintf(`mutation {
		inventoryAdjustQuantities(input: {name: "available", reason: "received", referenceDocumentUri: %q, changes: [{
			inventoryItemId: "gid://shopify/InventoryItem/%d", locationId: "gid://shopify/Location/1", delta: 4, changeFromQuantity: null}]
		}) @idempotent(key: %[1]q) { userErrors { message } } }`, key, item))}
}
