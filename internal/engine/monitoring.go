package engine

import (
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/health"
	"github.com/waybill/waybill/internal/jobs/retention"
)

// withAlerts adds the target that alerts go to, if there is one.
func (e *Engine) withAlerts(targets []target.Settings) []target.Settings {
	if address := e.Config().Alerts.URL; address != "" {
		return append(targets, health.Chat(address))
	}
	return targets
}

func (e *Engine) wireMonitoring() {
	e.Monitor = health.New(health.Parts{
		Meter: e.meter, Reports: e.Reports, Config: e.Config, DB: e.DB, Targets: e.Targets, Outbox: e.Outbox, Inbox: e.Inbox, Reconciler: e.Reconciler, Feeds: e.Feeds, Log: e.Log,
	})
	e.Retention = &retention.Service{
		Config: e.Config, DB: e.DB, Targets: e.Targets, Outbox: e.Outbox, Inbox: e.Inbox, Runner: e.Runner, Reconciler: e.Reconciler, Monitor: e.Monitor, Log: e.Log,
		Leads: func() bool { return e.Node == nil || e.Node.Leads() },
	}
}
