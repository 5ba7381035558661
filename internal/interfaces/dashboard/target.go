package dashboard

import (
	"slices"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
)

const latestWrites = 10

// targetView is a target as a row or, with its charts, as a card.
type targetView struct {
	targetBrief
	target.Condition
	Settings *config.Target // nil if it has left the config
	Events   inbox.Backlog
	Charts   *charts
}

// IsSource reports whether the target sends events.
func (t targetView) IsSource() bool {
	return t.Settings != nil && t.Settings.Kind == config.Shopify || t.Settings.IsRESTSource()
}

func (d *Dashboard) viewTarget(v *pageRequest, t targetBrief, withCharts bool) (view targetView, err error) {
	view = targetView{targetBrief: t, Settings: d.Config().Targets[t.Name]}
	view.Condition, err = d.Targets.Condition(v.Context(), t.Name)
	if err != nil || !withCharts {
		return view, err
	}
	view.Events, err = d.Inbox.Backlog(v.Context(), t.Name)
	if err != nil {
		return view, err
	}
	p := periodOf(v)
	history, err := d.Monitor.History(v.Context(), t.Name, p.interval, p.intervals)
	view.Charts = draw(history, p)
	return view, err
}

func (d *Dashboard) target(v *pageRequest) (*page, error) {
	name := v.PathValue("name")
	all, err := d.rank(v.Context())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(t targetBrief) bool { return t.Name == name })
	if i < 0 {
		return nil, usererr.New(usererr.ErrNotFound, "there is no such target")
	}
	target, err := d.viewTarget(v, all[i], true)
	if err != nil {
		return nil, err
	}
	writes, err := d.newestWrites(v.Context(), report.Scope{Target: name}, 0, latestWrites)
	return &page{template: "target", Title: name, Section: "overview", Live: true, Data: struct {
		Target  targetView
		Periods []tab
		Writes  []namedWrite
	}{target, periodTabs(v), writes}}, err
}

func (d *Dashboard) pause(v *pageRequest) (*page, error) {
	return d.afterPauseOrResume(v, "paused a target", d.Targets.JoinPause(v.Context(), v.PathValue("name"), "paused by "+v.actor()))
}

func (d *Dashboard) resume(v *pageRequest) (*page, error) {
	if seen := v.PostFormValue("seen"); seen != "" { // a script has seen no pause, and ends whichever there is
		return d.afterPauseOrResume(v, "resumed a target", d.Targets.EndSeenPause(v.Context(), v.PathValue("name"), seen))
	}
	return d.afterPauseOrResume(v, "resumed a target", d.Targets.Resume(v.Context(), v.PathValue("name")))
}

func (d *Dashboard) afterPauseOrResume(v *pageRequest, what string, err error) (*page, error) {
	if err == nil {
		d.Log.Info(what, "target", v.PathValue("name"), "by", v.actor())
	}
	return &page{redirect: "/targets/" + v.PathValue("name")}, err
}
