// Package poll reads the lists of REST targets on a schedule, and gives the inbox the records that have changed.
//
// Each poll has a cursor: a time before which all changes are stored. It moves only once a whole
// list has been stored, so after a failure or a crash the same window is read again. The inbox drops what it already has.
package poll

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/providers/rest"
)

// longestRetry is the longest wait after a failure, so that one failure does not cost a daily poll a day.
const longestRetry = 5 * time.Minute

// Poller runs the polls of all targets, each on the process that owns its target.
type Poller struct {
	// Config is read at each Start.
	Config  func() *config.Config
	DB      *db.DB
	Targets *target.Registry
	Inbox   *inbox.Inbox
	Log     *slog.Logger

	loops loop.Groups // by target
}

// job is one configured poll.
type job struct {
	*config.Poll
	target, name string
}

// Start gives each new poll its cursor, and begins polling.
func (p *Poller) Start(ctx context.Context) error {
	cfg := p.Config()
	for _, j := range jobsOf(cfg) {
		from, err := rest.NewSource(j.target, cfg.Targets[j.target], p.Targets)
		if err != nil {
			return err
		}
		if err := p.DB.Write(ctx, func(tx *db.Tx) error { return j.register(tx, time.Now()) }); err != nil {
			return fmt.Errorf("store the cursor of poll %s of %s: %w", j.name, j.target, err)
		}
		p.loops.Start(j.target, loop.Service{
			Pass:   p.Targets.IfOwner(j.target, func(ctx context.Context) (time.Time, error) { return p.pollIfDue(ctx, j, from) }),
			Failed: func(err error) { p.Log.Error("a poll failed", "target", j.target, "poll", j.name, "error", err) },
			Retry:  min(j.Every.Duration, longestRetry),
		})
	}
	return nil
}

// Wake has a target's polls looked at, as when this process has become its owner.
func (p *Poller) Wake(target string) { p.loops.Wake(target) }

// Stop interrupts the polls.
func (p *Poller) Stop() { p.loops.StopAll() }

// pollIfDue returns when the poll is next due.
func (p *Poller) pollIfDue(ctx context.Context, j job, from *rest.Source) (next time.Time, err error) {
	before, err := j.load(p.DB.Read(ctx))
	if err != nil {
		return next, err
	}
	if due := before.dueAt(j.Every.Duration); due.After(time.Now()) {
		return due, nil
	}
	if !p.Inbox.HasRouteFor(j.target, j.name) { // The cursor stays, so that a route which is added later misses nothing.
		before.problem = "it does not run, as no route from " + j.target + " has " + j.name + " in its topics"
		return time.Now().Add(j.Every.Duration), p.DB.Write(ctx, func(tx *db.Tx) error { return j.save(tx, before) })
	}
	var earliestChange time.Time
	listed, failure := from.Poll(ctx, j.name, before.windowStart(j.Overlap.Duration), func(events []source.Event) error {
		oldest, err := p.Inbox.ReceivePolled(ctx, j.target, events)
		if earliestChange.IsZero() || !oldest.IsZero() && oldest.Before(earliestChange) {
			earliestChange = oldest
		}
		return err
	})
	after := before
	if failure != nil {
		after.problem = provider.ClipReason(failure.Error())
	} else {
		after = before.advance(listed, earliestChange, j.Overlap.Duration)
		after.succeededAt, after.problem = time.Now(), ""
	}
	if err := p.DB.Write(ctx, func(tx *db.Tx) error { return j.save(tx, after) }); err != nil {
		return next, fmt.Errorf("store the cursor: %w", err)
	}
	return after.succeededAt.Add(j.Every.Duration), failure
}
