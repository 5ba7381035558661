// Package stock makes a shop's quantities match a file, without undoing a sale.
//
// Each row compares three quantities: the file's, the shop's, and the baseline, which
// is the last one known to the system that made the file (the source). decide.go holds the rule.
package stock

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/bulk"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	runName = "stock"
	// clockSkew is how far in the future a count may be dated. A count with a later date is refused, because every
	// other count would be refused as older until that date.
	clockSkew = 5 * time.Minute
)

// The stages of a run, in order. No baseline or quantity changes before stageRecord.
const (
	stageRead     = run.FirstStage
	stagePlan     = "planning"
	stageRecord   = "recording"
	stageActivate = "activating"
	stageApply    = "applying"
)

// Service starts stock syncs, and carries them out.
type Service struct {
	bulk.Parts
	exporter *bulk.Service
}

// New returns a service, and registers the handler of a stock sync with the runner.
func New(exporter *bulk.Service) *Service {
	s := &Service{Parts: exporter.Parts, exporter: exporter}
	s.Runner.HandleNamed(run.SyncKind, runName, s.advance)
	return s
}

// input is what a run stores of its request: the options, and the layout and policy that were worked out from
// them.
type input struct {
	api.SyncOptions
	Layout layout `json:"layout"`
	Policy policy `json:"policy"`
	Yes    bool   `json:"yes,omitempty"` // consent to the plan of an undo
}

// checkpoint is the stored progress of a stock sync.
type checkpoint struct {
	run.Position
	Version       int64     `json:"version"` // of the shop's baselines, as this run last saw or changed them
	ReadAt        time.Time `json:"read_at,omitzero"`
	NoBaseline    int       `json:"fresh,omitempty"`     // how many planned changes have no baseline
	Untracked     int       `json:"untracked,omitempty"` // how many are to items whose stock the shop does not track
	WritesInDoubt []int64   `json:"doubts,omitempty"`    // earlier runs' writes that this run may resolve
	WasHeld       bool      `json:"was_held,omitempty"`

	Write        int64 `json:"write,omitempty"`   // the id of the current batch's write, or 0 between batches
	LastBatchRow int   `json:"through,omitempty"` // the number of the current batch's last row
}

// Sync starts a run, and returns its id. It refuses a file that cannot be read at all.
func (s *Service) Sync(ctx context.Context, origin string, request api.StockSync) (int64, error) {
	shop, err := s.Shop(request.Target)
	if err != nil {
		return 0, err
	}
	if err := run.CheckOptions(request.SyncOptions); err != nil {
		return 0, err
	}
	file, err := s.Runner.File(ctx, request.FileID)
	if err != nil {
		return 0, err
	}
	in := input{SyncOptions: request.SyncOptions}
	in.Policy, err = newPolicy(request, file.Digest, time.Now())
	if err != nil {
		return 0, err
	}
	shop.WaitsIfPaused = false // someone is waiting for this answer
	in.Layout, err = findLayout(file.Source(in.SyncOptions), request, func() ([]shopify.Location, error) { return shop.Locations(ctx) })
	if err != nil {
		return 0, run.RefuseFile(file, err)
	}
	in.Policy.QuantityName = in.Layout.QuantityName
	return s.Runner.QueueSync(ctx, run.Run{Target: request.Target, Kind: run.SyncKind, Name: runName, Origin: origin, FileName: file.Name}, request.Feed, in)
}

// Table returns the layout of the file that a run read.
func (s *Service) Table(r *run.Run) (*sheet.Table, error) {
	var in input
	err := r.Decode(&in, &checkpoint{})
	return &in.Layout.Table, err
}

// job holds a run's decoded input and checkpoint for the length of one iteration.
type job struct {
	*Service
	run  *run.Run
	shop shopify.Client
	in   input
	at   checkpoint
}

func (s *Service) advance(ctx context.Context, r *run.Run) (progress run.Progress, err error) {
	j := &job{Service: s, run: r}
	j.shop, err = s.Shop(r.Target)
	if err != nil {
		return progress, err
	}
	if err := r.Decode(&j.in, &j.at); err != nil {
		return progress, err
	}
	version, err := loadVersion(s.DB.Read(ctx), r.Target)
	if err != nil {
		return progress, err
	}
	if j.at.Stage == stageRead {
		j.at.Version = version
	}
	if j.at.Version != version {
		return progress, fmt.Errorf("another stock sync of %s has gone ahead since this plan was made; %s", r.Target, r.NewPlanAdvice())
	}
	j.in.Policy.wasHeld = j.at.WasHeld
	stages := run.Stages{
		stageRead:     j.readAndMatch,
		stagePlan:     j.plan,
		stageRecord:   j.recordBaselines,
		stageActivate: j.activate,
		stageApply:    j.apply,
	}
	if r.Undoes != 0 {
		stages[stageRead], stages[stagePlan], stages[stageActivate] = j.beginUndo, j.planUndo, j.recheckUndo
	}
	progress, err = stages.Advance(ctx, j.at.Stage, &j.at)
	j.at.WasHeld = j.at.WasHeld || progress.Hold != ""
	return progress, err
}

// apply is the stage that sets the quantities. Its iterations alternate between storing a batch's write and recording the result.
func (j *job) apply(ctx context.Context) (run.Progress, error) {
	if j.at.Write == 0 {
		return j.sendBatch(ctx)
	}
	return j.recordBatchResult(ctx)
}

// commit returns the progress of an iteration that changes baselines or stores writes. The commit locks the shop, and
// raises the version of its baselines.
func (j *job) commit(change func(*db.Tx) error) run.Progress {
	j.at.Version++
	return run.Progress{Commit: func(tx *db.Tx) error {
		if err := target.Lock(tx, j.run.Target); err != nil {
			return err
		}
		if err := saveVersion(tx, j.run.Target, j.at.Version); err != nil {
			return err
		}
		return change(tx)
	}}
}

// cancelIfDead cancels a write if it is a dead letter, since the run's rows already report its outcome.
func (j *job) cancelIfDead(tx *db.Tx, write int64) error {
	return j.Outbox.CancelDead(tx, write, outbox.Attribution{Actor: fmt.Sprint("run:", j.run.ID), Note: "the run's rows say what came of it"})
}
