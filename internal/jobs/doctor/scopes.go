package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const scopeRemedy = "add it to the app's scopes, release that version, and have the shop approve it"

var scopesOfReconciling = map[string][]string{
	"orders": {"read_orders"}, "products": {"read_products"}, "customers": {"read_customers"},
	"inventory": {"read_inventory", "read_locations"},
}

// scopesOfCommands lists the scopes of the syncs. An app that lacks them still passes, unless a feed runs that sync.
var scopesOfCommands = map[string][]string{
	"sync products": {"write_products"},
	"sync stock":    {"read_locations", "read_products", "write_inventory"},
}

// needs returns, for each scope that the config's work needs, the sections that need it.
func (exam *targetExam) needs() map[string][]string {
	needs := map[string][]string{}
	need := func(section string, scopes ...string) {
		for _, scope := range scopes {
			if scope != "" && !slices.Contains(needs[scope], section) {
				needs[scope] = append(needs[scope], section)
			}
		}
	}
	for name, route := range exam.Config.Routes {
		for _, topic := range route.Topics {
			if route.From == exam.name {
				need("routes."+name, shopify.ScopeOfTopic(topic))
			}
		}
		if route.Fulfils(exam.name) {
			need("routes."+name, "read_orders")
		}
		for _, mutation := range route.Mutations(exam.name) {
			document, _ := config.ReadGraphQL(mutation) // It was read without error when Waybill started.
			need("routes."+name, shopify.ScopesOfMutation(document)...)
		}
	}
	for name, reconcile := range exam.Config.Reconcile {
		if reconcile.Target == exam.name {
			need("reconcile."+name, scopesOfReconciling[reconcile.Resource]...)
		}
	}
	for name, books := range exam.Config.Books {
		if books.Shop == exam.name {
			need("books."+name, "read_orders")
		}
	}
	for name, feed := range exam.feeds() {
		need("feeds."+name, scopesOfCommands["sync "+feed.Sync]...)
	}
	for mutation := range exam.target.Checks {
		need("checks."+mutation, shopify.ScopesOfMutation("mutation { "+mutation+" }")...)
	}
	for _, mutation := range exam.target.Stamp {
		need("stamp", shopify.ScopesOfMutation("mutation { "+mutation+" }")...)
	}
	return needs
}

func (exam *targetExam) checkScopes(granted shopify.Scopes) {
	const check = "scopes"
	needs, before := exam.needs(), len(exam.checks)
	for _, scope := range slices.Sorted(maps.Keys(needs)) {
		if !granted.Has(scope) {
			exam.fail(check, fmt.Sprintf("the app lacks %s, for %s", scope, joinSections(needs[scope])), scopeRemedy)
		}
	}
	exam.checkFulfillmentOrderScopes(granted)
	if slices.ContainsFunc(exam.checks[before:], func(c api.Exam) bool { return c.Status == api.Fail }) {
		return
	}
	notes := []string{"the app has all that the config needs"}
	if needs["read_orders"] != nil && !granted.Has("read_all_orders") {
		notes = append(notes, "without read_all_orders it sees only 60 days of orders")
	}
	for _, command := range slices.Sorted(maps.Keys(scopesOfCommands)) {
		if lacking := slices.DeleteFunc(slices.Clone(scopesOfCommands[command]), granted.Has); len(lacking) > 0 {
			notes = append(notes, fmt.Sprintf("`%s` would need %s", command, strings.Join(lacking, ", ")))
		}
	}
	exam.pass(check, strings.Join(notes, "; "))
}

func joinSections(sections []string) string {
	return strings.Join(slices.Sorted(slices.Values(sections)), " and ")
}
