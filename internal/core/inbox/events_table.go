package inbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/search"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/term"
)

// Outcome is what became of an event, or what one route made of it.
type Outcome string

// The outcomes.
const (
	Pending   Outcome = "pending"
	Routed    Outcome = "routed"
	Duplicate Outcome = "duplicate"
	Stale     Outcome = "stale"
	NoRoute   Outcome = "no_route" // none listens, or none wanted it

	// These two are only for a Delivery.
	Waiting Outcome = "waiting" // for its parent
	Skipped Outcome = "skipped"
)

// Outcomes lists what an event's outcome can be.
var Outcomes = []Outcome{Pending, Routed, Duplicate, Stale, NoRoute}

// An event's due_at is when routing next has work on it, or zero if it has none. These two are not times to wait for.
var (
	// atOnce is for work that need not wait. All such work sorts by id.
	atOnce = time.UnixMicro(1)
	// whenWoken is for an event that is held until a read or an earlier event has finished.
	whenWoken = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Event is a verified webhook, or something that stands in for one.
type Event struct {
	route.Event
	Target      string // its source
	DuplicateOf int64
	Outcome     Outcome

	runID int64 // of the run that made it, if one did
	hold  hold
	// The rest are set only for an event that is about to be stored.
	digest []byte
	terms  []string
	header string // the header of its message, as JSON
	// hasNoRoute means that routing would have nothing to do for it, so it is stored as handled.
	hasNoRoute bool
}

const eventColumns = `
	id, target, source, topic, webhook_id, event_id, duplicate_of, received_at, kind, resource, order_key, customer,
	changed_at, created_at, deleted, whole, forced, outcome, erased, source_is_gone, hold, body_kind, problem, untimed`

const selectEvents = `SELECT ` + eventColumns + ` FROM events `

func (e *Event) columns() []any {
	return []any{
		&e.ID, &e.Target, &e.Via, &e.Topic, &e.WebhookID, &e.EventID, &e.DuplicateOf, &e.ReceivedAt, &e.Kind, &e.Resource, &e.OrderKey, &e.Customer,
		&e.ChangedAt, &e.CreatedAt, &e.Deleted, &e.Whole, &e.Forced, &e.Outcome, &e.Erased, &e.SourceIsGone, &e.hold,
		&e.BodyKind, &e.Problem, &e.IsUntimed,
	}
}

// isNew reports whether the event is one from its source that no route has decided on. Its deliveries are not stored until then.
func (e *Event) isNew() bool { return e.isFromSource() && e.Outcome == Pending }

// isFromSource reports whether the event is for every route that listens, unlike one that Waybill has made for certain routes.
func (e *Event) isFromSource() bool { return e.Via == route.Webhook || e.Via == route.Poll }

// loadEvent returns an event with its message, if it has one.
func loadEvent(r db.Reader, id int64) (*Event, error) {
	var e Event
	err := r.Query(selectEvents+`WHERE id = $1`, id).Scan(e.columns()...)
	if errors.Is(err, db.ErrNoRows) {
		return nil, usererr.New(usererr.ErrNotFound, "there is no event %d", id)
	} else if err != nil {
		return nil, fmt.Errorf("read event %d: %w", id, err)
	}
	return &e, loadMessages(r, []*Event{&e})
}

// loadOriginal is loadEvent, except that for a duplicate it returns the event that came first.
func loadOriginal(r db.Reader, id int64) (*Event, error) {
	e, err := loadEvent(r, id)
	if err != nil || e.DuplicateOf == 0 {
		return e, err
	}
	return loadEvent(r, e.DuplicateOf)
}

// loadMessages gives each event its message. A duplicate has none, and nor has an event that has been erased.
func loadMessages(r db.Reader, events []*Event) error {
	stored, err := db.All(r.QueryEach(`SELECT event_id, header, body FROM payloads WHERE event_id = $1`, db.Values(eventIDs(events))),
		func(e *route.Event) []any { return []any{&e.ID, db.JSON{Of: &e.Message.Header}, &e.Message.Body} })
	if err != nil {
		return fmt.Errorf("read the bodies of events: %w", err)
	}
	byID := make(map[int64]*route.Event, len(stored))
	for i := range stored {
		byID[stored[i].ID] = &stored[i]
	}
	for _, e := range events {
		if found := byID[e.ID]; found != nil {
			e.Message = found.Message
		} else if e.DuplicateOf == 0 {
			e.Erased = true // That may have happened since the event itself was read.
		}
	}
	return nil
}

func eventIDs(events []*Event) []int64 {
	ids := make([]int64, len(events))
	for i, e := range events {
		ids[i] = e.ID
	}
	return ids
}

// duplicateMarkers is what makes an event unique in the two indexes that catch duplicates.
type duplicateMarkers struct{ target, webhookID, digest string }

// insertEvents stores events that have been through prepareToStore, with their messages, and gives each its id. It leaves
// out any whose duplicate markers are taken, and returns those with no id.
func (in *Inbox) insertEvents(tx *db.Tx, events []*Event) (repeats []*Event, err error) {
	unnumbered := map[duplicateMarkers][]*Event{}
	rows := db.RowsOf(events, func(e *Event) []any {
		markers := duplicateMarkers{e.Target, db.Shorten(e.WebhookID), string(e.digest)}
		unnumbered[markers] = append(unnumbered[markers], e)
		var dueAt time.Time
		e.ID = 0
		switch {
		case e.DuplicateOf != 0:
			e.Outcome = Duplicate
		case e.hasNoRoute:
			e.Outcome = NoRoute
		default:
			e.Outcome, dueAt = Pending, atOnce
		}
		return []any{
			e.Target, e.Via, e.Topic, e.WebhookID, e.EventID, e.digest, e.DuplicateOf, e.ReceivedAt, e.Kind, e.Resource,
			e.OrderKey, e.Customer, e.ChangedAt, e.CreatedAt, e.Deleted, e.Whole, e.Forced, e.Outcome, dueAt, e.runID,
			e.BodyKind, e.Problem, e.IsUntimed,
		}
	})
	type insertedEvent struct {
		id                int64
		target, webhookID string
		digest            []byte
	}
	inserted, err := db.All(tx.QueryEach(`
		INSERT INTO events (target, source, topic, webhook_id, event_id, digest, duplicate_of, received_at, kind, resource,
		                    order_key, customer, changed_at, created_at, deleted, whole, forced, outcome, due_at, run_id, body_kind, problem, untimed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)
		ON CONFLICT DO NOTHING
		RETURNING id, target, webhook_id, digest`, rows), func(e *insertedEvent) []any { return []any{&e.id, &e.target, &e.webhookID, &e.digest} })
	if err != nil {
		return nil, fmt.Errorf("store events: %w", err)
	}
	slices.SortFunc(inserted, func(a, b insertedEvent) int { return cmp.Compare(a.id, b.id) })
	for _, row := range inserted {
		markers := duplicateMarkers{row.target, row.webhookID, string(row.digest)}
		unnumbered[markers][0].ID, unnumbered[markers] = row.id, unnumbered[markers][1:]
	}

	var payloads db.Rows
	var terms []search.Entry
	for _, e := range events {
		switch {
		case e.ID == 0:
			repeats = append(repeats, e)
		case e.DuplicateOf != 0: // A duplicate is found through its original, but for its own id.
			terms = append(terms, search.Entry{ID: e.ID, Terms: term.In(nil, e.WebhookID)})
		default:
			payloads = append(payloads, []any{e.ID, e.header, e.Message.Body})
			terms = append(terms, search.Entry{ID: e.ID, Terms: e.terms})
		}
	}
	if err := tx.ExecEach(`INSERT INTO payloads (event_id, header, body) VALUES ($1, $2, $3)`, payloads); err != nil {
		return nil, fmt.Errorf("store the bodies of events: %w", err)
	}
	return repeats, in.parts.Terms.Add(tx, terms)
}

// prepareToStore encodes an event's header and finds its search terms. A webhook has this done before it joins
// a batch, because the length of that batch's transaction limits how many webhooks can be stored a second.
func (e *Event) prepareToStore() {
	header, _ := json.Marshal(e.Message.Header) // A map of texts always marshals.
	e.header = string(header)
	e.terms = term.In(e.Message.Body, e.WebhookID, e.EventID, e.Resource, e.OrderKey, strings.TrimPrefix(e.Resource, e.Kind+"/"))
}

// enqueue stores an event that Waybill has made, for the given deliveries alone.
func (rt *router) enqueue(tx *db.Tx, e *Event, deliveries []Delivery) error {
	e.ReceivedAt = time.Now()
	e.prepareToStore()
	if _, err := rt.inbox.insertEvents(tx, []*Event{e}); err != nil {
		return err
	}
	for i := range deliveries {
		deliveries[i].eventID, deliveries[i].Result = e.ID, Pending
	}
	rt.wakeDispatcher(tx)
	return saveDeliveries(tx, deliveries)
}

// makeDue has routing look at some of a source's events again. It locks
// their rows in order of their ids, so that two such calls cannot deadlock.
func (rt *router) makeDue(tx *db.Tx, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	rt.wakeDispatcher(tx)
	err := tx.ExecEach(`UPDATE events SET due_at = $2 WHERE id = $1 AND target = $3`,
		db.RowsOf(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) []any { return []any{id, atOnce, rt.name} }))
	if err != nil {
		return fmt.Errorf("wake events: %w", err)
	}
	return nil
}
