// Package lane decides when each request to one target may go: inside the rate
// limit and the concurrency limit, by priority, and not during an outage.
//
// Lane is plain logic with the clock passed in. Gate runs one against the real
// clock for concurrent senders.
package lane

import (
	"time"
)

const (
	// unknownCostFactor multiplies the estimate for a request whose price is not known
	// yet. The excess comes back with its reply.
	unknownCostFactor = 2
	// maxPrices bounds the memory that remembered prices take.
	maxPrices = 4096
	// urgentConnections is how many connections low-priority work leaves for urgent work, up to a quarter of
	// them.
	urgentConnections = 4
)

// Settings is a target's limits, and what its probe costs.
type Settings struct {
	Concurrency int
	Limits      map[string]Limit // by bucket
	Probe       Demand
}

// Lane is one target's queue. It is not safe for concurrent use.
type Lane struct {
	concurrency int
	probeDemand Demand
	configured  map[string]Limit // the limits in the settings, which replies do not change
	queues      map[string]*queue
	prices      map[string]float64 // by shape
	holds       map[string]*hold   // by quota; "" covers the whole lane
	health      health
	paused      bool

	admitted  uint64
	inFlight  int
	probing   bool
	throttles int
}

// New returns a lane whose buckets are empty, as they may be after a restart.
func New(settings Settings, now time.Time) *Lane {
	l := &Lane{
		concurrency: settings.Concurrency,
		probeDemand: settings.Probe,
		configured:  settings.Limits,
		queues:      map[string]*queue{},
		prices:      map[string]float64{},
		holds:       map[string]*hold{},
	}
	for name, limit := range settings.Limits {
		l.queues[name] = newQueue(limit, now)
	}
	return l
}

// Adjust applies new settings. A bucket whose configured limit is unchanged keeps what it has learnt from
// replies.
func (l *Lane) Adjust(settings Settings, now time.Time) {
	for name, limit := range settings.Limits {
		if queue := l.queue(name, now); limit != l.configured[name] {
			queue.Limit = limit
			queue.assumeEmpty(now)
		}
	}
	l.concurrency, l.probeDemand, l.configured = settings.Concurrency, settings.Probe, settings.Limits
}

// queue returns a bucket's queue, and makes it on first use. A bucket that the settings do not name is
// unlimited.
func (l *Lane) queue(bucket string, now time.Time) *queue {
	if l.queues[bucket] == nil {
		l.queues[bucket] = newQueue(Limit{}, now)
	}
	return l.queues[bucket]
}

// Add queues a ticket behind the others of its priority.
func (l *Lane) Add(t *Ticket, now time.Time) {
	queue := l.queue(t.Bucket, now)
	if queue.Survey && queue.len() == 0 {
		queue.assumeEmpty(now) // Another client may have just emptied the bucket.
	}
	queue.waiting[t.Priority] = append(queue.waiting[t.Priority], t)
}

// Withdraw takes back a ticket that was not sent, whether or not it was admitted.
func (l *Lane) Withdraw(t *Ticket) {
	queue := l.queues[t.Bucket]
	if t.number == 0 {
		queue.remove(t)
		return
	}
	queue.refund(t)
	l.release(t)
}

// release frees a ticket's connection, and returns the holds whose trial request it was.
func (l *Lane) release(t *Ticket) (tried []*hold) {
	l.inFlight--
	l.probing = l.probing && !t.probe
	for _, h := range l.holds {
		if h.trial == t {
			h.trial = nil
			tried = append(tried, h)
		}
	}
	return tried
}

// Settle records the result of an admitted ticket. If the result is a throttle, Settle returns the hold
// that is in force, and otherwise nil.
func (l *Lane) Settle(t *Ticket, result Result, now time.Time) *Hold {
	queue := l.queues[t.Bucket]
	queue.settle(t, result, now)
	l.health.observe(t, result, now)
	l.rememberPrice(t, result.Reading.Price)
	if t.probe && (result.Signal == Answered || result.Reading.Level != nil) {
		queue.Survey = false
	}
	for _, h := range l.release(t) {
		if result.Signal == Throttled {
			h.repeats++
		}
		passed := result.Signal == Answered || result.Signal == Throttled && result.Quota != h.Quota
		if passed && !h.Until.After(now) {
			delete(l.holds, h.Quota)
		}
	}
	if result.Signal != Throttled {
		return nil
	}
	return l.throttle(t, result, now)
}

func (l *Lane) rememberPrice(t *Ticket, price *Price) {
	if t.Shape == "" || price == nil {
		return
	}
	if len(l.prices) >= maxPrices {
		clear(l.prices)
	}
	l.prices[t.Shape] = max(price.Requested, 1)
}

// throttle starts a hold for as long as the target asked. If the target did not say, the hold lasts until
// the bucket has refilled or the back-off has passed, whichever is later.
func (l *Lane) throttle(t *Ticket, result Result, now time.Time) *Hold {
	l.throttles++
	wait := min(result.Wait, MaxHold)
	if wait <= 0 {
		repeats := 0
		if h := l.holds[result.Quota]; h != nil {
			repeats = h.repeats
		}
		queue := l.queues[t.Bucket]
		wait = max(queue.timeToGain(l.cost(t)-queue.level), Backoff(firstBackoff, maxBackoff, repeats))
	}
	held := l.Hold(Hold{Quota: result.Quota, Until: now.Add(wait), Reason: result.Reason})
	return &held
}

// Hold imposes a wait, or lengthens one, and returns the wait now in force.
func (l *Lane) Hold(wait Hold) Hold {
	h := l.holds[wait.Quota]
	if h == nil {
		h = &hold{}
		l.holds[wait.Quota] = h
	}
	if wait.Until.After(h.Until) {
		h.Hold = wait
	}
	return h.Hold
}

// Pause stops admissions until Resume.
func (l *Lane) Pause() { l.paused = true }

// Resume ends a pause. One request goes first, and the rest follow once it has been answered.
func (l *Lane) Resume() {
	if l.paused {
		l.paused = false
		l.Hold(Hold{})
	}
}

// Release ends every hold and outage at an operator's request. One request goes first, and the rest follow
// once it has been answered.
func (l *Lane) Release() {
	clear(l.holds)
	l.Hold(Hold{})
	for _, queue := range l.queues {
		queue.windowResets = time.Time{}
	}
	if l.health.down {
		l.health.recover()
	}
	l.health.nextUnsafe, l.health.nextProbe = time.Time{}, time.Time{}
}

// FailedDuringOutage reports whether a ticket failed because of an outage, in which case the failure does not count
// as an attempt. While a probe has yet to tell, known is false.
func (l *Lane) FailedDuringOutage(t *Ticket, now time.Time) (excused, known bool) {
	whole := l.holds[""]
	switch {
	case l.health.down || t.number <= l.health.lastInOutage:
		return true, true
	case l.health.lastAnswered > t.number:
		return false, true
	case l.paused || whole != nil && whole.Until.After(now):
		return true, true // no probe can go, so give the benefit of the doubt
	}
	return false, !l.health.awaitingProbe
}
