package inbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
)

// reception is one webhook on its way into storage.
type reception struct {
	router *router
	event  *Event
	// repeats is the event that it is known to be a duplicate of, whatever its markers say, or 0.
	repeats int64
}

// Receive verifies and stores a webhook. When it returns without error, its events are on disk, if only as duplicates.
// A shop's webhook is one event, and a REST target's has one for each record.
func (in *Inbox) Receive(ctx context.Context, target string, message source.Message) ([]*Event, error) {
	rt, err := in.routerOf(target)
	if err != nil {
		return nil, err
	}
	rt.receiving.Add(1)
	defer rt.receiving.Add(-1)
	// The source may have been removed before the count rose, and AwaitWebhooks would then not wait for this one.
	if _, err := in.routerOf(target); err != nil {
		return nil, err
	}
	if err := rt.source.Verify(message); err != nil {
		in.parts.Log.Warn("refused a webhook", "target", target, "reason", err)
		in.parts.Observer.Unverified(target)
		return nil, err
	}
	began := time.Now()
	events, err := rt.storeWebhook(ctx, message)
	if time.Since(began) > slowWebhook {
		rt.slowWebhooks.Add(1)
	}
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		in.parts.Observer.Received(e)
	}
	return events, nil
}

func (rt *router) storeWebhook(ctx context.Context, message source.Message) (_ []*Event, err error) {
	if rt.reporter != nil {
		r := &report{router: rt, via: route.Webhook, events: rt.reporter.Split(message, time.Now())}
		err := rt.inbox.reports.Store(ctx, r)
		return r.stored, err
	}
	e := &Event{Target: rt.name, Event: route.Event{Via: route.Webhook, ReceivedAt: time.Now()}}
	if e.Event.Event, err = rt.source.Identify(message, e.ReceivedAt); err != nil {
		return nil, err
	}
	e.digest, e.hasNoRoute = duplicateDigest(e), rt.hasNoRouteFor(e)
	e.prepareToStore()
	return []*Event{e}, rt.inbox.receptions.Store(ctx, &reception{router: rt, event: e})
}

// hasNoRouteFor reports whether routing would have nothing to do for a new event. Only
// the source's owner can tell, since another node may not have the same routes yet.
func (rt *router) hasNoRouteFor(e *Event) bool {
	return len(rt.newDeliveries(e)) == 0 && !rt.source.IsPrivacyTopic(e.Topic) && rt.inbox.parts.Targets.Owns(rt.name)
}

// duplicateDigest returns an event's second duplicate marker, or nil. The first is its webhook id, which a source
// may change when it retries. The event id alone would not do, as one action raises several topics and resources under it.
func duplicateDigest(e *Event) []byte {
	if e.EventID == "" {
		return nil
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n%s\n", e.Topic, e.EventID)
	hash.Write(e.Message.Body)
	return hash.Sum(nil)
}

// storeReceptions lets the unique indexes decide what is a duplicate, so that two copies that arrive together cannot both pass.
func (in *Inbox) storeReceptions(tx *db.Tx, batch []*reception) error {
	var events, knownRepeats []*Event
	for _, r := range batch {
		r.event.DuplicateOf = r.repeats
		if r.repeats == 0 {
			events = append(events, r.event)
		} else {
			knownRepeats = append(knownRepeats, r.event)
		}
	}
	repeats, err := in.insertEvents(tx, events)
	if err != nil {
		return err
	}
	if err := findOriginals(tx.Reader, repeats); err != nil {
		return err
	}
	if _, err := in.insertEvents(tx, append(repeats, knownRepeats...)); err != nil {
		return err
	}

	var all []resourceUpdate
	routers := map[*router]bool{}
	for _, r := range batch {
		if r.event.DuplicateOf != 0 {
			continue
		}
		if r.event.Outcome == Pending {
			routers[r.router] = true
		}
		if r.event.BodyKind != source.Pointer {
			for _, id := range append([]source.Identity{r.event.Identity}, r.event.Related...) {
				all = append(all, resourceUpdate{router: r.router, Identity: id, topics: []string{r.event.Topic}})
			}
			if err := r.router.storeRelated(tx, r.event); err != nil {
				return err
			}
		}
	}
	for rt := range routers {
		rt.wakeDispatcher(tx)
	}
	return updateResources(tx, all...)
}

// findOriginals sets DuplicateOf on events whose duplicate markers are taken.
func findOriginals(r db.Reader, repeats []*Event) error {
	type match struct{ position, original int64 }
	rows := make(db.Rows, len(repeats))
	for i, e := range repeats {
		wholeResource := "" // The index of digests begins with this, which keeps the entries of recent webhooks together.
		if e.Whole {
			wholeResource = e.Resource
		}
		rows[i] = []any{i, e.Target, e.WebhookID, e.digest, wholeResource}
	}
	matches, err := db.All(r.QueryEach(`
		SELECT CAST($1 AS BIGINT), COALESCE(
			(SELECT id FROM events WHERE webhook_id = $3 AND target = $2 AND duplicate_of = 0 AND source = 'webhook'),
			(SELECT id FROM events WHERE CASE WHEN whole THEN resource ELSE '' END = $5 AND digest = $4
			                       AND target = $2 AND duplicate_of = 0 AND source = 'webhook'))`, rows),
		func(m *match) []any { return []any{&m.position, &m.original} })
	if err != nil {
		return fmt.Errorf("find the originals of repeated webhooks: %w", err)
	}
	for _, m := range matches {
		repeats[m.position].DuplicateOf = m.original
	}
	return nil
}
