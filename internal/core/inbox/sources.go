package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/route"
)

// Sources may be added, changed and removed while the inbox runs. The caller makes
// one such change at a time, and none during a start or a stop.

// Prepared is a source that is ready to be put in place.
type Prepared struct{ router *router }

// Prepare is New and Register for one target of a newer config. It returns nil for a target that is not a source.
func (in *Inbox) Prepare(ctx context.Context, cfg *config.Config, name string) (*Prepared, error) {
	rt, err := in.newRouter(cfg, *in.compiled.Load(), name, cfg.RoutesByShop()[name])
	if err != nil || rt == nil {
		return nil, err
	}
	return &Prepared{rt}, in.register(ctx, cfg, rt.routes)
}

// Put adds a source, or replaces the one of its name.
func (in *Inbox) Put(ctx context.Context, p *Prepared) error {
	rt := p.router
	if in.started {
		if err := in.recordFirstRun(ctx, rt); err != nil {
			return err
		}
	}
	if old := in.routers.Get(rt.name); old != nil {
		old.stop()
	}
	rt.mayHaveMissedEndings = rt.mayHaveMissedEndings || slices.ContainsFunc(rt.routes, func(r *route.Route) bool { return in.byID.Get(r.ID) == nil })
	in.publish(rt)
	if !in.started {
		return nil
	}
	// A transaction that ends a write of a route which has just come back may have found no such route. Taking
	// the locks waits for it, so that catchUp sees that write as done.
	if rt.mayHaveMissedEndings {
		if err := in.db.Write(ctx, rt.lock); err != nil {
			return fmt.Errorf("wait for the writes that are ending: %w", err)
		}
	}
	return rt.start(ctx)
}

// publish makes a router and its routes findable. The routes must have their ids.
func (in *Inbox) publish(rt *router) {
	in.routers.Put(rt.name, rt) // It goes first, since whoever finds a route expects to find its router.
	for _, r := range rt.routes {
		in.byName.Put(r.Name, r)
		in.byID.Put(r.ID, r)
	}
}

// Remove ends the receiving and routing of a source's events. Those not routed yet wait for its return.
func (in *Inbox) Remove(name string) {
	if rt := in.routers.Get(name); rt != nil {
		rt.removed.Store(true)
		rt.stop()
	}
}
