// Package feed keeps a shop's stock or products in step with a folder or a REST target.
//
// On its schedule a feed reads its source, and compares it with what its last run was given. If there is something
// to do, it starts an ordinary sync, with the guards on. The sync does the rest, and survives a crash as any run does.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/catalog"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/jobs/stock"
	"github.com/waybill/waybill/internal/lib/loop"
)

// failurePause is the wait after a pass fails for a reason of Waybill's own, such as its database.
const failurePause = time.Minute

// Service runs the feeds, each on the process that owns its shop. Until Start, it runs one only when asked.
type Service struct {
	Config  func() *config.Config
	DB      *db.DB
	Targets *target.Registry
	Runner  *run.Runner
	Stock   *stock.Service
	Catalog *catalog.Service
	Log     *slog.Logger

	loops loop.Groups // by shop
	// checking has a *semaphore.Weighted for each feed, which is held while this node checks that feed.
	checking sync.Map
}

// job is one configured feed.
type job struct {
	*Service
	*config.Feed
	name string
}

// Check compiles the feeds of a config, and returns their mistakes.
func Check(cfg *config.Config) (err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Feeds)) {
		j := job{Feed: cfg.Feeds[name], name: name}
		mistake := run.CheckOptions(j.syncOptions())
		if mistake == nil && j.From != "" {
			_, mistake = j.compile(cfg)
		}
		if mistake != nil {
			err = errors.Join(err, fmt.Errorf("feeds.%s: %w", name, mistake))
		}
	}
	return err
}

func (s *Service) jobs() (jobs []job) {
	feeds := s.Config().Feeds
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		jobs = append(jobs, job{Service: s, Feed: feeds[name], name: name})
	}
	return jobs
}

func (j job) runs() run.FeedRuns {
	return run.FeedRuns{Series: run.Series{Target: j.To, Kind: run.SyncKind, Name: j.Sync}, Feed: j.name}
}

// Start begins following the schedules of the config's feeds. It may be called again after Stop.
func (s *Service) Start() {
	for _, j := range s.jobs() {
		if j.IsScheduled() {
			s.loops.Start(j.To, loop.Service{
				Pass: s.Targets.IfOwner(j.To, j.checkIfDue), Retry: failurePause,
				Failed: func(err error) { s.Log.Error("could not check a feed", "feed", j.name, "target", j.To, "error", err) },
			})
		}
	}
}

// Wake has a shop's feeds looked at, as when this process has become its owner.
func (s *Service) Wake(shop string) { s.loops.Wake(shop) }

// Stop interrupts any reading of a source, which the next Start does again. It leaves runs alone.
func (s *Service) Stop() { s.loops.StopAll() }

// checkIfDue is the pass of a feed's loop. It returns when the feed is next due. That time follows from the last
// check, so the times missed during downtime make one check.
func (j job) checkIfDue(ctx context.Context) (next time.Time, err error) {
	err = j.updateStateExclusively(ctx, func(s *state) error {
		now := time.Now()
		if s.startedAt.IsZero() {
			s.startedAt = now
		}
		next = s.dueAt(j.Schedule)
		if next.IsZero() || next.After(now) {
			return nil
		}
		_, err := j.check(ctx, s, request{settle: j.settleTime()})
		_, isUnsettled := errors.AsType[*unsettledError](err)
		_, isForUser := errors.AsType[*usererr.Error](err)
		switch {
		case isUnsettled: // The check has set a time to look again.
		case isForUser:
			j.Log.Warn("a feed could not be run", "feed", j.name, "target", j.To, "reason", err)
		case err != nil:
			return err
		}
		s.checkedAt = now
		next = s.dueAt(j.Schedule)
		return nil
	})
	return next, err
}

// Run checks a feed now, whatever its schedule. It returns the id of the run to follow, or else why there is none.
func (s *Service) Run(ctx context.Context, name, origin string, options api.FeedOptions) (id int64, reason string, err error) {
	feeds := s.Config().Feeds
	if feeds[name] == nil {
		return 0, "", usererr.New(usererr.ErrNotFound, "there is no feed %q; the config has %s", name, config.Names(feeds))
	}
	j := job{Service: s, Feed: feeds[name], name: name}
	asked := request{FeedOptions: options, origin: origin, settle: cmp.Or(j.Settle.Duration, shortestSettle)}
	var result outcome
	err = j.updateStateExclusively(ctx, func(s *state) (err error) {
		if options.DryRun {
			s = new(*s) // A dry run leaves the feed as it was.
		}
		for giveUpAt := time.Now().Add(asked.settle + longestWaitByHand); ; {
			result, err = j.check(ctx, s, asked)
			unsettled, isUnsettled := errors.AsType[*unsettledError](err)
			if !isUnsettled {
				return err
			}
			if unsettled.until.After(giveUpAt) || !loop.Sleep(ctx, time.Until(unsettled.until)) {
				return usererr.New(usererr.ErrConflict, "%v; run the feed again when it is whole", err)
			}
		}
	})
	s.Wake(j.To) // The check may have set a time to try again.
	return result.runID, result.reason, err
}

// updateStateExclusively calls updateState once nothing else on this node is checking the feed. If another node starts
// a run of the feed meanwhile, it calls updateState again.
func (j job) updateStateExclusively(ctx context.Context, change func(*state) error) error {
	entry, _ := j.checking.LoadOrStore(j.name, semaphore.NewWeighted(1))
	lock := entry.(*semaphore.Weighted)
	if err := lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer lock.Release(1)
	for {
		if err := j.updateState(ctx, change); !errors.Is(err, run.ErrFeedMovedOn) {
			return err
		}
	}
}

// updateState waits for the feed's last run to end, lets change alter the feed's state, and stores that. The state is
// stored even if change fails, since the failure that it records is what raises an alert.
func (j job) updateState(ctx context.Context, change func(*state) error) error {
	if err := j.awaitLastRun(ctx); err != nil {
		return err
	}
	before, err := loadState(j.DB.Read(ctx), j.name)
	if err != nil {
		return err
	}
	after := before
	err = change(&after)
	if after == before || ctx.Err() != nil || errors.Is(err, run.ErrFeedMovedOn) {
		return err
	}
	return cmp.Or(j.DB.Write(ctx, func(tx *db.Tx) error { return after.save(tx, j.name) }), err)
}

func (j job) awaitLastRun(ctx context.Context) error {
	last, err := j.runs().Last(j.DB.Read(ctx))
	if err != nil || last == nil {
		return err
	}
	last, err = j.Runner.Wait(ctx, last.ID)
	if err == nil && last.State == run.Running {
		return usererr.New(usererr.ErrUnavailable, "run %d of the feed is still under way", last.ID)
	}
	return err
}
