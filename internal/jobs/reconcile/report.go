package reconcile

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
)

// missedRuns is how many intervals may pass with nothing compared before a reconciliation is overdue.
const missedRuns = 3

// Report is how one reconciliation stands.
type Report struct {
	*config.Reconcile
	Name      string
	CheckedTo time.Time // all changes up to here have been compared, or are older than the reconciliation
	Latest    *run.Run  // nil if it has none
	FoundAt   time.Time // when the latest run with a finding began, dry or not

	// These describe the latest run that got through its window. RunID is 0 if none has.
	RunID    int64
	RanAt    time.Time
	Compared int
	Findings Tally
}

// Overdue reports whether a scheduled reconciliation has gone too long without completing a window.
func (r Report) Overdue(now time.Time) bool {
	return !r.Manual && now.Sub(r.CheckedTo) > missedRuns*r.Every.Duration+r.Grace.Duration
}

// Reports describes every configured reconciliation, by name.
func (r *Reconciler) Reports(ctx context.Context) (reports []Report, err error) {
	jobs := r.jobs.All()
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		report, err := r.report(ctx, jobs[name])
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func (r *Reconciler) report(ctx context.Context, j *job) (report Report, err error) {
	reader := r.DB.Read(ctx)
	s, err := j.loadState(reader)
	if err != nil {
		return report, err
	}
	report = Report{Reconcile: j.Reconcile, Name: j.name, CheckedTo: s.cursor(), RunID: s.lastRunID}
	report.Latest, err = run.LatestBefore(reader, RunKind, j.name, math.MaxInt64)
	if err != nil {
		return report, err
	}
	err = reader.Query(`
		SELECT created_at FROM runs WHERE kind = $1 AND name = $2 AND EXISTS (SELECT 1 FROM findings WHERE run_id = runs.id)
		ORDER BY id DESC LIMIT 1`, RunKind, j.name).Scan(&report.FoundAt)
	if db.Optional(err) != nil {
		return report, fmt.Errorf("find the latest finding of reconcile.%s: %w", j.name, err)
	}
	if s.lastRunID == 0 {
		return report, nil
	}

	var checkpoint Checkpoint
	if err := reader.Query(`SELECT created_at, checkpoint FROM runs WHERE id = $1`, s.lastRunID).Scan(&report.RanAt, db.JSON{Of: &checkpoint}); err != nil {
		return report, fmt.Errorf("read the last run of reconcile.%s: %w", j.name, err)
	}
	report.Compared = checkpoint.Compared + checkpoint.ComparedThere
	report.Findings, err = r.Tally(ctx, s.lastRunID)
	return report, err
}

// Drift counts what one run found, other than dead letters, which are reported elsewhere.
type Drift struct {
	RunID int64 // 0 if there is none
	Tally
}

// Drift returns the counts of the latest run that found drift after a time or, failing that, of the findings that
// are still open.
func (r Report) Drift(reader db.Reader, since time.Time) (d Drift, err error) {
	err = reader.Query(`
		SELECT run_id, `+tallyColumns+`
		FROM findings WHERE run_id IN (SELECT id FROM runs WHERE kind = $1 AND name = $2 AND (created_at > $3 OR id = $4))
		AND status <> 'found' AND NOT (kind = 'not_delivered' AND line = '')
		AND (status = 'open' OR run_id <> $4 OR $5)
		GROUP BY run_id ORDER BY run_id DESC LIMIT 1`,
		RunKind, r.Name, since, r.RunID, r.RanAt.After(since)).Scan(&d.RunID, &d.Total, &d.Repaired, &d.Open)
	return d, db.Optional(err)
}

// LostSubscription is a webhook subscription that was found gone.
type LostSubscription struct {
	Target, Topic string
	Restored      bool
}

// LostSubscriptions returns the subscriptions that are still missing, and those that were found missing after a
// time.
func LostSubscriptions(r db.Reader, since time.Time) ([]LostSubscription, error) {
	lost, err := db.All(r.Query(`
		SELECT target, topic, write_id = 0 FROM subscriptions WHERE lost_at > $1 OR lost_at > 0 AND write_id > 0 ORDER BY target, topic`, since),
		func(l *LostSubscription) []any { return []any{&l.Target, &l.Topic, &l.Restored} })
	if err != nil {
		return nil, fmt.Errorf("read the lost subscriptions: %w", err)
	}
	return lost, nil
}
