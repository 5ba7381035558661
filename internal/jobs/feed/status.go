package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// The states of a feed. The last four need a person.
const (
	stateWaiting   = "waiting" // it has made no run
	stateRunning   = "running"
	stateCurrent   = "current"
	stateUndone    = "undone"
	stateCancelled = "cancelled"
	stateHeld      = "held"
	stateFailed    = "failed"
	stateSilent    = "silent"
	stateStale     = "stale"
)

// shortestStuckConflict is how long a row may be in conflict unannounced. Conflicts come and go while a source lags.
const shortestStuckConflict = time.Hour

// Status is how one feed is doing. Its LastRun is left for the API to fill in from Last.
type Status struct {
	api.Feed
	Last *run.Run // nil if the feed has made no run
	// Advice says what a person can do about the problem.
	Advice string
	// From is the REST target that could not be read, if that is the problem.
	From string
	// StuckRows counts the rows of StuckRun that have long been in conflict.
	StuckRows int
	StuckRun  int64
}

// Statuses returns the status of each feed, by name.
func (s *Service) Statuses(ctx context.Context) (statuses []Status, err error) {
	for _, j := range s.jobs() {
		status, err := j.status(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the status of feed %s: %w", j.name, err)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (j job) status(ctx context.Context) (status Status, err error) {
	reader := j.DB.Read(ctx)
	s, err := loadState(reader, j.name)
	if err != nil {
		return status, err
	}
	status.Feed = api.Feed{
		Name: j.name, Sync: j.Sync, Target: j.To, Source: j.describeSource(), Schedule: j.Describe(), State: stateWaiting,
		CheckedAt: s.checkedAt, NextAt: s.dueAt(j.Schedule), ChangedAt: s.changedAt,
	}
	status.Last, err = j.runs().Last(reader)
	if err != nil {
		return status, err
	}
	// A problem lasts until a run ends well, so that a spell of bad files is one problem.
	stopped, err := j.runs().LastStopped(reader)
	if err == nil && stopped != nil {
		err = j.describeRun(ctx, &status, stopped)
	}
	switch {
	case s.fault == stateFailed:
		status.State, status.Problem, status.From = s.fault, s.problem, j.From
		status.Advice = "Nothing was changed. The feed goes on by itself once that is mended."
	case s.fault != "" && status.Problem == "":
		status.State, status.Problem = s.fault, s.problem
		status.Advice = fmt.Sprintf("Look at what makes its data or, if that is normal, raise feeds.%s.%s_after.", j.name, s.fault)
	case status.Problem == "" && status.Last != nil && status.Last.State == run.Running:
		status.State = stateRunning
	}
	return status, err
}

// describeRun gives a status what follows from the feed's latest run that is not running.
func (j job) describeRun(ctx context.Context, status *Status, r *run.Run) error {
	reader := j.DB.Read(ctx)
	if undo, err := run.UndoneBy(reader, r.ID); err != nil || undo != 0 {
		status.State = stateUndone
		return err
	}
	see := fmt.Sprintf("See `waybill runs show %d`.", r.ID)
	switch r.State {
	case run.Cancelled:
		status.State = stateCancelled
		return nil
	case run.Held:
		status.State, status.Problem = stateHeld, fmt.Sprintf("run %d is held: %s", r.ID, r.Reason)
		status.Advice = fmt.Sprintf("Nothing was changed, and a good file will go ahead. `waybill feeds run %s` shows the plan, and asks whether to apply it.", j.name)
		return nil
	case run.Failed:
		status.State, status.Problem, status.Advice = stateFailed, fmt.Sprintf("run %d failed: %s", r.ID, r.Reason), see
		return nil
	}
	tally, err := j.Runner.Tally(ctx, r.ID)
	if err != nil {
		return err
	}
	switch n := tally.Results; {
	case tally.Rows > 0 && n[run.Refused] == tally.Rows:
		status.State, status.Problem, status.Advice = stateFailed, fmt.Sprintf("run %d refused every row", r.ID), see
	case n[run.Unapplied]+n[run.InDoubt] > 0:
		status.State, status.Advice = stateFailed, see
		status.Problem = fmt.Sprintf("run %d left %s failed or in doubt", r.ID, english.Count(n[run.Unapplied]+n[run.InDoubt], "row"))
	default:
		status.State = stateCurrent
	}
	if tally.Results[run.Conflict] > 0 {
		status.StuckRun = r.ID
		status.StuckRows, err = j.runs().CountLastingConflicts(reader, r, r.CreatedAt.Add(-max(shortestStuckConflict, 2*j.Options.SourceLag.Duration)))
	}
	return err
}
