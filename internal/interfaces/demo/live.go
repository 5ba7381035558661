package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/sim"
)

// Token is the operator's token in every Waybill of the demo.
const Token = "demo"

const (
	// openingOrders gives the dashboard something to show at once, order #1042 included.
	openingOrders = 60
	catalogSize   = 50
	// An exchange has a negative total, which the ERP refuses. #1042 is one.
	exchangeEvery = 42
	rushPeriod    = 7 * time.Minute
)

// checkouts holds the simulator's kinds of order that are paid at once and shipped whole.
var checkouts = []string{"plain", "tax_included", "order_discount", "indivisible_cents", "free_shipping", "gift_card_spent"}

const liveConfig = `
[callers.warehouse]
token   = "warehouse"
targets = ["shop", "carrier"]

[targets.carrier]
kind    = "rest"
url     = "http://` + simAddress + `/legacy/v1"
headers = { Authorization = "Bearer sim" }
rate    = { per_second = 5, burst = 20 }

[routes.orders]
from      = "shop"
topics    = ["orders/create"]
deliver   = "once"
to        = "erp"
path      = "/api/v1/orders"
transform = '{ref: .id, name, total: (if .tags == "exchange" then "-" + .total_price else .total_price end), lines: [.line_items[] | {sku, quantity}]}'
remember  = ".id"
compare   = { path = "/api/v1/orders?limit=250", id = "ref" }

[routes.payments]
from      = "shop"
topics    = ["orders/paid"]
deliver   = "once"
after     = "orders"
to        = "erp"
path      = "/api/v1/orders/{$parent}/payments"
transform = "{cents: (.total_price | cents)}"

[reconcile.orders]
every = "1m"
grace = "5s"
`

// Live is a Waybill between a faulty shop, an ERP, a warehouse and a carrier, all of them in memory.
type Live struct {
	*gateway
	random             *rand.Rand
	orders, deliveries int
	feedFolder         string
}

// StartLive starts the simulators and a Waybill, and serves the dashboard and the API on a listener.
func StartLive(ctx context.Context, seed uint64, listener net.Listener) (*Live, error) {
	folder, err := os.MkdirTemp("", "waybill-demo-feed")
	if err != nil {
		return nil, err
	}
	w := newSimulation(seed, sim.Standard)
	g, err := startWaybill(ctx, w, longestRequestSetting, liveConfig+roundTripConfig+fmt.Sprintf(staffConfig, folder))
	if err != nil {
		w.close()
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	l := &Live{gateway: g, random: rand.New(rand.NewPCG(seed, 0)), feedFolder: folder}
	if err := l.open(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	go func() { _ = g.server.Serve(listener) }()
	return l, nil
}

func (l *Live) open(ctx context.Context) error {
	for n := 1; n <= catalogSize; n++ {
		if _, err := l.sim.Merchant(fmt.Sprintf(`mutation { productSet(input: {title: "Mug %d", productOptions: [{name: "Title", values: [{name: "Default Title"}]}],
			variants: [{sku: "MUG-%[1]d", price: "19.90", inventoryItem: {tracked: true}, optionValues: [{optionName: "Title", name: "Default Title"}]}]}) { product { id } } }`, n), nil); err != nil {
			return fmt.Errorf("set up the shop: %w", err)
		}
	}
	if err := l.countStock(ctx); err != nil {
		return err
	}
	l.sim.Subscribe("http://"+gatewayAddress+api.WebhookPrefix+"shop", "orders/create", "orders/paid")
	l.sim.SubscribeWarehouse("http://" + gatewayAddress + api.WebhookPrefix + "wms")
	faults := sim.Faults{Rate: 0.05, LateBy: lateBy, WebhookRepeat: 0.2, WebhookDelay: webhookDelay}
	l.sim.SetFaults(faults)
	for range openingOrders {
		if err := l.sell(ctx); err != nil {
			return err
		}
	}
	faults.WebhookDrop = 0.05
	l.sim.SetFaults(faults)
	return nil
}

// countStock syncs a warehouse's file, whose last row is for a mug that the shop does not sell.
func (l *Live) countStock(ctx context.Context) error {
	text := []byte("SKU,Available\n")
	for n := 1; n <= catalogSize+1; n++ {
		text = fmt.Appendf(text, "MUG-%d,%d\n", n, 10*l.random.IntN(8))
	}
	options, err := l.saveFile(ctx, "count.csv", text)
	if err == nil {
		_, err = l.engine.Syncs.Stock.Sync(ctx, "demo", api.StockSync{SyncOptions: options})
	}
	return err
}

// Trade keeps orders and stock changes coming, in waves, until ctx ends.
func (l *Live) Trade(ctx context.Context) error {
	for started := time.Now(); loop.Sleep(ctx, time.Second); {
		rush := 0.55 + 0.45*math.Sin(2*math.Pi*float64(time.Since(started))/float64(rushPeriod))
		if l.random.Float64() < 0.6*rush {
			if err := l.sell(ctx); err != nil {
				return err
			}
		}
		for range int(9 * rush * rush * l.random.ExpFloat64()) {
			l.restock(ctx)
		}
	}
	return nil
}

// sell takes a paid order in the shop, and has the warehouse book its parcel.
// The carrier takes no keys, so a lost reply leaves that write in doubt.
func (l *Live) sell(ctx context.Context) error {
	l.orders++
	err := l.placeOrder()
	parcel := fmt.Sprintf("PCL-%05d", l.orders)
	l.enqueue(ctx, job{parcel, "carrier", "/shipments", fmt.Sprintf(`{"tracking_number":%q,"grams":%d}`, parcel, 300+l.random.IntN(900))})
	return err
}

func (l *Live) placeOrder() error {
	email := fmt.Sprintf("customer%d@example.com", l.orders)
	if l.orders%exchangeEvery != 0 {
		_, err := l.sim.PlaceOrder(sim.Order{Situation: checkouts[l.random.IntN(len(checkouts))], Email: email})
		return err
	}
	_, err := l.sim.Merchant(fmt.Sprintf(`mutation { orderCreate(order: {financialStatus: PAID, email: %q, tags: ["exchange"], lineItems: [
		{title: "Mug %d", sku: "MUG-%[2]d", quantity: 2, priceSet: {shopMoney: {amount: "19.90", currencyCode: USD}}}]}) { order { id } } }`,
		email, 1+l.random.IntN(catalogSize)), nil)
	return err
}

func (l *Live) restock(ctx context.Context) {
	l.deliveries++
	l.enqueue(ctx, stockJob(l.deliveries, 1+l.random.IntN(catalogSize)))
}

// enqueue gives Waybill one of the warehouse's writes, and does not wait for the result, which the dashboard shows.
func (l *Live) enqueue(ctx context.Context, j job) {
	_, _ = l.post(ctx, "http://"+gatewayAddress+api.GatewayPrefix+j.target+j.path, "warehouse", j.key, j.body, "respond-async")
}

// Close stops everything, and removes the database and the feed's folder.
func (l *Live) Close() error {
	defer l.simulation.close()
	return errors.Join(l.close(), os.RemoveAll(l.feedFolder))
}
