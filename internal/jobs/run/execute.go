package run

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	storageRetry = time.Second
	signalRuns   = "runs"
)

// wakeOnCommit makes every node look for runs to start once the transaction has committed.
func (r *Runner) wakeOnCommit(tx *db.Tx) {
	tx.Signal(signalRuns, "")
	tx.OnCommit(r.Wake)
}

func (r *Runner) onRunsSignal(context.Context, string) error {
	r.Wake()
	r.notifyWaiters()
	return nil
}

// Start begins carrying out runs, those that a restart interrupted included.
func (r *Runner) Start() {
	r.launcher.Start(context.Background(), loop.Service{
		Pass: r.startRuns, Retry: storageRetry,
		Failed: func(err error) { r.log.Error("could not read the runs", "error", err) },
	})
}

// Wake has the runner look for runs to start, as when this process has taken a target over.
func (r *Runner) Wake() { r.launcher.Wake() }

// Suspend interrupts the iterations in progress. Their runs go on at the next Start, and those who wait for them keep waiting.
func (r *Runner) Suspend() {
	r.launcher.Stop()
	r.running.Wait()
}

// Stop is Suspend for a process that is ending, so it also ends each call of Wait.
func (r *Runner) Stop() {
	r.Suspend()
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.notifyWaiters()
}

// notifyWaiters makes each call of Wait read its run again.
func (r *Runner) notifyWaiters() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.changed = make(chan struct{})
}

// startRuns starts the oldest running run of each series that has none in progress. It also interrupts the iterations
// of runs that have been cancelled or failed meanwhile.
func (r *Runner) startRuns(ctx context.Context) (time.Time, error) {
	open, err := db.All(r.db.Read(ctx).Query(selectRuns+`WHERE state = 'running' ORDER BY id`), (*Run).columns)
	if err != nil {
		return time.Time{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, interrupt := range r.interrupts {
		if !slices.ContainsFunc(open, func(run Run) bool { return run.ID == id }) {
			interrupt() // it has been cancelled, here or on another node
		}
	}
	for _, run := range open {
		series := run.Series()
		if r.active[series] {
			continue
		}
		owning, done, isOwner := r.targets.AsOwner(ctx, run.Target)
		if !isOwner {
			continue
		}
		own, interrupt := context.WithCancel(owning)
		r.active[series], r.interrupts[run.ID] = true, interrupt
		r.running.Go(func() {
			defer done()
			defer interrupt()
			r.execute(own, run.ID)
			r.mu.Lock()
			delete(r.active, series)
			delete(r.interrupts, run.ID)
			r.mu.Unlock()
			r.notifyWaiters()
			r.Wake()
		})
	}
	return time.Time{}, nil
}

// execute advances a run until it stops running or ctx ends. An iteration's error fails the run, unless the
// database is unavailable, in which case the iteration is tried again.
func (r *Runner) execute(ctx context.Context, id int64) {
	for ctx.Err() == nil {
		run, err := load(r.db.Read(ctx), id)
		if err == nil && run.State != Running {
			return
		}
		if err == nil {
			err = r.advance(ctx, run)
			if err != nil && ctx.Err() == nil && !errors.Is(err, db.ErrUnavailable) {
				err = r.fail(ctx, run, err)
			}
		}
		if err != nil {
			loop.Sleep(ctx, storageRetry)
		}
	}
}

// advance does one iteration of a run, and commits its effects together with the next checkpoint.
func (r *Runner) advance(ctx context.Context, run *Run) (err error) {
	// A panic fails the run. Otherwise the stored run would crash the process again at every start.
	defer func() {
		if fault := recover(); fault != nil {
			r.log.Error("a run panicked", "run", run.ID, "stack", string(debug.Stack()))
			err = fmt.Errorf("a fault in Waybill, which its log shows; please report it: %v", fault)
		}
	}()
	handler, isNamed := r.handlers[run.Kind+" "+run.Name]
	if !isNamed {
		handler = r.handlers[run.Kind]
	}
	if handler == nil {
		return fmt.Errorf("this release has no runs of the kind %q", run.Kind)
	}
	progress, err := handler(ctx, run)
	if err != nil {
		return err
	}
	state, endedAt := Running, time.Time{}
	if progress.Finished {
		state, endedAt = Done, time.Now()
	} else if progress.Hold != "" {
		state, endedAt = Held, time.Now()
	}
	return r.db.Write(ctx, func(tx *db.Tx) error {
		if state != Running {
			r.wakeOnCommit(tx)
		}
		if progress.Commit != nil {
			if err := progress.Commit(tx); err != nil {
				return err
			}
		}
		if progress.Finished {
			if err := storeTally(tx, run.ID); err != nil {
				return err
			}
		}
		// Comparing the revision keeps an iteration from being committed twice.
		err := tx.Query(`
			UPDATE runs SET checkpoint = $3, state = $4, ended_at = $5, reason = $6, steps = steps + 1
			WHERE id = $1 AND steps = $2 RETURNING steps`,
			run.ID, run.Revision, db.JSON{Of: progress.Checkpoint}, state, endedAt, progress.Hold).Scan(new(int))
		if errors.Is(err, db.ErrNoRows) {
			return errors.New("another process advanced this run")
		}
		if err != nil {
			return fmt.Errorf("store the checkpoint: %w", err)
		}
		return nil
	})
}

func (r *Runner) fail(ctx context.Context, run *Run, cause error) error {
	r.log.Error("run failed", "run", run.ID, "kind", run.Kind, "name", run.Name, "target", run.Target, "reason", cause)
	return r.db.Write(ctx, func(tx *db.Tx) error {
		r.wakeOnCommit(tx)
		return tx.Exec(`UPDATE runs SET state = 'failed', reason = $2, ended_at = $3 WHERE id = $1 AND state = 'running'`, run.ID, cause.Error(), time.Now())
	})
}

// FailTargetRuns fails a target's running runs. An iteration that is in progress can then no longer commit.
func (r *Runner) FailTargetRuns(tx *db.Tx, name, reason string) error {
	if err := target.Lock(tx, name); err != nil {
		return err
	}
	r.wakeOnCommit(tx)
	err := tx.Exec(`UPDATE runs SET state = 'failed', reason = $2, ended_at = $3, steps = steps + 1 WHERE state = 'running' AND target = $1`, name, reason, time.Now())
	if err != nil {
		return fmt.Errorf("fail the runs of %s: %w", name, err)
	}
	return nil
}

// FailAllRuns fails every running run. Call it before Start.
func FailAllRuns(tx *db.Tx, reason string) error {
	err := tx.Exec(`UPDATE runs SET state = 'failed', reason = $1, ended_at = $2 WHERE state = 'running'`, reason, time.Now())
	if err != nil {
		return fmt.Errorf("fail the running runs: %w", err)
	}
	return nil
}
