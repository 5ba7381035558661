package inbox

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// This file gathers the facts for some events, and has their routes decide. That happens outside any
// transaction, since a route's jq may be slow. The commit checks that the facts still hold.

// routing is what is to be done about one event.
type routing struct {
	router *router
	event  *Event
	// hold is set if the event is only to be held. Otherwise its decisions are carried out.
	hold      hold
	decisions []*decision
	// keyHasHeld means that an event of its order key, which may be this one, is held.
	keyHasHeld bool
	// retry is set if a person has asked for one delivery's dead letter to be made afresh.
	retry *outbox.Retry

	// isOutdated is set by the commit if a fact has changed, and nothing was stored.
	isOutdated bool
}

// decision is what one route makes of one event.
type decision struct {
	route    *route.Route
	delivery Delivery // as it was before
	facts    route.Facts
	parent   string // the resource whose state is facts.Parent, if any
	// isReading means that a read for it has been asked for, and has no answer yet.
	isReading bool

	action route.Action
	draft  *outbox.Draft // for the action Write
}

func newDecision(r *route.Route, e *Event, d Delivery) *decision {
	return &decision{route: r, delivery: d, facts: route.Facts{Event: &e.Event, Topic: d.Topic, WriteID: d.WriteID}}
}

func (d *decision) stateKey() stateKey { return stateKey{d.route.ID, d.facts.Event.Resource} }

func (d *decision) parentKey() stateKey { return stateKey{d.route.ParentRoute.ID, d.parent} }

// decide gives each routing a decision for each of its event's open deliveries. If one of those needs a read, the event is held for that.
func (rt *router) decide(reader db.Reader, routings []*routing) error {
	if err := rt.findOpenDeliveries(reader, routings); err != nil {
		return err
	}
	routings = slicesx.Filter(routings, func(r *routing) bool { return len(r.decisions) > 0 })
	events := make([]*Event, len(routings))
	for i, r := range routings {
		events[i] = r.event
	}
	if err := loadMessages(reader, events); err != nil {
		return err
	}
	if err := loadReads(reader, slicesx.Filter(routings, func(r *routing) bool { return r.event.hold != notHeld })); err != nil {
		return err
	}
	if err := rt.loadStatesAndDecide(reader, routings); err != nil {
		return err
	}
	for _, r := range routings {
		if slices.ContainsFunc(r.decisions, (*decision).needsRead) {
			r.hold = forRead
		}
	}
	return nil
}

// delivers reports whether the decision makes a write, or starts a flow.
func (d *decision) delivers() bool { return d.draft != nil || d.action.Kind == route.Start }

func (d *decision) needsRead() bool { return d.action.Kind == route.Read }

func (rt *router) findOpenDeliveries(reader db.Reader, routings []*routing) error {
	stored, err := loadStoredDeliveries(reader, routings)
	if err != nil {
		return err
	}
	for _, r := range routings {
		deliveries := stored[r.event.ID]
		if r.event.isNew() {
			deliveries = rt.newDeliveries(r.event)
		}
		for _, candidate := range rt.routes { // This order puts each parent before its follow-ups.
			if i := slices.IndexFunc(deliveries, func(d Delivery) bool { return d.Route == candidate.ID && d.isOpen() }); i >= 0 {
				r.decisions = append(r.decisions, newDecision(candidate, r.event, deliveries[i]))
			}
		}
	}
	return nil
}

// loadStatesAndDecide makes decisions whose events' messages, and any answers to reads, have been loaded.
func (rt *router) loadStatesAndDecide(reader db.Reader, routings []*routing) error {
	var decisions []*decision
	var stateKeys []stateKey
	var resourceKeys []resourceKey
	for _, r := range routings {
		decisions, resourceKeys = append(decisions, r.decisions...), append(resourceKeys, r.event.resourceKey())
		for _, d := range r.decisions {
			stateKeys = append(stateKeys, d.stateKey())
		}
	}
	states, err := loadStates(reader, stateKeys...)
	if err != nil {
		return err
	}
	resources, err := loadResources(reader, resourceKeys...)
	if err != nil {
		return err
	}
	for _, r := range routings {
		for _, d := range r.decisions {
			d.facts.Now, d.facts.State, d.facts.Resource = time.Now(), states[d.stateKey()], resources[r.event.resourceKey()]
		}
	}

	followUps := slicesx.Filter(decisions, func(d *decision) bool { return d.route.ParentRoute != nil })
	inParallel(followUps, func(d *decision) { d.parent = d.route.ParentOf(d.facts) })
	var parentKeys []stateKey
	for _, d := range followUps {
		parentKeys = append(parentKeys, d.parentKey())
	}
	parents, err := loadStates(reader, parentKeys...)
	if err != nil {
		return err
	}
	for _, d := range followUps {
		d.facts.Parent = parents[d.parentKey()]
	}
	inParallel(decisions, rt.act)
	return nil
}

// act has the route decide, and prepares the write that it asks for.
func (rt *router) act(d *decision) {
	d.action, d.draft = d.route.Decide(d.facts), nil
	if d.action.Kind != route.Write {
		return
	}
	submission := d.submission()
	submission.Request = d.action.Request
	draft, err := rt.inbox.parts.Outbox.Prepare(submission)
	if err != nil {
		d.action = d.route.FailAsInvalid(d.action, err)
		return
	}
	d.draft = draft
}

// submission returns the decision's write, with no request but its subject.
func (d *decision) submission() outbox.Submission {
	e := d.facts.Event
	s := outbox.Submission{
		Target: d.route.To, Key: outbox.OwnKey(d.action.Cause...), Origin: d.route.Origin(),
		Request: provider.Request{Subject: e.Resource}, OrderKey: outbox.Unordered, Blocking: true,
	}
	if d.action.IsOrdered {
		s.OrderKey = e.OrderKey
	}
	return s
}

// inParallel spreads decisions over the processors.
func inParallel(decisions []*decision, do func(*decision)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(decisions)) {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(decisions)); i = next.Add(1) {
				do(decisions[i-1])
			}
		})
	}
	workers.Wait()
}
