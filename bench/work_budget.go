package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/waybill/waybill/sim"
)

// spending is one round of a backlog.
type spending struct {
	share                       float64
	writes, throttles, failures int
}

func budgetWork(ctx context.Context, b *bench) (*table, error) {
	warmUp, window := sized(b, 5*time.Second, 2*time.Second), sized(b, 20*time.Second, 4*time.Second)
	var contenders []onPlan
	results := map[onPlan][]spending{}
	// All plans at once would use up 2 cores, and hold the clients back.
	for _, plans := range sized(b, [][]sim.Plan{{sim.Standard, sim.Advanced, sim.Plus}, {sim.Enterprise}}, [][]sim.Plan{{sim.Advanced}}) {
		wave := shopClientsOn(plans...)
		measured, err := sideBySide(ctx, b, wave, func(ctx context.Context, o onPlan, seed uint64) (spending, error) {
			return b.spend(ctx, o, seed, warmUp, window)
		})
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, wave...)
		maps.Copy(results, measured)
	}
	t := &table{
		title: "A backlog on each plan",
		method: fmt.Sprintf("10-point mutations go to a shop that answers in %s. The share is measured over %s, after %s. The counts are of all rounds together.",
			shopLatency, window, warmUp),
		target:  "99% of the restore rate or more, and no throttle",
		columns: []string{"", "Restore rate used, %", "Writes", "Throttles", "Calls that failed", "Holds"},
	}
	for _, o := range matching(b, contenders) {
		rounds := results[o]
		share, throttles := across(rounds, func(s spending) float64 { return s.share }), total(rounds, func(s spending) int { return s.throttles })
		t.add(o.String(), share.show(1), count(total(rounds, func(s spending) int { return s.writes })),
			count(throttles), count(total(rounds, func(s spending) int { return s.failures })),
			o.tool.judge(atLeast(share.median(), 99), none(throttles)))
	}
	return t, nil
}

func (b *bench) spend(ctx context.Context, o onPlan, seed uint64, warmUp, window time.Duration) (spending, error) {
	s := newShop(sim.Options{Plan: o.plan, Seed: seed, Latency: shopLatency})
	defer s.close()
	c, err := b.startCaller(ctx, o, o.tool, s)
	if err != nil {
		return spending{}, err
	}
	defer c.close()
	s.SetBucket(startingPoints)
	began := time.Now()
	if err := c.pressBacklog(ctx, o.plan, warmUp+window, "normal"); err != nil {
		return spending{}, err
	}
	share, err := s.shareSpent(o.plan, began, warmUp, warmUp+window)
	return spending{share: share, writes: len(s.Ledger()), throttles: s.Stats().Throttled, failures: int(c.failures.Load())}, err
}
