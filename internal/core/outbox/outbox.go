// Package outbox stores writes and sends them, each at most as often as is safe.
//
// A write is committed three times: when it is accepted (accept.go), when it is claimed for sending, and when its
// attempt is recorded (both in attempt.go). Each of those steps works on a batch of writes, of any targets.
// For a caller that waits, the first two may share a commit (claim_at_once.go).
//
// The database is the only authority on a write. Memory holds a window of each
// queue (feeder.go), and every step checks the write again as it commits.
package outbox

import (
	"log/slog"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/search"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/syncmap"
)

// Parts is what an Outbox is built on.
type Parts struct {
	DB       *db.DB
	Targets  *target.Registry
	Terms    *search.Index
	Log      *slog.Logger
	Observer Observer
	// OnEnd runs in the transaction in which some of Waybill's own writes end, or are resolved or cancelled.
	OnEnd func(*db.Tx, []Ending) error
	// OnBatchReady is called when a Batch may have a write ready. It must not block.
	OnBatchReady func()
}

// Observer is told of writes once they are on disk, in order to count them. Its methods must not block.
type Observer interface {
	Accepted(w *Write, plan provider.Plan, receipt Receipt)
	Ended(w *Write)
}

// Outbox holds the writes of all targets. It sends those of a target from when the registry calls StartQueue.
type Outbox struct {
	parts Parts
	db    *db.DB

	accepts  *db.Batcher[*acceptance]
	attempts *db.Batcher[*attempt]

	feeders syncmap.Map[feeder] // by target, for those that this process sends to
	limits  queueLimits
	waiters waiters
}

// New returns an outbox.
func New(parts Parts) *Outbox {
	o := &Outbox{parts: parts, db: parts.DB}
	targetOf := func(a *attempt) string { return a.target.Name }
	o.accepts = db.NewBatcher(o.db, func(a *acceptance) string { return a.draft.target.Name }, o.accept)
	o.attempts = db.NewBatcher(o.db, targetOf, o.claimAndRecord)
	o.handleSignals()
	return o
}
