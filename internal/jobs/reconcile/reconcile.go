// Package reconcile finds what the webhooks missed. It lists what changed in a
// shop, compares that with what was received and delivered, records each
// difference as a finding, and repairs it through the same routes.
//
// A backfill uses the same listings and repairs for what is older than a route, and adopts what the destination already has.
package reconcile

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/lib/syncmap"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// RunKind is the kind of a reconciliation's runs.
const RunKind = "reconcile"

var kinds = map[string]shopify.Kind{
	"orders": shopify.Order, "products": shopify.Product, "customers": shopify.Customer, "inventory": shopify.InventoryLevel,
	config.FulfillmentOrders: shopify.FulfillmentOrder,
}

// Parts is what a Reconciler works with.
type Parts struct {
	Config  func() *config.Config
	DB      *db.DB
	Targets *target.Registry
	Outbox  *outbox.Outbox
	Inbox   *inbox.Inbox
	Runner  *run.Runner
	Log     *slog.Logger
}

// Reconciler holds every configured reconciliation.
type Reconciler struct {
	Parts
	byShop  syncmap.Map[shopJobs]
	jobs    syncmap.Map[job]
	started bool
	loops   loop.Groups // by shop
}

// job is one configured reconciliation: one kind of record in one shop.
type job struct {
	*config.Reconcile
	name   string
	kind   shopify.Kind
	client shopify.Client
	detail shopify.Detail
	// routeStarts holds each route's created_after, by the name of the route's cursor.
	routeStarts  map[string]time.Time
	destinations []*destination
}

// covers reports whether the job compares the records that a topic is about.
func (j *job) covers(topic string) bool { return j.compares(shopify.KindOf(topic)) }

func (j *job) compares(kind shopify.Kind) bool {
	return kind == j.kind || (kind == shopify.Refund || kind == shopify.Fulfillment) && j.kind == shopify.Order
}

func (j *job) addRoute(name string, route *config.Route) error {
	if !slices.ContainsFunc(route.Topics, j.covers) {
		return nil
	}
	// The cursor's name includes created_after, so changing that gives the route a new cursor, which starts at the new time.
	j.routeStarts[name+" "+route.CreatedAfter.UTC().Format(time.RFC3339)] = route.CreatedAfter
	if route.Compare.Path == "" {
		return nil
	}
	d, err := newDestination(name, route)
	j.destinations = append(j.destinations, d)
	return err
}

// New sets up the configured reconciliations. An error is a fault in the config.
func New(parts Parts) (*Reconciler, error) {
	r := &Reconciler{Parts: parts}
	shops, err := r.buildAllShops(r.Config())
	for _, s := range shops {
		r.register(s)
	}
	parts.Runner.Handle(RunKind, r.advance)
	parts.Runner.Handle(BackfillKind, r.advanceBackfill)
	return r, err
}

// Options is a run's input.
type Options struct {
	// Full compares every record, not only those that changed, and finds deletions.
	Full bool `json:"full,omitempty"`
	// DryRun records findings, and changes nothing else.
	DryRun bool `json:"dry_run,omitempty"`
	// Scheduled leaves the newest changes to the next run. A run that a person
	// asked for repairs them too, though it does not call them findings.
	Scheduled bool `json:"scheduled,omitempty"`
}

// Request queues a run, and returns its id.
func (r *Reconciler) Request(ctx context.Context, name, origin string, options Options) (id int64, err error) {
	j := r.jobs.Get(name)
	if j == nil {
		return 0, usererr.New(usererr.ErrNotFound, "there is no reconciliation %q; the config has %s. Add a route, or a [reconcile.NAME] section",
			name, config.Names(r.jobs.All()))
	}
	err = r.DB.Write(ctx, func(tx *db.Tx) error {
		id, err = r.queue(tx, j, origin, options)
		return err
	})
	return id, err
}

func (r *Reconciler) queue(tx *db.Tx, j *job, origin string, options Options) (int64, error) {
	created := &run.Run{Target: j.Target, Kind: RunKind, Name: j.name, Origin: origin}
	err := r.Runner.Create(tx, created, options)
	return created.ID, err
}
