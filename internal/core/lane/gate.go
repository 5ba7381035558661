package lane

import (
	"context"
	"sync"
	"time"
)

// Gate runs a Lane for concurrent senders. A sender joins, waits, sends, and
// settles its ticket:
//
//	gate.Join(ticket)
//	if gate.Wait(ctx, ticket) == nil {
//		gate.Settle(ticket, send())
//	}
type Gate struct {
	probes  chan *Ticket
	onProbe func()

	mu      sync.Mutex
	lane    *Lane
	timer   *time.Timer
	changed chan struct{} // closed and replaced on every change
}

// NewGate returns an open gate. It calls onProbe, which must not block, when Probes has a ticket.
func NewGate(settings Settings, onProbe func()) *Gate {
	return &Gate{
		probes:  make(chan *Ticket, 1), // the lane admits one probe at a time
		onProbe: onProbe,
		lane:    New(settings, time.Now()),
		changed: make(chan struct{}),
	}
}

// Probes delivers a ticket each time the lane wants the target probed. Send the
// probe, and settle the ticket.
func (g *Gate) Probes() <-chan *Ticket { return g.probes }

// Join adds a ticket to the lane's queue. Call Wait next.
func (g *Gate) Join(t *Ticket) {
	t.admitted = make(chan struct{})
	g.update(func(now time.Time) { g.lane.Add(t, now) })
}

// Wait blocks until a joined ticket is admitted. If ctx ends first, Wait withdraws the ticket and returns
// the context's error.
func (g *Gate) Wait(ctx context.Context, t *Ticket) error {
	select {
	case <-t.admitted:
	case <-ctx.Done():
	}
	err := ctx.Err()
	if err != nil {
		g.Withdraw(t)
	}
	return err
}

// TryAdmit joins the lane, and reports whether the ticket was admitted without a wait. If it was not, it is withdrawn.
// While the target is down it admits nothing, because a ticket that is then not sent would use up one of the few trial requests.
func (g *Gate) TryAdmit(t *Ticket) bool {
	g.mu.Lock()
	isDown := g.lane.health.down
	g.mu.Unlock()
	if isDown {
		return false
	}
	g.Join(t)
	select {
	case <-t.admitted:
		return true
	default:
		g.Withdraw(t)
		return false
	}
}

// Withdraw takes back a ticket that was not sent, whether or not it was admitted.
func (g *Gate) Withdraw(t *Ticket) {
	g.update(func(time.Time) { g.lane.Withdraw(t) })
}

// Change is what one result did to the lane as a whole.
type Change struct {
	Hold             *Hold
	WentDown, CameUp bool
	Outage           string // why the target is down; empty if it is up
	Usage
}

// Settle records the result of an admitted ticket, and returns what that changed in the lane.
func (g *Gate) Settle(t *Ticket, result Result) (change Change) {
	g.update(func(now time.Time) {
		health := &g.lane.health
		wasOut := health.down || health.recovering
		change.Hold = g.lane.Settle(t, result, now)
		isOut := health.down || health.recovering
		change.WentDown, change.CameUp = isOut && !wasOut, wasOut && !isOut
		change.Usage = t.usage
		if health.down {
			change.Outage = health.reason
		}
	})
	return change
}

// FailedDuringOutage reports whether a ticket failed because of an outage, waiting for a probe if one is needed to
// tell. If ctx ends first, it reports true.
func (g *Gate) FailedDuringOutage(ctx context.Context, t *Ticket) bool {
	for {
		g.mu.Lock()
		excused, known := g.lane.FailedDuringOutage(t, time.Now())
		changed := g.changed
		g.mu.Unlock()
		if known {
			return excused
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return true
		}
	}
}

// Adjust applies new settings, as [Lane.Adjust] does.
func (g *Gate) Adjust(settings Settings) {
	g.update(func(now time.Time) { g.lane.Adjust(settings, now) })
}

// Hold stops the requests that h covers until h.Until.
func (g *Gate) Hold(h Hold) { g.update(func(time.Time) { g.lane.Hold(h) }) }

// Pause stops admissions until Resume is called.
func (g *Gate) Pause() { g.update(func(time.Time) { g.lane.Pause() }) }

// Resume ends a pause. One request goes first, and the rest follow once it has been answered.
func (g *Gate) Resume() { g.update(func(time.Time) { g.lane.Resume() }) }

// Release ends every hold and outage at an operator's request, as [Lane.Release] does.
func (g *Gate) Release() { g.update(func(time.Time) { g.lane.Release() }) }

// Status returns the lane's current state.
func (g *Gate) Status() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lane.Status(time.Now())
}

// update applies a change, admits all that may now go, and sets the timer for the rest.
func (g *Gate) update(change func(now time.Time)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	change(now)

	t, retryAt := g.lane.Next(now)
	for ; t != nil; t, retryAt = g.lane.Next(now) {
		if t.probe {
			g.probes <- t
			g.onProbe()
		} else {
			close(t.admitted)
		}
	}
	if g.timer != nil {
		g.timer.Stop()
	}
	if !retryAt.IsZero() {
		g.timer = time.AfterFunc(retryAt.Sub(now), func() { g.update(func(time.Time) {}) })
	}
	close(g.changed)
	g.changed = make(chan struct{})
}
