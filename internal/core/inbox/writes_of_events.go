package inbox

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
)

// selectMadeWrites gives the writes that routes have made from the events e that meet a condition: by themselves, as
// steps, or as corrections. It leaves out a step's write that a retry has replaced.
func selectMadeWrites(condition string) string {
	return `
		SELECT e.id AS event_id, e.resource, d.route, w.id, w.target, w.state FROM events e
		JOIN deliveries d ON d.event_id = e.id JOIN writes w ON w.id = d.write_id WHERE ` + condition + `
		UNION ALL SELECT e.id, e.resource, f.route, w.id, w.target, w.state FROM events e
		JOIN flows f ON f.event_id = e.id JOIN step_writes s ON s.flow_id = f.id JOIN writes w ON w.id = s.write_id WHERE NOT s.is_replaced AND ` + condition + `
		UNION ALL SELECT e.id, e.resource, c.route, w.id, w.target, w.state FROM events e
		JOIN corrections c ON c.event_id = e.id JOIN writes w ON w.id = c.write_id WHERE ` + condition
}

// MadeWrite is the state of a write that was made from an event.
type MadeWrite struct {
	EventID, WriteID int64
	State            outbox.State
}

// WritesOfEvents returns the writes that were made from some events.
func (in *Inbox) WritesOfEvents(ctx context.Context, eventIDs []int64) ([]MadeWrite, error) {
	made, err := db.All(in.db.Read(ctx).QueryEach(`SELECT event_id, id, state FROM (`+selectMadeWrites(`e.id = $1`)+`) AS made`, db.Values(eventIDs)),
		func(w *MadeWrite) []any { return []any{&w.EventID, &w.WriteID, &w.State} })
	if err != nil {
		return nil, fmt.Errorf("read the writes of events: %w", err)
	}
	return made, nil
}

// WaitingAmong returns those of some events that a route is still waiting on, or taking through its steps.
func (in *Inbox) WaitingAmong(ctx context.Context, eventIDs []int64) ([]int64, error) {
	waiting, err := db.Column[int64](in.db.Read(ctx).QueryEach(`
		SELECT event_id FROM deliveries WHERE event_id = $1 AND result = 'waiting'
		UNION SELECT event_id FROM flows WHERE event_id = $1 AND ended_at = 0`, db.Values(eventIDs)))
	if err != nil {
		return nil, fmt.Errorf("find the events that are waiting: %w", err)
	}
	return waiting, nil
}

// WriteRange is the first and the last of the writes that one route has made about one resource, to one target, and that
// are in one state.
type WriteRange struct {
	Route, Resource    string
	OldestID, NewestID int64
}

// WriteRanges sums up every stored write that was made from the events of an order key, however many those are.
func (in *Inbox) WriteRanges(ctx context.Context, sourceName, orderKey string) ([]WriteRange, error) {
	ranges, err := db.All(in.db.Read(ctx).Query(`
		SELECT route, resource, MIN(id), MAX(id) FROM (`+selectMadeWrites(`e.order_key = $2 AND e.target = $1`)+`) AS made
		GROUP BY route, resource, target, state`, sourceName, orderKey),
		func(r *WriteRange) []any { return []any{&r.Route, &r.Resource, &r.OldestID, &r.NewestID} })
	if err != nil {
		return nil, fmt.Errorf("sum up the writes of %s: %w", orderKey, err)
	}
	return ranges, nil
}

// UnfinishedOfOrderKey returns up to limit of an order key's oldest events that a route has not finished with.
func (in *Inbox) UnfinishedOfOrderKey(ctx context.Context, sourceName, orderKey string, limit int) ([]Event, error) {
	events, err := db.All(in.db.Read(ctx).Query(selectEvents+`
		WHERE order_key = $2 AND target = $1 AND (due_at > 0 OR id IN (SELECT event_id FROM flows WHERE order_key = $2 AND target = $1 AND ended_at = 0))
		ORDER BY id LIMIT $3`, sourceName, orderKey, limit), (*Event).columns)
	if err != nil {
		return nil, fmt.Errorf("find the unfinished events of %s: %w", orderKey, err)
	}
	return events, nil
}
