package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

var (
	shippedOrders = flag.Int("shipped-orders", 100, "orders in TestEachShipmentIsFulfilledOnceThroughFaultsAndCrashes")
	shippingSeed  = flag.Uint64("shipping-seed", 1, "decides that test's orders, shipments and faults")
)

const faultyWarehouse = `
[targets.wms]
kind            = "rest"
url             = "http://` + simAddress + `/warehouse/v1"
headers         = { Authorization = "Bearer ` + targetToken + `" }
webhook_secrets = ["` + sim.DefaultWarehouseSecret + `"]

[targets.wms.webhooks]
scheme     = "standard"
topic      = '"shipments"'
updated_at = ".modified"

[targets.wms.polls.shipments]
every      = "1m"
path       = "/shipments?since={$since}"
items      = ".value[]"
updated_at = ".modified"

[routes.shipments]
from    = "wms"
topics  = ["shipments"]
deliver = "once"
to      = "shop"
fulfil  = "{order: .order_name, tracking: [.tracking], company: .carrier, lines: [.items[] | {sku, quantity}], notify: true}"
`

func TestEachShipmentIsFulfilledOnceThroughFaultsAndCrashes(t *testing.T) {
	testenv.Long(t)
	options := sim.Options{
		Seed: *shippingSeed, Plan: sim.Plus, Latency: 400 * time.Millisecond, RoutingDelay: 5 * time.Second,
		Warehouse: sim.WarehouseOptions{ListLag: 20 * time.Second},
	}
	// With the default of five attempts, about one update of tracking in 3,000 would get a fault on each, and be left in doubt.
	run(t, setup{sim: options, shop: `longest_request = "1m"` + "\nretry = { attempts = 10 }", more: faultyWarehouse + noReconciling}, func(r *rig) {
		r.sim.SubscribeWarehouse("http://" + waybillAddress + "/webhooks/wms")
		r.sim.SetFaults(sim.Faults{Rate: 0.2, LateBy: 40 * time.Second, WebhookDrop: 0.1, WebhookRepeat: 0.2, WebhookDelay: 10 * time.Second})

		random, crashes := rand.New(rand.NewPCG(*shippingSeed, 2)), 0
		var orders []sim.PlacedOrder
		for i := range *shippedOrders {
			orders = append(orders, r.sellAndShipInParts(random))
			time.Sleep(time.Duration(random.IntN(6000)) * time.Millisecond)
			if i%25 == 20 {
				// The next fulfilment is made and gets no reply, so the crash finds it under way.
				r.sim.FailNext("fulfillmentCreate", sim.Hang)
				time.Sleep(10 * time.Second)
				r.restart()
				crashes++
			}
		}
		time.Sleep(time.Hour)

		for _, w := range r.writes("state=dead,queued,sending") {
			r.Errorf("write %s is %s after %q: %s", w.ID, w.State, verdicts(w), w.Reason)
		}
		r.checkEachShipmentIsFulfilledOnce(orders)

		stats, webhooks, dropped := r.sim.Stats(), r.sim.Deliveries(), 0
		for _, webhook := range webhooks {
			if webhook.Dropped {
				dropped++
			}
		}
		made, updates := len(r.applied("fulfillmentCreate\n")), len(r.applied("fulfillmentTrackingInfoUpdate\n"))
		sent := len(r.sent("fulfillmentCreate"))
		between(r, "the share of requests with a fault", float64(stats.Faults)/float64(stats.Requests), 0.15, 0.25)
		between(r, "the share of webhooks dropped", float64(dropped)/float64(len(webhooks)), 0.03, 0.17)
		between(r, "fulfilments that were sent again", sent-made, 1, made)
		between(r, "updates of tracking", updates, 1, made)
		r.Logf("%d orders, %d shipments: %d fulfilments from %d requests, %d updates of tracking and %d emails, after %d crashes, %d faults in %d requests, and %d of %d webhooks dropped",
			len(orders), len(r.sim.Shipments()), made, sent, updates, len(r.sim.ShippingEmails()), crashes, stats.Faults, stats.Requests, dropped, len(webhooks))
	})
}

