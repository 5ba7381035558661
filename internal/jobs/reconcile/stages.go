package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// iterationTimeout fails a run whose target has stopped answering. The next run continues the work.
const iterationTimeout = 15 * time.Minute

// The stages of a run, in order.
const (
	stageBegin              = run.FirstStage
	stageDeadLetters        = "dead"      // the routes' dead letters
	stageRecheck            = "recheck"   // the findings that earlier runs left open
	stageList               = "list"      // what changed in the shop
	stageDeletions          = "deletions" // in a full run, what is known and was not listed
	stageListDestination    = "survey"    // what a route's destination holds
	stageCompareDestination = "judge"     // the destination's records, against what the route sent
	stageFinish             = "finish"
)

// Checkpoint is where a run has got to.
type Checkpoint struct {
	Stage string `json:"stage"`
	// From and Settled bound the window. They are fixed when the run begins, and the
	// cursor moves to Settled, never to a time that some record happens to show.
	From    time.Time `json:"from,omitzero"`
	Settled time.Time `json:"settled"`
	Routes  []string  `json:"routes,omitempty"` // whose cursors the window was drawn from

	Listings   []shopify.Listing `json:"listings,omitempty"`
	Inherited  []shopify.Listing `json:"inherited,omitempty"` // from a failed run, as it left them
	After      string            `json:"after,omitempty"`     // the last resource done in this stage
	AfterWrite int64             `json:"after_write,omitempty"`
	Route      string            `json:"route,omitempty"`
	Page       string            `json:"page,omitempty"`
	Listed     rest.Progress     `json:"listed,omitzero"` // of the destination's list, before Page
	ListedAt   time.Time         `json:"listed_at,omitzero"`
	Copies     listCopies        `json:"copies,omitzero"`

	Compared      int `json:"compared"`
	ComparedThere int `json:"compared_there"`
	// Early counts the gaps too new to be findings, as their webhooks may be on the way.
	Early int `json:"early"`
	// Hidden counts the orders that the 60-day limit keeps a full run from checking.
	Hidden int `json:"hidden"`
}

// reconciliation holds a run's decoded input and checkpoint for the length of one iteration, and collects the changes
// that the iteration will commit.
type reconciliation struct {
	*Reconciler
	*job
	Options
	*Checkpoint
	runID    int64
	state    jobState
	examiner *examiner
	// The changes are committed before the findings, which refer to the events that the changes store.
	changes, findings []func(*db.Tx) error
}

// onCommit queues a change for the iteration's commit.
func (rc *reconciliation) onCommit(change func(*db.Tx) error) {
	rc.changes = append(rc.changes, change)
}

func (rc *reconciliation) enter(stage string) { rc.Stage, rc.After = stage, "" }

func (r *Reconciler) advance(ctx context.Context, current *run.Run) (progress run.Progress, err error) {
	rc := &reconciliation{Reconciler: r, job: r.jobs.Get(current.Name), Checkpoint: &Checkpoint{}, runID: current.ID}
	if rc.job == nil || rc.Target != current.Target {
		return progress, fmt.Errorf("reconcile.%s has left the config", current.Name)
	}
	if err := current.Decode(&rc.Options, rc.Checkpoint); err != nil {
		return progress, err
	}
	rc.state, err = rc.loadState(r.DB.Read(ctx))
	if err != nil {
		return progress, err
	}

	rc.examiner = r.newExaminer(rc.job, rc.runID, &rc.Copies)
	rc.examiner.toleratesUnreadableList = true
	stages := run.Stages{
		stageBegin:              rc.stage(rc.begin),
		stageDeadLetters:        rc.stage(rc.findDeadLetters),
		stageRecheck:            rc.stage(rc.recheck),
		stageList:               rc.stage(rc.list),
		stageDeletions:          rc.stage(rc.findDeletions),
		stageListDestination:    rc.stage(rc.listDestination),
		stageCompareDestination: rc.stage(rc.compareDestination),
		stageFinish:             rc.finish,
	}
	return advanceWithCopies(ctx, current, rc.examiner, stages, rc.Stage, rc.Checkpoint)
}

// advanceWithCopies does one iteration of a stage. While the stage waits for a copy of a destination's list, it copies
// a page of that instead. The examiner's copies must point into checkpoint, so that they are stored with it.
func advanceWithCopies[C any](ctx context.Context, current *run.Run, x *examiner, stages run.Stages, stage string, checkpoint *C) (run.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, iterationTimeout)
	defer cancel()
	if x.copies.Reading != "" {
		stages = run.Stages{stage: x.copyPage}
	}
	progress, err := stages.Advance(ctx, stage, checkpoint)
	if needed, isNeeded := errors.AsType[copyNeededError](err); isNeeded {
		// The iteration is dropped, with all that it has changed of the checkpoint.
		*checkpoint = *new(C)
		progress, err = run.Progress{Checkpoint: checkpoint}, current.Decode(new(any), checkpoint)
		x.copies.begin(needed.destination)
	}
	return progress, explainTimeout(err)
}

// explainTimeout replaces the error of an iteration that has reached iterationTimeout, and returns any other as it is.
func explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer for %s; `waybill status` shows whether a target is down", iterationTimeout)
	}
	return err
}

