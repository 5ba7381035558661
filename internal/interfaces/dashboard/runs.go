package dashboard

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// runsPerPage is small because the rows of a run that is not done have to be counted.
const runsPerPage = 15

// runSummary is a run as the API shows it.
type runSummary struct {
	api.Run
	Number int64
}

// Applied returns how many of a sync's planned changes are dealt with.
func (j runSummary) Applied() int { return j.Sync.Planned - j.Sync.Pending }

// NeedsAttention returns how many of a sync's rows need a person.
func (j runSummary) NeedsAttention() int {
	return j.Sync.Refused + j.Sync.Conflicts + j.Sync.Failed + j.Sync.InDoubt
}

// Label says what a run does, as its command would.
func (j runSummary) Label() string { return capitalize(j.Kind) + " " + j.Name }

func (d *Dashboard) summarizeRun(ctx context.Context, r *run.Run) (runSummary, error) {
	view, err := d.host.ViewRun(ctx, r)
	return runSummary{view, r.ID}, err
}

func (d *Dashboard) runs(v *pageRequest) (*page, error) {
	runs, err := d.Runner.ListNewest(v.Context(), v.FormValue("kind"), v.number(cursor), runsPerPage+1)
	summaries := make([]runSummary, len(runs))
	for i := 0; i < len(runs) && err == nil; i++ {
		summaries[i], err = d.summarizeRun(v.Context(), &runs[i])
	}
	return &page{template: "runs", Title: "Runs", Section: "runs", Live: true, Data: struct {
		Tabs []tab
		List list[runSummary]
	}{tabs(v, "kind", "All", reconcile.RunKind, run.SyncKind, bulk.RunKind, reconcile.BackfillKind), paginate(v, summaries, runsPerPage, func(j *runSummary) int64 { return j.Number })}}, err
}

type runView struct {
	Job      runSummary
	Tabs     []tab
	Rows     list[run.Row]
	Findings list[reconcile.Finding]
}

func (d *Dashboard) run(v *pageRequest) (*page, error) {
	ctx, view := v.Context(), runView{}
	r, err := d.Runner.Get(ctx, v.id())
	if err != nil {
		return nil, err
	}
	view.Job, err = d.summarizeRun(ctx, r)
	if err != nil {
		return nil, err
	}
	p := &page{template: "run", Title: fmt.Sprint("Run ", r.ID), Section: "runs", Live: true, Data: &view}
	if r.Kind == reconcile.RunKind {
		findings, err := d.Reconciler.Findings(ctx, r.ID, v.number(cursor), pageSize+1)
		view.Findings = paginate(v, findings, pageSize, func(f *reconcile.Finding) int64 { return f.ID })
		return p, err
	}
	if view.Job.Sync == nil {
		return p, nil
	}
	rows, err := d.Runner.Rows(ctx, r.ID, run.RowFilter{Result: run.Result(v.FormValue("result"))}, int(v.number(cursor)), pageSize+1)
	view.Rows = paginate(v, rows, pageSize, func(row *run.Row) int64 { return int64(row.Number) })
	view.Tabs = resultTabs(v, view.Job.Sync)
	return p, err
}

// resultTabs offers the results that some row has, each with its count.
func resultTabs(v *pageRequest, sync *api.Sync) []tab {
	c := sync.Counts
	all := tabs(v, "result", "All", run.Created, run.Updated, run.Unchanged, run.Refused, run.Conflict, run.Unapplied, run.InDoubt, run.Skipped, run.Adopted)
	all[1].Label, all[2].Label = changeLabel(sync, run.Created), changeLabel(sync, run.Updated)
	offered := []tab{all[0]}
	for i, n := range []int{c.Created, c.Updated, c.Unchanged, c.Refused, c.Conflicts, c.Failed, c.InDoubt, c.Skipped, c.Adopted} {
		if t := all[i+1]; n > 0 {
			t.Label += " " + english.Number(n)
			offered = append(offered, t)
		}
	}
	return offered
}

// changeLabel names the rows that a run creates or updates. Their count includes the rows that are only planned, so the
// label is in the past tense only once none is.
func changeLabel(sync *api.Sync, result run.Result) string {
	switch {
	case sync.DryRun, sync.Pending > 0 && sync.Sent == 0:
		return "To be " + words(result)
	case sync.Pending > 0:
		return "Being " + words(result)
	}
	return capitalize(words(result))
}
