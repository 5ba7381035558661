package shopify

import (
	"errors"
	"slices"
	"testing"
	"time"
)

const bodyTestDomain = "acme.myshopify.com"

func checkBody(topic, body string) error {
	return Sender{Domain: bodyTestDomain}.Compose(topic, "1", time.Time{}, []byte(body)).CheckBody()
}

// Each body has the members that matter of those that Shopify sends for its topic.
func TestABodyFitsNoDestructiveTopicButItsOwn(t *testing.T) {
	const shop = `"shop_id":1,"shop_domain":"ACME.myshopify.com"`
	bodies := map[string]string{
		"shop/redact":                 `{` + shop + `}`,
		"customers/redact":            `{` + shop + `,"customer":{"id":7},"orders_to_redact":[]}`,
		"customers/data_request":      `{` + shop + `,"customer":{"id":7},"orders_requested":[],"data_request":{"id":3}}`,
		"app/uninstalled":             `{"id":1,"myshopify_domain":"acme.myshopify.com","updated_at":null}`,
		"orders/create":               `{"id":1,"admin_graphql_api_id":"gid://shopify/Order/1","customer":{"id":7},"updated_at":"2026-01-01T00:00:00Z"}`,
		"products/update":             `{"id":1,"admin_graphql_api_id":"gid://shopify/Product/1","updated_at":"2026-01-01T00:00:00Z"}`,
		"customers/update":            `{"id":1,"admin_graphql_api_id":"gid://shopify/Customer/1","updated_at":"2026-01-01T00:00:00Z"}`,
		"customers/delete":            `{"id":1,"admin_graphql_api_id":"gid://shopify/Customer/1","phone":null,"addresses":[]}`,
		"collections/delete":          `{"id":1,"admin_graphql_api_id":"gid://shopify/Collection/1","published_scope":"web"}`,
		"inventory_items/delete":      `{"id":1,"admin_graphql_api_id":"gid://shopify/InventoryItem/1","country_code_of_origin":null}`,
		"companies/delete":            `{"admin_graphql_api_id":"gid://shopify/Company/1","updated_at":"2026-01-01T00:00:00Z"}`,
		"refunds/create":              `{"id":1,"admin_graphql_api_id":"gid://shopify/Refund/1","order_id":2}`,
		"orders/edited":               `{"order_edit":{"id":9,"order_id":1}}`,
		"inventory_levels/update":     `{"inventory_item_id":7,"location_id":3,"available":null}`,
		"inventory_levels/disconnect": `{"inventory_item_id":7,"location_id":3}`,
		"product/update":              `{"topic":"Product","action":"update","query_variables":{"productId":"gid://shopify/Product/1"}}`,
		"order/delete":                `{"topic":"Order","action":"delete","query_variables":{"orderId":"gid://shopify/Order/1"}}`,
	}
	destructive := []string{"shop/redact", "customers/redact", "app/uninstalled", "products/delete", "customers/delete", "inventory_levels/disconnect"}
	for own, body := range bodies {
		if err := checkBody(own, body); err != nil {
			t.Errorf("%s was refused: %v", own, err)
		}
		for _, topic := range slices.DeleteFunc(slices.Clone(destructive), func(topic string) bool { return topic == own }) {
			if checkBody(topic, body) == nil {
				t.Errorf("the body of %s passed as %s", own, topic)
			}
		}
	}
}

func TestOtherBodiesThatFitOrDoNot(t *testing.T) {
	for _, c := range []struct {
		topic, body string
		fits        bool
	}{
		{"products/delete", `{"id":4}`, true},
		{"products/delete", `<product><id>4</id></product>`, true},
		{"products/delete", `{"id":4,"title":"Mug"}`, false}, // an update, narrowed by include_fields
		{"products/update", `{"id":4,"title":"Mug"}`, true},
		{"products/update", `{"id":4,"admin_graphql_api_id":"gid://shopify/Order/4"}`, false},
		{"refunds/delete", `{"id":4,"admin_graphql_api_id":"gid://shopify/Refund/4"}`, false},
		{"discounts/delete", `{"admin_graphql_api_id":"gid://shopify/DiscountAutomaticNode/1","deleted_at":"2026-01-01T00:00:00Z"}`, true},
		{"customers/redact", `{"shop_id":1,"shop_domain":"acme.myshopify.com","customer":{"email":"ada@example.com"}}`, true},
		{"app/uninstalled", `{"id":1,"myshopify_domain":null}`, true},
		{"shop/redact", ``, false},
	} {
		if err := checkBody(c.topic, c.body); (err == nil) != c.fits {
			t.Errorf("%s %s: got %v", c.topic, c.body, err)
		}
	}
	if err := checkBody("shop/redact", `{"shop_id":2,"shop_domain":"other.myshopify.com"}`); !errors.Is(err, errOtherShop) {
		t.Errorf("another shop's erasure: got %v", err)
	}
}
