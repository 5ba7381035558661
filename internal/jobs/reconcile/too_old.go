package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// A once route leaves alone an order that is older than the route, as the destination probably has it. That is a poor guess
// for a payment, a cancellation or a fulfilment that has happened since the route started, so each of those is a finding.

// reportTooOld adds a finding for each route that has skipped an old order's new milestone.
func (rc *reconciliation) reportTooOld(ctx context.Context, gap inbox.Gap, routes []*route.Route) error {
	if gap.Kind != shopify.Order.Name() || gap.Deleted {
		return nil
	}
	var times shopify.OrderTimes
	for _, r := range routes {
		isSkipped, err := rc.skipsAsTooOld(ctx, r, gap)
		if err != nil {
			return err
		}
		if !isSkipped {
			continue
		}
		if times.Name == "" {
			times, err = rc.client.TimesOf(ctx, gap.Resource)
			if err != nil {
				return fmt.Errorf("read when the order was paid, cancelled or fulfilled: %w", err)
			}
		}
		news := newsSince(r, times, r.Since(time.Now()))
		if news == "" {
			continue
		}
		trial, err := rc.examiner.try(ctx, r, gap.Record, r.TopicsOf(gap.Record)[0])
		if err != nil {
			return err
		}
		if trial.Passes {
			rc.addFinding(Finding{Kind: TooOld, Resource: gap.Resource, Route: r.Name, Status: Open, orderKey: gap.OrderKey, Detail: fmt.Sprintf(
				"%s was %s, but is older than the route, which has skipped it; send it with `waybill backfill %s --only %s --unseen send`, or adopt it for that route",
				times.Name, news, r.Name, gap.Resource)}, nil)
		}
	}
	return nil
}

// skipsAsTooOld reports whether a route that waits for a milestone ignores an order which has changed since the route started.
func (rc *reconciliation) skipsAsTooOld(ctx context.Context, r *route.Route, gap inbox.Gap) (bool, error) {
	now, reader := time.Now(), rc.DB.Read(ctx)
	spansTheStart := gap.CreatedAt.Before(r.Since(now)) && !gap.ChangedAt.Before(r.Since(now))
	isNeeded := slices.ContainsFunc(gap.Needs, func(need route.Need) bool { return need.Route == r.Name })
	waits := slices.ContainsFunc(milestones, func(m milestone) bool { return m.isAwaitedBy(r) })
	if r.Deliver != route.Once || !spansTheStart || isNeeded || len(r.TopicsOf(gap.Record)) == 0 || !waits {
		return false, nil
	}
	standing, err := inbox.StandingOf(reader, r, gap.Resource)
	var parent inbox.Standing
	if err == nil && r.ParentRoute != nil {
		parent, err = inbox.StandingOf(reader, r.ParentRoute, r.ParentOfRecord(gap.Record))
	}
	isUnwanted := parent.IsFilteredOut && !parent.Arrived
	return standing.ChosenEvent == 0 && !isUnwanted && r.IsTooOld(gap.Record, standing.State, parent.State, now), err
}

// milestone is something that happens to an order after it is made, and that a route may wait for.
type milestone struct {
	topic string
	// word is what a when mentions if it waits for this, in lower case and with no underscore.
	word string
	verb string
	// at returns when it happened, or zero.
	at func(shopify.OrderTimes) time.Time
}

var milestones = []milestone{
	{"orders/paid", "financial", "paid", func(t shopify.OrderTimes) time.Time { return t.PaidAt }},
	{"orders/cancelled", "cancel", "cancelled", func(t shopify.OrderTimes) time.Time { return t.CancelledAt }},
	{"orders/fulfilled", "fulfillmentstatus", "fulfilled", func(t shopify.OrderTimes) time.Time { return t.FulfilledAt }},
	{"orders/partially_fulfilled", `"partial"`, "partly fulfilled", func(t shopify.OrderTimes) time.Time { return t.PartlyFulfilledAt }},
}

// isAwaitedBy reports whether a route takes an order only once this has happened. Its topics may say so, or its when may mention it.
func (m milestone) isAwaitedBy(r *route.Route) bool {
	byTopic := slices.Contains(r.Topics, m.topic) && !slices.Contains(r.Topics, "orders/create")
	return byTopic || strings.Contains(strings.ReplaceAll(strings.ToLower(r.When), "_", ""), m.word)
}

// newsSince describes a milestone that a route waits for, if the order reached it at a time or later. Otherwise it returns "".
func newsSince(r *route.Route, times shopify.OrderTimes, since time.Time) string {
	for _, m := range milestones {
		if at := m.at(times); m.isAwaitedBy(r) && !at.Before(since) {
			return m.verb + " at " + at.UTC().Format(time.RFC3339)
		}
	}
	return ""
}
