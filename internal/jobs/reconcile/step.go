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

// stepLimit is how long a step may take. It fails a run whose target has stopped answering, and the next run
// continues the work.
const stepLimit = 15 * time.Minute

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

// runStep holds a run's decoded input and checkpoint for the length of one step, and collects what the step will
// commit.
type runStep struct {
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

// onCommit queues a change for the step's commit.
func (p *runStep) onCommit(change func(*db.Tx) error) { p.changes = append(p.changes, change) }

func (p *runStep) enter(stage string) { p.Stage, p.After = stage, "" }

func (r *Reconciler) step(ctx context.Context, current *run.Run) (progress run.Progress, err error) {
	p := &runStep{Reconciler: r, job: r.jobs.Get(current.Name), Checkpoint: &Checkpoint{}, runID: current.ID}
	if p.job == nil || p.Target != current.Target {
		return progress, fmt.Errorf("reconcile.%s has left the config", current.Name)
	}
	if err := current.Decode(&p.Options, p.Checkpoint); err != nil {
		return progress, err
	}
	p.state, err = p.loadState(r.DB.Read(ctx))
	if err != nil {
		return progress, err
	}

	p.examiner = r.newExaminer(p.job, p.runID, &p.Copies)
	p.examiner.outlastsBadList = true
	stages := run.Stages{
		stageBegin:              p.stage(p.begin),
		stageDeadLetters:        p.stage(p.findDeadLetters),
		stageRecheck:            p.stage(p.recheck),
		stageList:               p.stage(p.list),
		stageDeletions:          p.stage(p.findDeletions),
		stageListDestination:    p.stage(p.listDestination),
		stageCompareDestination: p.stage(p.compareDestination),
		stageFinish:             p.finish,
	}
	return stepWithCopies(ctx, current, p.examiner, stages, p.Stage, p.Checkpoint)
}

// stepWithCopies does one step of a stage, or of the copy of a destination's list that the stage waits for. The examiner's copies are a part of checkpoint.
func stepWithCopies[C any](ctx context.Context, current *run.Run, x *examiner, stages run.Stages, stage string, checkpoint *C) (run.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	if x.copies.Reading != "" {
		stages = run.Stages{stage: x.copyPage}
	}
	progress, err := stages.Step(ctx, stage, checkpoint)
	if needed, isNeeded := errors.AsType[copyNeededError](err); isNeeded {
		// The step is dropped, with all that it has changed of the checkpoint.
		*checkpoint = *new(C)
		progress, err = run.Progress{Checkpoint: checkpoint}, current.Decode(new(any), checkpoint)
		x.copies.begin(needed.destination)
	}
	return progress, explainTimeout(err)
}

// explainTimeout replaces the error of a step that has reached stepLimit, and returns any other as it is.
func explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer for %s; `waybill status` shows whether a target is down", stepLimit)
	}
	return err
}

// stage makes a stage of a function that queues its changes for the step's commit.
func (p *runStep) stage(work func(context.Context) error) run.Stage {
	return func(ctx context.Context) (run.Progress, error) { return run.Progress{Commit: p.commit}, work(ctx) }
}

func (p *runStep) commit(tx *db.Tx) error {
	if err := p.Inbox.Lock(tx, p.Target); err != nil {
		return err
	}
	for _, change := range slices.Concat(p.changes, p.findings) {
		if err := change(tx); err != nil {
			return err
		}
	}
	return nil
}

// begin fixes the window. It overlaps the last one, as Shopify's search lags behind its writes.
func (p *runStep) begin(ctx context.Context) (err error) {
	now := time.Now().Truncate(time.Second)
	p.Settled = now.Add(-p.Grace.Duration)
	p.enter(stageDeadLetters)
	p.Routes = slices.Sorted(maps.Keys(p.routeStarts))
	if p.Full {
		p.Listings, err = p.client.Listings(ctx, p.kind, time.Time{}, time.Time{})
		return err
	}

	start, end := p.state.cursor(), now
	for _, route := range p.Routes {
		if at := p.state.routeCursors[route]; at.Before(start) {
			start = at
		}
	}
	if p.Scheduled {
		end = p.Settled
	}
	p.From = start.Add(-p.Overlap.Duration).Truncate(time.Second)
	from, err := p.resumeFailedWindow(ctx)
	if err != nil || from.After(end) {
		return err
	}
	p.Listings, err = p.client.Listings(ctx, p.kind, from, end)
	p.Listings = slices.Concat(p.Inherited, p.Listings)
	return err
}

// resumeFailedWindow continues the previous run's listing from the page where that run failed, and returns the
// time from which the rest of the window must be listed. If two runs have failed on that page, the listing starts
// over.
func (p *runStep) resumeFailedWindow(ctx context.Context) (from time.Time, err error) {
	previous, err := run.LatestBefore(p.DB.Read(ctx), RunKind, p.name, p.runID)
	if err != nil || previous == nil || previous.State != run.Failed {
		return p.From, err
	}
	var options Options
	var left Checkpoint
	if err := previous.Decode(&options, &left); err != nil {
		return p.From, err
	}
	stuck := len(left.Inherited) > 0 && len(left.Listings) > 0 && left.Listings[0] == left.Inherited[0]
	if left.Stage != stageList || options.Full || options.DryRun || stuck || !left.From.Equal(p.From) || left.Settled.After(p.Settled) {
		return p.From, nil
	}
	p.Inherited = left.Listings
	return left.Settled.Add(-p.Overlap.Duration), nil
}

// list is the stage that compares what changed in the shop, a page at a step.
func (p *runStep) list(ctx context.Context) error {
	if len(p.Listings) == 0 {
		p.closeWindow()
		return nil
	}
	records, rest, err := p.client.List(ctx, p.Listings[0], p.detail)
	if err != nil {
		return err
	}
	p.Listings = append(rest, p.Listings[1:]...)
	return p.compare(ctx, records)
}

// closeWindow moves the cursor, now that all of the window has been stored.
func (p *runStep) closeWindow() {
	// A fulfilment order has no deletion, and one that the shop does not show may only be hidden by a scope.
	if p.Full && p.kind.DeleteTopic() != "" {
		p.enter(stageDeletions)
	} else {
		p.nextDestination()
	}
	if p.DryRun {
		return
	}
	p.onCommit(func(tx *db.Tx) error {
		for _, cursorName := range p.Routes {
			route, _, _ := strings.Cut(cursorName, " ")
			if err := inbox.Reconciled(tx, route, p.Settled); err != nil {
				return err
			}
		}
		return p.updateState(tx, func(s *jobState) {
			s.lastRunID = max(s.lastRunID, p.runID)
			if p.Settled.After(s.checkedTo) {
				s.checkedTo = p.Settled
			}
			for _, route := range p.Routes {
				if p.Settled.After(s.routeCursors[route]) {
					s.routeCursors[route] = p.Settled
				}
			}
		})
	})
}

func (p *runStep) finish(ctx context.Context) (run.Progress, error) {
	tally, err := p.Tally(ctx, p.runID)
	if tally.Total > 0 && !p.DryRun {
		p.Log.Warn("reconciliation found gaps", "target", p.Target, "name", p.name, "run", p.runID, "findings", tally.Total, "open", tally.Open)
	}
	p.onCommit(func(tx *db.Tx) error { return tx.Exec(`DELETE FROM sightings WHERE run_id = $1`, p.runID) })
	return run.Progress{Finished: true, Commit: p.commit}, err
}
