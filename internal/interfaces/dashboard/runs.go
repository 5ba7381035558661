package dashboard

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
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
func (s runSummary) Applied() int { return s.Sync.Planned - s.Sync.Pending }

// IsOutdated reports whether the run is held with a plan that can no longer be applied.
func (s runSummary) IsOutdated() bool { return s.Sync != nil && s.Sync.OutdatedBy != "" }

// HasRefusedRows reports whether there are rows of a file to download, mend and send again.
func (s runSummary) HasRefusedRows() bool {
	return s.Kind == run.SyncKind && s.Sync.Refused > 0 && s.Undoes == "" && s.FileName != "" && !s.is(run.Running)
}

func (s runSummary) is(states ...run.State) bool { return slices.Contains(states, run.State(s.State)) }

// WordFor names the result of one of the run's rows. A backfill stores a sync's results, but sends records and does not create them.
func (s runSummary) WordFor(result run.Result) string {
	if word, isOwn := backfillWords[result]; isOwn && s.Kind == reconcile.BackfillKind {
		return word
	}
	return words(result)
}

var backfillWords = map[run.Result]string{run.Created: "sent", run.Unchanged: "known", run.Refused: "left"}

// Label says what a run does, as its command would.
func (s runSummary) Label() string { return capitalize(s.Kind) + " " + s.Name }

func (d *Dashboard) summarizeRun(ctx context.Context, r *run.Run) (runSummary, error) {
	view, err := d.host.ViewRun(ctx, r)
	return runSummary{view, r.ID}, err
}

// listRuns makes a page of a list from runs that were fetched with a limit of runsPerPage+1.
func (d *Dashboard) listRuns(v *pageRequest, runs []run.Run) (list[runSummary], error) {
	summaries := make([]runSummary, len(runs))
	for i := range runs {
		var err error
		summaries[i], err = d.summarizeRun(v.Context(), &runs[i])
		if err != nil {
			return list[runSummary]{}, err
		}
	}
	return paginate(v, summaries, runsPerPage, func(s *runSummary) int64 { return s.Number }), nil
}

func (d *Dashboard) runs(v *pageRequest) (*page, error) {
	runs, err := d.Runner.ListNewest(v.Context(), v.FormValue("kind"), v.number(cursor), runsPerPage+1)
	if err != nil {
		return nil, err
	}
	listed, err := d.listRuns(v, runs)
	return &page{template: "runs", Title: "Runs", Section: "runs", Live: true, Data: struct {
		Tabs []tab
		List list[runSummary]
	}{tabs(v, "kind", "All", reconcile.RunKind, run.SyncKind, books.RunKind, bulk.RunKind, reconcile.BackfillKind), listed}}, err
}

// findRun returns the run that the path names.
func (d *Dashboard) findRun(v *pageRequest) (*run.Run, runSummary, error) {
	r, err := d.Runner.Get(v.Context(), v.id())
	if err != nil {
		return nil, runSummary{}, err
	}
	summary, err := d.summarizeRun(v.Context(), r)
	return r, summary, err
}

type runView struct {
	Run      runSummary
	Actions  []runAction
	Tabs     []tab
	Rows     list[run.Row]
	Findings list[reconcile.Finding]
	Titles   titles
	Remedies map[int]*reconcile.Remedy // by row number
	// HidesReason is set for a run that would be held whatever its plan, or whose guards are shown one by one.
	HidesReason bool
	// PlanAgain is the address of the form that makes a new plan from a sync's file.
	PlanAgain string
}

func (d *Dashboard) run(v *pageRequest) (*page, error) {
	r, summary, err := d.findRun(v)
	if err != nil {
		return nil, err
	}
	view := &runView{Run: summary, Actions: actionsOn(summary, v.role)}
	p := &page{template: "run", Title: fmt.Sprint("Run ", r.ID), Section: "runs", Live: true, Data: view}
	switch {
	case r.Kind == books.RunKind:
		return d.booksResult(v, r, summary)
	case r.Kind == reconcile.RunKind:
		return p, d.listFindings(v, view)
	case r.Kind == run.SyncKind:
		p.Section = "files"
		if err := view.addFile(r); err != nil {
			return nil, err
		}
	case r.Kind == reconcile.BackfillKind:
		view.HidesReason = r.State == run.Held
	case summary.Sync == nil:
		return p, nil
	}
	rows, err := d.Runner.Rows(v.Context(), r.ID, run.RowFilter{Result: run.Result(v.FormValue("result"))}, int(v.number(cursor)), pageSize+1)
	view.Rows = paginate(v, rows, pageSize, func(row *run.Row) int64 { return int64(row.Number) })
	view.Tabs, view.Remedies = resultTabs(v, summary), d.remediesOfRows(summary, view.Rows.Rows)
	return p, err
}

func (d *Dashboard) listFindings(v *pageRequest, view *runView) error {
	findings, err := d.Reconciler.Findings(v.Context(), view.Run.Number, v.number(cursor), pageSize+1)
	if err != nil {
		return err
	}
	view.Findings = paginate(v, findings, pageSize, func(f *reconcile.Finding) int64 { return f.ID })
	view.Titles, err = titlesOf(v.Context(), d, view.Findings.Rows, func(f *reconcile.Finding) resourceRef {
		return resourceRef{view.Run.Target, f.Resource}
	})
	return err
}

// addFile adds what follows from the way that a sync was asked for.
func (view *runView) addFile(sync *run.Run) error {
	var options api.SyncOptions
	if err := sync.Decode(&options, &run.Position{}); err != nil {
		return err
	}
	view.HidesReason = sync.State == run.Held && (len(view.Run.Sync.Guards) > 0 || sync.Undoes != 0 || options.MaxChange == holdAnyChange)
	// A feed's file needs the feed's options, which the form would not have.
	if options.FileID != "" && options.Feed == nil && sync.State != run.Running {
		view.PlanAgain = link("/files/"+options.FileID, "sync", sync.Name, "target", sync.Target)
	}
	return nil
}

// resultTabs offers the results that some row has, each with its count.
func resultTabs(v *pageRequest, summary runSummary) []tab {
	c := summary.Sync.Counts
	all := tabs(v, "result", "All", run.Created, run.Updated, run.Unchanged, run.Refused, run.Conflict, run.Unapplied, run.InDoubt, run.Skipped, run.Adopted)
	all[1].Label, all[2].Label = changeLabel(summary.Sync, summary.WordFor(run.Created)), changeLabel(summary.Sync, summary.WordFor(run.Updated))
	all[3].Label, all[4].Label = capitalize(summary.WordFor(run.Unchanged)), capitalize(summary.WordFor(run.Refused))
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
func changeLabel(sync *api.Sync, result string) string {
	switch {
	case sync.DryRun, sync.Pending > 0 && sync.Sent == 0:
		return "To be " + result
	case sync.Pending > 0:
		return "Being " + result
	}
	return capitalize(result)
}
