package config

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// A route or a reconciliation that names its shop by a pattern is shared. Each
// shop that matches gets a copy of its own, named NAME@SHOP, so that the rest of
// Waybill never sees a pattern.

// sameShop, as a route's destination, is the shop that the event came from.
const sameShop = "$shop"

func isPattern(name string) bool { return strings.Contains(name, "*") }

func validPattern(pattern string) bool {
	return isPattern(pattern) && isValidName(strings.ReplaceAll(pattern, "*", "x"))
}

// Matches reports whether a target's name equals pattern, in which * stands for any text.
func Matches(pattern, target string) bool {
	matched, _ := path.Match(pattern, target)
	return matched
}

// CopyName returns the name of a shop's copy of a shared route or reconciliation.
func CopyName(shared, shop string) string { return shared + "@" + shop }

// SharedName undoes CopyName, and reports whether the name was a copy's.
func SharedName(name string) (shared string, isCopy bool) {
	shared, _, isCopy = strings.Cut(name, "@")
	return shared, isCopy
}

// RoutesByShop returns the names of each shop's routes, in order.
func (c *Config) RoutesByShop() map[string][]string {
	byShop := map[string][]string{}
	for _, name := range sortedKeys(c.Routes) {
		shop := c.Routes[name].From
		byShop[shop] = append(byShop[shop], name)
	}
	return byShop
}

// allRoutes returns the shared routes, their copies and all other routes, by name.
func (c *Config) allRoutes() map[string]*Route {
	all := map[string]*Route{}
	maps.Copy(all, c.Routes)
	maps.Copy(all, c.SharedRoutes)
	return all
}

// separateShared moves the routes and reconciliations that name their shops by a pattern out of Routes and
// Reconcile, and into SharedRoutes and sharedReconcile.
func (c *Config) separateShared() {
	if c.Routes == nil {
		c.Routes = map[string]*Route{}
	}
	c.SharedRoutes, c.sharedReconcile = map[string]*Route{}, map[string]*Reconcile{}
	for name, route := range c.Routes {
		if isPattern(route.From) {
			c.SharedRoutes[name] = route
			delete(c.Routes, name)
		}
	}
	for name, r := range c.Reconcile {
		if isPattern(r.Target) {
			c.sharedReconcile[name] = r
			delete(c.Reconcile, name)
		}
	}
}

// copySharedTo gives each shop among the targets its own copy of every shared route and reconciliation
// that matches it. A copied route also gets the reconciliations that its topics need.
func (c *Config) copySharedTo(p *problems, targets []string) {
	covered := map[[2]string]bool{}
	for _, r := range c.Reconcile {
		covered[[2]string{r.Target, r.Resource}] = true
	}
	addReconciliation := func(name, shop string, r Reconcile) {
		if scope := [2]string{shop, r.Resource}; !covered[scope] {
			name = CopyName(name, shop)
			p.require(c.Reconcile[name] == nil, "reconcile."+name, "it names two reconciliations; rename the one that is not of %s", r.Resource)
			r.Target, covered[scope] = shop, true
			r.fillDefaults()
			c.Reconcile[name] = &r
		}
	}
	for _, shop := range slices.DeleteFunc(targets, func(name string) bool { return !c.isShop(name) }) {
		for _, name := range sortedKeys(c.sharedReconcile) {
			if r := c.sharedReconcile[name]; Matches(r.Target, shop) {
				addReconciliation(name, shop, *r)
			}
		}
		for _, name := range sortedKeys(c.SharedRoutes) {
			route := c.SharedRoutes[name]
			if !Matches(route.From, shop) {
				continue
			}
			p.require(len(c.Targets[shop].WebhookSecrets) > 0, "targets."+shop, "add webhook_secrets, as routes.%s takes its events", name)
			c.Routes[CopyName(name, shop)] = route.copyFor(shop)
			for _, resource := range route.reconciledResources() {
				addReconciliation(resource, shop, Reconcile{Resource: resource})
			}
		}
	}
}

func (r Route) copyFor(shop string) *Route {
	r.From = shop
	for _, name := range []*string{&r.After, &r.RenamedFrom} {
		if *name != "" {
			*name = CopyName(*name, shop)
		}
	}
	r.replaceShopVariable()
	return &r
}

// replaceShopVariable puts the route's shop where it says $shop outside an expression.
func (r *Route) replaceShopVariable() {
	if r.To == sameShop {
		r.To = r.From
	}
	r.Compare.Path = strings.ReplaceAll(r.Compare.Path, "{"+sameShop+"}", r.From)
}
