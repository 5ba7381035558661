package reconcile

import (
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
)

// failurePause is the wait after a background pass fails.
const failurePause = time.Minute

// Start begins the scheduled runs and, if there is a public URL, the checks of webhook subscriptions.
func (r *Reconciler) Start() {
	r.started = true
	for _, s := range r.byShop.All() {
		r.startLoops(s)
	}
}

// Wake has a shop's schedules looked at, as when this process has become its owner.
func (r *Reconciler) Wake(shop string) { r.loops.Wake(shop) }

// Stop ends what Start began.
func (r *Reconciler) Stop() { r.loops.StopAll() }

func (r *Reconciler) startLoops(s *shopJobs) {
	for _, j := range s.jobs {
		if !j.Manual {
			r.startLoop("could not schedule a reconciliation", j.Target, r.Runner.SchedulePass(j.schedule()))
		}
	}
	if k := r.newSubscriber(s); k != nil {
		r.startLoop("could not check the webhook subscriptions", s.client.Target, k.check)
	}
}

func (r *Reconciler) startLoop(failure, target string, pass loop.Pass) {
	r.loops.Start(target, loop.Service{
		Pass: r.Targets.IfOwner(target, pass), Retry: failurePause,
		Failed: func(err error) { r.Log.Error(failure, "target", target, "error", err) },
	})
}

// schedule returns the job's schedule, whose next time is stored in the job's state.
func (j *job) schedule() run.Schedule {
	return run.Schedule{
		Series: run.Series{Target: j.Target, Kind: RunKind, Name: j.name},
		Times:  config.Schedule{Every: j.Every},
		Input:  Options{Scheduled: true},
		UpdateNextRun: func(tx *db.Tx, change func(nextRunAt *time.Time)) error {
			return j.updateState(tx, func(s *jobState) { change(&s.nextRunAt) })
		},
	}
}
