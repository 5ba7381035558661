package dashboard

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
)

// statesByUrgency orders the states of the writes that are not done.
var statesByUrgency = []outbox.State{outbox.Failed, outbox.InDoubt, outbox.Cancelled, outbox.Queued, outbox.Sending}

// writeStates is how the writes of some events stand. "Routed" means only that a write was made, so a page shows that
// word only once the write is done.
type writeStates []inbox.MadeWrite

// status is a word or two for a badge.
type status struct{ Tone, Label string }

// routedEvent is an event, with what the routes made of it.
type routedEvent struct {
	inbox.Event
	Deliveries []inbox.Delivery
	States     writeStates
}

func (d *Dashboard) loadWriteStates(ctx context.Context, events ...inbox.Event) (writeStates, error) {
	ids := make([]int64, len(events))
	for i, e := range events {
		ids[i] = e.ID
	}
	return d.Inbox.WritesOfEvents(ctx, ids)
}

// OfEvent returns the state of an event's most urgent write that is not done, or else the event's outcome.
func (all writeStates) OfEvent(e inbox.Event) status {
	return all.mostUrgent(e.Outcome, func(w inbox.MadeWrite) bool { return w.EventID == e.ID })
}

// OfWrite returns the state of a write that is not done, or else the outcome of the route or step that made it.
func (all writeStates) OfWrite(id int64, outcome any) status {
	return all.mostUrgent(outcome, func(w inbox.MadeWrite) bool { return w.WriteID == id })
}

func (all writeStates) mostUrgent(otherwise any, matches func(inbox.MadeWrite) bool) status {
	for _, state := range statesByUrgency {
		if slices.ContainsFunc(all, func(w inbox.MadeWrite) bool { return w.State == state && matches(w) }) {
			return status{tone(state), "write " + words(state)}
		}
	}
	return status{tone(otherwise), words(otherwise)}
}
