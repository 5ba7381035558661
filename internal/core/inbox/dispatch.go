package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

const (
	eventsAtOnce = 256
	// bytesAtOnce bounds the bodies that one pass holds in memory. A pass takes at least one event, whatever its size.
	bytesAtOnce = 32 << 20
	// If a webhook took longer than slowWebhook to be stored during a pass, routing rests for up to floodRest times
	// as long as it has worked. An event can wait, and the sender of a webhook will not.
	slowWebhook = 50 * time.Millisecond
	floodRest   = 4
)

// dispatch is one pass of routing. It takes the first due event of each order key, and
// returns when there will next be work. Nothing in it waits for the source or for a destination.
func (rt *router) dispatch(ctx context.Context) (time.Time, error) {
	r, began := rt.inbox.db.Read(ctx), time.Now()
	slowBefore := rt.slowWebhooks.Load()
	events, isFull, err := rt.loadDue(r, began)
	if err != nil {
		return time.Time{}, fmt.Errorf("find the events that are due: %w", err)
	}
	if len(events) == 0 {
		return rt.nextDue(r)
	}
	if err := rt.eraseAsDemanded(ctx, events); err != nil {
		return time.Time{}, err
	}
	routings, err := rt.schedule(r, events, isFull)
	if err != nil {
		return time.Time{}, err
	}
	if err := rt.decide(r, slicesx.Filter(routings, func(r *routing) bool { return r.hold == notHeld })); err != nil {
		return time.Time{}, err
	}
	if err := rt.commit(ctx, routings); err != nil {
		return time.Time{}, err
	}
	if rt.slowWebhooks.Load() > slowBefore {
		rt.giveWayToWebhooks(ctx, floodRest*time.Since(began))
	}
	return began, nil
}

// giveWayToWebhooks rests for the given time, or until no webhook is waiting to be stored.
func (rt *router) giveWayToWebhooks(ctx context.Context, longest time.Duration) {
	for until := time.Now().Add(longest); rt.receiving.Load() > 0 && time.Now().Before(until); {
		if !loop.Sleep(ctx, min(slowWebhook, time.Until(until))) {
			return
		}
	}
}

// loadDue returns the events that have been due for longest, and whether more may be due.
func (rt *router) loadDue(r db.Reader, now time.Time) (events []*Event, isFull bool, err error) {
	type dueEvent struct {
		Event
		size int
	}
	due, err := db.All(r.Query(`
		SELECT `+eventColumns+`, COALESCE((SELECT LENGTH(body) FROM payloads WHERE event_id = id), 0) FROM events
		WHERE target = $1 AND due_at > 0 AND due_at <= $2 ORDER BY due_at, id`+db.Limit(eventsAtOnce), rt.name, now),
		func(d *dueEvent) []any { return append(d.columns(), &d.size) })
	for size := 0; len(events) < len(due) && size < bytesAtOnce; {
		next := &due[len(events)]
		events, size = append(events, &next.Event), size+next.size
	}
	return events, len(due) == eventsAtOnce || len(events) < len(due), err
}

func (rt *router) nextDue(r db.Reader) (next time.Time, err error) {
	err = r.Query(`SELECT due_at FROM events WHERE target = $1 AND due_at > 0 AND due_at < $2 ORDER BY due_at LIMIT 1`, rt.name, whenWoken).Scan(&next)
	if err := db.Optional(err); err != nil {
		return next, fmt.Errorf("find the next event to fall due: %w", err)
	}
	return next, nil
}

// commit stores what was made of each event. An event whose result the database refuses is put off, so that the others go on.
func (rt *router) commit(ctx context.Context, routings []*routing) error {
	var refused []*routing
	for i, err := range rt.inbox.routings.StoreAll(ctx, routings) {
		switch r := routings[i]; {
		case err == nil:
		case ctx.Err() != nil || errors.Is(err, db.ErrUnavailable) || errors.Is(err, db.ErrClosed) || r.hold == afterFailure:
			return fmt.Errorf("store what was made of event %d: %w", r.event.ID, err)
		default:
			rt.inbox.parts.Log.Error("could not route an event; it will be tried again", "target", rt.name, "event", r.event.ID, "error", err)
			refused = append(refused, &routing{router: rt, event: r.event, hold: afterFailure})
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return rt.commit(ctx, refused)
}
