package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// A replay of many events goes a page at a time, and keeps no record of how far it has got. It needs
// none: what it has done is in the events and corrections that it made, which a later comparison takes into account.

// A page ends at whichever of these it reaches first.
const (
	comparedAtOnce      = 100
	comparedBytesAtOnce = 8 << 20
)

// Selection is the stored events of one route that are to be compared or replayed.
type Selection struct {
	Route string
	// Since and Until bound when the events were received. Until is not included, and may be zero.
	Since, Until time.Time
	// Resource, if set, is the one resource whose events count.
	Resource string
	// After and Through bound the events' ids. Both are 0 for the first page.
	After, Through int64
	// MayRead allows the reads of fetch and find whose answers are not stored.
	MayRead bool
	route.ReplayRules
}

// ReplayPage is one page of a plan, or of a replay that has been carried out.
type ReplayPage struct {
	Events []Compared
	// Next selects the rest. It is nil on the last page.
	Next *Selection
}

// Compared is what a route would now make of one event, and what a replay does about that.
type Compared struct {
	EventID         int64
	Topic, Resource string
	Name            string // such as an order's, if the body has one
	Change          route.Change
	Differences     []StepDifference
	Notes           []string
	Remedy          route.Remedy
	// IsPartial means that some of its records are corrected, and others need a person.
	IsPartial   bool
	Corrections []PlannedCorrection
	ReplayID    int64 // once it has been replayed
}

// StepDifference is a difference in the write of one place. The place is the zero value for a route with no steps.
type StepDifference struct {
	flow.Place
	route.Difference
}

// PlannedCorrection is the update of one record.
type PlannedCorrection struct {
	flow.Place
	Target  string
	Request provider.Request
	WriteID int64 // once it has been queued
}

// PlanReplay compares a page of events, and says what ReplayMany would do about each. It stores and
// writes nothing. With a candidate, it uses that config's route in place of the one in force.
func (in *Inbox) PlanReplay(ctx context.Context, selection Selection, candidate *config.Config) (ReplayPage, error) {
	cr, err := in.newComparer(ctx, selection, candidate)
	if err != nil {
		return ReplayPage{}, err
	}
	plans, next, err := cr.planPage(selection)
	return cr.pageOf(plans, next), err
}

// ReplayMany plans a page, and carries that out in one transaction.
func (in *Inbox) ReplayMany(ctx context.Context, selection Selection) (ReplayPage, error) {
	cr, err := in.newComparer(ctx, selection, nil)
	if err != nil {
		return ReplayPage{}, err
	}
	plans, next, err := cr.planPage(selection)
	if err != nil {
		return ReplayPage{}, err
	}
	toDo := slicesx.Filter(plans, func(p *eventPlan) bool { return p.remedy == route.ReplayIt || p.remedy == route.CorrectIt })
	err = writeInChunks(ctx, cr.router, toDo, comparedAtOnce, func(tx *db.Tx, p *eventPlan) error {
		p.refusal = cr.carryOut(tx, p)
		if errors.Is(p.refusal, usererr.ErrConflict) {
			return nil
		}
		return p.refusal
	})
	return cr.pageOf(plans, next), err
}

func (in *Inbox) newComparer(ctx context.Context, s Selection, candidate *config.Config) (*comparer, error) {
	r, rt, err := in.routeToTry(ctx, s.Route, candidate)
	switch {
	case err != nil:
		return nil, err
	case s.Force && r.Deliver == route.Once:
		return nil, usererr.New(usererr.ErrInvalid, "forcing route %s would make a second record of each resource; use --correct to update those that it made, or force one event by its id", r.Name)
	case !s.Until.IsZero() && !s.Since.Before(s.Until):
		return nil, usererr.New(usererr.ErrInvalid, "--since must be before --until")
	}
	return &comparer{ctx: ctx, reader: in.db.Read(ctx), route: r, router: rt, since: s.Since, mayRead: s.MayRead}, nil
}

// eventPlan is a comparison with what is to be done about it.
type eventPlan struct {
	*comparison
	remedy      route.Remedy
	corrections []*correction

	// Each try of the transaction sets these.
	replayID int64
	refusal  error
}

func (cr *comparer) planPage(s Selection) (plans []*eventPlan, next *Selection, err error) {
	if s.Through == 0 { // The replays that this makes lie beyond it.
		s.Through, err = LastEventID(cr.reader)
		if err != nil {
			return nil, nil, err
		}
	}
	events, err := cr.loadPage(s)
	if err != nil {
		return nil, nil, err
	}
	size := 0
	for i := range events {
		s.After = events[i].ID
		c, err := cr.compare(&events[i])
		if err != nil {
			return nil, nil, fmt.Errorf("compare event %d: %w", s.After, err)
		}
		if c == nil {
			events[i].Message.Body = nil
			continue
		}
		plan, err := cr.plan(c, s.ReplayRules)
		if err != nil {
			return nil, nil, fmt.Errorf("plan the replay of event %d: %w", s.After, err)
		}
		plans, size = append(plans, plan), size+c.size()
		if size > comparedBytesAtOnce {
			return plans, &s, nil
		}
	}
	if len(events) < comparedAtOnce {
		return plans, nil, nil
	}
	return plans, &s, nil
}

