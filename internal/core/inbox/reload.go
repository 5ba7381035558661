package inbox

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/route"
)

// A reload gives each source a new router. The old router's loops stop before the new one's start, and all that they had
// not committed is still due in the database, so the new router does it again. Webhooks are stored throughout, by either.

// Routes is the routers of a whole config, ready to be put in place.
type Routes struct {
	compiled compiledRoutes
	routers  map[string]*router
}

// Check returns the error that New would give for a config's routes.
func Check(cfg *config.Config, providers Providers) error {
	_, err := compileAll(cfg, providers)
	return err
}

// Compile builds the routers of a config, and changes nothing. An error is a fault in the config.
func (in *Inbox) Compile(cfg *config.Config) (routes *Routes, err error) {
	routes = &Routes{routers: map[string]*router{}}
	if routes.compiled, err = compileAll(cfg, in.parts.Providers); err != nil {
		return nil, err
	}
	byShop := cfg.RoutesByShop()
	for name := range cfg.Targets {
		rt, err := in.newRouter(cfg, routes.compiled, name, byShop[name])
		if err != nil {
			return nil, err
		}
		if rt != nil {
			routes.routers[name] = rt
		}
	}
	return routes, nil
}

// RegisterNext is Register for the routes of a newer config. If it refuses them, it has stored nothing.
func (in *Inbox) RegisterNext(ctx context.Context, cfg *config.Config, routes *Routes) error {
	var all []*route.Route
	for _, rt := range routes.routers {
		all = append(all, rt.routes...)
	}
	return in.register(ctx, cfg, all)
}

// PutAll adds or replaces each source of a newer config, whose routes have been registered. After an error, call it again.
func (in *Inbox) PutAll(ctx context.Context, routes *Routes) error {
	in.compiled.Store(&routes.compiled)
	for name, rt := range routes.routers {
		if in.routers.Get(name) == rt && rt.hasStarted {
			continue
		}
		if err := in.Put(ctx, &Prepared{rt}); err != nil {
			return fmt.Errorf("start the routes of %s: %w", name, err)
		}
	}
	return nil
}

// RemoveOthers removes each source that a newer config lacks.
func (in *Inbox) RemoveOthers(routes *Routes) {
	for name := range in.routers.All() {
		if routes.routers[name] == nil {
			in.Remove(name)
		}
	}
}
