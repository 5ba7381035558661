package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/waybill/waybill/sim"
)

const forwardingRoute = `
[routes.orders]
from    = "shop"
topics  = ["orders/create"]
deliver = "every"
to      = "erp"
path    = "` + ordersPath + `"
`

// flood is one round of taking webhooks.
type flood struct {
	rate, p50, p99 float64
	ownCPU         float64 // microseconds a webhook
	databaseCPU    float64
	routed         float64 // the percentage that routing had dealt with at the end
}

func webhooksWork(ctx context.Context, b *bench) (*table, error) {
	made := newWebhooks(b.seed, sized(b, 400_000, 20_000), 1)
	l := load{
		connections: floodConnections, requests: len(made.ids), limit: sized(b, 4*time.Second, 500*time.Millisecond),
		status: http.StatusOK, request: made.appendRequest,
	}
	contenders := []server{{tool: bare}}
	for _, e := range []engine{sqlite, postgres} {
		contenders = append(contenders, server{tool: waybill, engine: e}, server{tool: waybill, engine: e, routed: true}, server{tool: riverQueue, engine: e})
	}
	results, err := inTurns(ctx, b, contenders, func(ctx context.Context, s server, _ uint64) (flood, error) { return b.flood(ctx, s, l) })
	if err != nil {
		return nil, err
	}
	t := &table{
		title: "Webhook accepts",
		method: fmt.Sprintf("Signed 2 KB orders come over %d connections for %s. With no route Waybill stores each as `no_route`, "+
			"and with one it forwards them meanwhile. River only inserts. All that were acknowledged were found stored.", l.connections, l.limit),
		target:  "a fifth of the bare handler's rate or more, and p99 under 50 ms",
		columns: []string{"", "Accepted a second", "Share of bare", "Times River", "p50, ms", "p99, ms", "CPU a webhook, µs", "PostgreSQL's, µs", "Routed by the end, %", "Holds"},
	}
	rate := func(f flood) float64 { return f.rate }
	for _, s := range matching(b, contenders) {
		rounds := results[s]
		share := across(rounds, rate).over(across(results[server{tool: bare}], rate))
		p99 := across(rounds, func(f flood) float64 { return f.p99 })
		var routed, ratio, databaseCPU sample
		if s.engine == postgres {
			databaseCPU = across(rounds, func(f flood) float64 { return f.databaseCPU })
		}
		if s.tool == waybill {
			ratio = across(rounds, rate).over(across(results[server{tool: riverQueue, engine: s.engine}], rate))
			routed = across(rounds, func(f flood) float64 { return f.routed })
		}
		t.add(s.String(), across(rounds, rate).show(0), share.show(3), ratio.show(2),
			across(rounds, func(f flood) float64 { return f.p50 }).show(1), p99.show(1),
			across(rounds, func(f flood) float64 { return f.ownCPU }).show(0), databaseCPU.show(0), routed.show(0),
			s.tool.judge(atLeast(share.median(), 0.2), atMost(p99.median(), 50)))
	}
	return t, nil
}

func (b *bench) flood(ctx context.Context, s server, l load) (flood, error) {
	d, err := b.newDatabase(ctx, s.engine)
	if err != nil {
		return flood{}, err
	}
	defer d.close()
	shop, destination := newShop(sim.Options{}), newSink(0)
	defer shop.close()
	defer destination.Close()
	p, err := b.startReceiver(ctx, s, d, shop.server.URL, destination.URL)
	if err != nil {
		return flood{}, err
	}
	defer p.stop()

	used := cpuMeter(ctx, p, d)
	began, times, err := l.run(ctx, p.address)
	if err != nil {
		return flood{}, err
	}
	took, n := time.Since(began), float64(len(times))
	own, database, err := used()
	f := flood{
		rate: n / took.Seconds(), p50: times.median(), p99: times.p99(),
		ownCPU: float64(own.Microseconds()) / n, databaseCPU: float64(database.Microseconds()) / n,
	}
	if err != nil || s.tool == bare {
		return f, err
	}
	rows := "river_job"
	if s.tool == waybill {
		routed, err := d.count(ctx, `events WHERE outcome <> 'pending'`)
		if err != nil {
			return f, err
		}
		f.routed, rows = 100*float64(routed)/n, `events WHERE outcome <> 'duplicate'`
	}
	stored, err := d.count(ctx, rows)
	if err == nil && stored != len(times) {
		err = fmt.Errorf("it acknowledged %d webhooks, and stored %d", len(times), stored)
	}
	return f, err
}

func (b *bench) startReceiver(ctx context.Context, s server, d *database, shop, destination string) (*process, error) {
	switch {
	case s.tool == bare:
		return startRole(ctx, roleBare)
	case s.tool == riverQueue:
		return startRiver(ctx, d, "")
	case s.routed:
		return b.startWaybill(ctx, s, d, shopTarget(shop)+restTarget("erp", destination)+forwardingRoute)
	}
	return b.startWaybill(ctx, s, d, shopTarget(shop))
}