func (cr *comparer) loadPage(s Selection) ([]Event, error) {
	query, args := selectEvents+`WHERE id > $1 AND id <= $2 AND target || '' = $3 AND duplicate_of = 0 AND received_at >= $4 AND received_at < $5`,
		[]any{s.After, s.Through, cr.router.name, s.Since, cmp.Or(s.Until, whenWoken)}
	if s.Resource != "" {
		resource, isID := cr.route.Kind().ParseID(s.Resource)
		if !isID {
			return nil, usererr.New(usererr.ErrInvalid, "%q is not the id of a %s, which is what route %s delivers", s.Resource, cr.route.Kind().Name(), cr.route.Name)
		}
		query, args = query+` AND resource = $6`, append(args, resource)
	}
	events, err := db.All(cr.reader.Query(query+` ORDER BY id`+db.Limit(comparedAtOnce), args...), (*Event).columns)
	if err != nil {
		return nil, fmt.Errorf("list the events to compare: %w", err)
	}
	return events, nil
}

// size returns about how many bytes of bodies a comparison holds.
func (c *comparison) size() int {
	size := len(c.event.Message.Body) + len(c.input)
	for _, w := range c.writes {
		if w.Request != nil {
			size += len(w.Request.Body)
		}
		if w.sent != nil {
			size += len(w.sent.request.Body)
		}
	}
	return size
}

func (cr *comparer) plan(c *comparison, rules route.ReplayRules) (p *eventPlan, err error) {
	remedy, reason := cr.route.RemedyFor(c.Comparison, rules)
	if reason != "" {
		c.note("%s", reason)
	}
	p = &eventPlan{comparison: c, remedy: remedy}
	if remedy != route.CorrectIt {
		return p, nil
	}
	p.corrections, err = cr.planCorrections(c)
	if len(p.corrections) == 0 {
		p.remedy = route.LeaveIt
	}
	return p, err
}

// carryOut replays or corrects one event. It changes nothing and returns ErrConflict
// if what the plan rests on has changed, as when two people replay at once.
func (cr *comparer) carryOut(tx *db.Tx, p *eventPlan) error {
	replays, err := replayIDsOf(tx.Reader, p.event)
	if err != nil {
		return err
	}
	var isKept bool
	if err := tx.Query(`SELECT NOT erase FROM events WHERE id = $1`, p.event.ID).Scan(&isKept); db.Optional(err) != nil {
		return fmt.Errorf("read event %d: %w", p.event.ID, err)
	}
	switch {
	case !isKept:
		return usererr.New(usererr.ErrConflict, "it has been removed, or is to be erased")
	case slices.ContainsFunc(replays, func(id int64) bool { return id > p.newestID }):
		return usererr.New(usererr.ErrConflict, "it has been replayed meanwhile")
	case p.remedy == route.ReplayIt:
		if err := cr.checkIsNewestState(tx.Reader, p.comparison); err != nil {
			return err
		}
		p.replayID, err = cr.router.inbox.ReplayIn(tx, p.event.ID, ReplayOptions{Route: cr.route.Name})
		return err
	}
	for _, planned := range p.corrections {
		if err := cr.checkIsCurrent(tx.Reader, planned); err != nil {
			return err
		}
	}
	for _, planned := range p.corrections {
		if err := cr.storeCorrection(tx, p.comparison, planned); err != nil {
			return err
		}
	}
	return nil
}

// checkIsNewestState returns ErrConflict if a latest route of a REST source has taken a newer state since a comparison, or is about to.
// Such a source's states may have one time or none. The route then goes by their order, in which a replay comes last.
func (cr *comparer) checkIsNewestState(r db.Reader, c *comparison) error {
	if cr.route.Deliver != route.Latest || !cr.route.HasRESTSource {
		return nil
	}
	state, err := loadState(r, stateKey{cr.route.ID, c.event.Resource})
	if err != nil {
		return err
	}
	var hasUnrouted bool
	err = r.Query(`SELECT EXISTS (SELECT 1 FROM events WHERE order_key = $1 AND id > $2 AND target = $3 AND resource = $4 AND due_at + 0 > 0 AND source <> 'replay')`,
		c.event.OrderKey, c.firstID, c.event.Target, c.event.Resource).Scan(&hasUnrouted)
	if err != nil {
		return fmt.Errorf("look for newer states of %s: %w", c.event.Resource, err)
	}
	if hasUnrouted || state.ChosenEvent != c.state.ChosenEvent {
		return usererr.New(usererr.ErrConflict, "a newer state of it has arrived; repeat the command")
	}
	return nil
}

func (cr *comparer) pageOf(plans []*eventPlan, next *Selection) ReplayPage {
	page := ReplayPage{Next: next}
	shown := func(place flow.Place) flow.Place {
		if place == onlyPlace && len(cr.route.Steps) == 0 {
			return flow.Place{}
		}
		return place
	}
	for _, p := range plans {
		if p.refusal != nil {
			p.remedy, p.corrections, p.replayID = route.LeaveIt, nil, 0
			p.note("%v", p.refusal)
		}
		e := Compared{
			EventID: p.firstID, Topic: p.delivery.Topic, Resource: p.event.Resource, Name: flow.DocumentNumber(p.event.Message.Body), Change: p.Change,
			Notes: p.notes, Remedy: p.remedy, ReplayID: p.replayID,
			IsPartial: p.remedy == route.CorrectIt && (len(p.corrections) < len(p.writes) || p.isPartlyUnknown),
		}
		for _, w := range p.writes {
			for _, difference := range w.differences {
				e.Differences = append(e.Differences, StepDifference{shown(w.Place), difference})
			}
		}
		for _, c := range p.corrections {
			e.Corrections = append(e.Corrections, PlannedCorrection{Place: shown(c.Place), Target: c.Target, Request: c.draft.Plan().Request, WriteID: c.writeID})
		}
		page.Events = append(page.Events, e)
	}
	return page
}
