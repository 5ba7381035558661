package inbox

import (
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// change is what one decision stores. It is made afresh for each try of the transaction.
type change struct {
	*decision
	routing *routing
	// The delivery and the route's state as they are to be.
	newDelivery Delivery
	newState    route.State
	// getsFirstRequest means that its write has had no request until now.
	getsFirstRequest bool
	startsFlow       bool
}

func newChange(r *routing, d *decision) *change {
	c := &change{decision: d, routing: r, newDelivery: d.delivery, newState: d.action.State}
	c.startsFlow = d.action.Kind == route.Start
	c.getsFirstRequest = d.draft != nil && (r.retry == nil || d.delivery.unrendered)
	c.newDelivery.Result, c.newDelivery.Detail, c.newDelivery.awaits = Routed, "", d.action.Awaits
	switch {
	case d.action.Kind == route.Wait:
		c.newDelivery.Result, c.newDelivery.Detail = Waiting, d.action.Reason
	case d.action.Kind == route.Skip && d.action.IsStale:
		c.newDelivery.Result, c.newDelivery.Detail = Stale, d.action.Reason
	case d.action.Kind == route.Skip:
		c.newDelivery.Result, c.newDelivery.Detail = Skipped, d.action.Reason
	}
	return c
}

// isChosen reports whether the event is the one that the route delivers for its resource.
func (c *change) isChosen() bool { return c.newState.ChosenEvent == c.facts.Event.ID }

// carryOut stores the writes, deliveries and states of some routings' decisions.
func (in *Inbox) carryOut(tx *db.Tx, batch []*routing) ([]*change, error) {
	var changes []*change
	for _, r := range batch {
		for _, d := range r.decisions {
			changes = append(changes, newChange(r, d))
		}
	}
	if err := in.storeWrites(tx, changes); err != nil {
		return nil, err
	}
	if err := letReplaysPass(tx, changes); err != nil {
		return nil, err
	}
	states, deliveries := map[stateKey]route.State{}, make([]Delivery, len(changes))
	var firstRequests []firstRequest
	for i, c := range changes {
		if c.getsFirstRequest {
			firstRequests = append(firstRequests, firstRequest{event: c.facts.Event, route: c.route, createdAt: c.action.CreatedAt, writeID: c.newDelivery.WriteID})
		}
		if err := c.dropUnusedChoice(tx); err != nil {
			return nil, err
		}
		if c.isChosen() {
			c.newState.WriteID = c.newDelivery.WriteID
		}
		states[c.stateKey()], deliveries[i] = c.newState, c.newDelivery
		tx.OnCommit(func() { in.observeChange(c) })
	}
	if err := saveStates(tx, states); err != nil {
		return nil, err
	}
	if err := saveDeliveries(tx, deliveries); err != nil {
		return nil, err
	}
	if err := in.startFlows(tx, slicesx.Filter(changes, func(c *change) bool { return c.startsFlow })); err != nil {
		return nil, err
	}
	if err := in.markWritesFromBeforeARestore(tx, firstRequests); err != nil {
		return nil, err
	}
	return changes, in.cancelReplacedDeadLetters(tx, changes)
}

// storeWrites makes or revises the write of each change, in order. New writes that follow one another are stored together.
func (in *Inbox) storeWrites(tx *db.Tx, changes []*change) error {
	var together []*change
	for _, c := range changes {
		isRevision := c.delivery.WriteID != 0
		if !isRevision && c.action.Kind != route.Fail {
			if c.draft != nil {
				together = append(together, c)
			}
			continue
		}
		if err := in.storeNewWrites(tx, together...); err != nil {
			return err
		}
		together = nil
		store := in.storeUnrendered
		if isRevision {
			store = in.reviseWrite
		}
		if err := store(tx, c); err != nil {
			return err
		}
	}
	return in.storeNewWrites(tx, together...)
}

func (in *Inbox) storeNewWrites(tx *db.Tx, changes ...*change) error {
	drafts := make([]*outbox.Draft, len(changes))
	for i, c := range changes {
		drafts[i] = c.draft
	}
	ids, err := in.parts.Outbox.EnsureAll(tx, drafts)
	for i, id := range ids {
		changes[i].newDelivery.WriteID = id
	}
	return err
}

func (in *Inbox) storeUnrendered(tx *db.Tx, c *change) (err error) {
	c.newDelivery.unrendered = true
	c.newDelivery.WriteID, err = in.parts.Outbox.StoreUnrendered(tx, c.submission(), c.action.Reason)
	return err
}
