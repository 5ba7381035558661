package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/sim"
)

// startingPoints is what a bucket holds as a backlog begins. From a full one the steady state would take long to come.
const startingPoints = 1000

// onPlan is a tool that calls a shop on a plan.
type onPlan struct {
	tool tool
	plan sim.Plan
}

func (o onPlan) String() string { return fmt.Sprintf("%s, %s", o.tool, o.plan.Name) }

func shopClientsOn(plans ...sim.Plan) (all []onPlan) {
	for _, plan := range plans {
		for _, t := range shopClients {
			all = append(all, onPlan{tool: t, plan: plan})
		}
	}
	return all
}

// pressBacklog gives a tool more writes than the plan can take in a period, and returns when that is over.
// Waybill is handed them all. The clients have no queue, so callers feed them.
func (c *caller) pressBacklog(ctx context.Context, plan sim.Plan, period time.Duration, priority string) error {
	pressing, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	perSecond := plan.RestoreRate / mutationCost
	writes := int(1.2*perSecond*period.Seconds()) + startingPoints/mutationCost
	// Three times as many as would just use the rate, so that a busy machine cannot hold a client back.
	callers := max(4, int(3*perSecond*shopLatency.Seconds()))

	group, sending := errgroup.WithContext(pressing)
	group.SetLimit(callers)
	for n := 0; n < writes && sending.Err() == nil; n++ {
		m := newProduct(fmt.Sprint("backlog-", n))
		group.Go(func() error {
			if c.tool != waybill {
				return c.insist(sending, m)
			}
			_, err := c.post(sending, m, "Prefer", "respond-async", "Waybill-Priority", priority)
			return err
		})
	}
	if err := group.Wait(); err != nil && pressing.Err() == nil {
		return err
	}
	<-pressing.Done()
	return ctx.Err()
}

// shareSpent is the percentage of the restore rate that took effect between two
// times since the bucket was set to startingPoints.
func (s *shop) shareSpent(plan sim.Plan, setAt time.Time, from, to time.Duration) (float64, error) {
	ledger := s.Ledger()
	// Waybill's first query costs a point, and a write may be between the two counts.
	if spent, counted := s.Stats().PointsSpent, float64(len(ledger)*mutationCost); math.Abs(spent-counted) > counted/20+2*mutationCost {
		return 0, fmt.Errorf("%d writes cost %.0f points, not %d each", len(ledger), spent, mutationCost)
	}
	moments := each(ledger, func(e sim.Effect) float64 { return e.At.Sub(setAt).Seconds() })
	return 100 * steadyShare(plan, moments, from.Seconds(), to.Seconds()), nil
}

// steadyShare replays the bucket from the second of each write. Points that were
// in it beforehand do not count, so the share is never above 1. The window runs
// between its lowest levels in the first and last sixths, so that a client which
// spends in bursts is not marked down for where an edge happens to fall.
func steadyShare(plan sim.Plan, moments []float64, from, to float64) float64 {
	type trough struct {
		writes    int
		at, level float64
	}
	first, last := trough{level: math.Inf(1)}, trough{level: math.Inf(1)}
	now, edge := trough{level: startingPoints}, (to-from)/6
	for _, at := range moments {
		now = trough{writes: now.writes + 1, at: at, level: min(now.level+(at-now.at)*plan.RestoreRate, plan.BucketSize) - mutationCost}
		if at < from || at > to {
			continue
		}
		if at <= from+edge && now.level < first.level {
			first = now
		}
		if at >= to-edge && now.level < last.level {
			last = now
		}
	}
	if first.writes == 0 || last.writes == 0 {
		return 0 // it stood still for a sixth of the time, so it had no steady state
	}
	spent := float64((last.writes-first.writes)*mutationCost) - max(0, first.level-last.level)
	return spent / (plan.RestoreRate * (last.at - first.at))
}
