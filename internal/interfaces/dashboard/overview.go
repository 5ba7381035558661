package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/outbox/report"
)

// maxChartedTargets is how many targets get charts on the overview. The rest get a row each.
const maxChartedTargets = 6

// targetBrief is a target with the little that is needed to rank it among thousands.
type targetBrief struct {
	Name string
	report.Queue
	stalled bool
}

type overview struct {
	Attention        attention
	Total            report.Queue
	Targets, Stalled int
	Filter           string
	Periods          []tab
	Cards            []targetView
	List             list[targetView]
}

// Flowing returns how many targets are neither down nor paused.
func (o overview) Flowing() int { return o.Targets - o.Stalled }

func (d *Dashboard) overview(v *pageRequest) (*page, error) {
	all, err := d.rank(v.Context())
	if err != nil {
		return nil, err
	}
	view := overview{Targets: len(all), Filter: strings.TrimSpace(v.FormValue("name")), Periods: periodTabs(v)}
	view.Attention, err = d.loadAttention(v)
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		view.add(t)
	}
	all = slices.DeleteFunc(all, func(t targetBrief) bool {
		return !strings.Contains(strings.ToLower(t.Name), strings.ToLower(view.Filter))
	})

	skip := int(min(v.number(cursor), int64(len(all))))
	var shown []targetView
	for i, t := range all[skip:min(skip+pageSize+1, len(all))] {
		target, err := d.viewTarget(v, t, skip+i < maxChartedTargets)
		if err != nil {
			return nil, err
		}
		shown = append(shown, target)
	}
	view.List = paginate(v, shown, pageSize, func(*targetView) int64 { return int64(skip + pageSize) })
	cards := min(max(maxChartedTargets-skip, 0), len(shown))
	view.Cards, view.List.Rows = shown[:cards], view.List.Rows[cards:]
	return &page{template: "overview", Title: "Overview", Section: "overview", Live: true, Data: view}, nil
}

func (o *overview) add(t targetBrief) {
	o.Total.Queued += t.Queued
	o.Total.Sending += t.Sending
	o.Total.Dead += t.Dead
	if t.Open() > 0 && (o.Total.OldestOpen.IsZero() || t.OldestOpen.Before(o.Total.OldestOpen)) {
		o.Total.OldestOpen = t.OldestOpen
	}
	if t.stalled {
		o.Stalled++
	}
}

// rank lists every target that is configured or has work left, the most urgent first. It sorts by level of urgency and
// not by counts, so that a page that refreshes itself keeps its order.
func (d *Dashboard) rank(ctx context.Context) ([]targetBrief, error) {
	all, err := report.Queues(d.DB.Read(ctx))
	queues := map[string]report.Queue{}
	for _, q := range all {
		queues[q.Target] = q
	}
	flowing := d.Targets.Flowing(ctx)
	var briefs []targetBrief
	for name, queue := range queues {
		if _, configured := flowing[name]; !configured {
			briefs = append(briefs, targetBrief{Name: name, Queue: queue, stalled: true})
		}
	}
	for name, flows := range flowing {
		briefs = append(briefs, targetBrief{Name: name, Queue: queues[name], stalled: !flows})
	}
	slices.SortFunc(briefs, func(a, b targetBrief) int { return cmp.Or(b.urgency()-a.urgency(), cmp.Compare(a.Name, b.Name)) })
	return briefs, err
}

func (t targetBrief) urgency() int {
	switch {
	case t.stalled:
		return 3
	case t.Dead > 0:
		return 2
	case t.Open() > 0 && time.Since(t.OldestOpen) > time.Minute:
		return 1
	}
	return 0
}
