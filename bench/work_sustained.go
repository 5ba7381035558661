package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/waybill/waybill/sim"
)

const mappingRoute = `
[routes.orders]
from      = "shop"
topics    = ["orders/create"]
deliver   = "once"
to        = "erp"
path      = "` + ordersPath + `"
transform = '{ref: .admin_graphql_api_id, total: .total_price, lines: [.line_items[] | {sku, quantity}]}'
`

func sustainedWork(ctx context.Context, b *bench) (*table, error) {
	made := newWebhooks(b.seed, sized(b, 10_000, 500), 1)
	l := load{connections: floodConnections, requests: len(made.ids), status: http.StatusOK, request: made.appendRequest}
	var contenders []server
	for _, e := range []engine{sqlite, postgres} {
		contenders = append(contenders, server{tool: waybill, engine: e}, server{tool: waybill, engine: e, routed: true})
	}
	results, err := inTurns(ctx, b, contenders, func(ctx context.Context, s server, seed uint64) (delivery, error) {
		if s.routed {
			return b.sustain(ctx, s, l)
		}
		return b.deliver(ctx, s, seed)
	})
	if err != nil {
		return nil, err
	}
	t := &table{
		title: "Webhook to delivered",
		method: fmt.Sprintf("%s signed orders come over %d connections, and a `once` route maps each into a write to one target. "+
			"The time runs from the first webhook until the last write is recorded as done. A row with no route is `deliver`, measured again in turns.", count(l.requests), l.connections),
		target:  "half the rate of `deliver` on the same database",
		columns: []string{"", "Done a second", "Share of the deliveries' rate", "CPU for each, µs", "PostgreSQL's CPU for each, µs", "Holds"},
	}
	rate := func(d delivery) float64 { return d.rate }
	for _, s := range matching(b, contenders) {
		rounds := results[s]
		var share, databaseCPU sample
		if s.routed {
			share = across(rounds, rate).over(across(results[server{tool: waybill, engine: s.engine}], rate))
		}
		if s.engine == postgres {
			databaseCPU = across(rounds, func(d delivery) float64 { return d.databaseCPU })
		}
		t.add(s.String(), across(rounds, rate).show(0), share.show(2),
			across(rounds, func(d delivery) float64 { return d.ownCPU }).show(0), databaseCPU.show(0), verdict(atLeast(share.median(), 0.5)))
	}
	return t, nil
}

func (b *bench) sustain(ctx context.Context, s server, l load) (delivery, error) {
	d, err := b.newDatabase(ctx, s.engine)
	if err != nil {
		return delivery{}, err
	}
	defer d.close()
	shop, destination := newShop(sim.Options{}), newSink(l.requests)
	defer shop.close()
	defer destination.Close()
	concurrency := fmt.Sprintf("concurrency = %d\n", floodConnections)
	p, err := b.startWaybill(ctx, s, d, shopTarget(shop.server.URL)+restTarget("erp", destination.URL)+concurrency+mappingRoute)
	if err != nil {
		return delivery{}, err
	}
	defer p.stop()
	return measureDelivery(ctx, l, p, d, destination, `writes WHERE state = 'done'`)
}
