package config

import (
	"slices"
	"strings"
	"time"
)

const (
	defaultEvery   = 15 * time.Minute
	defaultGrace   = 5 * time.Minute
	defaultOverlap = 10 * time.Minute
)

// FulfillmentOrders is the resource of a reconciliation of fulfilment orders.
const FulfillmentOrders = "fulfillment_orders"

// resourceByTopicPrefix maps the part of a topic before the slash to the resource whose reconciliation
// covers it.
var resourceByTopicPrefix = map[string]string{
	"orders": "orders", "order": "orders", "refunds": "orders", "fulfillments": "orders",
	"fulfillment_orders": FulfillmentOrders,
	"products":           "products", "product": "products",
	"customers": "customers", "customer": "customers",
	"inventory_levels": "inventory",
}

// Reconcile schedules a regular comparison of one kind of a shop's resources with the events that Waybill
// received and delivered.
type Reconcile struct {
	// The shop to reconcile, or a pattern for many.
	// Default: The only shop
	Target string `toml:"target"`
	// What to compare: `"orders"` with their refunds and fulfilments, `"fulfillment_orders"`, `"products"`, `"customers"` or
	// `"inventory"`.
	// Default: The section's name
	Resource string `toml:"resource" jsonschema:"enum=orders,enum=fulfillment_orders,enum=products,enum=customers,enum=inventory"`
	// The interval between runs. The first comes one interval after the first start, and neither a restart nor a reload puts it
	// off.
	// Default: `"15m"`
	Every Duration `toml:"every"`
	// How long a webhook may be on its way. A scheduled run leaves newer changes to the next. A run that you start repairs them
	// too, without calling them findings.
	// Default: `"5m"`
	Grace Duration `toml:"grace"`
	// How far each run reaches back into the last one's period, because Shopify's search lags.
	// Default: `"10m"`
	Overlap Duration `toml:"overlap"`
	// Runs the reconciliation only when you ask for it.
	// Default: `false`
	Manual bool `toml:"manual"`
}

// FollowsByFetch reports whether the route keeps a state for each resource and reads the resource from its source, so
// that any news of a change serves it as well as any other.
func (r *Route) FollowsByFetch() bool { return r.Deliver != "every" && r.Fetch != "" }

// reconciledResources returns the resources whose reconciliation covers the route's topics.
func (r *Route) reconciledResources() (resources []string) {
	for _, topic := range r.Topics {
		family, action, _ := strings.Cut(topic, "/")
		resource := resourceByTopicPrefix[family]
		if resource == FulfillmentOrders && !r.FollowsByFetch() {
			continue
		}
		if resource != "" && action != "redact" && action != "data_request" {
			resources = append(resources, resource)
		}
	}
	return resources
}

func (r *Reconcile) fillDefaults() {
	setDefault(&r.Every.Duration, defaultEvery)
	setDefault(&r.Grace.Duration, defaultGrace)
	setDefault(&r.Overlap.Duration, defaultOverlap)
}

// fillReconcile fills in each reconciliation's defaults, and adds a reconciliation for each routed
// resource that has none.
func (c *Config) fillReconcile() {
	if c.Reconcile == nil {
		c.Reconcile = map[string]*Reconcile{}
	}
	shops := c.shopNames()
	covered := map[[2]string]bool{}
	for name, r := range c.Reconcile {
		setDefault(&r.Resource, name)
		if len(shops) == 1 {
			setDefault(&r.Target, shops[0])
		}
		for _, shop := range shops {
			if Matches(r.Target, shop) {
				covered[[2]string{shop, r.Resource}] = true
			}
		}
	}
	for _, name := range sortedKeys(c.Routes) {
		route := c.Routes[name]
		for _, resource := range route.reconciledResources() {
			if !c.isShop(route.From) || covered[[2]string{route.From, resource}] {
				continue
			}
			covered[[2]string{route.From, resource}] = true
			name := resource
			if c.Reconcile[name] != nil {
				name += "-" + route.From
			}
			c.Reconcile[name] = &Reconcile{Target: route.From, Resource: resource}
		}
	}
	for _, r := range c.Reconcile {
		r.fillDefaults()
	}
}

func (c *Config) validateReconcile(p *problems) {
	covering := map[[2]string]string{}
	for _, name := range sortedKeys(c.Reconcile) {
		r, key := c.Reconcile[name], "reconcile."+name
		p.requireName(name, key)
		p.require(c.isShop(r.Target) || validPattern(r.Target), key+".target", shopOrPatternAdvice)
		p.require(slices.Contains([]string{"orders", FulfillmentOrders, "products", "customers", "inventory"}, r.Resource),
			key, "name it orders, fulfillment_orders, products, customers or inventory, or set resource to one of those")
		scope := [2]string{r.Target, r.Resource}
		p.require(covering[scope] == "", key, "reconcile.%s covers the same; keep one", covering[scope])
		covering[scope] = name
	}
}
