package target

import (
	"context"

	"github.com/waybill/waybill/internal/core/lane"
)

// Health is whether a target's requests are flowing.
type Health string

// The values of Health.
const (
	Up     Health = "up"
	Held   Health = "held" // it asked for a wait
	Down   Health = "down"
	Paused Health = "paused"
	Idle   Health = "idle" // no process is running its lane
	// Removed is a target that has stored writes but has left the config.
	Removed Health = "removed"
)

// Condition is a target's health, with the cause if it is not up.
type Condition struct {
	Health Health
	Reason string
	// ByOperator tells a pause that a person asked for from one that the target caused.
	ByOperator bool
	// PauseID names the pause as it stands, for EndSeenPause. It is empty unless the target is paused.
	PauseID string
	Lane    lane.Status
}

// Condition describes one target.
func (r *Registry) Condition(ctx context.Context, name string) (Condition, error) {
	return r.condition(ctx, name, r.lanesOfPeers(ctx, name))
}

// Conditions is Condition for many targets, with one question to each other process.
func (r *Registry) Conditions(ctx context.Context, names []string) (map[string]Condition, error) {
	conditions, elsewhere := map[string]Condition{}, r.lanesOfPeers(ctx, "")
	for _, name := range names {
		condition, err := r.condition(ctx, name, elsewhere)
		if err != nil {
			return nil, err
		}
		conditions[name] = condition
	}
	return conditions, nil
}

func (r *Registry) condition(ctx context.Context, name string, elsewhere map[string]lane.Status) (Condition, error) {
	t := r.targets.Get(name)
	if t == nil {
		return Condition{Health: Removed, Reason: "it is not in the config, so its writes are not being sent"}, nil
	}
	status, isRunning := elsewhere[name]
	if t.fence != 0 && !isRunning {
		status, isRunning = t.Lane.Status(), true
	}
	pause, err := loadPause(r.DB.Read(ctx), name)
	if err == nil && !isRunning {
		status.Holds, err = loadHolds(r.DB.Read(ctx), name)
	}
	if err != nil {
		return Condition{}, err
	}

	condition := Condition{Health: Up, ByOperator: pause.by == byOperator, Lane: status}
	switch {
	case pause.by != "" || status.Paused:
		condition.Health, condition.Reason, condition.PauseID = Paused, pause.reason, pause.id()
	case status.Down:
		condition.Health, condition.Reason = Down, status.DownReason
	case len(status.Holds) > 0 && status.Holds[0].Quota == "":
		condition.Health, condition.Reason = Held, status.Holds[0].Reason
	case !isRunning && r.Peers != nil:
		condition.Health, condition.Reason = Idle, "no node answers for it just now"
	case !isRunning:
		condition.Health, condition.Reason = Idle, "no server is running"
	}
	return condition, nil
}

// Flowing says of each target whether its lane is running, and neither down nor
// paused. It asks only the lanes, so it is cheap; Condition has the particulars.
func (r *Registry) Flowing(ctx context.Context) map[string]bool {
	flowing, elsewhere := map[string]bool{}, r.lanesOfPeers(ctx, "")
	for name, t := range r.targets.All() {
		status, isRunning := elsewhere[name]
		if r.Owns(name) {
			status, isRunning = t.Lane.Status(), true
		}
		flowing[name] = isRunning && !status.Down && !status.Paused
	}
	return flowing
}
