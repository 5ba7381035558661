package shopify

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// NamesPerSearch is the most names that OrdersNamed takes.
const NamesPerSearch = 50

// Shown looks up at most PageSize resources, and returns a map with a key for each that the shop shows.
// An order's value is its name, and that of any other kind is empty.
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
