package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// visibleOrders is a day less than what an app sees without read_all_orders, to be sure.
const visibleOrders = shopify.OrderWindow - 24*time.Hour

// findDeletions is the stage that looks up, by id, each known resource that the listing left out. Absence from a
// listing proves nothing, since listings lag and hide old orders.
func (p *runStep) findDeletions(ctx context.Context) error {
	r := p.DB.Read(ctx)
	known, err := inbox.KnownAfter(r, p.Target, p.kind.Name(), p.After, shopify.PageSize)
	if err != nil || len(known) == 0 {
		p.nextDestination()
		return err
	}
	p.After = known[len(known)-1].Resource
	var unlisted []inbox.Known
	for _, k := range known {
		var listed bool
		if err := r.Query(`SELECT EXISTS (SELECT 1 FROM sightings WHERE run_id = $1 AND route = '' AND key = $2)`, p.runID, k.Resource).Scan(&listed); err != nil {
			return fmt.Errorf("check whether %s was listed: %w", k.Resource, err)
		}
		if !listed {
			unlisted = append(unlisted, k)
		}
	}
	unlisted, err = p.withoutHidden(ctx, unlisted)
	if err != nil {
		return err
	}

	var resources []string
	for _, k := range unlisted {
		resources = append(resources, k.Resource)
	}
	records, err := p.client.Lookup(ctx, p.kind, p.detail, resources)
	if err != nil {
		return err
	}
	for _, k := range unlisted {
		if !slices.ContainsFunc(records, func(found source.Record) bool { return found.Resource == k.Resource }) {
			gone := source.Identity{Kind: p.kind.Name(), Resource: k.Resource, OrderKey: k.Resource, ChangedAt: time.Now(), CreatedAt: k.CreatedAt, Deleted: true}
			records = append(records, source.Record{Identity: gone, Topics: []string{p.kind.DeleteTopic()}})
		}
	}
	return p.compare(ctx, records)
}

// withoutHidden drops the orders that the shop would hide even if they exist.
func (p *runStep) withoutHidden(ctx context.Context, unlisted []inbox.Known) ([]inbox.Known, error) {
	mayBeHidden := func(k inbox.Known) bool { return p.kind == shopify.Order && time.Since(k.CreatedAt) > visibleOrders }
	if !slices.ContainsFunc(unlisted, mayBeHidden) {
		return unlisted, nil
	}
	if seesAll, err := p.client.SeesAllOrders(ctx); err != nil || seesAll {
		return unlisted, err
	}
	all := len(unlisted)
	unlisted = slices.DeleteFunc(unlisted, mayBeHidden)
	p.Hidden += all - len(unlisted)
	return unlisted, nil
}
