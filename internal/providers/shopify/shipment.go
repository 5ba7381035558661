package shopify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

const recentFulfillments = "fulfillments(first: 10, reverse: true)"

// shipment is what a fulfillmentCreate asks for. A fulfilment can carry no
// stamp, so it is known by its tracking numbers and its lines.
type shipment struct {
	Tracking []string         `json:"tracking,omitempty"` // sorted
	Whole    []string         `json:"whole,omitempty"`    // the fulfilment orders whose remaining items are all shipped
	Lines    map[string]int64 `json:"lines,omitempty"`    // the quantities shipped from the other fulfilment orders, by line id
}

// planShipment attaches the check to a fulfillmentCreate, and returns the write's class.
func planShipment(plan *provider.Plan, doc *document, m mutation) provider.Safety {
	input := m.arguments.Get("fulfillment")
	s := shipment{Tracking: trackingNumbers(input.Get("trackingInfo.[number,numbers].@flatten")), Lines: map[string]int64{}}
	var orders []string
	for _, part := range input.Get("lineItemsByFulfillmentOrder").Array() {
		id, lines := part.Get("fulfillmentOrderId").Str, part.Get("fulfillmentOrderLineItems").Array()
		orders = append(orders, id)
		if len(lines) == 0 {
			s.Whole = append(s.Whole, id)
		}
		for _, line := range lines {
			if quantity := line.Get("quantity").Int(); quantity > 0 {
				s.Lines[line.Get("id").Str] += quantity
			}
		}
	}
	if len(s.Whole)+len(s.Lines) == 0 || slices.Contains(orders, "") {
		return provider.Once
	}

	field := fmt.Sprintf("fulfillmentOrder(id: %s)", JSON(orders[0]))
	proof := fmt.Sprintf(`orders: nodes(ids: %s) { ... on FulfillmentOrder { id status lineItems(first: 250) { nodes { id remainingQuantity lineItem { id } } } } }
		shipped: %s { %s { nodes { id status totalQuantity trackingInfo { number } fulfillmentLineItems(first: 250) { nodes { quantity lineItem { id } } } } } }`,
		JSON(distinct(orders)), field, recentFulfillments)
	return lookup{proof: proof, field: field, within: []string{recentFulfillments, "nodes"}, note: lookupNote{Shipment: &s}}.plan(plan, doc, m)
}

func trackingNumbers(list gjson.Result) (numbers []string) {
	for _, number := range list.Array() {
		if text := strings.TrimSpace(number.String()); text != "" {
			numbers = append(numbers, text)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// identify returns the id of the newest fulfilment that matches the shipment. A match could be an
// identical earlier fulfilment, such as the first of two mugs in one box, so it counts only if too little
// remains for the shop to accept the same request again.
func (s shipment) identify(data gjson.Result) (id, nearMiss string) {
	orders, readable := s.readOrders(data)
	if !readable || orders.wholeIsOpen {
		return "", ""
	}
	for _, fulfillment := range liveFulfillments(data) {
		switch id := fulfillment.Get("id").Str; {
		case !s.hasTracking(fulfillment) || !s.hasLines(fulfillment, orders.wanted):
			if len(s.Whole) > 0 {
				return "", "" // only the last can have shipped all that remained
			}
		case !orders.exhausted:
			return "", id + " matches it, but may be an earlier fulfilment, as the same quantities remain to be shipped"
		default:
			return id, ""
		}
	}
	return "", ""
}

// isSurelyAbsent reports whether no fulfilment can be this shipment. It
// ignores tracking numbers, which someone may have changed since.
func (s shipment) isSurelyAbsent(data gjson.Result) bool {
	orders, readable := s.readOrders(data)
	if !readable {
		return false
	}
	return orders.wholeIsOpen || !orders.exhausted && !slices.ContainsFunc(liveFulfillments(data), func(fulfillment gjson.Result) bool {
		return s.hasLines(fulfillment, orders.wanted)
	})
}

// shipmentProgress is what the fulfilment orders that a shipment names say about it.
type shipmentProgress struct {
	wanted      map[string]int64 // the shipment's quantities, by the id of the order's line item
	exhausted   bool             // too little remains for the shop to take the same request again
	wholeIsOpen bool             // one that was to be shipped whole is not closed
}

// readOrders reports false if a fulfilment order or a line that the shipment names cannot be seen.
func (s shipment) readOrders(data gjson.Result) (orders shipmentProgress, readable bool) {
	orders = shipmentProgress{wanted: map[string]int64{}, exhausted: len(s.Whole) > 0}
	linesSeen := 0
	for _, order := range data.Get("orders").Array() {
		if !order.IsObject() {
			return orders, false
		}
		if slices.Contains(s.Whole, order.Get("id").Str) && order.Get("status").Str != "CLOSED" {
			orders.wholeIsOpen = true
		}
		for _, line := range order.Get("lineItems.nodes").Array() {
			if quantity := s.Lines[line.Get("id").Str]; quantity > 0 {
				linesSeen++
				orders.wanted[line.Get("lineItem.id").Str] += quantity
				orders.exhausted = orders.exhausted || line.Get("remainingQuantity").Int() < quantity
			}
		}
	}
	return orders, linesSeen == len(s.Lines) && data.Get("orders.0").Exists()
}

// liveFulfillments returns the fulfilments that were not cancelled and did not fail, newest first.
func liveFulfillments(data gjson.Result) []gjson.Result {
	return slices.DeleteFunc(data.Get("shipped.fulfillments.nodes").Array(), func(fulfillment gjson.Result) bool {
		return slices.Contains(unshippedStatuses, fulfillment.Get("status").Str)
	})
}

func (s shipment) hasTracking(fulfillment gjson.Result) bool {
	return slices.Equal(trackingNumbers(fulfillment.Get("trackingInfo.#.number")), s.Tracking)
}

// hasLines compares a fulfilment with the shipment, whose lines are given by the ids of the order's line items.
func (s shipment) hasLines(fulfillment gjson.Result, wanted map[string]int64) bool {
	shipped, total := map[string]int64{}, int64(0)
	for _, line := range fulfillment.Get("fulfillmentLineItems.nodes").Array() {
		shipped[line.Get("lineItem.id").Str] += line.Get("quantity").Int()
	}
	for item, quantity := range wanted {
		total += quantity
		if shipped[item] < quantity {
			return false
		}
	}
	return len(s.Whole) > 0 || fulfillment.Get("totalQuantity").Int() == total
}
