package outbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/loop"
)

// storageRetry is the wait after the database fails.
const storageRetry = time.Second

// feeder keeps one target's lane supplied with writes that are ready. It holds a window of each
// of the target's queues, which bounds memory however long a queue on disk grows.
//
// A new write goes straight into its window if no older one is waiting on disk. Otherwise a pass reads it from there.
type feeder struct {
	outbox *Outbox
	target *target.Target
	loop   loop.Loop

	mu sync.Mutex
	// hasLooked is false until the first pass has found out what is waiting on disk.
	hasLooked bool
	windows   map[string]*window // by queue
	attempts  sync.WaitGroup
}

// window is the writes of one queue that have a ticket in the lane.
type window struct {
	ticketed map[int64]bool
	// hasBacklog means that ready writes may be waiting on disk. While isRefilling, a pass is finding that out.
	hasBacklog, isRefilling bool
}

// StartQueue begins sending a target's stored writes, and goes on while the target
// is active. It returns a function that then waits for the last attempt to be recorded.
func (o *Outbox) StartQueue(t *target.Target) (wait func()) {
	f := &feeder{outbox: o, target: t, windows: map[string]*window{}}
	o.feeders.Put(t.Name, f)
	f.loop.Start(t.Active(), loop.Service{
		Pass: f.pass, Retry: storageRetry,
		Failed: func(err error) { t.Log.Error("could not read the queue", "error", err) },
	})
	return func() {
		f.loop.Stop()
		f.mu.Lock()
		f.hasLooked = false // From here on, offer starts no attempt.
		f.mu.Unlock()
		f.attempts.Wait()
	}
}

// size returns how many writes a window may hold: enough to fill the lane twice over.
func (f *feeder) size() int { return 2*f.target.Settings().Concurrency + 16 }

// isLow reports whether a window has room enough to be worth a read.
func (f *feeder) isLow(w *window) bool { return len(w.ticketed) <= f.size()/2 }

func (f *feeder) windowLocked(queue string) *window {
	if f.windows[queue] == nil {
		f.windows[queue] = &window{ticketed: map[int64]bool{}}
	}
	return f.windows[queue]
}

// offer takes a write that has just been stored and is ready.
func (f *feeder) offer(write *Write) {
	f.loop.WakeAt(write.expiresAt)
	f.mu.Lock()
	defer f.mu.Unlock()
	w := f.windowLocked(write.queue())
	if f.canStartLocked(w) {
		f.startLocked(w, write.ID, newTicket(write.Priority, write.Safety, write.demand, 0), write.ticketBasis())
		return
	}
	w.hasBacklog = true
	if f.isLow(w) {
		f.loop.Wake()
	}
}

// canStartLocked reports whether a new write may have a ticket now: its window has room, and no older write is waiting on disk.
func (f *feeder) canStartLocked(w *window) bool {
	return f.hasLooked && !w.hasBacklog && !w.isRefilling && len(w.ticketed) < f.size()
}

func newTicket(priority lane.Priority, safety provider.Safety, demand lane.Demand, attempts int) *lane.Ticket {
	return &lane.Ticket{
		Priority: priority, Demand: demand, Attempts: attempts, Fresh: attempts == 0,
		Unsafe: safety == provider.Once || safety == provider.Checked,
	}
}

// startLocked puts a write in a window, unless it is there already, and starts its attempt.
func (f *feeder) startLocked(w *window, id int64, ticket *lane.Ticket, basis ticketBasis) {
	if w.ticketed[id] {
		return
	}
	w.ticketed[id] = true
	f.target.Lane.Join(ticket) // Joining here, and not in the goroutine, keeps the queue's order.
	f.attempts.Go(func() {
		isDone := f.outbox.attempt(&attempt{target: f.target, writeID: id, ticket: ticket, basis: basis})
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(w.ticketed, id)
		// A person may have retried even a dead letter by now. Any pass since then has skipped the write, because the write still had its ticket.
		if !isDone || w.hasBacklog && f.isLow(w) {
			f.loop.Wake()
		}
	})
}

const readyForTarget = ` FROM writes WHERE target = $1 AND state = 'queued' AND NOT blocked `

// queueSummary is what a pass must know of a target's queued writes.
type queueSummary struct {
	firstQueue, lastQueue string // of those that have a write that is not blocked; empty if there is none
	hasBatch              bool
	nextDue, nextExpiry   time.Time
}

func summarizeQueues(r db.Reader, name string, now time.Time) (s queueSummary, err error) {
	err = r.Query(`
		SELECT COALESCE((SELECT queue`+readyForTarget+`AND queue > '' ORDER BY queue LIMIT 1), ''),
		       COALESCE((SELECT queue`+readyForTarget+`ORDER BY queue DESC LIMIT 1), ''),
		       (SELECT batch`+readyForTarget+`AND queue = '' ORDER BY batch LIMIT 1) IS NOT NULL,
		       (SELECT due_at FROM writes WHERE target = $1 AND state = 'queued' AND due_at > 0 AND due_at > $2 ORDER BY due_at LIMIT 1),
		       (SELECT expires_at FROM writes WHERE target = $1 AND state = 'queued' ORDER BY expires_at LIMIT 1)`,
		name, now).Scan(&s.firstQueue, &s.lastQueue, &s.hasBatch, &s.nextDue, &s.nextExpiry)
	return s, err
}

