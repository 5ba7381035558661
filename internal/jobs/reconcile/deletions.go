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
func (rc *reconciliation) findDeletions(ctx context.Context) error {
	r := rc.DB.Read(ctx)
	known, err := inbox.KnownAfter(r, rc.Target, rc.kind.Name(), rc.After, shopify.PageSize)
	if err != nil {
		return fmt.Errorf("read the known resources: %w", err)
	}
	if len(known) == 0 {
		rc.nextDestination()
		return nil
	}
	rc.After = known[len(known)-1].Resource
	var unlisted []inbox.Known
	for _, k := range known {
		var listed bool
		if err := r.Query(`SELECT EXISTS (SELECT 1 FROM sightings WHERE run_id = $1 AND route = '' AND key = $2)`, rc.runID, k.Resource).Scan(&listed); err != nil {
			return fmt.Errorf("check whether %s was listed: %w", k.Resource, err)
		}
		if !listed {
			unlisted = append(unlisted, k)
		}
	}
	unlisted, err = rc.withoutHidden(ctx, unlisted)
	if err != nil {
		return err
	}

	var resources []string
	for _, k := range unlisted {
		resources = append(resources, k.Resource)
	}
	records, err := rc.client.Lookup(ctx, rc.kind, rc.detail, resources)
	if err != nil {
		return fmt.Errorf("look up the resources that were not listed: %w", err)
	}
	for _, k := range unlisted {
		if !slices.ContainsFunc(records, func(found source.Record) bool { return found.Resource == k.Resource }) {
			gone := source.Identity{Kind: rc.kind.Name(), Resource: k.Resource, OrderKey: k.Resource, ChangedAt: time.Now(), CreatedAt: k.CreatedAt, Deleted: true}
			records = append(records, source.Record{Identity: gone, Topics: []string{rc.kind.DeleteTopic()}})
		}
	}
	return rc.compare(ctx, records)
}

// withoutHidden drops the orders that the shop would hide even if they exist.
func (rc *reconciliation) withoutHidden(ctx context.Context, unlisted []inbox.Known) ([]inbox.Known, error) {
	mayBeHidden := func(k inbox.Known) bool { return rc.kind == shopify.Order && time.Since(k.CreatedAt) > visibleOrders }
	if !slices.ContainsFunc(unlisted, mayBeHidden) {
		return unlisted, nil
	}
	seesAll, err := rc.client.SeesAllOrders(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the app's scopes: %w", err)
	}
	if seesAll {
		return unlisted, nil
	}
	all := len(unlisted)
	unlisted = slices.DeleteFunc(unlisted, mayBeHidden)
	rc.Hidden += all - len(unlisted)
	return unlisted, nil
}
