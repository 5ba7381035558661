package shopify

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/waybill/waybill/internal/core/source"
)

// These are the fields that the REST Admin API gives and webhooks do not. If a repair kept them, a mapping
// would give one result for a webhook and another for its repair.
var (
	restOnlyInCustomer = []string{"tags", "email_marketing_consent", "sms_marketing_consent", "last_order_id", "last_order_name", "total_spent", "orders_count"}
	restOnlyInVariant  = []string{"fulfillment_service", "grams", "inventory_management", "requires_shipping", "weight", "weight_unit"}
)

// asWebhook turns a resource's REST body into that of its webhooks. It returns nil if the resource has
// been deleted since that body was read.
func (c Client) asWebhook(ctx context.Context, id source.Identity, rest gjson.Result) ([]byte, error) {
	body := []byte(rest.Raw)
	switch Kind(id.Kind) {
	case Customer:
		return withoutMembers(rest, restOnlyInCustomer), nil
	case Order:
		if customer := rest.Get("customer"); customer.IsObject() {
			return sjson.SetRawBytes(body, "customer", withoutMembers(customer, restOnlyInCustomer))
		}
	case Fulfillment:
		return c.fulfillmentAsWebhook(ctx, id.OrderKey, body)
	case Product:
		return c.productAsWebhook(ctx, id.Resource, rest)
	}
	return body, nil
}

// fulfillmentAsWebhook adds the order's email and shipping address, which only a fulfilment's webhooks have.
func (c Client) fulfillmentAsWebhook(ctx context.Context, order string, body []byte) ([]byte, error) {
	orderBody, err := c.Body(ctx, source.Identity{Kind: string(Order), Resource: order, OrderKey: order})
	if orderBody == nil {
		return nil, err
	}
	added := gjson.GetManyBytes(orderBody, "email", "shipping_address")
	body, err = sjson.SetRawBytes(body, "email", []byte(cmp.Or(added[0].Raw, "null")))
	if err != nil {
		return nil, err
	}
	return sjson.SetRawBytes(body, "destination", []byte(cmp.Or(added[1].Raw, "null")))
}

// withoutMembers copies an object but for some members, and keeps the others byte for byte.
func withoutMembers(object gjson.Result, names []string) []byte {
	var kept [][]byte
	for name, value := range object.ForEach {
		if !slices.Contains(names, name.Str) {
			kept = append(kept, []byte(name.Raw+":"+value.Raw))
		}
	}
	return joinJSON('{', kept, '}')
}

func joinJSON(opening byte, parts [][]byte, closing byte) []byte {
	return slices.Concat([]byte{opening}, bytes.Join(parts, []byte(",")), []byte{closing})
}
