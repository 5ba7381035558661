package run

import (
	"context"
	"math"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/loop"
)

// scheduleOrigin is the origin of the runs that a schedule queues.
const scheduleOrigin = "schedule"

// Schedule queues the runs of one series at an interval, or at the times of a cron line. The time of the next
// run is stored, so that a process which restarts more often than the interval still reaches it, and so that the
// times missed during downtime make one run.
type Schedule struct {
	Series
	Times config.Schedule // must be scheduled
	Input any             // of each run

	// UpdateNextRun locks the stored time of the next run, lets change alter it, and stores it.
	// If no time is stored yet, change is given the first of Times after now.
	UpdateNextRun func(tx *db.Tx, change func(nextRunAt *time.Time)) error
}

// Register stores the time of the schedule's first run. If a time is already stored
// and Times has since been changed to give an earlier one, it brings that time forward.
func (s Schedule) Register(tx *db.Tx) error {
	return s.UpdateNextRun(tx, func(nextRunAt *time.Time) {
		if latest := s.Times.Next(time.Now()); nextRunAt.After(latest) {
			*nextRunAt = latest
		}
	})
}

// SchedulePass returns the pass of a loop that follows a schedule. The pass queues a run if one
// is due, and returns when the next will be. It queues none while the latest run is still running.
// Only the node that owns the schedule's target should run the loop.
func (r *Runner) SchedulePass(s Schedule) loop.Pass {
	return func(ctx context.Context) (next time.Time, err error) {
		err = r.db.Write(ctx, func(tx *db.Tx) (err error) {
			next, err = r.queueIfDue(tx, s)
			return err
		})
		return next, err
	}
}

func (r *Runner) queueIfDue(tx *db.Tx, s Schedule) (next time.Time, err error) {
	isDue := false
	err = s.UpdateNextRun(tx, func(nextRunAt *time.Time) {
		isDue = !nextRunAt.After(time.Now())
		if isDue {
			*nextRunAt = s.Times.Next(time.Now())
		}
		next = *nextRunAt
	})
	if err != nil || !isDue {
		return next, err
	}
	latest, err := LatestBefore(tx.Reader, s.Kind, s.Name, math.MaxInt64)
	if err != nil || latest != nil && latest.State == Running {
		return next, err
	}
	return next, r.Create(tx, &Run{Target: s.Target, Kind: s.Kind, Name: s.Name, Origin: scheduleOrigin}, s.Input)
}
