package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Erasure takes an event's body, its search terms, its steps' results and its writes' contents. Ids, times
// and routes' states stay, so that nothing is sent twice. What is still owed to a destination is erased once it is not.

const erasedAtOnce = 50

// redactionIn returns what an event demands to have erased, or nil. The event must have its message.
func (rt *router) redactionIn(e *Event) *source.Redaction {
	if e.Via != route.Webhook || !rt.source.IsPrivacyTopic(e.Topic) {
		return nil
	}
	return rt.source.Redaction(e.Message)
}

// eraseAsDemanded carries out any demands among some due events. It does not wait for earlier events, since one of those
// may be held for a read that will never be answered. It comes before they are marked as handled, so after a crash it is done again.
func (rt *router) eraseAsDemanded(ctx context.Context, due []*Event) error {
	demands := slicesx.Filter(due, func(e *Event) bool { return e.isNew() && rt.source.IsPrivacyTopic(e.Topic) })
	if err := loadMessages(rt.inbox.db.Read(ctx), demands); err != nil {
		return err
	}
	for _, e := range demands {
		if demand := rt.redactionIn(e); demand != nil {
			if err := rt.redact(ctx, demand); err != nil {
				return fmt.Errorf("erase what event %d demands: %w", e.ID, err)
			}
		}
	}
	return nil
}

// redact erases a little at a time, as a demand may cover a source's whole history.
func (rt *router) redact(ctx context.Context, demand *source.Redaction) error {
	events, writes, err := findCovered(rt.inbox.db.Read(ctx), rt.name, demand)
	if err != nil {
		return err
	}
	// The search indexer and retention lock rows in order of their ids too, so neither can deadlock with this.
	slices.Sort(events)
	slices.Sort(writes)
	for chunk := range slices.Chunk(events, erasedAtOnce) {
		if err := rt.inbox.db.Write(ctx, func(tx *db.Tx) error { return rt.redactEvents(tx, chunk, demand) }); err != nil {
			return err
		}
	}
	if err := writeInChunks(ctx, rt, writes, erasedAtOnce, rt.inbox.parts.Outbox.Erase); err != nil {
		return err
	}
	return rt.redactShipments(ctx, demand)
}

// redactShipments erases other sources' events about the orders that a demand covers, such as a warehouse's.
func (rt *router) redactShipments(ctx context.Context, demand *source.Redaction) error {
	reader, orders := rt.inbox.db.Read(ctx), []string{""}
	if !demand.Everything {
		var err error
		if orders, err = coveredOrderKeys(reader, rt.name, demand); err != nil {
			return err
		}
	}
	for _, order := range orders {
		shipments, err := shipmentsOf(reader, rt.name, order)
		if err != nil {
			return err
		}
		for _, shipment := range shipments {
			ids, err := db.Column[int64](reader.Query(`SELECT id FROM events WHERE order_key = $2 AND target = $1 AND NOT erased ORDER BY id`, shipment.Source, shipment.ID))
			if err != nil {
				return err
			}
			// A source that has left the config routes nothing, so any router's locks will do for it.
			owner := cmp.Or(rt.inbox.routers.Get(shipment.Source), rt)
			if err := rt.inbox.db.Write(ctx, func(tx *db.Tx) error { return owner.redactEvents(tx, ids, &source.Redaction{}) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// redactEvents carries out a demand for some of the events that it covers.
func (rt *router) redactEvents(tx *db.Tx, ids []int64, demand *source.Redaction) error {
	if err := rt.lockWithWritesOf(tx, ids); err != nil {
		return err
	}
	if demand.Everything {
		if err := rt.giveUpReading(tx, ids); err != nil {
			return err
		}
	}
	return rt.inbox.erase(tx, ids...)
}

// lockWithWritesOf takes the source's locks, and those of the targets of some events' writes. A route may have left such a
// target since. Without that target's lock, a write could end while it is being marked for erasure, and keep its contents.
func (rt *router) lockWithWritesOf(tx *db.Tx, eventIDs []int64) error {
	writeIDs, err := writesOfEvents(tx.Reader, eventIDs)
	if err != nil {
		return err
	}
	writes, err := outbox.LoadAll(tx.Reader, writeIDs)
	if err != nil {
		return err
	}
	targets := slices.Clone(rt.targets)
	for _, w := range writes {
		targets = append(targets, w.Target)
	}
	return target.Lock(tx, targets...)
}

// writesOfEvents returns the ids of the writes that routes have made of some events, in ascending order.
// It leaves out those of open flows, whose later steps may need the replies.
func writesOfEvents(r db.Reader, eventIDs []int64) (writeIDs []int64, err error) {
	ofFlows, err := flowWritesOfEvents(r, eventIDs...)
	if err != nil {
		return nil, err
	}
	for _, w := range slicesx.Filter(ofFlows, func(w flowWrite) bool { return w.flowHasEnded }) {
		writeIDs = append(writeIDs, w.writeID)
	}
	corrections, err := correctionsOfEvents(r, eventIDs...)
	if err != nil {
		return nil, err
	}
	for _, c := range corrections {
		writeIDs = append(writeIDs, c.WriteID)
	}
	byEvent, err := loadDeliveries(r, eventIDs...)
	for _, deliveries := range byEvent {
		for _, d := range deliveries {
			if d.WriteID != 0 {
				writeIDs = append(writeIDs, d.WriteID)
			}
		}
	}
	slices.Sort(writeIDs)
	return writeIDs, err
}

// giveUpReading records that some events' source will answer no more reads, and wakes each event and flow that may wait for one.
func (rt *router) giveUpReading(tx *db.Tx, ids []int64) error {
	rt.wakeDispatcher(tx)
	flowIDs, err := openFlowsOf(tx.Reader, ids...)
	if err != nil {
		return err
	}
	if err := rt.inbox.wakeFlows(tx, flowIDs); err != nil {
		return err
	}
	return tx.ExecEach(`
		UPDATE events SET source_is_gone = TRUE, due_at = CASE WHEN hold = 'read' THEN $2 ELSE due_at END
		WHERE id = $1 AND (due_at > 0 OR EXISTS (SELECT 1 FROM flows f WHERE f.event_id = events.id AND f.ended_at + 0 = 0))`,
		db.RowsOf(ids, func(id int64) []any { return []any{id, atOnce} }))
}

// findCovered returns the events that a demand covers, and the writes to the source itself.
func findCovered(r db.Reader, name string, demand *source.Redaction) (events, writes []int64, err error) {
	if demand.Everything {
		if events, err = db.Column[int64](r.Query(`SELECT id FROM events WHERE target = $1 AND NOT erased`, name)); err != nil {
			return nil, nil, err
		}
		writes, err = outbox.WritesAbout(r, name, "")
		return events, writes, err
	}

	keys, err := coveredOrderKeys(r, name, demand)
	if err != nil {
		return nil, nil, err
	}
	// A fulfilment order has an order key of its own, and its events name its order in place of a customer.
	parts, err := db.Column[string](r.QueryEach(`SELECT DISTINCT order_key FROM events WHERE customer = $2 AND customer <> '' AND target = $1`,
		db.RowsOf(keys, func(key string) []any { return []any{name, key} })))
	if err != nil {
		return nil, nil, err
	}
	keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, parts))))
	for _, key := range keys {
		eventsOfKey, err := db.Column[int64](r.Query(`SELECT id FROM events WHERE order_key = $2 AND target = $1`, name, key))
		if err != nil {
			return nil, nil, err
		}
		writesOfKey, err := outbox.WritesAbout(r, name, key)
		if err != nil {
			return nil, nil, err
		}
		events, writes = append(events, eventsOfKey...), append(writes, writesOfKey...)
	}
	return events, writes, nil
}

// coveredOrderKeys returns a customer and their orders.
func coveredOrderKeys(r db.Reader, name string, demand *source.Redaction) ([]string, error) {
	keys, err := db.Column[string](r.Query(`SELECT DISTINCT order_key FROM events WHERE customer = $2 AND customer <> '' AND target = $1`, name, demand.Customer))
	keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, demand.Orders, []string{demand.Customer}))))
	return slicesx.Filter(keys, func(key string) bool { return key != "" }), err
}

