package books

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
)

// failurePause is the wait after a failure to queue a run.
const failurePause = time.Minute

// Start begins the scheduled checks. It may follow Stop, as at a reload.
func (s *Service) Start() {
	s.scheduler.Start(context.Background(), loop.Service{
		Pass: s.queueDueChecks, Retry: failurePause,
		Failed: func(err error) { s.Log.Error("could not schedule a check of the books", "error", err) },
	})
}

// Wake has the schedules looked at, as when this process has become a shop's owner.
func (s *Service) Wake() { s.scheduler.Wake() }

// Stop ends what Start began.
func (s *Service) Stop() { s.scheduler.Stop() }

func (s *Service) queueDueChecks(ctx context.Context) (soonest time.Time, err error) {
	for name, settings := range s.config().Books {
		if !settings.IsScheduled() {
			continue
		}
		next, failure := s.Targets.IfOwner(settings.Shop, s.Runner.SchedulePass(scheduleOf(name, settings)))(ctx)
		err = errors.Join(err, failure)
		if !next.IsZero() && (soonest.IsZero() || next.Before(soonest)) {
			soonest = next
		}
	}
	return soonest, err
}

// scheduleOf returns a schedule that stores no time of its own. Its next run follows from its latest one, and its
// first is due at once, so that a wrong listing shows on the day that it is written.
func scheduleOf(name string, settings *config.Books) run.Schedule {
	series := run.Series{Target: settings.Shop, Kind: RunKind, Name: name}
	return run.Schedule{
		Series: series, Times: settings.Schedule, Input: input{IsScheduled: true},
		UpdateNextRun: func(tx *db.Tx, change func(nextRunAt *time.Time)) error {
			latest, err := series.Latest(tx.Reader, func(r *run.Run) bool { return inputOf(r).IsScheduled })
			if err != nil {
				return err
			}
			var next time.Time
			if latest != nil {
				next = settings.Next(latest.CreatedAt)
			}
			change(&next)
			return nil
		},
	}
}

func inputOf(r *run.Run) (in input) {
	_ = json.Unmarshal(r.Input, &in) // A run whose input cannot be read fails at its first iteration, which says so.
	return in
}

// LatestRoutine returns the newest routine run that has ended, or nil. A run is routine if it names no dates and no
// files, as a scheduled one does. A run by hand can be one, so a person can clear an alert after mending its cause.
func LatestRoutine(r db.Reader, name string, settings *config.Books) (*run.Run, error) {
	return latestRoutineIn(r, name, settings, run.Done, run.Failed)
}

// LatestRoutineResult is like LatestRoutine, but passes over runs that failed.
func LatestRoutineResult(r db.Reader, name string, settings *config.Books) (*run.Run, error) {
	return latestRoutineIn(r, name, settings, run.Done)
}

func latestRoutineIn(r db.Reader, name string, settings *config.Books, states ...run.State) (*run.Run, error) {
	return run.Series{Target: settings.Shop, Kind: RunKind, Name: name}.Latest(r, func(candidate *run.Run) bool {
		in := inputOf(candidate)
		return slices.Contains(states, candidate.State) && in.Month+in.From == "" && len(in.Files) == 0
	})
}
