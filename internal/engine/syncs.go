package engine

import (
	"context"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/catalog"
	"github.com/waybill/waybill/internal/jobs/feed"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/jobs/stock"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// Syncs holds the services whose runs start from a file.
type Syncs struct {
	Stock   *stock.Service
	Bulk    *bulk.Service
	Catalog *catalog.Service
}

// SyncService is what the catalog sync and the stock sync can each do.
type SyncService interface {
	Vocabulary() sheet.Vocabulary
	Table(*run.Run) (*sheet.Table, error)
	Undo(ctx context.Context, origin string, sync *run.Run, request api.Undo) (int64, error)
}

// Named returns the service of the syncs that are named products or stock. It returns nil for any other name.
func (s Syncs) Named(name string) SyncService {
	return map[string]SyncService{"products": s.Catalog, "stock": s.Stock}[name]
}

// Of returns the service that made a run, or an error if the run is not a sync.
func (s Syncs) Of(r *run.Run) (SyncService, error) {
	service := s.Named(r.Name)
	if r.Kind != run.SyncKind || service == nil {
		return nil, usererr.New(usererr.ErrConflict, "run %d is %s %s, and this is only for a sync of products or stock", r.ID, r.Kind, r.Name)
	}
	return service, nil
}

// RefusedRows finds the rows of its file that a sync refused.
func (s Syncs) RefusedRows(ctx context.Context, sync *run.Run) (*run.RefusedRows, error) {
	service, err := s.Of(sync)
	if err != nil {
		return nil, err
	}
	table, err := service.Table(sync)
	if err != nil {
		return nil, err
	}
	return s.Bulk.Runner.RefusedRows(ctx, sync, table)
}

func (e *Engine) wireSyncs() {
	e.Syncs.Bulk = bulk.New(bulk.Parts{DB: e.DB, Targets: e.Targets, Outbox: e.Outbox, Runner: e.Runner, Log: e.Log, Shop: e.shop}, e.Dial)
	e.Syncs.Stock = stock.New(e.Syncs.Bulk)
	e.Syncs.Catalog = catalog.New(e.Syncs.Bulk)
	e.Feeds = &feed.Service{Config: e.Config, DB: e.DB, Targets: e.Targets, Runner: e.Runner, Stock: e.Syncs.Stock, Catalog: e.Syncs.Catalog, Log: e.Log}
}

// shop returns a client for a shop's background work.
func (e *Engine) shop(name string) (shopify.Client, error) {
	settings, found := e.Config().Targets[name]
	if !found {
		return shopify.Client{}, target.NotFound(name)
	}
	if settings.Kind != config.Shopify {
		return shopify.Client{}, usererr.New(usererr.ErrInvalid, "the target %q is not a Shopify shop", name)
	}
	return shopify.Client{Targets: e.Targets, Target: name, Version: settings.APIVersion, Priority: lane.Low}, nil
}
