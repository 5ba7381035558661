// Package run carries out long jobs in short iterations, so that they survive a restart.
//
// A run is its input and a checkpoint. In each iteration, the handler of its kind does
// some reading outside any transaction, and its effects are then committed together with
// the next checkpoint. An iteration that was interrupted is made again from its start.
//
// A sync is a run that makes a shop match a file. It copies the file and the shop's records into the database (spill.go), so that
// its memory grows with neither, and stores its plan as rows (rows.go). A guard may hold the finished plan for a person (guards.go).
// An undo is a sync that is planned from the values which an earlier one's rows kept (undo.go).
package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

// State is where a run stands.
type State string

// The states of a run.
const (
	Running   State = "running" // or waiting behind an earlier run of its series
	Done      State = "done"
	Failed    State = "failed" // it can be resumed
	Held      State = "held"   // its plan needs consent, which a person gives by resuming it
	Cancelled State = "cancelled"
	expired   State = "expired" // retention is removing it
)

// Run is one job.
type Run struct {
	ID     int64
	Target string
	// Runs of one target, kind and name go one at a time, in order.
	Kind, Name string
	Origin     string
	FileName   string // of the file that the run reads, if any; it is kept after the file has gone
	Undoes     int64  // the id of the run that this one reverses, or 0
	ResumedBy  string // who last approved or resumed the run, if anyone has
	State      State
	Reason     string
	Input      json.RawMessage
	Checkpoint json.RawMessage // JSON null before the first iteration
	Revision   int             // grows at each iteration, resumption and cancellation; its column is named steps
	CreatedAt  time.Time
	EndedAt    time.Time
}

// Progress is the result of one iteration.
type Progress struct {
	Checkpoint any
	Finished   bool
	Hold       string // if set, why the run must wait for a person
	// Commit stores the iteration's effects. It may change what Checkpoint points to.
	Commit func(*db.Tx) error
}

// Handler does one iteration of a run. An error fails the run, and leaves its checkpoint as it was.
type Handler func(ctx context.Context, r *Run) (Progress, error)

// Runner stores runs and carries them out. Until Start is called, it only stores them and reports on them.
type Runner struct {
	db       *db.DB
	targets  *target.Registry
	outbox   *outbox.Outbox
	log      *slog.Logger
	handlers map[string]Handler // by kind, or by kind and name

	launcher loop.Loop
	running  sync.WaitGroup

	mu         sync.Mutex
	active     map[Series]bool
	interrupts map[int64]context.CancelFunc // of the runs in progress
	changed    chan struct{}                // closed and replaced when a run ends, and at Stop
	stopped    bool
}

// New returns a runner that knows no kinds yet.
func New(database *db.DB, targets *target.Registry, out *outbox.Outbox, log *slog.Logger) *Runner {
	r := &Runner{
		db: database, targets: targets, outbox: out, log: log, handlers: map[string]Handler{},
		active: map[Series]bool{}, interrupts: map[int64]context.CancelFunc{}, changed: make(chan struct{}),
	}
	database.OnSignal(signalRuns, r.onRunsSignal)
	return r
}

// Handle registers the handler of a kind of run. Call it before Start.
func (r *Runner) Handle(kind string, handler Handler) { r.handlers[kind] = handler }

// HandleNamed registers the handler of the runs of one kind and name. Call it before Start.
func (r *Runner) HandleNamed(kind, name string, handler Handler) { r.handlers[kind+" "+name] = handler }

// Create stores a run, in the transaction of whatever caused it, and sets its id.
func (r *Runner) Create(tx *db.Tx, run *Run, input any) error {
	r.wakeOnCommit(tx)
	err := tx.Query(`
		INSERT INTO runs (target, kind, name, origin, file_name, undoes, state, input, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, 'running', $7, $8) RETURNING id`,
		run.Target, run.Kind, run.Name, run.Origin, run.FileName, run.Undoes, db.JSON{Of: input}, time.Now()).Scan(&run.ID)
	if err != nil {
		return fmt.Errorf("store the run: %w", err)
	}
	return nil
}