// stage makes a stage of a function that queues its changes for the iteration's commit.
func (rc *reconciliation) stage(work func(context.Context) error) run.Stage {
	return func(ctx context.Context) (run.Progress, error) { return run.Progress{Commit: rc.commit}, work(ctx) }
}

func (rc *reconciliation) commit(tx *db.Tx) error {
	if err := rc.Inbox.Lock(tx, rc.Target); err != nil {
		return err
	}
	for _, change := range slices.Concat(rc.changes, rc.findings) {
		if err := change(tx); err != nil {
			return err
		}
	}
	return nil
}

// begin fixes the window. It overlaps the last one, as Shopify's search lags behind its writes.
func (rc *reconciliation) begin(ctx context.Context) error {
	now := time.Now().Truncate(time.Second)
	rc.Settled = now.Add(-rc.Grace.Duration)
	rc.enter(stageDeadLetters)
	rc.Routes = slices.Sorted(maps.Keys(rc.routeStarts))
	if rc.Full {
		return rc.planListings(ctx, time.Time{}, time.Time{})
	}

	start, end := rc.state.cursor(), now
	for _, route := range rc.Routes {
		if at := rc.state.routeCursors[route]; at.Before(start) {
			start = at
		}
	}
	if rc.Scheduled {
		end = rc.Settled
	}
	rc.From = start.Add(-rc.Overlap.Duration).Truncate(time.Second)
	from, err := rc.resumeFailedWindow(ctx)
	if err != nil || from.After(end) {
		return err
	}
	return rc.planListings(ctx, from, end)
}

// planListings sets what the run is to list: what a failed run left, and then the changes between two times.
func (rc *reconciliation) planListings(ctx context.Context, from, to time.Time) error {
	listings, err := rc.client.Listings(ctx, rc.kind, from, to)
	if err != nil {
		return fmt.Errorf("plan the listing of the shop: %w", err)
	}
	rc.Listings = slices.Concat(rc.Inherited, listings)
	return nil
}

// resumeFailedWindow continues the previous run's listing from the page where that run failed, and returns the
// time from which the rest of the window must be listed. If two runs have failed on that page, the listing starts
// over.
func (rc *reconciliation) resumeFailedWindow(ctx context.Context) (from time.Time, err error) {
	previous, err := run.LatestBefore(rc.DB.Read(ctx), RunKind, rc.name, rc.runID)
	if err != nil || previous == nil || previous.State != run.Failed {
		return rc.From, err
	}
	var options Options
	var left Checkpoint
	if err := previous.Decode(&options, &left); err != nil {
		return rc.From, err
	}
	stuck := len(left.Inherited) > 0 && len(left.Listings) > 0 && left.Listings[0] == left.Inherited[0]
	if left.Stage != stageList || options.Full || options.DryRun || stuck || !left.From.Equal(rc.From) || left.Settled.After(rc.Settled) {
		return rc.From, nil
	}
	rc.Inherited = left.Listings
	return left.Settled.Add(-rc.Overlap.Duration), nil
}

// list is the stage that compares what changed in the shop, a page at a time.
func (rc *reconciliation) list(ctx context.Context) error {
	if len(rc.Listings) == 0 {
		rc.closeWindow()
		return nil
	}
	records, rest, err := rc.client.List(ctx, rc.Listings[0], rc.detail)
	if err != nil {
		return fmt.Errorf("list the shop's changes: %w", err)
	}
	rc.Listings = append(rest, rc.Listings[1:]...)
	return rc.compare(ctx, records)
}

// closeWindow moves the cursor, now that all of the window has been stored.
func (rc *reconciliation) closeWindow() {
	// A fulfilment order has no deletion, and one that the shop does not show may only be hidden by a scope.
	if rc.Full && rc.kind.DeleteTopic() != "" {
		rc.enter(stageDeletions)
	} else {
		rc.nextDestination()
	}
	if rc.DryRun {
		return
	}
	rc.onCommit(func(tx *db.Tx) error {
		for _, cursorName := range rc.Routes {
			route, _, _ := strings.Cut(cursorName, " ")
			if err := inbox.Reconciled(tx, route, rc.Settled); err != nil {
				return fmt.Errorf("record that route %s is reconciled: %w", route, err)
			}
		}
		return rc.updateState(tx, func(s *jobState) {
			s.lastRunID = max(s.lastRunID, rc.runID)
			if rc.Settled.After(s.checkedTo) {
				s.checkedTo = rc.Settled
			}
			for _, route := range rc.Routes {
				if rc.Settled.After(s.routeCursors[route]) {
					s.routeCursors[route] = rc.Settled
				}
			}
		})
	})
}

func (rc *reconciliation) finish(ctx context.Context) (run.Progress, error) {
	tally, err := rc.Tally(ctx, rc.runID)
	if tally.Total > 0 && !rc.DryRun {
		rc.Log.Warn("reconciliation found gaps", "target", rc.Target, "name", rc.name, "run", rc.runID, "findings", tally.Total, "open", tally.Open)
	}
	rc.onCommit(func(tx *db.Tx) error { return tx.Exec(`DELETE FROM sightings WHERE run_id = $1`, rc.runID) })
	return run.Progress{Finished: true, Commit: rc.commit}, err
}
