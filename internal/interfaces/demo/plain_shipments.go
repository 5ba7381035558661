package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/loop"
)

// plainShipper is the round trip, written by hand. It drops repeated webhooks, and retries whatever fails.
// Neither the warehouse nor fulfillmentCreate takes an idempotency key.
type plainShipper struct {
	retryLoop
	server *http.Server

	seen sync.Map // by path and id
	busy atomic.Int64
}

func newPlainShipper(_ context.Context, w *simulation) (shipper, error) {
	s := &plainShipper{retryLoop: retryLoop{w}}
	s.server = w.serve(gatewayAddress, &http.Server{Handler: s, ReadHeaderTimeout: time.Minute})
	return s, nil
}

func (s *plainShipper) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	s.busy.Add(1)
	defer s.busy.Add(-1)
	body, _ := io.ReadAll(r.Body)
	record := gjson.ParseBytes(body)
	if _, isRepeat := s.seen.LoadOrStore(r.URL.Path+"/"+record.Get("id").String(), true); isRepeat {
		return
	}
	// The work goes on even if the webhook's sender stops waiting.
	ctx := context.WithoutCancel(r.Context())
	if r.Header.Get("X-Shopify-Topic") != "" {
		s.sendToWarehouse(ctx, record)
	} else {
		s.fulfil(ctx, record)
	}
}

func (s *plainShipper) sendToWarehouse(ctx context.Context, order gjson.Result) {
	s.sendWithRetries(ctx, job{path: warehousePath + "/orders", body: fmt.Sprintf(`{"reference":"%s","order_name":%s,"items":%s}`,
		order.Get("id").Raw, order.Get("name").Raw, order.Get("line_items.#.{sku,quantity}").Raw)})
}

// fulfil matches no lines, since each of the demo's orders has only one.
func (s *plainShipper) fulfil(ctx context.Context, shipment gjson.Result) {
	reply, succeeded := s.sendWithRetries(ctx, job{path: graphQLPath, body: graphQL(fmt.Sprintf(`{
		orders(first: 1, query: "name:'%s'") { nodes { fulfillmentOrders(first: 1) { nodes { id lineItems(first: 1) { nodes { id } } } } } } }`,
		shipment.Get("order_name").Str))})
	if !succeeded {
		return
	}
	work := gjson.Get(reply.body, "data.orders.nodes.0.fulfillmentOrders.nodes.0")
	s.sendWithRetries(ctx, job{path: graphQLPath, body: graphQL(fmt.Sprintf(`mutation {
		fulfillmentCreate(fulfillment: {notifyCustomer: true, trackingInfo: {number: %s, company: %s},
			lineItemsByFulfillmentOrder: [{fulfillmentOrderId: %s, fulfillmentOrderLineItems: [{id: %s, quantity: %s}]}]}) { userErrors { message } } }`,
		shipment.Get("tracking").Raw, shipment.Get("carrier").Raw, work.Get("id").Raw, work.Get("lineItems.nodes.0.id").Raw, shipment.Get("items.0.quantity").Raw))})
}

func (s *plainShipper) catchUp(ctx context.Context) (int, error) { return 0, s.finishShipments(ctx) }

// finishShipments waits for the webhooks that are still being handled.
func (s *plainShipper) finishShipments(ctx context.Context) error {
	for s.busy.Load() > 0 && ctx.Err() == nil {
		loop.Sleep(ctx, pollInterval)
	}
	return ctx.Err()
}

func (s *plainShipper) close() error { return s.server.Close() }
