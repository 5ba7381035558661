package lane

import (
	"maps"
	"slices"
	"time"
)

// Status is a snapshot of a lane's state.
type Status struct {
	Down       bool
	DownReason string
	Paused     bool
	Holds      []Hold
	InFlight   int
	Throttles  int
	Budgets    map[string]Level // by bucket, for those whose limit is known
}

// Status returns the lane's state at the given time.
func (l *Lane) Status(now time.Time) Status {
	status := Status{
		Down: l.health.down, DownReason: l.health.reason, Paused: l.paused,
		InFlight: l.inFlight, Throttles: l.throttles, Budgets: map[string]Level{},
	}
	for _, quota := range slices.Sorted(maps.Keys(l.holds)) {
		if h := l.holds[quota]; h.Until.After(now) {
			status.Holds = append(status.Holds, h.Hold)
		}
	}
	for name, queue := range l.queues {
		if queue.windowLeft < 1 && queue.windowResets.After(now) {
			status.Holds = slices.Insert(status.Holds, 0, Hold{Until: queue.windowResets, Reason: "its rate limit headers say that no requests are left"})
		}
		if queue.Rate > 0 && queue.lastServed > 0 {
			queue.refill(now)
			status.Budgets[name] = queue.likelyLevel()
		}
	}
	return status
}
