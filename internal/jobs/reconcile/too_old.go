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
// for a payment or a cancellation that has happened since the route started, so each of those is a finding.

// reportTooOld adds a finding for each route that has skipped an old order's new payment or cancellation.
func (p *runStep) reportTooOld(ctx context.Context, gap inbox.Gap, routes []*route.Route) error {
	if gap.Kind != shopify.Order.Name() || gap.Deleted {
		return nil
	}
	var times shopify.OrderTimes
	for _, r := range routes {
		isSkipped, err := p.skipsAsTooOld(ctx, r, gap)
		if err == nil && isSkipped && times.Name == "" {
			times, err = p.client.TimesOf(ctx, gap.Resource)
		}
		if err != nil {
			return err
		}
		news := newsSince(r, times, r.Since(time.Now()))
		if !isSkipped || news == "" {
			continue
		}
		trial, err := p.examiner.try(ctx, r, gap.Record, r.TopicsOf(gap.Record)[0])
		if err != nil {
			return err
		}
		if trial.Passes {
			p.addFinding(Finding{Kind: TooOld, Resource: gap.Resource, Route: r.Name, Status: Open, orderKey: gap.OrderKey, Detail: fmt.Sprintf(
				"%s was %s, but is older than the route, which has skipped it; send it with `waybill backfill %s --only %s --unseen send`, or adopt it for that route",
				times.Name, news, r.Name, gap.Resource)}, nil)
		}
	}
	return nil
}

// skipsAsTooOld reports whether a route that waits for a payment or a cancellation ignores an order which has changed since the route started.
func (p *runStep) skipsAsTooOld(ctx context.Context, r *route.Route, gap inbox.Gap) (bool, error) {
	now, reader := time.Now(), p.DB.Read(ctx)
	spansTheStart := gap.CreatedAt.Before(r.Since(now)) && !gap.ChangedAt.Before(r.Since(now))
	isNeeded := slices.ContainsFunc(gap.Needs, func(need route.Need) bool { return need.Route == r.Name })
	if r.Deliver != route.Once || !spansTheStart || isNeeded || len(r.TopicsOf(gap.Record)) == 0 || !waitsForPayment(r) && !waitsForCancellation(r) {
		return false, nil
	}
	standing, err := inbox.StandingOf(reader, r, gap.Resource)
	var parent inbox.Standing
	if err == nil && r.ParentRoute != nil {
		parent, err = inbox.StandingOf(reader, r.ParentRoute, r.ParentOfRecord(gap.Record))
	}
	isUnwanted := parent.IsFilteredOut && !parent.Arrived
	return standing.ClaimedBy == 0 && !isUnwanted && r.IsTooOld(gap.Record, standing.State, parent.State, now), err
}

// newsSince describes the payment or cancellation that a route waits for, if it happened at a time or later. Otherwise it returns "".
func newsSince(r *route.Route, times shopify.OrderTimes, since time.Time) string {
	switch {
	case waitsForPayment(r) && !times.PaidAt.Before(since):
		return "paid at " + times.PaidAt.UTC().Format(time.RFC3339)
	case waitsForCancellation(r) && !times.CancelledAt.Before(since):
		return "cancelled at " + times.CancelledAt.UTC().Format(time.RFC3339)
	}
	return ""
}

func waitsForPayment(r *route.Route) bool { return waitsFor(r, "orders/paid", "financial") }

// waitsForCancellation goes by the topics alone, since a when that mentions cancelling is most often there to leave such orders out.
func waitsForCancellation(r *route.Route) bool { return waitsFor(r, "orders/cancelled", "") }

// waitsFor reports whether a route takes an order only once something has happened to it. Its topics may say so, or its when may mention the field.
func waitsFor(r *route.Route, topic, field string) bool {
	byTopic := slices.Contains(r.Topics, topic) && !slices.Contains(r.Topics, "orders/create")
	return byTopic || field != "" && strings.Contains(strings.ToLower(r.When), field)
}
