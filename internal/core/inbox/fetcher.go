package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// fetcher makes the reads that one source's events wait for, and stores their answers.
type fetcher struct{ taskLoop[readKey] }

func (f *fetcher) start(rt *router) {
	f.taskLoop.start(rt, "could not find the reads that are due", f.startDueReads)
}

// pendingRead is a stored read that has no answer yet.
type pendingRead struct {
	readKey
	dueAt   time.Time
	request route.ReadRequest
	tries   target.Tries
	source.Identity
}

// startDueReads starts as many of the reads that are due as there is room for, and returns when the next falls due.
func (f *fetcher) startDueReads(ctx context.Context) (next time.Time, err error) {
	inFlight := f.keysInFlight()
	pending, err := db.All(f.router.inbox.db.Read(ctx).Query(`
		SELECT r.event_id, r.route, r.due_at, r.selection, r.claimed_by, r.write_id, r.attempts, r.failures, e.kind, e.resource, e.order_key
		FROM (SELECT * FROM reads WHERE target = $1 AND due_at > 0 ORDER BY due_at, event_id`+db.Limit(2*readsAtOnce)+`) AS r
		JOIN events e ON e.id = r.event_id ORDER BY r.due_at, r.event_id`, f.router.name),
		func(p *pendingRead) []any {
			return []any{
				&p.eventID, &p.routeID, &p.dueAt, &p.request.Selection, &p.request.ChosenEvent, &p.request.WriteID,
				&p.tries.Attempts, &p.tries.Failures, &p.Kind, &p.Resource, &p.OrderKey,
			}
		})
	if err != nil {
		return next, err
	}
	room := readsAtOnce - len(inFlight)
	for _, p := range pending {
		switch {
		case inFlight[p.readKey]:
		case p.dueAt.After(time.Now()):
			return p.dueAt, nil
		case room > 0:
			room--
			f.launch(p.readKey, p.eventID, "could not answer a route's read", func(ctx context.Context) error { return f.router.answer(ctx, p) })
		}
	}
	return next, nil
}

// answer makes a read, and stores the answer or when to try again. If the row has gone meanwhile, as on erasure, nothing is stored.
func (rt *router) answer(ctx context.Context, p pendingRead) error {
	if p.routeID == "" && rt.reporter != nil {
		return rt.follow(ctx, p)
	}
	fetched, err := rt.source.Fetch(ctx, p.Identity, p.request.Selection, &p.tries)
	var dueAt time.Time
	if later, mustWait := errors.AsType[*target.RetryLaterError](err); mustWait {
		dueAt = time.Now().Add(later.Wait)
	} else if err != nil {
		return err
	}
	return rt.inbox.answers.Store(ctx, &answeredRead{router: rt, pendingRead: p, fetched: fetched, retryAt: dueAt})
}

// answeredRead is the result of one try at a read.
type answeredRead struct {
	router *router
	pendingRead
	fetched source.Fetched
	retryAt time.Time // zero if the source has answered
}

func storeAnswers(tx *db.Tx, batch []*answeredRead) error {
	var targets []string
	var events db.Rows
	isListed := map[int64]bool{}
	for _, a := range batch {
		targets = append(targets, a.router.targets...)
		a.router.wakeDispatcher(tx)
		if !isListed[a.eventID] {
			events, isListed[a.eventID] = append(events, []any{a.eventID, atOnce}), true
		}
	}
	// The source's own lock would not do: a write that ends at a destination may change the same events, in another order.
	if err := target.Lock(tx, targets...); err != nil {
		return err
	}
	err := tx.ExecEach(`
		UPDATE reads SET due_at = $6, attempts = $7, failures = $8, body = $9, problem = $10, is_absent = $11, created_at = $12
		WHERE event_id = $1 AND route = $2 AND selection = $3 AND claimed_by = $4 AND write_id = $5`,
		db.RowsOf(batch, func(a *answeredRead) []any {
			return []any{
				a.eventID, a.routeID, a.request.Selection, a.request.ChosenEvent, a.request.WriteID,
				a.retryAt, a.tries.Attempts, a.tries.Failures, a.fetched.Body, a.fetched.Problem, a.fetched.IsAbsent, a.fetched.CreatedAt,
			}
		}))
	if err != nil {
		return fmt.Errorf("store the answers to reads: %w", err)
	}
	err = tx.ExecEach(`UPDATE events SET customer = $2 WHERE id = $1`, db.RowsOf(
		slicesx.Filter(batch, func(a *answeredRead) bool { return a.fetched.Order != "" }),
		func(a *answeredRead) []any { return []any{a.eventID, a.fetched.Order} }))
	if err != nil {
		return fmt.Errorf("store the orders that events belong to: %w", err)
	}
	return wakeIfAnswered(tx, events)
}

// decideFetchingInline makes a decision for a person who is waiting, with any read that it needs. It stores nothing.
func (rt *router) decideFetchingInline(ctx context.Context, d *decision, decide func() error) error {
	for {
		if err := decide(); err != nil || !d.needsRead() {
			return err
		}
		fetched, err := rt.source.Fetch(ctx, d.facts.Event.Identity, d.action.ReadRequest.Selection, nil)
		if err != nil {
			return err
		}
		d.facts.Answer = &route.ReadResult{ReadRequest: d.action.ReadRequest, Fetched: fetched}
	}
}
