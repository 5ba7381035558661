package dashboard

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
)

// statesByUrgency orders the states of the writes that are not done.
var statesByUrgency = []outbox.State{outbox.Failed, outbox.InDoubt, outbox.Cancelled, outbox.Queued, outbox.Sending}

// writeStates is how the writes of some events stand. "Routed" means only that a write was made, so a page shows that
// word only once the write is done.
type writeStates struct {
	writes  []inbox.MadeWrite
	waiting []int64 // the events that have writes still to make
}

// status is a word or two for a badge.
type status struct{ Tone, Label string }

func statusOf(word any) status { return status{tone(word), words(word)} }

// routedEvent is an event, with what the routes made of it.
type routedEvent struct {
	inbox.Event
	Deliveries []inbox.Delivery
	States     writeStates
}

var orderID = regexp.MustCompile(`gid://shopify/Order/\d+`)

// plainDetail rewords what a route says of an event, for a reader who has not seen the config.
func plainDetail(detail string) string {
	return orderID.ReplaceAllString(strings.Replace(detail, "does not pass when", "does not meet the route's condition", 1), "the order")
}

func (d *Dashboard) loadWriteStates(ctx context.Context, events ...inbox.Event) (writeStates, error) {
	ids := make([]int64, len(events))
	for i, e := range events {
		ids[i] = e.ID
	}
	writes, writesErr := d.Inbox.WritesOfEvents(ctx, ids)
	waiting, waitingErr := d.Inbox.WaitingAmong(ctx, ids)
	return writeStates{writes, waiting}, errors.Join(writesErr, waitingErr)
}

// OfEvent returns the state of an event's most urgent write that is not done, or else the event's outcome.
func (all writeStates) OfEvent(e inbox.Event) status {
	outcome := e.Outcome
	if slices.Contains(all.waiting, e.ID) {
		outcome = inbox.Waiting
	}
	return all.mostUrgent(outcome, func(w inbox.MadeWrite) bool { return w.EventID == e.ID })
}

// OfWrite returns the state of a write that is not done, or else the outcome of the route or step that made it.
func (all writeStates) OfWrite(id int64, outcome any) status {
	return all.mostUrgent(outcome, func(w inbox.MadeWrite) bool { return w.WriteID == id })
}

func (all writeStates) mostUrgent(otherwise any, matches func(inbox.MadeWrite) bool) status {
	for _, state := range statesByUrgency {
		if slices.ContainsFunc(all.writes, func(w inbox.MadeWrite) bool { return w.State == state && matches(w) }) {
			return status{tone(state), "write " + words(state)}
		}
	}
	return statusOf(otherwise)
}
