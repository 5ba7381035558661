package config

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/lib/jq"
)

var validTopic = regexp.MustCompile(`^[a-z_.]+/([a-z_.]+|\*)$`)

// Route turns a source's events into writes.
type Route struct {
	// The source of the events: a shop, [a pattern for many shops](many-shops.md#routes-and-reconciliation), or
	// [a REST target](sources.md).
	// Required.
	From string `toml:"from"`
	// The topics that the route takes. `"orders/*"` takes a whole family. For `once` and `latest` that means the topics whose body
	// is the resource, and for `latest` its deletion too.
	// Required.
	Topics []string `toml:"topics"`
	// [How often](routes.md#ways-to-deliver) a resource is sent: `"once"`, its `"latest"` state, or for `"every"` event.
	// Required.
	Deliver string `toml:"deliver" jsonschema:"enum=once,enum=latest,enum=every"`
	// The target that gets the writes. `"$shop"` is the shop that the event came from.
	// Default: The first target that a step names
	To string `toml:"to"`

	// The write's method, or an expression in braces such as `'{if $deleted then "DELETE" else "PUT" end}'`.
	// Default: `"POST"`
	Method string `toml:"method"`
	// The write's path. Each `{…}` is an expression, and its value is escaped.
	Path string `toml:"path"`
	// For a shop, a GraphQL mutation or the name of its file, in place of `path`. `transform` gives its variables.
	Mutation string `toml:"mutation"`

	// More headers for the write. The value of each `{…}` is put in as it is, so pass a shopper's text through
	// [`quote_header`](jq.md#quoting).
	Headers map[string]string `toml:"headers"`
	// A [read](#find) that looks for the record first, so that it is written only if it is absent.
	Find *Find `toml:"find"`
	// An expression that says [what makes two records the same](steps.md#records-that-orders-share), for a route with `find`.
	Identity string `toml:"identity"`
	// For a shop, an expression that [describes a shipment](fulfil.md), in place of `path`.
	Fulfil string `toml:"fulfil"`
	// How long `fulfil` waits for the order and its fulfilment orders.
	// Default: An hour for the order, and three days for its fulfilment orders
	Wait Duration `toml:"wait"`
	// The route's [steps](#steps), for work that takes look-ups or several writes.
	Steps []*Step `toml:"steps"`
	// For a `once` route, how to [update a record](#correct) that an earlier mapping made.
	Correct *Correct `toml:"correct"`
	// writtenTo is To as the file has it, before $shop has been replaced.
	writtenTo string

	// A GraphQL selection, such as `"id name email"`. The input is then [the resource as the shop has it now](routes.md#the-input),
	// and not the webhook's body.
	Fetch string `toml:"fetch"`
	// A condition on the input. The event is skipped unless it is true.
	When string `toml:"when"`
	// An expression that gives the body to send.
	// Default: The input
	Transform string `toml:"transform"`
	// An expression that picks a value to keep out of the reply, such as the destination's id. Follow-ups get it as `$parent`.
	Remember string `toml:"remember"`
	// The name of a route that must [deliver the same resource first](routes.md#order-and-follow-ups).
	After string `toml:"after"`
	// An expression that gives the id of the resource to wait for in the route that `after` names.
	// Default: The same resource, or the order of a refund or fulfilment
	Parent string `toml:"parent"`
	// CreatedAfter is read from CreatedAfterValue, which is text or one of TOML's own kinds of date.
	CreatedAfter time.Time `toml:"-"`
	// For a `once` route, a date in UTC or a time with its offset. Records that were [made before it](routes.md#ways-to-deliver)
	// are left alone.
	// Default: When the route first ran
	CreatedAfterValue any `toml:"created_after"`

	// The name that the route had before, whose [record of what was sent](routes.md#renaming-or-removing-a-route) it takes over.
	RenamedFrom string `toml:"renamed_from"`
	// Says that the route is new, although it resembles one that was removed.
	// Default: `false`
	StartAfresh bool `toml:"start_afresh"`
	// How to [list the destination's records](#compare), so that reconciliation can compare them with the shop's.
	Compare Compare `toml:"compare"`

	// Definitions come from the config's jq_files, and are nil if it has none.
	Definitions *jq.Definitions `toml:"-"`
}

// Compare says how to list the records at a route's destination, so that reconciliation can compare them
// with the shop's.
type Compare struct {
	Listing
	// The field that ties a listed record to the shop's, as its name or as an expression. It is applied both to the record and to
	// what the route sent.
	// Required.
	ID string `toml:"id"`
	// The fields to compare with what the route last sent, each as its name or as an expression. Amounts compare by value.
	Fields []string `toml:"fields"`
	// An expression that gives what the route keeps of a listed record that it adopts.
	// Default: The route's own `remember`
	Remember string `toml:"remember"`
}

// parseDateOrTime reads a date, as midnight UTC, or a time with its offset. A nil value gives the zero
// time.
func parseDateOrTime(value any) (time.Time, error) {
	if at, isTime := value.(time.Time); isTime || value == nil {
		return at, nil
	}
	text := fmt.Sprint(value)
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a moment; write a date, as in 2026-12-01, or a time with its offset, as in 2026-12-01T09:00:00-05:00", text)
}

