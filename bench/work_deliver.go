package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	deliverTargets = 100
	// floodConnections is how many callers a load has when it is meant to saturate.
	floodConnections = 64
)

// delivery is one round of accepting, delivering and recording.
type delivery struct {
	rate, acceptRate    float64 // writes a second
	ownCPU, databaseCPU float64 // microseconds a write
}

func deliverWork(ctx context.Context, b *bench) (*table, error) {
	contenders := []server{
		{tool: waybill, engine: sqlite}, {tool: riverQueue, engine: sqlite},
		{tool: waybill, engine: postgres}, {tool: riverQueue, engine: postgres},
	}
	results, err := inTurns(ctx, b, contenders, b.deliver)
	if err != nil {
		return nil, err
	}
	t := &table{
		title: "Accept, deliver and record",
		method: fmt.Sprintf("%s writes for %d targets come over %d connections. The time runs from the first accept until the last is recorded as done.",
			count(b.writesToDeliver()), deliverTargets, floodConnections),
		target:  "3 times River's rate, on each database",
		columns: []string{"", "Done a second", "Times River", "Accepted a second", "CPU a write, µs", "PostgreSQL's CPU a write, µs", "Holds"},
	}
	rate := func(d delivery) float64 { return d.rate }
	for _, s := range matching(b, contenders) {
		rounds := results[s]
		var ratio, databaseCPU sample
		if s.tool == waybill {
			ratio = across(rounds, rate).over(across(results[server{tool: riverQueue, engine: s.engine}], rate))
		}
		if s.engine == postgres {
			databaseCPU = across(rounds, func(d delivery) float64 { return d.databaseCPU })
		}
		t.add(s.String(), across(rounds, rate).show(0), ratio.show(2),
			across(rounds, func(d delivery) float64 { return d.acceptRate }).show(0),
			across(rounds, func(d delivery) float64 { return d.ownCPU }).show(0),
			databaseCPU.show(0), s.tool.judge(atLeast(ratio.median(), 3)))
	}
	return t, nil
}

func (b *bench) writesToDeliver() int { return sized(b, 20_000, 1000) }

func (b *bench) deliver(ctx context.Context, s server, seed uint64) (delivery, error) {
	writes := b.writesToDeliver()
	d, err := b.newDatabase(ctx, s.engine)
	if err != nil {
		return delivery{}, err
	}
	defer d.close()
	destination := newSink(writes)
	defer destination.Close()
	p, done, err := b.startDeliverer(ctx, s, d, destination.URL)
	if err != nil {
		return delivery{}, err
	}
	defer p.stop()

	requests := make([][]byte, writes)
	for n := range requests {
		key, body := order(seed, n)
		requests[n] = appendWrite(nil, fmt.Sprintf("/t/erp%d%s", n%deliverTargets, ordersPath), key, body, "Prefer", "respond-async")
	}
	l := load{
		connections: floodConnections, requests: writes, status: http.StatusAccepted,
		request: func(_ []byte, n int) []byte { return requests[n] },
	}
	return measureDelivery(ctx, l, p, d, destination, done)
}

// measureDelivery runs a load, and waits until each of its requests has reached the sink and is among the rows that are done.
func measureDelivery(ctx context.Context, l load, p *process, d *database, destination *sink, done string) (delivery, error) {
	used := cpuMeter(ctx, p, d)
	began, _, err := l.run(ctx, p.address)
	if err != nil {
		return delivery{}, err
	}
	accepting := time.Since(began)
	// The database is left alone until the sink has them all, so that looking costs the contender little.
	if err := destination.await(ctx, destination.full); err != nil {
		return delivery{}, err
	}
	if err := d.await(ctx, done, l.requests); err != nil {
		return delivery{}, err
	}
	took := time.Since(began)
	own, database, err := used()
	n := float64(l.requests)
	return delivery{
		rate: n / took.Seconds(), acceptRate: n / accepting.Seconds(),
		ownCPU: float64(own.Microseconds()) / n, databaseCPU: float64(database.Microseconds()) / n,
	}, errors.Join(err, destination.checkEachCameOnce())
}

// startDeliverer also returns the rows that the contender has recorded as done.
func (b *bench) startDeliverer(ctx context.Context, s server, d *database, destination string) (_ *process, done string, _ error) {
	if s.tool == riverQueue {
		p, err := startRiver(ctx, d, destination)
		return p, `river_job WHERE state = 'completed'`, err
	}
	var targets strings.Builder
	for n := range deliverTargets {
		targets.WriteString(restTarget(fmt.Sprint("erp", n), destination))
	}
	p, err := b.startWaybill(ctx, s, d, targets.String())
	return p, `writes WHERE state = 'done'`, err
}
