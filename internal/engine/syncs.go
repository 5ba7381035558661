package engine

import (
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/catalog"
	"github.com/waybill/waybill/internal/jobs/feed"
	"github.com/waybill/waybill/internal/jobs/stock"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// Syncs holds the services whose runs start from a file.
type Syncs struct {
	Stock   *stock.Service
	Bulk    *bulk.Service
	Catalog *catalog.Service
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
