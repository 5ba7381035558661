package shopify

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

// Amounts are compared in the buyer's currency, since the shop's are converted one by one and need not add up.
const (
	buyersAmount  = "{ presentmentMoney { amount } }"
	paymentFields = "displayFinancialStatus totalReceivedSet " + buyersAmount + " totalPriceSet " + buyersAmount

	agreementsDocument = "query($id: ID!, $after: String) { order(id: $id) { agreements(first: 20, after: $after) { " +
		"nodes { reason sales(first: 250) { nodes { totalAmount " + buyersAmount + " } } } " + PageFields + " } } }"
)

// wasPaid reports whether a node is an order that has been paid in full, and so has raised orders/paid.
// The status does not tell once there is a refund: REFUNDED means only that all that was paid went back.
func (c Client) wasPaid(ctx context.Context, node gjson.Result) (bool, error) {
	if status := node.Get("displayFinancialStatus").Str; status != "PARTIALLY_REFUNDED" && status != "REFUNDED" {
		return status == "PAID", nil
	}
	received, err := amountIn(node, "totalReceivedSet")
	if err != nil {
		return false, err
	}
	total, err := amountIn(node, "totalPriceSet")
	if err != nil {
		return false, err
	}
	// An imported order may have no transactions, and then its status is all there is to go by.
	if received.IsZero() || received.GreaterThanOrEqual(total) {
		return true, nil
	}
	due, err := c.amountDue(ctx, node.Get("id").Str)
	if err != nil {
		return false, fmt.Errorf("read the edits of %s: %w", node.Get("id").Str, err)
	}
	return received.GreaterThanOrEqual(due), nil
}

// amountDue returns what an order came to after its edits, and before refunds and returns. No total gives
// that: totalPriceSet still counts what an edit removed, and currentTotalPriceSet leaves out what was refunded.
// Only the first 250 sales of each agreement are read.
func (c Client) amountDue(ctx context.Context, order string) (due decimal.Decimal, err error) {
	err = c.Each(ctx, agreementsDocument, "order.agreements", "", Variables{"id": JSON(order)}, func(agreement gjson.Result) error {
		if reason := agreement.Get("reason").Str; reason != "ORDER" && reason != "ORDER_EDIT" {
			return nil
		}
		for _, sale := range agreement.Get("sales.nodes").Array() {
			amount, err := amountIn(sale, "totalAmount")
			if err != nil {
				return err
			}
			due = due.Add(amount)
		}
		return nil
	})
	return due, err
}

var amountSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-?\d{1,20}(\.\d{1,20})?$`) })

// amountIn refuses an exponent, since comparing an amount such as 1e999999999 would take all the memory.
func amountIn(node gjson.Result, field string) (decimal.Decimal, error) {
	text := node.Get(field + ".presentmentMoney.amount").String()
	if !amountSyntax().MatchString(text) {
		return decimal.Decimal{}, &ReadError{Reason: fmt.Sprintf("the shop gave %.40q as a %s", text, field)}
	}
	return decimal.NewFromString(text)
}
