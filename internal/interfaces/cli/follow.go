package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	followPoll = 50 * time.Millisecond
	// followIdleTimeout is how long to go on waiting while nothing moves.
	followIdleTimeout = time.Minute
)

// follow waits for events to be routed and their writes to end, and returns how
// many became dead letters. With no server running, the engine ends with the
// command, so the work would otherwise not be sent.
func (c *client) follow(ctx context.Context, eventIDs []string) (dead int, err error) {
	work := make([]progressFunc, len(eventIDs))
	for i, id := range eventIDs {
		work[i] = c.eventProgress(id)
	}
	dead, unfinished, err := c.await(ctx, work)
	if unfinished > 0 {
		fmt.Fprintln(os.Stderr, notDelivered(unfinished, "event"))
	}
	return dead, err
}

func notDelivered(n int, noun string) string {
	return english.Count(n, noun) + " not delivered yet; `waybill status` shows what holds that up, and `waybill serve` goes on with it."
}

// await waits until some events and writes have ended, or until those that are left are held up.
func (c *client) await(ctx context.Context, work []progressFunc) (dead, heldUp int, err error) {
	deadline := time.Now().Add(followIdleTimeout)
	for len(work) > 0 {
		var unfinished []progressFunc
		moving, isPaused := false, c.pauses(ctx)
		for _, progressOf := range work {
			state, err := progressOf(ctx, isPaused)
			if err != nil {
				return dead, 0, err
			}
			moving = moving || state.moving
			if state.moving || state.waiting {
				unfinished = append(unfinished, progressOf)
			} else {
				dead += state.dead
			}
		}
		progressed := len(unfinished) < len(work)
		work = unfinished
		if progressed {
			deadline = time.Now().Add(followIdleTimeout)
		} else if !moving && c.isRouted(ctx) || time.Now().After(deadline) {
			break
		}
		loop.Sleep(ctx, followPoll)
	}
	return dead, len(work), nil
}

// pauses returns a function that reports whether a target is paused. The function asks the API once for each target.
func (c *client) pauses(ctx context.Context) (isPaused func(target string) bool) {
	health := map[string]string{}
	return func(name string) bool {
		if _, asked := health[name]; !asked {
			target, _ := c.target(ctx, name) // after an error the wait merely lasts until its timeout
			health[name] = target.Health
		}
		return health[name] == string(target.Paused)
	}
}

// deliveryProgress is where an event or a write stands.
type deliveryProgress struct {
	moving  bool // it is being routed or sent
	waiting bool // for a parent, or for a pause to end
	dead    int
}

type progressFunc func(ctx context.Context, isPaused func(target string) bool) (deliveryProgress, error)

func (c *client) eventProgress(id string) progressFunc {
	return func(ctx context.Context, isPaused func(string) bool) (p deliveryProgress, err error) {
		e, err := call[api.Event](ctx, c, http.MethodGet, "/events/"+id, nil)
		if err != nil {
			return p, err
		}
		p.moving = e.Outcome == string(inbox.Pending)
		for _, d := range e.Deliveries {
			var ofWrite deliveryProgress
			if d.WriteID != "" {
				ofWrite, err = c.writeProgress(d.WriteID)(ctx, isPaused)
				if err != nil {
					return p, err
				}
			}
			if ofWrite == (deliveryProgress{}) { // Its newest write has ended well, or it has none yet.
				ofWrite = deliveryProgress{moving: d.Flow == string(inbox.FlowRunning), waiting: d.Flow == string(inbox.FlowWaiting)}
			}
			p = deliveryProgress{moving: p.moving || ofWrite.moving, waiting: p.waiting || ofWrite.waiting || d.Result == string(inbox.Waiting), dead: p.dead + ofWrite.dead}
		}
		return p, nil
	}
}

func (c *client) writeProgress(id string) progressFunc {
	return func(ctx context.Context, isPaused func(string) bool) (deliveryProgress, error) {
		w, err := call[api.Write](ctx, c, http.MethodGet, "/writes/"+id, nil)
		switch state := outbox.State(w.State); {
		case state.Dead():
			return deliveryProgress{dead: 1}, err
		case state == outbox.Queued && isPaused(w.Target):
			return deliveryProgress{waiting: true}, err
		default:
			return deliveryProgress{moving: !state.Ended()}, err
		}
	}
}

// isRouted reports whether routing has no event that is due, which means that the waiting events will go on waiting.
func (c *client) isRouted(ctx context.Context) bool {
	status, err := call[api.Status](ctx, c, http.MethodGet, "/status", nil)
	for _, target := range status.Targets {
		if target.Events != nil && target.Events.Pending > 0 || c.alone && target.Writes.Sending > 0 {
			return false
		}
	}
	return err == nil
}

func deadLetters(n int) error {
	if n == 0 {
		return nil
	}
	return fmt.Errorf("%s; see `waybill writes list --state dead`", english.Count(n, "dead letter"))
}
