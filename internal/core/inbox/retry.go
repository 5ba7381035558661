package inbox

import (
	"context"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Retry is the outbox's Retry, except that a route's write is first made again from
// its event under today's config, if it has no request or if render is set. A step's write always is.
func (in *Inbox) Retry(ctx context.Context, writeID int64, retry outbox.Retry, render bool) error {
	made, err := flowsOfWrites(in.db.Read(ctx), writeID)
	if err != nil {
		return err
	}
	if open := slicesx.Filter(made, func(w flowWrite) bool { return !w.flowHasEnded }); len(open) > 0 {
		return in.retryFlow(ctx, open[0], retry, render)
	}
	for {
		r, err := in.reopen(ctx, writeID)
		switch {
		case err != nil:
			return err
		case r == nil && render:
			return usererr.New(usererr.ErrConflict, "write %d was not made by a route that is in the config, so it cannot be rendered", writeID)
		case r == nil || retry.Body != nil || !r.decisions[0].delivery.unrendered && !render:
			_, err := in.parts.Outbox.Retry(ctx, writeID, retry)
			return err
		}
		if r.event.Problem != "" && r.router.reporter != nil {
			return r.router.retryUnreadable(ctx, r.event, writeID, retry)
		}
		r.retry = &retry
		d := r.decisions[0]
		if err := in.rememberParentAgain(ctx, d); err != nil {
			return err
		}
		if err := r.router.decideFetchingInline(ctx, d, func() error { return r.router.loadStatesAndDecide(in.db.Read(ctx), []*routing{r}) }); err != nil {
			return err
		}
		if err := in.routings.Store(ctx, r); err != nil || !r.isOutdated {
			return err
		}
	}
}

// reopen returns a routing with one blank decision, for the delivery that made a write. It returns nil if no route in the config made it.
func (in *Inbox) reopen(ctx context.Context, writeID int64) (*routing, error) {
	reader := in.db.Read(ctx)
	deliveries, err := deliveriesOfWrites(reader, writeID)
	delivery, isRouted := deliveries[writeID]
	if err != nil || !isRouted {
		return nil, err
	}
	e, err := loadEvent(reader, delivery.eventID)
	if err != nil {
		return nil, err
	}
	rt := in.routers.Get(e.Target)
	if rt == nil || rt.routeWithID(delivery.Route) == nil {
		return nil, nil
	}
	return &routing{router: rt, event: e, decisions: []*decision{newDecision(rt.routeWithID(delivery.Route), e, delivery)}}, nil
}

// rememberParentAgain gives a parent route's remember a second try at the stored reply, in case it has been mended.
func (in *Inbox) rememberParentAgain(ctx context.Context, d *decision) error {
	parent := d.route.ParentRoute
	if parent == nil || d.delivery.awaits == "" {
		return nil
	}
	key := stateKey{parent.ID, d.delivery.awaits}
	state, err := loadState(in.db.Read(ctx), key)
	if err != nil || !state.Arrived || state.Remembered != "" || state.WriteID == 0 {
		return err
	}
	reply, err := in.parts.Outbox.Reply(ctx, state.WriteID)
	if err != nil {
		return err
	}
	value := in.valueToRemember(parent, outbox.Ending{Write: &outbox.Write{ID: state.WriteID}, Reply: reply})
	if value == nil {
		return nil
	}
	return in.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(`UPDATE route_states SET remembered = $3 WHERE route = $1 AND resource = $2`, key.routeID, key.resource, string(value))
	})
}
