package shopify

import (
	"slices"
	"strings"
	"time"
)

// OrderWindow is how far back an app sees orders without read_all_orders.
const OrderWindow = 60 * 24 * time.Hour

// FirstOrderNumber is the number that Shopify gives to a shop's first order.
const FirstOrderNumber = 1001

// Scopes is the access scopes that an app was granted.
type Scopes []string

// Has reports whether a scope is granted. A write_ scope includes the matching read_ scope.
func (s Scopes) Has(scope string) bool {
	return slices.Contains(s, scope) || slices.Contains(s, strings.Replace(scope, "read_", "write_", 1))
}

// scopeByTopicPrefix maps the part of a topic before the slash to the scope, without its read_, that an
// app needs to receive the topic. It follows the schema's WebhookSubscriptionTopic.
var scopeByTopicPrefix = map[string]string{
	"carts": "orders", "checkouts": "orders", "order": "orders", "orders": "orders", "order_transactions": "orders", "refunds": "orders",
	"collections": "products", "product": "products", "products": "products", "variants": "products",
	"customer": "customers", "customers": "customers", "segments": "customers",
	"fulfillments": "fulfillments", "fulfillment_events": "fulfillments",
	"discounts": "discounts", "draft_orders": "draft_orders", "inventory_levels": "inventory", "locations": "locations",
	"markets": "markets", "metaobjects": "metaobjects", "themes": "themes",
}

// ScopeOfTopic returns the scope that a topic needs, or "" if it needs none that Waybill knows.
func ScopeOfTopic(topic string) string {
	prefix, _, _ := strings.Cut(topic, "/")
	if scopeByTopicPrefix[prefix] == "" || isPrivacyTopic(topic) {
		return ""
	}
	return "read_" + scopeByTopicPrefix[prefix]
}

// mutationsByScope lists the mutations that need each write_ scope. It has only common ones, as the schema
// does not say which scope a mutation needs.
var mutationsByScope = map[string]string{
	"customers":    "customerCreate customerDelete customerSet customerUpdate",
	"draft_orders": "draftOrderComplete draftOrderCreate draftOrderDelete draftOrderUpdate",
	"inventory":    "inventoryActivate inventoryAdjustQuantities inventoryItemUpdate inventoryMoveQuantities inventorySetQuantities",
	"orders":       "orderCancel orderClose orderCreate orderDelete orderMarkAsPaid orderUpdate refundCreate",
	"products": "collectionCreate collectionUpdate productCreate productDelete productSet productUpdate " +
		"productVariantsBulkCreate productVariantsBulkDelete productVariantsBulkUpdate",
}

// ScopesOfMutation returns the scopes that a document's mutations need, as far as Waybill knows them.
func ScopesOfMutation(document string) (scopes []string) {
	doc, err := parseText(document)
	if err != nil {
		return nil
	}
	for _, field := range doc.fields {
		for subject, mutations := range mutationsByScope {
			if slices.Contains(strings.Fields(mutations), field.name()) {
				scopes = append(scopes, "write_"+subject)
			}
		}
	}
	return scopes
}
