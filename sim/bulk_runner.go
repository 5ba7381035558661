package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	defaultBulkRate  = 500
	bulkStartDelay   = time.Second
	bulkCancelDelay  = 5 * time.Second
	bulkStepsASecond = 10
	maxBulkStep      = 250 // lines, between which other requests get their turn
)

// BulkFault is one way for a whole bulk operation to go wrong.
type BulkFault string

const (
	// BulkOK spares an operation, so that a fault can be aimed at a later one.
	BulkOK BulkFault = "ok"

	// BulkFails stops halfway as FAILED with INTERNAL_SERVER_ERROR, and leaves a partialDataUrl.
	BulkFails BulkFault = "fails"

	// BulkLosesURL runs every line and ends as COMPLETED, with no result to download.
	BulkLosesURL BulkFault = "loses_url"

	// BulkCancelled is cancelled halfway, as Shopify cancels one that stalls, and leaves a partialDataUrl.
	BulkCancelled BulkFault = "cancelled"
)

// FailNextBulk gives the faults, one each and in order, to the next bulk operations that start. It
// panics on an unknown fault.
func (s *Sim) FailNextBulk(faults ...BulkFault) {
	panicOnMisuse(s.scriptBulk(faults))
}

func (s *Sim) scriptBulk(faults []BulkFault) error {
	for _, fault := range faults {
		if !slices.Contains([]BulkFault{BulkOK, BulkFails, BulkLosesURL, BulkCancelled}, fault) {
			return fmt.Errorf("unknown bulk fault %q: use ok, fails, loses_url or cancelled", fault)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chaos.bulkScript = append(s.chaos.bulkScript, faults...)
	return nil
}

// bulkJob is the work of a bulk operation. Its methods are called with the simulator's lock held.
type bulkJob interface {
	// begin returns how many lines there are and how many have no parent, or else why it failed.
	begin() (lines, roots int, errorCode string)

	runLine(i int, faults Faults, random *rand.Rand)

	// result returns the file for the lines that have run.
	result(lines int, random *rand.Rand) []byte
}

// bulkRun takes one operation from CREATED to its end.
type bulkRun struct {
	sim    *Sim
	op     *bulkOperation
	job    bulkJob
	fault  BulkFault
	random *rand.Rand // its own, so that what else is running does not change its faults
}

func (s *Sim) launchLocked(op *bulkOperation, job bulkJob) {
	run := bulkRun{s, op, job, BulkOK, rand.New(rand.NewPCG(s.seed, uint64(op.number)+1))}
	if script := s.chaos.bulkScript; len(script) > 0 {
		run.fault, s.chaos.bulkScript = script[0], script[1:]
	}
	if !s.isClosed() {
		s.background.Go(run.work)
	}
}

func (r bulkRun) work() {
	r.sim.mu.Lock()
	defer r.sim.mu.Unlock()
	if r.wait(bulkStartDelay) {
		r.runLines()
	}
	if r.op.status == bulkCanceling {
		r.wait(bulkCancelDelay)
		r.op.status = bulkCanceled
	}
	if !r.sim.isClosed() {
		r.finish()
	}
}

// wait releases the lock for a time, and reports whether the work should go on.
func (r bulkRun) wait(d time.Duration) bool {
	r.sim.mu.Unlock()
	r.sim.sleep(d)
	r.sim.mu.Lock()
	return !r.sim.isClosed() && r.op.status != bulkCanceling
}

func (r bulkRun) runLines() {
	op, rate := r.op, r.sim.bulkRate
	var lines int
	if lines, op.roots, op.ErrorCode = r.job.begin(); op.ErrorCode != "" {
		op.status = bulkFailed
		return
	}
	if r.fault == BulkFails || r.fault == BulkCancelled {
		lines -= lines / 2
	}
	op.status = bulkRunning
	for op.objects < lines {
		step := min(int(min(max(rate/bulkStepsASecond, 1), maxBulkStep)), lines-op.objects)
		if !r.wait(time.Duration(float64(step) / rate * float64(time.Second))) {
			return
		}
		for range step {
			r.job.runLine(op.objects, r.sim.chaos.Faults, r.random)
			op.objects++
		}
	}
	switch r.fault {
	case BulkFails:
		op.status, op.ErrorCode = bulkFailed, "INTERNAL_SERVER_ERROR"
	case BulkCancelled:
		op.status = bulkCanceling
	default:
		op.status = bulkCompleted
	}
}

func (r bulkRun) finish() {
	op, shop := r.op, r.sim.shop
	op.CompletedAt = new(time.Now().UTC().Truncate(time.Second))
	if r.fault != BulkLosesURL {
		op.result = r.job.result(op.objects, r.random)
	}
	if len(op.result) > 0 {
		name := uuid.NewString() + ".jsonl"
		op.address, shop.results[name] = op.origin+resultsPath+name, op
	}
	shop.raise(bulkOperationsFinish, op)
	shop.publish()
}
