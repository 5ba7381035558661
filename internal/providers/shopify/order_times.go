package shopify

import (
	"context"
	"slices"
	"time"
)

// OrderTimes is when an order was last paid, cancelled and shipped. Each is zero if that has not happened.
type OrderTimes struct {
	Name                string
	PaidAt, CancelledAt time.Time
	// The latest shipment sets one of these two, by whether it left anything to ship.
	FulfilledAt, PartlyFulfilledAt time.Time
}

// TimesOf reads an order's times.
func (c Client) TimesOf(ctx context.Context, order string) (times OrderTimes, err error) {
	const fields = "name cancelledAt displayFulfillmentStatus fulfillments { status createdAt } transactions { kind status createdAt }"
	data, err := c.Query(ctx, "query($id: ID!) { order(id: $id) { "+fields+" } }", Variables{"id": JSON(order)})
	times = OrderTimes{Name: data.Get("order.name").Str, CancelledAt: parseTime(data.Get("order.cancelledAt").Str)}
	shippedAt := &times.PartlyFulfilledAt
	if data.Get("order.displayFulfillmentStatus").Str == "FULFILLED" {
		shippedAt = &times.FulfilledAt
	}
	for _, f := range data.Get("order.fulfillments").Array() {
		if at := parseTime(f.Get("createdAt").Str); f.Get("status").Str == "SUCCESS" && at.After(*shippedAt) {
			*shippedAt = at
		}
	}
	for _, t := range data.Get("order.transactions").Array() {
		isPayment := t.Get("status").Str == "SUCCESS" && slices.Contains([]string{"SALE", "CAPTURE"}, t.Get("kind").Str)
		if at := parseTime(t.Get("createdAt").Str); isPayment && at.After(times.PaidAt) {
			times.PaidAt = at
		}
	}
	return times, err
}
