package shopify

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/fulfil"
	"github.com/waybill/waybill/internal/core/provider"
)

type portionInput struct {
	ID       string `json:"id"`
	Quantity int64  `json:"quantity"`
}

type fulfilmentOrderInput struct {
	ID    string         `json:"fulfillmentOrderId"`
	Lines []portionInput `json:"fulfillmentOrderLineItems"`
}

type trackingInput struct {
	Numbers []string `json:"numbers,omitempty"`
	URLs    []string `json:"urls,omitempty"`
	Company string   `json:"company,omitempty"`
}

type fulfilmentInput struct {
	Parts    []fulfilmentOrderInput `json:"lineItemsByFulfillmentOrder"`
	Tracking trackingInput          `json:"trackingInfo,omitzero"`
	Notify   bool                   `json:"notifyCustomer"`
}

// byFulfilmentOrder groups portions by their fulfilment orders. No group is empty, which Shopify would take to mean all lines.
func byFulfilmentOrder(portions []fulfil.Portion) (parts []fulfilmentOrderInput) {
	for _, p := range portions {
		i := slices.IndexFunc(parts, func(part fulfilmentOrderInput) bool { return part.ID == p.FulfilmentOrderID })
		if i < 0 {
			i = len(parts)
			parts = append(parts, fulfilmentOrderInput{ID: p.FulfilmentOrderID})
		}
		parts[i].Lines = append(parts[i].Lines, portionInput{ID: p.ID, Quantity: p.Quantity})
	}
	return parts
}

// newFulfilment is jq that gives the id of each fulfilment which is new to the order, and has the write's lines and tracking numbers.
const newFulfilment = `.data.order.fulfillments[]
	| select((.id | IN($known[]) | not) and (.status | IN($unshipped[]) | not))
	| select(([.trackingInfo[].number // empty | gsub(" "; "") | ascii_upcase] | unique) == $numbers)
	| select((reduce .fulfillmentLineItems.nodes[] as $line ({}; .[$line.lineItem.id] += $line.quantity)) == $quantities)
	| .id`

// Create returns a fulfillmentCreate.
func (f Fulfiller) Create(o *fulfil.Order, portions []fulfil.Portion, tracking fulfil.Tracking, notify bool) provider.Request {
	known, quantities := []string{}, map[string]int64{}
	for _, fulfilment := range o.Fulfilments {
		known = append(known, fulfilment.ID)
	}
	for _, p := range portions {
		quantities[p.LineItemID] += p.Quantity
	}
	find := GraphQL(f.Version, "query($id: ID!) { order(id: $id) { "+fulfilmentsField+" } }", JSON(Variables{"id": JSON(o.ID)}))
	find.Finder = &provider.Finder{
		Found: newFulfilment, Variables: []string{"$known", "$unshipped", "$numbers", "$quantities"},
		Values: []json.RawMessage{JSON(known), JSON(unshippedStatuses), JSON(tracking.Normalized()), JSON(quantities)},
		// After a restore, another shipment's fulfilment may be new too, and only a tracking number tells the two apart.
		NeedsHistory: len(tracking.Numbers) == 0,
	}
	input := fulfilmentInput{Parts: byFulfilmentOrder(portions), Tracking: trackingInput(tracking), Notify: notify}
	create := GraphQL(f.Version, "mutation($fulfillment: FulfillmentInput!) { fulfillmentCreate(fulfillment: $fulfillment) { fulfillment { id } } }",
		JSON(Variables{"fulfillment": JSON(input)}))
	create.Find = &find
	return create
}

// hasMoved is jq that is true if a fulfilment order is at the new location, or has less of a line that was to leave it.
const hasMoved = `.data.node
	| .assignedLocation.location.id == $location or (.status | IN("CLOSED", "CANCELLED"))
		or ([.lineItems.nodes[] | select(.id == $line) | .remainingQuantity] | add // 0) < $before`

// Move returns a fulfillmentOrderMove. If its find is wrong, no harm is done, as the order is read again before anything is shipped.
func (f Fulfiller) Move(o *fulfil.Order, portions []fulfil.Portion, locationID string) provider.Request {
	part := byFulfilmentOrder(portions)[0]
	whole := o.Portions[slices.IndexFunc(o.Portions, func(p fulfil.Portion) bool { return p.ID == portions[0].ID })]
	find := GraphQL(f.Version, "query($id: ID!) { node(id: $id) { ... on FulfillmentOrder { "+fulfilmentOrders.selection+" } } }", JSON(Variables{"id": JSON(part.ID)}))
	find.Finder = &provider.Finder{
		Found: hasMoved, Variables: []string{"$location", "$line", "$before"}, Values: []json.RawMessage{JSON(locationID), JSON(whole.ID), JSON(whole.Quantity)},
	}
	move := GraphQL(f.Version, "mutation($id: ID!, $location: ID!, $lines: [FulfillmentOrderLineItemInput!]) { "+
		"fulfillmentOrderMove(id: $id, newLocationId: $location, fulfillmentOrderLineItems: $lines) { movedFulfillmentOrder { id } } }",
		JSON(Variables{"id": JSON(part.ID), "location": JSON(locationID), "lines": JSON(part.Lines)}))
	move.Find = &find
	return move
}

// UpdateTracking returns a fulfillmentTrackingInfoUpdate. It sends no email, so it is safe to repeat.
func (f Fulfiller) UpdateTracking(fulfilmentID string, tracking fulfil.Tracking) provider.Request {
	update := GraphQL(f.Version, "mutation($id: ID!, $tracking: FulfillmentTrackingInput!) { "+
		"fulfillmentTrackingInfoUpdate(fulfillmentId: $id, trackingInfoInput: $tracking, notifyCustomer: false) { fulfillment { id } } }",
		JSON(Variables{"id": JSON(fulfilmentID), "tracking": JSON(trackingInput(tracking))}))
	update.Repeatable = true
	return update
}

// CreatedID returns the new fulfilment's id from the reply to a fulfillmentCreate, or from that of its find.
func (Fulfiller) CreatedID(reply provider.Reply) string {
	if reply.IsFound() {
		return gjson.ParseBytes(reply.Body).Str
	}
	return gjson.GetBytes(reply.Body, "data.fulfillmentCreate.fulfillment.id").Str
}

// FulfilmentID returns a fulfilment's global id.
func (Fulfiller) FulfilmentID(given string) string { return Kind("Fulfillment").Resource(given) }