// erase marks some events and their writes for erasure, and erases what is not still owed. It needs
// all of the source's locks, and is called again whenever such an event has been routed.
func (in *Inbox) erase(tx *db.Tx, ids ...int64) error {
	if err := tx.ExecEach(`UPDATE events SET erase = TRUE WHERE id = $1`, db.Values(ids)); err != nil {
		return fmt.Errorf("mark events for erasure: %w", err)
	}
	writeIDs, err := writesOfEvents(tx.Reader, ids)
	if err != nil {
		return err
	}
	for _, id := range writeIDs {
		if err := in.parts.Outbox.Erase(tx, id); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := in.eraseBodyIfUnneeded(tx, id); err != nil {
			return err
		}
	}
	return nil
}

// eraseBodyIfUnneeded erases the body of an event that is marked for that, unless a route still needs it to make a write.
func (in *Inbox) eraseBodyIfUnneeded(tx *db.Tx, id int64) error {
	// The update changes nothing. It locks the event, so that of two transactions that
	// each close one of its deliveries, the second sees what the first has done.
	var awaitsRouting bool
	err := tx.Query(`UPDATE events SET erase = TRUE WHERE id = $1 AND erase RETURNING outcome = 'pending'`, id).Scan(&awaitsRouting)
	if err != nil || awaitsRouting {
		return db.Optional(err) // There is no row if the event is not marked for erasure.
	}
	deliveries, err := loadDeliveries(tx.Reader, id)
	if err != nil || slices.ContainsFunc(deliveries[id], func(d Delivery) bool { return d.Result == Waiting || d.unrendered }) {
		return err
	}
	if open, err := openFlowsOf(tx.Reader, id); err != nil || len(open) > 0 {
		return err
	}
	for _, statement := range []string{
		`DELETE FROM payloads WHERE event_id = $1`,
		`DELETE FROM step_results WHERE flow_id IN (SELECT id FROM flows WHERE event_id = $1)`,
		`UPDATE step_writes SET item = '', found_id = '' WHERE flow_id IN (SELECT id FROM flows WHERE event_id = $1)`,
		`UPDATE flows SET input = NULL, parent = NULL, detail = '' WHERE event_id = $1`,
		`DELETE FROM reads WHERE event_id = $1`,
		`UPDATE corrections SET body = NULL WHERE event_id = $1`,
	} {
		if err := tx.Exec(statement, id); err != nil {
			return fmt.Errorf("erase event %d: %w", id, err)
		}
	}
	// An event that was held for a read would wait for good, now that the read is gone.
	if err := tx.Exec(`UPDATE events SET erased = TRUE, due_at = CASE WHEN hold = 'read' THEN $2 ELSE due_at END WHERE id = $1`, id, atOnce); err != nil {
		return fmt.Errorf("mark event %d as erased: %w", id, err)
	}
	return in.parts.Terms.Remove(tx, id)
}