// pass refills every queue's window, ends what has expired, and returns when the clock alone will next change something.
func (f *feeder) pass(ctx context.Context) (time.Time, error) {
	r, now := f.outbox.db.Read(ctx), time.Now()
	summary, err := summarizeQueues(r, f.target.Name, now)
	if err != nil {
		return time.Time{}, fmt.Errorf("find the queues that have work: %w", err)
	}
	if summary.hasBatch {
		f.outbox.parts.OnBatchReady()
	}
	if err := f.refillAll(r, summary, now); err != nil {
		return time.Time{}, err
	}
	f.mu.Lock()
	f.hasLooked = true
	f.mu.Unlock()

	switch {
	case summary.nextExpiry.IsZero():
		return time.Time{}, nil
	case !summary.nextExpiry.After(now):
		return f.outbox.expire(ctx, f.target, now)
	case summary.nextDue.IsZero():
		return summary.nextExpiry, nil
	}
	return earlier(summary.nextDue, summary.nextExpiry), nil
}

// refillAll visits each queue that has work on disk or is believed to. It steps from one to the next by the index.
func (f *feeder) refillAll(r db.Reader, summary queueSummary, now time.Time) error {
	queues := map[string]bool{}
	for queue := summary.firstQueue; queue != ""; {
		queues[queue] = true
		if queue == summary.lastQueue {
			break
		}
		err := r.Query(`SELECT COALESCE((SELECT queue`+readyForTarget+`AND queue > $2 ORDER BY queue LIMIT 1), '')`, f.target.Name, queue).Scan(&queue)
		if err != nil {
			return fmt.Errorf("find the next queue: %w", err)
		}
	}
	f.mu.Lock()
	for queue, w := range f.windows {
		if w.hasBacklog {
			queues[queue] = true
		}
	}
	f.mu.Unlock()

	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		if err := f.refill(r, queue, now); err != nil {
			return fmt.Errorf("read the head of queue %s: %w", queue, err)
		}
	}
	return nil
}

// refill reads from the head of a queue each time, rather than after the last
// id seen: retries come back, and PostgreSQL commits ids out of order.
func (f *feeder) refill(r db.Reader, queue string, now time.Time) error {
	f.mu.Lock()
	w := f.windowLocked(queue)
	isLow := f.isLow(w)
	w.hasBacklog, w.isRefilling = !isLow, isLow
	f.mu.Unlock()
	if !isLow {
		return nil
	}

	size := f.size()
	heads, err := f.readHeads(r, queue, size, now)

	f.mu.Lock()
	defer f.mu.Unlock()
	w.isRefilling = false
	w.hasBacklog = w.hasBacklog || err != nil || len(heads) == size
	for _, h := range heads {
		if len(w.ticketed) < size {
			f.startLocked(w, h.id, h.ticket, h.basis)
		} else if !w.ticketed[h.id] {
			w.hasBacklog = true
		}
	}
	return err
}

// queueHead is a write near the head of its queue.
type queueHead struct {
	id     int64
	ticket *lane.Ticket
	basis  ticketBasis
}

func (f *feeder) readHeads(r db.Reader, queue string, limit int, now time.Time) ([]queueHead, error) {
	order := "queue, id"
	if f.target.Lane.Status().Down {
		order = "attempts, id" // Otherwise bad writes could fill the window, and no good one would be tried.
	}
	writes, err := db.All(r.Query(`SELECT id, priority, safety, attempts, checking, demand, job`+readyForTarget+
		`AND `+db.IndexedEqual("queue", "$2")+` AND due_at <= $3 ORDER BY `+order+db.Limit(limit), f.target.Name, queue, now),
		func(w *Write) []any {
			return []any{&w.ID, &w.Priority, &w.Safety, &w.Attempts, &w.checking, db.JSON{Of: &w.demand}, db.JSON{Of: &w.Job}}
		})
	if err != nil {
		return nil, err
	}
	heads := make([]queueHead, len(writes))
	for i, w := range writes {
		basis := w.ticketBasis()
		if w.checking {
			plan, err := LoadPlan(r, w.ID)
			if err != nil {
				return nil, err
			}
			if check := w.nextCheck(plan); check != nil { // It is nil if a person has just replaced the plan.
				w.Safety, w.demand = check.Safety, check.Demand
			}
		}
		heads[i] = queueHead{id: w.ID, ticket: newTicket(w.Priority, w.Safety, w.demand, w.Attempts), basis: basis}
	}
	return heads, nil
}
