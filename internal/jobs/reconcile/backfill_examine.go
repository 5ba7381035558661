package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
)

// item is one resource for one route, with what the backfill has chosen to do about it.
type item struct {
	route    *route.Route
	record   source.Record
	topic    string // empty if the record's state implies none of the route's
	standing inbox.Standing
	sighting sighting
	choice   choice
	reason   string
	// goesWithParent means that the route would send it by its own rules, once its parent is there.
	goesWithParent bool
}

// examineFamily chooses for one record and those that belong to it, such as an order with its refunds, for each route.
func (b *backfill) examineFamily(ctx context.Context, records []source.Record) (items []*item, err error) {
	for i, r := range b.routes {
		for _, record := range records {
			if record.Kind != r.Kind().Name() && len(r.TopicsOf(record)) == 0 {
				continue
			}
			if i == 0 && !b.isInPeriod(record) || i > 0 && itemOf(items, r.After, r.ParentOfRecord(record)) == nil {
				continue
			}
			it, err := b.examineItem(ctx, r, record, items)
			if err != nil {
				return nil, err
			}
			items = append(items, it)
		}
	}
	leaveIfAdoptingWouldSend(items)
	return items, nil
}

func itemOf(items []*item, routeName, resource string) *item {
	if i := slices.IndexFunc(items, func(it *item) bool { return it.route.Name == routeName && it.record.Resource == resource }); i >= 0 {
		return items[i]
	}
	return nil
}

// leaveIfAdoptingWouldSend leaves a whole family alone if adopting its parent would set off a follow-up that must not go unasked.
func leaveIfAdoptingWouldSend(items []*item) {
	i := slices.IndexFunc(items, func(it *item) bool { return it.choice == toLeave && it.goesWithParent })
	if i < 0 || !slices.ContainsFunc(items[:i], func(it *item) bool { return it.choice == toAdopt }) {
		return
	}
	for _, it := range items {
		switch it.choice {
		case toAdopt, toSend:
			it.choice, it.reason = toLeave, "it waits until route "+items[i].route.Name+" is settled, which adopting would set off"
		case toAwait:
			it.choice = toIgnore
		}
	}
}

func (b *backfill) examineItem(ctx context.Context, r *route.Route, record source.Record, earlier []*item) (it *item, err error) {
	it = &item{route: r, record: record}
	it.standing, err = inbox.StandingOf(b.DB.Read(ctx), r, record.Resource)
	if err != nil {
		return nil, err
	}
	facts := choiceFacts{unseen: b.Unseen}
	it.topic, facts.isTaken = topicToSend(r, record, it.standing)
	facts.isAdopted = r.Deliver == route.Once && it.standing.ChosenEvent == route.Adopted
	if parent := itemOf(earlier, r.After, parentOfRecord(r, record)); parent != nil && parent.choice == toSend && parent.route.Deliver == route.Once {
		facts.parent = parentIsNew
	}
	if !facts.isTaken {
		if err := b.gatherFacts(ctx, it, &facts, earlier); err != nil {
			return nil, err
		}
	}
	it.sighting = facts.sighting
	it.choice, it.reason = choose(facts)
	return it, nil
}

// parentOfRecord returns the resource that a record follows, or "" if the route is no follow-up.
func parentOfRecord(r *route.Route, record source.Record) string {
	if r.ParentRoute == nil {
		return ""
	}
	return r.ParentOfRecord(record)
}

// topicToSend returns the topic under which a route would be given a record, and whether the route has the record in hand already.
func topicToSend(r *route.Route, record source.Record, standing inbox.Standing) (topic string, isTaken bool) {
	topics := r.TopicsOf(record)
	if r.Deliver == route.Latest {
		need, isMissed := r.Missed(route.RecordFacts{Now: time.Now(), Record: record, State: standing.State, Backfill: true})
		return need.Topic, !isMissed && len(topics) > 0
	}
	if len(topics) > 0 {
		topic = topics[0]
	}
	return topic, standing.Arrived || standing.ChosenEvent != 0 && !standing.AwaitsParent
}

// gatherFacts makes the reads that the choice for an item needs.
func (b *backfill) gatherFacts(ctx context.Context, it *item, facts *choiceFacts, earlier []*item) (err error) {
	r, record := it.route, it.record
	isFollowUp, trial := r.ParentRoute != nil, &inbox.Trial{}
	if it.topic != "" || !isFollowUp {
		trial, err = b.try(ctx, r, record, cmp.Or(it.topic, r.Topics[0]))
		if err != nil {
			return err
		}
	}
	if it.topic != "" && !slices.Contains(record.Topics, it.topic) && r.Fetch == "" {
		trial.Problem = needsFetch
	}
	facts.isDue = it.topic != "" && trial.Passes

	var parent plannedParent
	if isFollowUp {
		resource := cmp.Or(trial.Parent, r.ParentOfRecord(record))
		parent, err = b.parentOf(ctx, r, resource, earlier)
		if err != nil {
			return err
		}
		isNewerThanRoute := resource != record.Resource && !r.FirstRanAt.IsZero() && record.CreatedAt.After(r.FirstRanAt)
		facts.parent, facts.sendsEvenIfUnseen = parent.standing, isNewerThanRoute || it.standing.IsBackfilled || r.Deliver == route.Latest
		it.goesWithParent = it.standing.AwaitsParent || !r.IsTooOld(record, it.standing.State, route.State{}, time.Now())
	}

	switch {
	case isFollowUp && (!facts.isDue || parent.standing >= parentUnwanted):
		// What has not happened cannot have been keyed in, and without its parent it cannot be looked for.
	case !facts.isDue && (r.Deliver == route.Latest || len(checksOf(r)) == 0):
		// The route makes no look, so it does not matter whether it could make a request of this state.
	case r.Deliver == route.Latest || parent.isToCome && r.UsesParent():
		// Sending a state again makes no second record. Nor can there be one under a parent that has no id yet.
		facts.sighting.problem = trial.Problem
	default:
		facts.sighting, err = b.lookFor(ctx, r, record.Resource, trial, parent.value)
	}
	return err
}

// plannedParent is a follow-up's parent, as it will be once the backfill has dealt with it.
type plannedParent struct {
	standing parentStanding
	value    json.RawMessage // of $parent
	isToCome bool
}

func (b *backfill) parentOf(ctx context.Context, r *route.Route, resource string, earlier []*item) (parent plannedParent, err error) {
	if planned := itemOf(earlier, r.After, resource); planned != nil {
		switch planned.choice {
		case toSend:
			return plannedParent{standing: parentIsNew, isToCome: true}, nil
		case toAdopt:
			return plannedParent{standing: parentIsKeyed, value: planned.sighting.remembered}, nil
		case toAwait, toIgnore:
			return plannedParent{standing: parentUnwanted}, nil
		case toLeave:
			return plannedParent{standing: parentMissing}, nil
		}
	}
	stored, err := inbox.StandingOf(b.DB.Read(ctx), r.ParentRoute, resource)
	parent = plannedParent{standing: parentIsKeyed, isToCome: !stored.Arrived}
	if stored.Remembered != "" {
		parent.value = json.RawMessage(stored.Remembered)
	}
	switch {
	case stored.IsFilteredOut && !stored.Arrived:
		parent.standing = parentUnwanted
	case stored.ChosenEvent == 0:
		parent.standing = parentMissing
	case !stored.Arrived || r.OwnsParent(stored.State) && !r.FirstRanAt.IsZero():
		parent.standing = parentIsOwn
	}
	return parent, err
}
