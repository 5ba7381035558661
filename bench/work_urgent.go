package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/sim"
)

// urgentShare is how much of the restore rate the urgent calls take. The
// smallest plan needs that much to give enough calls for a p99.
const urgentShare = 0.5

// lane is a tool on a plan, with a backlog or without.
type lane struct {
	onPlan
	busy bool
}

func (l lane) String() string {
	if l.busy {
		return l.onPlan.String() + ", busy"
	}
	return l.onPlan.String() + ", idle"
}

// urgency is one round of urgent calls.
type urgency struct {
	times sample
	share float64 // of the restore rate, which shows that a lane was busy
}

func urgentWork(ctx context.Context, b *bench) (*table, error) {
	warmUp, window := sized(b, 5*time.Second, 2*time.Second), sized(b, 40*time.Second, 4*time.Second)
	var lanes []lane
	for _, o := range shopClientsOn(sized(b, []sim.Plan{sim.Standard, sim.Advanced}, []sim.Plan{sim.Advanced})...) {
		lanes = append(lanes, lane{o, false}, lane{o, true})
	}
	results, err := sideBySide(ctx, b, lanes, func(ctx context.Context, l lane, seed uint64) (urgency, error) {
		return b.urge(ctx, l, seed, warmUp, window)
	})
	if err != nil {
		return nil, err
	}
	t := &table{
		title: "An urgent call during a backlog",
		method: fmt.Sprintf("For %s, 10-point `high` calls come at random moments, on an idle lane and on one with a `low` backlog. The shop answers in %s. "+
			"The peers have no priorities. Times are in milliseconds.", window, shopLatency),
		target:  "p99 within 20 ms of its time on an idle lane",
		columns: []string{"", "Calls a round", "Idle p50", "Idle p99", "Busy p50", "Busy p99", "p99 added", "Restore rate used when busy, %", "Holds"},
	}
	p50, p99 := func(u urgency) float64 { return u.times.median() }, func(u urgency) float64 { return u.times.p99() }
	for _, l := range matching(b, lanes) {
		if !l.busy {
			continue
		}
		idle, busy := results[lane{l.onPlan, false}], results[l]
		added := across(busy, p99).less(across(idle, p99))
		t.add(l.onPlan.String(), count(len(busy[0].times)), across(idle, p50).show(0), across(idle, p99).show(0),
			across(busy, p50).show(0), across(busy, p99).show(0), added.show(1),
			across(busy, func(u urgency) float64 { return u.share }).show(0), l.tool.judge(atMost(added.median(), 20)))
	}
	return t, nil
}

func (b *bench) urge(ctx context.Context, l lane, seed uint64, warmUp, window time.Duration) (urgency, error) {
	s := newShop(sim.Options{Plan: l.plan, Seed: seed, Latency: shopLatency})
	defer s.close()
	c, err := b.startCaller(ctx, l, l.tool, s)
	if err != nil {
		return urgency{}, err
	}
	defer c.close()
	s.SetBucket(startingPoints)
	began := time.Now()

	group, calling := errgroup.WithContext(ctx)
	group.Go(func() error { return c.insist(calling, newProduct("warm-up")) })
	if l.busy {
		// It outlasts the last call by a second, and then lets a peer's starved calls through.
		group.Go(func() error { return c.pressBacklog(calling, l.plan, warmUp+window+time.Second, "low") })
	}
	// A call does not wait for the one before, or a slow tool would be asked less.
	times := make(sample, int(urgentShare*l.plan.RestoreRate/mutationCost*window.Seconds()))
	random, slot := rand.New(rand.NewPCG(seed, 0)), window/time.Duration(len(times))
	for n := range times {
		due := began.Add(warmUp + time.Duration((float64(n)+random.Float64())*float64(slot)))
		group.Go(func() error {
			if err := sleep(calling, time.Until(due)); err != nil {
				return err
			}
			asked := time.Now()
			err := c.insist(calling, newProduct(fmt.Sprint("urgent-", n)), "Waybill-Priority", "high")
			times[n] = milliseconds(time.Since(asked))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return urgency{}, err
	}
	share, err := s.shareSpent(l.plan, began, warmUp, warmUp+window)
	return urgency{times: times, share: share}, err
}
