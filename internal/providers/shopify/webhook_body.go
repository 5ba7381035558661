package shopify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The topics that erase stored data.
const (
	shopRedactTopic     = "shop/redact"
	customerRedactTopic = "customers/redact"
)

// errOtherShop is the kind of error for a webhook whose body names a shop that its headers do not.
var errOtherShop = errors.New("the signed body is another shop's")

// deletedByID lists the kinds whose deletion has nothing but an id for its body.
// Others tell more: a company's deletion has the same body as its update.
var deletedByID = []Kind{Product, Order, "DraftOrder"}

// deletedWithoutTimes lists the other kinds whose deletion has no timestamps.
var deletedWithoutTimes = []Kind{Customer, InventoryLevel, "Collection", "InventoryItem"}

// CheckBody returns an error if Shopify would not send this body under these
// headers. Only the body is signed, so anyone who has seen one delivery can post
// it again under another topic, or as another shop of the same app.
//
// It refuses only what is known to be wrong, so a topic of which Waybill knows nothing passes.
func (w Webhook) CheckBody() error {
	topic := w.Topic()
	var fits bool
	var shop gjson.Result
	switch {
	case topic == shopRedactTopic:
		body := gjson.ParseBytes(w.Body)
		shop = body.Get("shop_domain")
		fits = shop.Str != "" && !hasAnyMember(body, "id", "customer", "orders_to_redact", "orders_requested", "data_request")
	case topic == customerRedactTopic:
		body := gjson.ParseBytes(w.Body)
		shop = body.Get("shop_domain")
		fits = body.Get("customer").IsObject() && hasAnyMember(body, "shop_domain", "orders_to_redact") && !hasAnyMember(body, "id", "orders_requested", "data_request")
	case topic == UninstalledTopic:
		shop = gjson.GetBytes(w.Body, "myshopify_domain") // null in Shopify's test deliveries
		fits = shop.Exists()
	case isDeletion(topic):
		fits = fitsDeletion(topic, gjson.ParseBytes(w.Body))
	default:
		fits = fitsKind(topic, w.Body)
	}
	if !fits {
		return fmt.Errorf("the signed body is not one that Shopify sends for the topic %.80q", topic)
	}
	if shop.Str != "" && !strings.EqualFold(shop.Str, w.Domain()) {
		return fmt.Errorf("%w: it names %.80q, and the header names %.80q", errOtherShop, shop.Str, w.Domain())
	}
	return nil
}

func isPrivacyTopic(topic string) bool {
	return strings.HasSuffix(topic, "/redact") || strings.HasSuffix(topic, "/data_request")
}

func isDeletion(topic string) bool {
	return strings.HasSuffix(topic, "/delete") || topic == InventoryLevel.DeleteTopic()
}

// fitsDeletion reports whether Shopify could send a body under a deletion's topic.
func fitsDeletion(topic string, body gjson.Result) bool {
	kind := KindOf(topic)
	if action := body.Get("action"); action.Exists() && body.Get("topic").Exists() { // an Event signs both
		return strings.EqualFold(action.Str, "delete") && strings.EqualFold(string(KindOf(body.Get("topic").Str)), string(kind))
	}
	if !body.IsObject() {
		return true // a subscription may ask for XML, which marks nothing as deleted
	}
	resource, hasOwnID := kind.findResource(body)
	named := KindOfResource(resource)
	switch {
	case resource == "":
		return topic != kind.DeleteTopic() // it marks nothing as deleted
	case !hasKnownDeletion(kind) && !hasKnownDeletion(named):
		return true
	case named != kind || !hasOwnID:
		return false
	case slices.Contains(deletedByID, kind):
		return hasOnlyMembers(body, "id", "admin_graphql_api_id")
	}
	return slices.Contains(deletedWithoutTimes, kind) && !hasAnyMember(body, "created_at", "updated_at", "available")
}

// hasKnownDeletion reports whether Waybill knows what a kind's deletion looks like. That includes refunds
// and fulfilments, which are known to have no deletion.
func hasKnownDeletion(kind Kind) bool {
	_, isFamily := topicFamilies[kind]
	return isFamily || slices.Contains(deletedByID, kind) || slices.Contains(deletedWithoutTimes, kind)
}

// fitsKind reports whether a body can be of the topic's kind. The check keeps an order's body, for
// example, from replacing a product at a destination.
func fitsKind(topic string, body []byte) bool {
	kind, named := KindOf(topic), KindOfResource(gjson.GetBytes(body, "admin_graphql_api_id").Str)
	_, isFamily := topicFamilies[named]
	return named == kind || !isFamily || !slices.Contains(kind.topics(), topic)
}

func hasAnyMember(object gjson.Result, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return object.Get(name).Exists() })
}

func hasOnlyMembers(object gjson.Result, names ...string) bool {
	for name := range object.ForEach {
		if !slices.Contains(names, name.Str) {
			return false
		}
	}
	return true
}
