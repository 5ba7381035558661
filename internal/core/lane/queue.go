package lane

import (
	"slices"
	"time"
)

// lowerPriorityShare is the credit that a waiting priority earns for each point that is spent ahead of it.
// At an eighth, low-priority work gets about 11% of a budget that urgent work could fill.
const lowerPriorityShare = 1.0 / 8

// queue is one bucket and the tickets that wait for it.
type queue struct {
	bucket
	waiting map[Priority][]*Ticket
	// credit is how many points each priority may spend ahead of the higher priorities.
	credit map[Priority]float64
	// lastServed is the number of the last ticket that was admitted from this queue, or 0 if none was.
	lastServed uint64
}

func newQueue(limit Limit, now time.Time) *queue {
	return &queue{
		bucket:  bucket{Limit: limit, withheld: limit.Size, at: now},
		waiting: map[Priority][]*Ticket{},
		credit:  map[Priority]float64{},
	}
}

func (q *queue) len() (n int) {
	for _, tickets := range q.waiting {
		n += len(tickets)
	}
	return n
}

func (q *queue) remove(t *Ticket) {
	tickets := q.waiting[t.Priority]
	if i := slices.Index(tickets, t); i >= 0 {
		q.waiting[t.Priority] = slices.Delete(tickets, i, i+1)
	}
}

// head returns the ticket whose turn it is: the oldest of the highest priority, unless a lower priority
// has enough credit for its oldest ticket. If leavesReserve is true, the ticket must leave budget and
// connections free for urgent work.
func (q *queue) head(eligible func(*Ticket) bool, cost func(*Ticket) float64) (head *Ticket, leavesReserve bool) {
	for _, priority := range Priorities {
		i := slices.IndexFunc(q.waiting[priority], eligible)
		if i < 0 {
			q.credit[priority] = 0
			continue
		}
		t := q.waiting[priority][i]
		if q.credit[priority] >= cost(t) {
			return t, false
		}
		if head == nil {
			head, leavesReserve = t, priority == Low
		}
	}
	return head, leavesReserve
}

// bestTrial returns the ticket that is best to try on a target that may be down:
// the least tried, then the most urgent, then one that is safe to resend.
func (q *queue) bestTrial(eligible func(*Ticket) bool) (best *Ticket) {
	for _, priority := range Priorities {
		for _, t := range q.waiting[priority] {
			if !eligible(t) {
				continue
			}
			if best == nil || isBetterTrial(t, best) {
				best = t
			}
		}
	}
	return best
}

// isBetterTrial reports whether t is a better trial than best, whose priority is at least as high.
func isBetterTrial(t, best *Ticket) bool {
	if t.Attempts != best.Attempts {
		return t.Attempts < best.Attempts
	}
	return t.Priority == best.Priority && best.Unsafe && !t.Unsafe
}

// serve removes an admitted ticket, and gives credit to the lower priorities that are waiting.
func (q *queue) serve(t *Ticket) {
	q.remove(t)
	q.lastServed = t.number
	q.credit[t.Priority] = max(0, q.credit[t.Priority]-t.debit)
	for _, passed := range Priorities[slices.Index(Priorities[:], t.Priority)+1:] {
		if len(q.waiting[passed]) > 0 {
			q.credit[passed] += lowerPriorityShare * t.debit
		}
	}
}
