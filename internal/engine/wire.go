package engine

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/search"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/feed"
	"github.com/waybill/waybill/internal/jobs/health"
	"github.com/waybill/waybill/internal/jobs/poll"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

// wireCore builds the registry of targets and the outbox. Each calls back into parts that are built
// later, so those calls go through the engine. None of them comes before assemble has wired those parts.
func (e *Engine) wireCore() {
	e.meter = health.NewMeter()
	e.writeTerms, e.eventTerms = search.New(search.Writes, e.DB, e.Log), search.New(search.Events, e.DB, e.Log)
	parts := target.Parts{
		DB: e.DB, Dial: e.Dial, Log: e.Log, Observe: e.meter.Exchanged, Taken: e.wakeServices,
		Recover:    func(tx *db.Tx, t *target.Target) error { return e.Outbox.Recover(tx, t) },
		StartQueue: func(t *target.Target) func() { return e.Outbox.StartQueue(t) },
	}
	if e.Node != nil {
		parts.Peers = e.Node
	}
	e.Targets = target.NewRegistry(parts)
	e.Outbox = outbox.New(outbox.Parts{
		DB: e.DB, Targets: e.Targets, Terms: e.writeTerms, Log: e.Log, Observer: e.meter,
		OnEnd:        func(tx *db.Tx, endings []outbox.Ending) error { return e.Inbox.WritesEnded(tx, endings) },
		OnBatchReady: func() { e.Syncs.Bulk.Wake() },
	})
	e.Reports = report.New(e.DB, e.Targets, e.writeTerms)
}

// wire adds the config's targets, and builds the inbox and the jobs.
func (e *Engine) wire(ctx context.Context, targets []target.Settings) (err error) {
	for _, settings := range e.withAlerts(targets) {
		if err := e.Targets.Put(ctx, settings); err != nil {
			return fmt.Errorf("targets.%s: %w", settings.Name, err)
		}
	}
	e.Inbox, err = inbox.New(e.Config(), inbox.Parts{
		DB: e.DB, Targets: e.Targets, Outbox: e.Outbox, Terms: e.eventTerms, Log: e.Log, Providers: providers{e.Targets, e.Log}, Observer: e.meter,
	})
	if err != nil {
		return err
	}
	e.Poller = &poll.Poller{Config: e.Config, DB: e.DB, Targets: e.Targets, Inbox: e.Inbox, Log: e.Log}
	e.Runner = run.New(e.DB, e.Targets, e.Outbox, e.Log)
	e.wireSyncs()
	if err := feed.Check(e.Config()); err != nil {
		return err
	}
	if e.Books, err = books.New(e.Syncs.Bulk, e.Inbox, e.Config); err != nil {
		return err
	}
	e.Reconciler, err = reconcile.New(reconcile.Parts{
		Config: e.Config, DB: e.DB, Targets: e.Targets, Outbox: e.Outbox, Inbox: e.Inbox, Runner: e.Runner, Log: e.Log,
	})
	e.wireMonitoring()
	return err
}

// wakeServices starts the work that waited for this process to own a target.
func (e *Engine) wakeServices(name string) {
	e.Inbox.Wake(name)
	e.Runner.Wake()
	e.Syncs.Bulk.Wake()
	e.Reconciler.Wake(name)
	e.Books.Wake()
	e.Poller.Wake(name)
	e.Feeds.Wake(name)
	e.Monitor.Wake(name)
}
