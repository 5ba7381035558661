package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// A backfill gives a route and its follow-ups the resources that are older than they are. It makes one pass over the shop for
// a plan, and another to carry it out. The second pass decides afresh, as people may have keyed more in while the plan waited.

// BackfillKind is the kind of a backfill's runs. Each is named for its route.
const BackfillKind = "backfill"

// backfillInput is what a run stores of the request for a backfill.
type backfillInput struct {
	api.BackfillOptions
	Resources []string `json:"resources,omitempty"` // those that Only names
}

// Backfill queues a backfill, and returns its run's id.
func (r *Reconciler) Backfill(ctx context.Context, routeName, origin string, options api.BackfillOptions) (int64, error) {
	hasSince, hasLocal := !options.Since.IsZero(), options.SinceLocal != ""
	if hasSince && hasLocal || (hasSince || hasLocal) == (len(options.Only) > 0) {
		return 0, usererr.New(usererr.ErrInvalid, "give either since or since_local, the time to backfill from, or only, the orders to backfill")
	}
	scope, err := r.scopeOf(routeName)
	if err == nil && hasLocal {
		options.Since, err = parseInShopZone(ctx, scope.job.client, options.SinceLocal)
	}
	if err != nil {
		return 0, err
	}
	if options.Since.After(time.Now()) {
		return 0, usererr.New(usererr.ErrInvalid, "since is %s, which is in the future; write a date as year-month-day", options.Since.Format(time.RFC3339))
	}
	input := backfillInput{BackfillOptions: options}
	identified, err := r.identify(ctx, scope.job.client, scope.job.kind, options.Only)
	if err != nil {
		return 0, err
	}
	for i, id := range identified {
		if reason := cmp.Or(id.refusal, id.unchecked); reason != "" {
			return 0, usererr.New(usererr.ErrInvalid, "%s: %s", options.Only[i], reason)
		}
		if !slices.Contains(input.Resources, id.resource) {
			input.Resources = append(input.Resources, id.resource)
		}
	}
	return r.Runner.Queue(ctx, run.Run{Target: scope.job.Target, Kind: BackfillKind, Name: routeName, Origin: origin}, input)
}

// parseInShopZone reads a date, with or without a time of day, as the shop's staff mean it.
func parseInShopZone(ctx context.Context, client shopify.Client, text string) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, shopTimeout)
	defer cancel()
	client.Priority = lane.Normal // A person is waiting.
	zone, err := client.TimeZone(ctx)
	if err != nil {
		return time.Time{}, usererr.New(usererr.ErrUnavailable, "the shop could not be asked for its time zone: %v", err)
	}
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usererr.New(usererr.ErrInvalid, "since_local is %.40q; write it as 2026-12-01 or 2026-12-01 09:00:00", text)
}

// backfillScope is the routes that a backfill covers, and the reconciliation whose listing it uses.
type backfillScope struct {
	job     *job
	routes  []*route.Route // each parent before its follow-ups
	leftOut []string       // a sentence for each follow-up that it cannot cover
}

func (r *Reconciler) scopeOf(routeName string) (scope backfillScope, err error) {
	all, err := r.Inbox.WithFollowUps(routeName)
	if err != nil {
		return scope, err
	}
	first := all[0]
	if shop := r.byShop.Get(first.From); shop != nil {
		if i := slices.IndexFunc(shop.jobs, func(j *job) bool { return j.covers(first.Topics[0]) }); i >= 0 {
			scope.job = shop.jobs[i]
		}
	}
	if obstacle := scope.obstacleTo(first); obstacle != "" {
		return scope, usererr.New(usererr.ErrInvalid, "route %s cannot be backfilled: %s", first.Name, obstacle)
	}
	scope.routes = all[:1:1]
	for _, followUp := range all[1:] {
		obstacle := scope.obstacleTo(followUp)
		if !slices.ContainsFunc(scope.routes, func(parent *route.Route) bool { return parent.Name == followUp.After }) {
			obstacle = "so is its parent, " + followUp.After
		}
		if obstacle != "" {
			scope.leftOut = append(scope.leftOut, fmt.Sprintf("Route %s is left out: %s.", followUp.Name, obstacle))
			continue
		}
		scope.routes = append(scope.routes, followUp)
	}
	return scope, nil
}

// obstacleTo returns why the scope's listing cannot serve a route, or "".
func (s backfillScope) obstacleTo(r *route.Route) string {
	switch {
	case r.HasRESTSource:
		return "its source is not a shop; a poll's since says how far back that is read"
	case r.Deliver == route.Every:
		return "an every route takes each webhook as it came, and past ones cannot be made again"
	case s.job == nil:
		return "Waybill lists only orders, with their refunds and fulfilments, and fulfilment orders, products, customers and inventory"
	case r.Kind().Name() == shopify.FulfillmentOrder.Name() && r.Fetch == "":
		return "a route of fulfilment orders needs fetch for that"
	case !s.job.covers(r.Topics[0]):
		return "it takes another kind of record, so it needs a backfill of its own after this one"
	}
	return ""
}

// emptyCounts returns the counts of a pass that has not begun.
func (s backfillScope) emptyCounts() (counts []api.BackfilledRoute) {
	for _, r := range s.routes {
		checkedBy := strings.Join(checksOf(r), " and ")
		if checkedBy == "" || r.Deliver == route.Latest {
			checkedBy = checkedByNothing
		}
		counts = append(counts, api.BackfilledRoute{Route: r.Name, CheckedBy: checkedBy})
	}
	return counts
}

const checkedByNothing = "nothing"

// ViewBackfill says how far a backfill's run has got.
func ViewBackfill(r *run.Run) (*api.Backfill, error) {
	var input backfillInput
	var at backfillCheckpoint
	err := r.Decode(&input, &at)
	return &api.Backfill{
		BackfillOptions: input.BackfillOptions, IsPlan: !at.Applies, Incomplete: at.Incomplete, Routes: append([]api.BackfilledRoute{}, at.Counts...),
	}, err
}
