// Package health tells how an installation is doing: the audit, the alerts and the metrics.
//
// A meter counts the work of the outbox and the inbox, and stores its counts
// every few seconds. The audit and the alerts read only what is stored, so they
// outlast a restart, and any process can work them out.
package health

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/feed"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/lib/loop"
)

// storeEvery is how long counts wait in memory, and so how much of them a crash can lose.
const storeEvery = 15 * time.Second

// Parts is what a Monitor watches.
type Parts struct {
	Config     func() *config.Config
	DB         *db.DB
	Meter      *Meter
	Targets    *target.Registry
	Outbox     *outbox.Outbox
	Reports    *report.Reports
	Inbox      *inbox.Inbox
	Reconciler *reconcile.Reconciler
	Feeds      *feed.Service
	Log        *slog.Logger
}

// Monitor is the audit, the alerts and the metrics of one process.
type Monitor struct {
	Parts
	watcher  loop.Loop
	started  bool
	concerns atomic.Pointer[cachedConcerns]
}

// New returns a monitor, which stores nothing until Start.
func New(parts Parts) *Monitor { return &Monitor{Parts: parts} }

// Start starts the loop that stores the meter's counts. The loop sleeps while nothing is counted.
func (m *Monitor) Start() {
	m.started = true
	m.Meter.saver.Start(context.Background(), loop.Service{Pass: func(ctx context.Context) (time.Time, error) {
		loop.Sleep(ctx, storeEvery)
		m.storeOrWarn()
		return time.Time{}, nil
	}})
}

// Stop stops raising alerts and stores the last counts. Call it after the targets have stopped.
func (m *Monitor) Stop() {
	loop.StopAll(&m.watcher, &m.Meter.saver)
	if m.started {
		m.storeOrWarn()
	}
	m.started = false
}

func (m *Monitor) storeOrWarn() {
	if err := m.store(context.Background()); err != nil {
		m.Log.Warn("could not store the latest counts", "error", err)
	}
}
