package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/sim"
)

const (
	shippedOrders = 50
	warehousePath = "/warehouse/v1"
	// An order leaves the warehouse in up to maxParts shipments, each after shipInterval.
	maxParts     = 3
	shipInterval = 200 * time.Millisecond

	// An order takes several requests in turn, so the waits after a higher rate of faults would make the demo long.
	roundTripFaultRate = 0.1
	roundTripTimeout   = 100 * time.Second
)

// longestRequestSetting lets Waybill send a write again once a read has shown that it did not land. No simulated request takes longer than lateBy.
const longestRequestSetting = `longest_request = "2s"`

// roundTripConfig sends each order to the warehouse, and makes each of its shipments into a fulfilment.
var roundTripConfig = fmt.Sprintf(`
[targets.wms]
kind            = "rest"
url             = "http://`+simAddress+warehousePath+`"
headers         = { Authorization = "Bearer sim" }
retry           = { attempts = %d, base = "%s" }
settle          = "%s"
webhook_secrets = ["`+sim.DefaultWarehouseSecret+`"]
`+longestRequestSetting+`

[targets.wms.webhooks]
scheme     = "standard"
topic      = '"shipments"'
updated_at = ".modified"

[targets.wms.polls.shipments]
every      = "1s"
path       = "/shipments?since={$since}&limit=250"
items      = ".value[]"
updated_at = ".modified"

[routes.picking]
from      = "shop"
topics    = ["orders/create"]
deliver   = "once"
when      = '.tags != "exchange"'
to        = "wms"
find      = { path = "/orders?reference={.id}", found = ".value[]" }
path      = "/orders"
transform = "{reference: (.id | tostring), order_name: .name, items: [.line_items[] | {sku, quantity}]}"
remember  = ".id"

[routes.shipments]
from    = "wms"
topics  = ["shipments"]
deliver = "once"
to      = "shop"
fulfil  = "{order: .order_name, tracking: .tracking, company: .carrier, lines: [.items[] | {sku, quantity}], notify: true}"
`, attempts, firstWait, settle)

// RoundTripTally sets the shop's orders beside the warehouse's, and the warehouse's shipments beside the shop's fulfilments.
type RoundTripTally struct {
	Orders    RecordTally `json:"orders"`
	Shipments RecordTally `json:"shipments"`
}

// shipper is one side of the round trip. It takes the webhooks of both the shop and the warehouse.
type shipper interface {
	receiver
	// finishShipments does what it can once the warehouse has stopped shipping.
	finishShipments(ctx context.Context) error
}

func runRoundTrip(ctx context.Context, seed uint64, newShipper func(context.Context, *simulation) (shipper, error)) (tally RoundTripTally, err error) {
	w := newSimulation(seed, sim.Plus)
	defer w.close()
	s, err := newShipper(ctx, w)
	if err != nil {
		return tally, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	w.sim.Subscribe("http://"+gatewayAddress+api.WebhookPrefix+"shop", "orders/create")
	w.sim.SubscribeWarehouse("http://" + gatewayAddress + api.WebhookPrefix + "wms")
	w.sim.SetFaults(sim.Faults{Rate: roundTripFaultRate, LateBy: lateBy, WebhookDrop: 0.1, WebhookRepeat: 0.2, WebhookDelay: webhookDelay})

	orders := make([]sim.PlacedOrder, shippedOrders)
	for i := range orders {
		orders[i], err = w.sim.PlaceRoutedOrder(sim.OrderLine{SKU: "MUG", Quantity: 3 + i%4})
		if err != nil {
			return tally, fmt.Errorf("place an order: %w", err)
		}
	}
	if err := awaitRoundTrip(ctx, s); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return tally, err
	}
	if !loop.Sleep(ctx, lateBy) { // A request that lands late must be counted too.
		return tally, ctx.Err()
	}
	return w.tallyRoundTrip(orders), nil
}

// awaitRoundTrip gives up in the end, since a dead letter would hold up its order's other shipments for good. They then count as missing.
func awaitRoundTrip(ctx context.Context, s shipper) error {
	ctx, cancel := context.WithTimeout(ctx, roundTripTimeout)
	defer cancel()
	loop.Sleep(ctx, quiet)
	if _, err := s.catchUp(ctx); err != nil {
		return err
	}
	loop.Sleep(ctx, maxParts*shipInterval+webhookDelay)
	return s.finishShipments(ctx)
}

// tallyRoundTrip knows a shipment's fulfilments by its tracking number.
func (w *simulation) tallyRoundTrip(orders []sim.PlacedOrder) (tally RoundTripTally) {
	taken, fulfilled := map[string]int{}, map[string]int{}
	for _, effect := range w.sim.Ledger() {
		switch effect.Operation {
		case "POST " + warehousePath + "/orders":
			taken[gjson.GetBytes(effect.Input, "order_name").Str]++
		case "fulfillmentCreate":
			tracking := gjson.GetBytes(effect.Input, "fulfillment.trackingInfo")
			fulfilled[tracking.Get("number").Str+tracking.Get("numbers.0").Str]++
		}
	}
	for _, order := range orders {
		tally.Orders.add(taken[order.Name])
	}
	for _, shipment := range w.sim.Shipments() {
		tally.Shipments.add(fulfilled[shipment.Tracking])
	}
	return tally
}