// sellAndShipInParts places an order whose lines may share a SKU, and are now and then at a second location.
// There are only three SKUs, so that an order's parts often look alike until they have tracking numbers.
func (r *rig) sellAndShipInParts(random *rand.Rand) sim.PlacedOrder {
	r.Helper()
	var lines []sim.OrderLine
	parts := make([][]sim.ShipmentItem, 1+random.IntN(3))
	for range 1 + random.IntN(3) {
		line := sim.OrderLine{SKU: []string{"MUG", "TEE", "CAP"}[random.IntN(3)], Quantity: 1 + random.IntN(3), Location: "A"}
		if random.IntN(8) == 0 {
			line.Location = "B"
		}
		lines = append(lines, line)
		for range line.Quantity {
			part := &parts[random.IntN(len(parts))]
			if last := len(*part) - 1; last >= 0 && (*part)[last].SKU == line.SKU {
				(*part)[last].Quantity++
			} else {
				*part = append(*part, sim.ShipmentItem{SKU: line.SKU, Quantity: 1})
			}
		}
	}
	order, err := r.sim.PlaceRoutedOrder(lines...)
	must(r.T, err)

	for i, items := range parts {
		if len(items) == 0 {
			continue
		}
		shipment, tracking := sim.Shipment{OrderName: order.Name, Items: items}, fmt.Sprintf("1Z%s-%d", order.Name[1:], i+1)
		shipsAfter, trackedAfter := time.Duration(random.IntN(3))*10*time.Second, time.Duration(random.IntN(180))*time.Second
		if random.IntN(3) > 0 {
			shipment.Tracking, shipment.Carrier = tracking, "UPS"
			time.AfterFunc(shipsAfter, func() { r.sim.Ship(shipment) })
			continue
		}
		time.AfterFunc(shipsAfter, func() {
			id := r.sim.Ship(shipment).ID
			time.Sleep(trackedAfter)
			if _, err := r.sim.TrackShipment(id, tracking, "DHL Express"); err != nil {
				r.Error(err)
			}
		})
	}
	return order
}

// checkEachShipmentIsFulfilledOnce sets the warehouse's list beside the shop's ledger, fulfilments and emails. It asks Waybill nothing.
func (r *rig) checkEachShipmentIsFulfilledOnce(orders []sim.PlacedOrder) {
	r.Helper()
	// Each unit is listed as "carrier, tracking number, SKU", and each email by the carrier and number of its fulfilment.
	shippedUnits, wantedEmails := map[string][]string{}, map[string][]string{}
	for _, s := range r.sim.Shipments() {
		parcel := s.Carrier + " " + s.Tracking
		wantedEmails[s.OrderName] = append(wantedEmails[s.OrderName], parcel)
		for _, item := range s.Items {
			shippedUnits[s.OrderName] = append(shippedUnits[s.OrderName], slices.Repeat([]string{parcel + " " + item.SKU}, item.Quantity)...)
		}
	}
	emailsOf := map[string]int{}
	for _, email := range r.sim.ShippingEmails() {
		emailsOf[email.Fulfillment]++
	}
	sorted := func(list []string) string { return strings.Join(slices.Sorted(slices.Values(list)), ", ") }

	fulfilments := 0
	for _, order := range orders {
		data, err := r.sim.Merchant(fmt.Sprintf(`{ order(id: %q) { displayFulfillmentStatus fulfillments {
			id location { name } trackingInfo { company number } fulfillmentLineItems(first: 9) { nodes { quantity lineItem { sku } } } } } }`, order.ID), nil)
		must(r.T, err)
		var units, emails, places []string
		for _, f := range gjson.GetBytes(data, "order.fulfillments").Array() {
			fulfilments++
			parcel := f.Get("trackingInfo.0.company").Str + " " + f.Get("trackingInfo.0.number").Str
			place := parcel + " at " + f.Get("location.name").Str
			if slices.Contains(places, place) || f.Get("trackingInfo.#").Int() != 1 {
				r.Errorf("%s: %s should be one fulfilment with one number: %s", order.Name, place, data)
			}
			places = append(places, place)
			emails = append(emails, slices.Repeat([]string{parcel}, emailsOf[f.Get("id").Str])...)
			for _, line := range f.Get("fulfillmentLineItems.nodes").Array() {
				units = append(units, slices.Repeat([]string{parcel + " " + line.Get("lineItem.sku").Str}, int(line.Get("quantity").Int()))...)
			}
		}
		equal(r, order.Name+": units", sorted(units), sorted(shippedUnits[order.Name]))
		equal(r, order.Name+": emails", sorted(emails), sorted(wantedEmails[order.Name]))
		equal(r, order.Name+": status", gjson.GetBytes(data, "order.displayFulfillmentStatus").Str, "FULFILLED")
	}
	equal(r, "fulfilments in the ledger", len(r.applied("fulfillmentCreate\n")), fulfilments)
}
