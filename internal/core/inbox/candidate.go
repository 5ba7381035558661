package inbox

import (
	"context"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
)

// routeToTry returns a route of a config that is not in force, or with a nil config the route that is. The
// router of such a route is never published or started, so it decides and reads, and stores nothing.
func (in *Inbox) routeToTry(ctx context.Context, name string, candidate *config.Config) (*route.Route, *router, error) {
	if candidate == nil {
		return in.routeNamed(name)
	}
	compiled, err := compileAll(candidate, in.parts.Providers)
	if err != nil {
		return nil, nil, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	settings := candidate.Routes[name]
	if settings == nil {
		return nil, nil, noSuchRoute(name, compiled)
	}
	rt, err := in.newRouter(candidate, compiled, settings.From, []string{name}) // A valid route's from is a source.
	if err != nil {
		return nil, nil, err
	}
	h, err := loadHistory(in.db.Read(ctx), candidate)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range rt.routes {
		if found := h.predecessors(r.Name, r.Route); found != nil { // Otherwise it has no id, and nothing is stored under that.
			r.ID, r.FirstRanAt, r.SourceInKeys = found[0].id, found[0].firstRanAt, found[0].sourceInKeys
		}
	}
	return rt.routes[len(rt.routes)-1], rt, nil // Its parents come before it.
}