func (r *Route) fillDefaults(isFromREST bool) {
	r.Deliver = strings.ToLower(r.Deliver)
	for i, topic := range r.Topics {
		r.Topics[i] = strings.ToLower(strings.TrimSpace(topic))
	}
	if !isFromREST && r.isOnceForEachEdit() {
		r.Deliver = "every"
	}
	if r.Mutation == "" && r.Fulfil == "" && len(r.Steps) == 0 {
		setDefault(&r.Method, http.MethodPost)
	}
	r.fillStepDefaults()
	if !isPattern(r.From) {
		r.replaceShopVariable()
	}
}

// isOnceForEachEdit reports whether a once route delivers order edits, and not orders. An edit's webhook holds only that
// edit's changes and names the order as its resource, so one write for each resource would lose all edits but the first.
func (r *Route) isOnceForEachEdit() bool {
	concernsTheOrder := r.Fetch != "" || r.CreatedAfterValue != nil || r.Compare.Path != ""
	return r.Deliver == "once" && slices.Equal(r.Topics, []string{"orders/edited"}) && !concernsTheOrder
}

const shopOrPatternAdvice = `name a Shopify target, or many with a pattern such as "*"`

func (c *Config) validateRoutes(p *problems) {
	for _, name := range sortedKeys(c.Routes) {
		p.requireName(name, "routes."+name)
		c.validateRoute(p, "routes."+name, c.Routes[name])
		c.validateAfter(p, name)
	}
}

func (c *Config) validateRoute(p *problems, key string, r *Route) {
	isFromREST := c.Targets[r.From].IsRESTSource()
	if isFromREST {
		c.validateRouteFromREST(p, key, r)
	}
	p.require(isFromREST || c.isShop(r.From) || validPattern(r.From), key+".from", shopOrPatternAdvice+", or a REST target that has webhooks or polls")
	p.require(!c.isShop(r.From) || len(c.Targets[r.From].WebhookSecrets) > 0, key+".from", "add webhook_secrets to targets.%s", r.From)
	p.require(c.Targets[r.To] != nil || r.To == sameShop, key+".to",
		"there is no target %q; add its [targets.NAME] section, or write %q for the event's own shop", r.To, sameShop)
	p.require(len(r.Topics) > 0, key+".topics", `list at least one, such as "orders/create"`)
	for _, topic := range r.Topics {
		p.require(isFromREST || validTopic.MatchString(topic), key+".topics", `%q is not a topic; write one such as "orders/create" or "orders/*"`, topic)
	}
	p.require(slices.Contains([]string{"once", "latest", "every"}, r.Deliver), key+".deliver", `use "once", "latest" or "every"`)
	p.require((r.Path == "") != (r.Mutation == "") || len(r.Steps) > 0 || r.Fulfil != "", key, "give either path, or for a shop mutation or fulfil, or steps")
	c.validateSteps(p, key, r)
	c.validateCorrections(p, key, r)
	p.require(r.Mutation == "" || c.sendsToShop(r.To) && r.Transform != "" && r.Method == "",
		key+".mutation", "it needs a Shopify target in to, a transform that gives its variables, and no method")
	var err error
	r.CreatedAfter, err = parseDateOrTime(r.CreatedAfterValue)
	p.require(err == nil, key+".created_after", "%v", err)
	p.require(r.CreatedAfter.IsZero() || r.Deliver == "once", key+".created_after", `it applies only to deliver = "once"`)
	p.require(r.Parent == "" || r.After != "", key+".parent", "add after, to name the parent's route")
	p.require(c.Routes[r.RenamedFrom] == nil, key+".renamed_from", "routes.%s is still in the config", r.RenamedFrom)
	if compare := r.Compare; compare.Path != "" || compare.ID != "" || compare.Fields != nil {
		p.require(strings.HasPrefix(compare.Path, "/") && compare.ID != "", key+".compare", "give the path of the destination's list, and its id field")
		p.require(!isPattern(r.From) || r.To == sameShop || strings.Contains(compare.Path, "{"+sameShop+"}"),
			key+".compare.path", "put {$shop} in it, or each shop would be compared with the records of all")
		if strings.HasPrefix(compare.Path, "/") {
			compare.validate(p, key+".compare")
		}
		p.require(r.Deliver != "every" && r.Path != "", key+".compare", "it needs a once or latest route with a path, and no steps")
	}
}

// validateAfter checks that the route named in after is from the same shop, and that following after never
// leads back to the route.
func (c *Config) validateAfter(p *problems, name string) {
	route, key := c.Routes[name], "routes."+name+".after"
	if route.After == "" {
		return
	}
	parent := c.Routes[route.After]
	p.require(parent != nil && parent.From == route.From, key, "name another route from the same shop")
	for steps := 0; parent != nil && steps < len(c.Routes); steps++ {
		if parent == route {
			p.require(false, key, "these routes wait for each other in a circle")
			return
		}
		parent = c.Routes[parent.After]
	}
}
