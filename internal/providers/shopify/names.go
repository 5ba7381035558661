package shopify

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// NamesPerSearch is the most names that OrdersNamed takes.
const NamesPerSearch = 50

// Shown returns those of up to PageSize resources that the shop shows. The value is the name of an order, and empty for any other kind.
func (c Client) Shown(ctx context.Context, resources []string) (names map[string]string, err error) {
	names = map[string]string{}
	if len(resources) == 0 {
		return names, nil
	}
	data, err := c.Query(ctx, "query($ids: [ID!]!) { nodes(ids: $ids) { id ... on Order { name } } }", Variables{"ids": JSON(resources)})
	for _, node := range data.Get("nodes").Array() {
		if node.IsObject() {
			names[node.Get("id").Str] = node.Get("name").Str
		}
	}
	return names, err
}

// OrdersNamed returns the ids of the orders that have each of some names. Letter case and a leading # do not count.
func (c Client) OrdersNamed(ctx context.Context, names []string) (ids map[string][]string, err error) {
	plain := func(name string) string { return strings.ToLower(strings.TrimPrefix(name, "#")) }
	var sought []string
	for _, name := range names {
		bare := strings.TrimPrefix(name, "#")
		sought = append(sought, bare, "#"+bare)
	}
	ids = map[string][]string{}
	document := "query($after: String, $search: String) { orders(first: 100, after: $after, query: $search) { nodes { id name } " + PageFields + " } }"
	err = c.Each(ctx, document, "orders", "", Variables{"search": AnyOf("name", sought)}, func(order gjson.Result) error {
		for _, name := range names { // The search also gives names that only resemble these.
			if id := order.Get("id").Str; plain(name) == plain(order.Get("name").Str) && !slices.Contains(ids[name], id) {
				ids[name] = append(ids[name], id)
			}
		}
		return nil
	})
	return ids, err
}

// NewestOrder returns the id of the shop's newest order, or "" if it shows none.
func (c Client) NewestOrder(ctx context.Context) (string, error) {
	data, err := c.Query(ctx, "{ orders(first: 1, sortKey: ID, reverse: true) { nodes { id } } }", nil)
	return data.Get("orders.nodes.0.id").Str, err
}

// TimeZone returns the shop's time zone.
func (c Client) TimeZone(ctx context.Context) (*time.Location, error) {
	data, err := c.Query(ctx, "{ shop { ianaTimezone } }", nil)
	if err != nil {
		return nil, err
	}
	name := data.Get("shop.ianaTimezone").Str
	if name == "" {
		return nil, &ReadError{Reason: "the shop gave no time zone"}
	}
	return time.LoadLocation(name)
}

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
