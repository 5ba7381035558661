package dashboard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

// maxFindingsAndRows is how many findings and rows of a resource, and how many events of each of its shipments, are looked at.
const maxFindingsAndRows = 10

// timelineView is the page that shows what has happened to one resource.
type timelineView struct {
	resourceRef
	StatusLines []statusLine
	Waits       map[int64]string // why each queued write has not been sent
	Entries     []timelineEntry
	// Each of these is set if there are older ones than the timeline shows.
	MoreEvents, MoreWrites bool
}

// timelineEntry is one entry of a timeline. Exactly one of its pointers is set.
type timelineEntry struct {
	At       time.Time
	Marked   bool // the search matched it
	Event    *routedEvent
	Write    *writeHistory
	Finding  *reconcile.FindingInRun
	Row      *run.RowInRun
	Adoption *inbox.AdoptionChange
}

func (d *Dashboard) timeline(v *pageRequest) (*page, error) {
	ctx, s := v.Context(), timelineView{resourceRef: resourceRef{v.FormValue("target"), v.FormValue("resource")}}
	if s.Target == "" || s.Resource == "" {
		return &page{redirect: "/search"}, nil
	}
	if err := d.loadTimeline(ctx, &s, v.number("event"), v.number("write")); err != nil {
		return nil, err
	}
	if len(s.Entries) == 0 {
		return nil, usererr.New(usererr.ErrNotFound, "nothing is stored about that resource")
	}
	slices.SortStableFunc(s.Entries, func(a, b timelineEntry) int { return a.At.Compare(b.At) })
	destinations, err := d.loadDestinations(ctx, &s)
	if err != nil {
		return nil, err
	}
	s.StatusLines, s.Waits = statusLines(s.Entries, destinations), map[int64]string{}
	for _, to := range destinations {
		for _, w := range to.Writes {
			s.Waits[w.ID] = w.Wait
		}
	}
	title, err := d.titleOf(ctx, s.resourceRef)
	return &page{template: "timeline", Title: title, Live: true, Data: s}, err
}

// loadTimeline loads a timeline's entries. They include the marked event and the marked write however old those are. An
// id of 0 marks nothing.
func (d *Dashboard) loadTimeline(ctx context.Context, s *timelineView, markedEvent, markedWrite int64) error {
	events, eventsErr := d.Inbox.NewestOfOrderKey(ctx, s.Target, s.Resource, 0, pageSize)
	direct, writesErr := d.Reports.Newest(ctx, report.Scope{Target: s.Target, Subject: s.Resource}, 0, pageSize)
	if err := errors.Join(eventsErr, writesErr); err != nil {
		return err
	}
	s.MoreEvents, s.MoreWrites = len(events) == pageSize, len(direct) == pageSize
	if s.MoreEvents {
		older, err := d.olderEvents(ctx, s.resourceRef, events[pageSize-1].ID, markedEvent)
		if err != nil {
			return err
		}
		events = append(events, older...)
	}

	shipments, err := d.Inbox.NewestShipmentEvents(ctx, s.Target, s.Resource, maxFindingsAndRows)
	if err != nil {
		return err
	}
	events = append(events, shipments...)
	states, err := d.loadWriteStates(ctx, events...)
	if err != nil {
		return err
	}

	writes, resources := map[int64]bool{markedWrite: true}, map[string]bool{s.Resource: true}
	for _, w := range direct {
		writes[w.ID] = true
	}
	for _, e := range slices.Backward(events) {
		deliveries, err := d.Inbox.Deliveries(ctx, e.ID)
		if err != nil {
			return err
		}
		for _, delivery := range deliveries {
			writes[delivery.WriteID] = true
			if delivery.Flow == nil {
				continue
			}
			for _, step := range delivery.Flow.Steps {
				writes[step.WriteID] = true
			}
		}
		resources[e.Resource] = true
		s.Entries = append(s.Entries, timelineEntry{At: e.ReceivedAt, Marked: e.ID == markedEvent, Event: &routedEvent{e, deliveries, states}})
	}
	return errors.Join(d.addFindings(ctx, s, resources), d.addAdoptions(ctx, s, resources), d.addSyncRows(ctx, s, writes), d.addWrites(ctx, s, writes, markedWrite))
}

// olderEvents returns the events with ids below before that a timeline shows all the same: those that a route has not
// finished with, and the marked one.
func (d *Dashboard) olderEvents(ctx context.Context, at resourceRef, before, marked int64) ([]inbox.Event, error) {
	older, err := d.Inbox.UnfinishedOfOrderKey(ctx, at.Target, at.Resource, maxFindingsAndRows)
	older = slices.DeleteFunc(older, func(e inbox.Event) bool { return e.ID >= before || e.ID == marked })
	if err != nil || marked == 0 || marked >= before {
		return older, err
	}
	found, err := d.Inbox.NewestOfOrderKey(ctx, at.Target, at.Resource, marked+1, 1)
	return append(older, found...), err
}

// addFindings adds reconciliation's findings to a timeline. Of a finding that every run repeats, it adds only the
// newest.
func (d *Dashboard) addFindings(ctx context.Context, s *timelineView, resources map[string]bool) error {
	var shown []reconcile.Finding
	for _, resource := range slices.Sorted(maps.Keys(resources)) {
		findings, err := d.Reconciler.FindingsAbout(ctx, resource, maxFindingsAndRows)
		if err != nil {
			return err
		}
		for _, f := range findings {
			same := reconcile.Finding{Kind: f.Kind, Resource: f.Resource, Route: f.Route, EventID: f.EventID}
			if f.Target == s.Target && !slices.Contains(shown, same) {
				// A finding goes in front, since it came before its repair even if both have the same time.
				shown, s.Entries = append(shown, same), slices.Insert(s.Entries, 0, timelineEntry{At: f.At, Finding: &f})
			}
		}
	}
	return nil
}

// addAdoptions adds to a timeline who last said that a destination has one of its resources, or took that back.
func (d *Dashboard) addAdoptions(ctx context.Context, s *timelineView, resources map[string]bool) error {
	for _, resource := range slices.Sorted(maps.Keys(resources)) {
		changes, err := d.Inbox.AdoptionChanges(ctx, s.Target, resource)
		if err != nil {
			return err
		}
		for _, change := range changes {
			s.Entries = append(s.Entries, timelineEntry{At: change.At, Adoption: &change})
		}
	}
	return nil
}

// addSyncRows adds the rows of syncs to a timeline, and adds the ids of their writes to writes.
func (d *Dashboard) addSyncRows(ctx context.Context, s *timelineView, writes map[int64]bool) error {
	rows, err := d.Runner.RowsAbout(ctx, s.Target, s.Resource, maxFindingsAndRows)
	for _, row := range rows {
		s.Entries = append(s.Entries, timelineEntry{At: row.At, Row: &row})
		for _, id := range row.Writes {
			writes[id] = true
		}
	}
	return err
}

func (d *Dashboard) addWrites(ctx context.Context, s *timelineView, ids map[int64]bool, marked int64) error {
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		w, err := outbox.Load(d.DB.Read(ctx), id)
		if errors.Is(err, usererr.ErrNotFound) { // the id is 0, or the write was pruned
			continue
		}
		if err != nil {
			return err
		}
		j, err := d.loadWriteHistory(ctx, w, briefHistory)
		if err != nil {
			return err
		}
		s.Entries = append(s.Entries, timelineEntry{At: w.AcceptedAt, Marked: id == marked, Write: j})
	}
	return nil
}
