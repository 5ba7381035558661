package lane

import (
	"math"
	"time"
)

const (
	// headroom is the share of a bucket that is never spent. It absorbs a wrong
	// estimate or a request that lands late, and costs nothing in steady state.
	headroom = 0.02
	// urgentReserve is how many points low-priority work leaves for urgent work, up to half the bucket.
	urgentReserve = 1000
	// epsilon is the floating-point error that comparisons of points ignore.
	epsilon = 1e-9
)

// never stands for a wait that only a reply can end, and the clock cannot.
var never = time.Unix(1<<40, 0)

// Limit is what is known of a bucket before any reply has described it.
type Limit struct {
	Rate float64 // points a second; zero for no limit
	Size float64 // zero to space requests evenly, with no bursts
	// MaxCost is the most that the target lets one request cost; zero for no ceiling.
	MaxCost float64
	// Survey makes the first request a probe, whose reply reports the bucket's real level.
	Survey bool
}

// bucket is the lane's estimate of one of the target's rate limits. It errs toward fewer points than the
// target really has.
type bucket struct {
	Limit
	level      float64
	at         time.Time // when level was last refilled
	inFlight   float64   // debited, and not settled yet
	settled    float64   // the sum of all that settled requests were charged
	lastReport lastReport
	// withheld is the points that the target probably has, and that level leaves out because the lane started by taking
	// the bucket for empty. They are never spent, and only count in what is shown to people.
	withheld float64

	// A fixed window, for targets that announce one in their headers.
	windowLeft   float64
	windowResets time.Time // zero if none was announced
}

// ceiling returns the highest level that can be relied on. Requests in flight may not have arrived yet,
// and the target's bucket gains nothing while it is full.
func (b *bucket) ceiling() float64 {
	if b.Size == 0 {
		return 1
	}
	return b.Size - b.inFlight
}

func (b *bucket) refill(now time.Time) {
	b.level = min(b.level+b.Rate*now.Sub(b.at).Seconds(), b.ceiling())
	b.withheld = max(min(b.withheld, b.ceiling()-b.level), 0)
	b.at = now
}

// assumeEmpty makes the lane spend only what the bucket gains from now on, since its real level is not known.
func (b *bucket) assumeEmpty(now time.Time) {
	b.level, b.withheld, b.at = 0, b.Size, now
}

// likelyLevel returns the best guess at the target's own level.
func (b *bucket) likelyLevel() Level {
	size := max(b.Size, 1)
	return Level{Available: min(max(b.level+b.withheld, 0), size), Size: size, Rate: b.Rate}
}

// reserve returns how many points a request must leave in the bucket.
func (b *bucket) reserve(leavesReserve bool) float64 {
	if leavesReserve {
		return min(urgentReserve, b.Size/2)
	}
	return headroom * b.Size
}

// readyAt returns when the bucket will hold the given points. A request for
// more than it can ever hold waits for a full bucket, and lets the target decide.
func (b *bucket) readyAt(points float64, now time.Time) time.Time {
	ready := now
	if !b.windowResets.IsZero() && b.windowLeft < 1 {
		if b.inFlight > epsilon {
			return never // the reply will tell of the new window
		}
		ready = later(ready, b.windowResets)
	}
	if b.Rate == 0 {
		return ready
	}
	b.refill(now)
	points = min(points, max(b.Size, 1))
	if points > b.ceiling()+epsilon {
		return never
	}
	return later(ready, now.Add(b.timeToGain(points-b.level)))
}

func (b *bucket) timeToGain(points float64) time.Duration {
	if points <= epsilon || b.Rate == 0 {
		return 0
	}
	return time.Duration(math.Ceil(min(points/b.Rate, MaxHold.Seconds()) * float64(time.Second)))
}

func (b *bucket) debit(t *Ticket, cost float64, now time.Time) {
	b.refill(now)
	t.debit, t.sentAt, t.settledBefore = cost, now, b.settled
	b.level -= cost
	b.windowLeft -= cost
	b.inFlight += cost
}

// refund undoes the debit of a request that was never sent.
func (b *bucket) refund(t *Ticket) {
	b.level += t.debit
	b.windowLeft += t.debit
	b.inFlight -= t.debit
}

// settle corrects the estimate with what a reply reported. If the reply gave no price the debit stands,
// since a request whose reply was lost has probably been charged.
func (b *bucket) settle(t *Ticket, result Result, now time.Time) {
	b.refill(now)
	b.inFlight -= t.debit
	charged := t.debit
	if price := result.Reading.Price; price != nil {
		charged = price.Actual
	}
	b.level += t.debit - charged

	// The report may or may not include our requests that overlapped this one.
	overlapping := b.inFlight + b.settled - t.settledBefore
	b.settled += charged
	t.usage = Usage{Bucket: t.Bucket, Took: now.Sub(t.sentAt), Spent: charged}

	if report := result.Reading.Level; report != nil {
		t.usage.Unexplained = b.lastReport.unexplainedUse(*report, b.settled, now)
		b.Size, b.Rate = report.Size, report.Rate
		most := report.Available + 1 + b.Rate*now.Sub(t.sentAt).Seconds()
		if result.Signal == Throttled {
			most = report.Available
		}
		b.level = correctLevel(b.level, report.Available-overlapping, most)
	}
	if result.Reading.Level != nil || result.Signal == Throttled {
		b.withheld = 0
	}
	if b.Rate > 0 {
		t.usage.Left = b.likelyLevel()
	}
	if report := result.Reading.Allowance; report != nil {
		b.windowLeft = correctLevel(b.windowLeft, report.Remaining-overlapping, report.Remaining)
		b.windowResets = now.Add(min(report.ResetsIn, MaxHold))
	} else if result.Signal == Answered && !t.sentAt.Before(b.windowResets) {
		b.windowResets = time.Time{}
	}
}

// correctLevel returns the lane's own estimate if it lies between the least and the most that a report
// allows, and otherwise the least. An estimate above the most means that another client is spending.
//
// Trusting each report causes throttles, since a report is already old on arrival. Always taking the lower
// of the estimate and the report wastes the budget when replies are lost.
func correctLevel(own, least, most float64) float64 {
	if own > most {
		return least
	}
	return max(own, least)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
