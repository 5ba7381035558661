package inbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// This file stores the records that a source.Reporter reports, by webhook or by poll. A pointer's records come here once
// pointers.go has read them. What cannot be read is stored as an event with a problem, which each route turns into a dead letter.
//
// The table reported_records has digests of each record's recent states, so that a list
// which is read again makes events only of what has changed.

// report is some records that are stored together.
type report struct {
	router *router
	via    route.Via
	events []source.Event
	// wasRequested means that Waybill asked for the records. An unchanged one then leaves no trace, whereas one that was sent is a duplicate.
	wasRequested bool
	// sharedIDs is the resources of which a poll shows several rows at once. One of those after another is no change.
	sharedIDs map[string]bool

	// These two are set when it is stored.
	stored []*Event
	// earliestChange is the earliest time of a record that is newer than all that was known of it, or zero.
	earliestChange time.Time
}

// ReceivePolled stores an event for each of a poll's records that has changed. It returns the earliest
// time of a record that is newer than all that was known of it, or zero if there is none.
func (in *Inbox) ReceivePolled(ctx context.Context, sourceName string, events []source.Event) (earliestChange time.Time, err error) {
	rt, err := in.routerOf(sourceName)
	if err != nil {
		return earliestChange, err
	}
	r := &report{router: rt, via: route.Poll, events: events, wasRequested: true, sharedIDs: markRepeatedIDs(events)}
	err = in.reports.Store(ctx, r)
	return r.earliestChange, err
}

// HasRouteFor reports whether a route listens to one of a source's polls.
func (in *Inbox) HasRouteFor(sourceName, poll string) bool {
	rt := in.routers.Get(sourceName)
	return rt != nil && rt.listensTo(poll)
}

func (rt *router) listensTo(topic string) bool {
	return slices.ContainsFunc(rt.routes, func(r *route.Route) bool { return r.Listens(topic, source.Identity{Whole: true}) })
}

// markRepeatedIDs gives a problem to each row that has the id and the time of an earlier row, but other content.
// The id then probably does not name one record, and a once route would drop the row unseen. It returns those rows' resources.
func markRepeatedIDs(rows []source.Event) (shared map[string]bool) {
	type version struct {
		resource  string
		changedAt int64
	}
	first, shared := map[version]*source.Event{}, map[string]bool{}
	for i := range rows {
		e := &rows[i]
		v := version{resource: e.Resource}
		if !e.IsUntimed {
			v.changedAt = e.ChangedAt.UnixNano()
		}
		if first[v] == nil {
			first[v] = e
		} else if digest := stateDigest(*e); e.Problem == "" && !bytes.Equal(digest, stateDigest(*first[v])) {
			shared[e.Resource] = true
			e.Problem = "the list has two different rows for " + e.Resource + ", and no time tells them apart; have id give each row its own"
			e.Resource = fmt.Sprintf("%s/repeated-%x", e.Kind, digest)
		}
	}
	return shared
}

// lockRecords keeps two transactions from both taking one state of a source's record for news.
func lockRecords(tx *db.Tx, reports ...*report) error {
	names := make([]string, len(reports))
	for i, r := range reports {
		names[i] = "records " + r.router.name
	}
	return tx.Lock(names...)
}

func (in *Inbox) storeReports(tx *db.Tx, batch []*report) error {
	if err := lockRecords(tx, batch...); err != nil {
		return err
	}
	for _, r := range batch {
		r.stored, r.earliestChange = nil, time.Time{}
		// A second state of one record is compared with the first, so it waits until that is stored.
		for remaining := r.events; len(remaining) > 0; {
			n := countDistinct(remaining)
			if err := in.storeDistinct(tx, r, remaining[:n]); err != nil {
				return err
			}
			remaining = remaining[n:]
		}
	}
	return nil
}

// countDistinct returns how many events come before the first that shares its resource with an earlier one.
func countDistinct(events []source.Event) int {
	seen := map[string]bool{}
	for _, e := range events {
		if seen[e.Resource] {
			break
		}
		seen[e.Resource] = true
	}
	return len(seen)
}

// storeDistinct stores some of a report's events, each of a different resource.
func (in *Inbox) storeDistinct(tx *db.Tx, r *report, reported []source.Event) error {
	rt := r.router
	known, err := loadReportedRecords(tx.Reader, rt.name, reported)
	if err != nil {
		return err
	}
	var receptions []*reception
	digests := map[*Event][]byte{}
	for _, event := range reported {
		before, digest := known[event.Resource], stateDigest(event)
		isKnown := before.isRepeat(event, digest) || r.sharedIDs[event.Resource] && before.hadRecently(digest)
		if isKnown && r.wasRequested {
			continue
		}
		e := &Event{Target: rt.name, Event: route.Event{Event: event, Via: r.via, ReceivedAt: time.Now()}}
		// The keys of writes are made of this id, so it differs each time that a record returns to one state.
		e.WebhookID = cmp.Or(e.WebhookID, fmt.Sprintf("%.12x-%d", sha256.Sum256(append([]byte(e.Resource), digest...)), before.events+1))
		e.OrderKey = rt.nameInKeys() + ":" + e.Resource
		e.prepareToStore()
		received := &reception{router: rt, event: e}
		if isKnown {
			received.repeats = before.eventID
		}
		receptions, digests[e], r.stored = append(receptions, received), digest, append(r.stored, e)
		if isNews := !e.IsUntimed && e.ChangedAt.After(before.changedAt); isNews && (r.earliestChange.IsZero() || e.ChangedAt.Before(r.earliestChange)) {
			r.earliestChange = e.ChangedAt
		}
	}
	if err := in.storeReceptions(tx, receptions); err != nil {
		return err
	}

	var records []reportedRecord
	var pointers []*Event
	for _, received := range receptions {
		switch e := received.event; {
		case e.DuplicateOf != 0:
		case e.BodyKind == source.Pointer:
			pointers = append(pointers, e)
		default:
			record := known[e.Resource]
			record.resource = e.Resource
			record.events++
			// A state that no route has taken stays new, so that a poll brings it again once a route listens.
			if e.Topic == source.UnknownTopic || rt.listensTo(e.Topic) {
				record.remember(e, digests[e])
			}
			records = append(records, record)
		}
	}
	if err := rt.requestFollowing(tx, pointers); err != nil {
		return err
	}
	return saveReportedRecords(tx, rt.name, records)
}

// nameInKeys returns the name that the source had when its oldest route first ran, so that order keys outlast a rename.
func (rt *router) nameInKeys() string {
	renamed := slicesx.Filter(rt.routes, func(r *route.Route) bool { return r.SourceInKeys != "" })
	if len(renamed) == 0 {
		return rt.name
	}
	return slices.MinFunc(renamed, func(a, b *route.Route) int { return a.FirstRanAt.Compare(b.FirstRanAt) }).SourceInKeys
}
