package shopify

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/providers/rest"
)

// Identify returns the resource that a webhook of any topic concerns, and when it changed. If the body
// names no resource, the webhook's own id serves as one.
func (w Webhook) Identify(receivedAt time.Time) source.Identity {
	topic := w.Topic()
	body := gjson.Result{}
	if rest.CheckNesting(w.Body) == nil && gjson.ValidBytes(w.Body) {
		body = gjson.ParseBytes(w.Body)
	}
	kind, id := KindOf(topic), source.Identity{Deleted: isDeletion(topic)}
	id.Resource, id.Whole = kind.findResource(body)
	id.Whole = id.Whole && !id.Deleted
	if id.Resource == "" {
		id.Resource = "webhook:" + w.ID()
	} else {
		kind = KindOfResource(id.Resource)
	}

	// A resource's order key must never change, or a newer state could pass an older. A draft gets its order_id late.
	id.Kind, id.OrderKey = string(kind), id.Resource
	if kind != "DraftOrder" {
		id.OrderKey = cmp.Or(Order.Resource(idText(body.Get("order_id"))), id.Resource)
	}
	customer := body.Get("customer")
	id.Customer = Customer.Resource(cmp.Or(idText(customer.Get("admin_graphql_api_id")), idText(customer.Get("id"))))
	if kind == Customer {
		id.Customer = id.Resource
	}

	// A body's times have whole seconds and the shop's own offset. A deletion has none.
	var stated time.Time
	if id.Whole {
		id.CreatedAt, stated = parseTime(body.Get("created_at").Str), parseTime(body.Get("updated_at").Str)
		if kind == Refund {
			stated = id.CreatedAt
		}
	}
	triggered := parseTime(w.field("Triggered-At"))
	if _, isFamily := topicFamilies[kind]; isFamily && (id.Whole || kind == FulfillmentOrder) && triggered.After(receivedAt) {
		// The header is not signed, and a state dated in the future would make every real one stale.
		triggered = receivedAt.UTC()
	}
	id.ChangedAt = cmp.Or(stated, triggered, receivedAt.UTC())
	return id
}

// findResource returns the resource that a webhook's body names, or "". If whole is true the body is the
// resource itself, and does not only refer to it. A whole resource is part of a webhook's duplicate marker,
// so a change to it would let a repeat that comes after an upgrade pass as new.
func (k Kind) findResource(body gjson.Result) (resource string, whole bool) {
	if k == InventoryLevel {
		if item, location := idText(body.Get("inventory_item_id")), idText(body.Get("location_id")); item != "" && location != "" {
			return LevelResource(item, location), true
		}
	}
	// The global id comes first: being text, it survives tools that round numbers.
	if own := cmp.Or(body.Get("admin_graphql_api_id").Str, idText(body.Get("id"))); own != "" {
		return k.Resource(own), true
	}
	if k == FulfillmentOrder {
		if named := fulfillmentOrdersIn(body); len(named) > 0 {
			return named[0], false
		}
	}
	// An Event names its resource among the variables of its query.
	for name, value := range body.Get("query_variables").ForEach {
		if strings.EqualFold(name.Str, string(k)+"Id") {
			return k.Resource(idText(value)), false
		}
	}
	lower := strings.ToLower(string(k))
	for _, path := range []string{lower + "_id", lower + ".id", lower + "_edit." + lower + "_id", "admin_graphql_api_" + lower + "_id"} {
		if named := idText(body.Get(path)); named != "" {
			return k.Resource(named), false
		}
	}
	return "", false
}

// idText keeps a number's digits as they were written.
func idText(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// IDOf reads an id, given as a JSON number or string, as a resource of this kind.
func (k Kind) IDOf(value []byte) string { return k.Resource(idText(gjson.ParseBytes(value))) }

// parseTime reads an RFC 3339 time as UTC. Any other text gives the zero time.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t.UTC()
}

// Redaction returns what a privacy webhook asks to have erased. It returns nil for any other topic, and
// for a body that does not fit the topic.
func (w Webhook) Redaction() *source.Redaction {
	switch topic := w.Topic(); {
	case topic == shopRedactTopic && w.CheckBody() == nil:
		return &source.Redaction{Everything: true}
	case topic == customerRedactTopic && w.CheckBody() == nil:
		r := &source.Redaction{Customer: Customer.Resource(idText(gjson.GetBytes(w.Body, "customer.id")))}
		for _, order := range gjson.GetBytes(w.Body, "orders_to_redact").Array() {
			r.Orders = append(r.Orders, Order.Resource(idText(order)))
		}
		return r
	}
	return nil
}