// Resume lets a failed or held run go on from its checkpoint, and records who said so.
func (r *Runner) Resume(ctx context.Context, id int64, actor string) error {
	return r.db.Write(ctx, func(tx *db.Tx) error {
		run, err := loadLocked(tx, id)
		if err != nil {
			return err
		}
		if run.State != Failed && run.State != Held {
			return usererr.New(usererr.ErrConflict, "run %d is %s; only a failed or held run can be resumed", id, run.State)
		}
		r.wakeOnCommit(tx)
		err = tx.Exec(`UPDATE runs SET state = 'running', reason = '', resumed_by = $2, ended_at = 0, steps = steps + 1 WHERE id = $1`, id, actor)
		if err != nil {
			return fmt.Errorf("resume run %d: %w", id, err)
		}
		return nil
	})
}

const selectRuns = `SELECT id, target, kind, name, origin, file_name, undoes, resumed_by, state, reason, input, checkpoint, steps, created_at, ended_at FROM runs `

func (r *Run) columns() []any {
	return []any{
		&r.ID, &r.Target, &r.Kind, &r.Name, &r.Origin, &r.FileName, &r.Undoes, &r.ResumedBy, &r.State, &r.Reason,
		db.JSON{Of: &r.Input}, db.JSON{Of: &r.Checkpoint}, &r.Revision, &r.CreatedAt, &r.EndedAt,
	}
}

func load(r db.Reader, id int64) (*Run, error) {
	var run Run
	err := r.Query(selectRuns+`WHERE id = $1`, id).Scan(run.columns()...)
	if errors.Is(err, db.ErrNoRows) {
		return nil, usererr.New(usererr.ErrNotFound, "there is no run %d", id)
	}
	if err != nil {
		return nil, fmt.Errorf("read run %d: %w", id, err)
	}
	return &run, nil
}

// loadLocked is load for a person's decision on a run. Without the lock, an approval could revive a run that a
// colleague cancels at the same moment.
func loadLocked(tx *db.Tx, id int64) (*Run, error) {
	if err := tx.Lock(fmt.Sprint("run ", id)); err != nil {
		return nil, err
	}
	return load(tx.Reader, id)
}

// Get returns a run as it stands.
func (r *Runner) Get(ctx context.Context, id int64) (*Run, error) { return load(r.db.Read(ctx), id) }

// LatestBefore returns the latest run of a kind and name with an id below the given one, or nil.
func LatestBefore(r db.Reader, kind, name string, id int64) (*Run, error) {
	var run Run
	err := r.Query(selectRuns+`WHERE kind = $1 AND name = $2 AND id < $3 ORDER BY id DESC LIMIT 1`, kind, name, id).Scan(run.columns()...)
	if errors.Is(err, db.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the latest %s run of %s: %w", kind, name, err)
	}
	return &run, nil
}

// Wait returns a run once it has ended. If ctx ends or the runner stops first,
// it returns the run as it then stands.
func (r *Runner) Wait(ctx context.Context, id int64) (*Run, error) {
	for {
		r.mu.Lock()
		changed, stopped := r.changed, r.stopped
		r.mu.Unlock()
		run, err := load(r.db.Read(context.WithoutCancel(ctx)), id)
		if err != nil || run.State != Running || stopped || ctx.Err() != nil {
			return run, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Filter selects runs. A field left empty matches all.
type Filter struct {
	Target, Kind, Name, State string
}

// List returns up to limit matching runs with ids above after, oldest first.
func (r *Runner) List(ctx context.Context, filter Filter, after int64, limit int) ([]Run, error) {
	var where db.Where
	where.Equal("target", filter.Target)
	where.Equal("kind", filter.Kind)
	where.Equal("name", filter.Name)
	where.Equal("state", filter.State)
	runs, err := db.All(where.Page(r.db.Read(ctx), selectRuns, after, limit), (*Run).columns)
	if err != nil {
		return nil, fmt.Errorf("list the runs: %w", err)
	}
	return runs, nil
}
