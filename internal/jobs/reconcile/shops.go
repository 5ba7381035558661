package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// Shops can be added, changed and removed while the reconciler runs. The caller makes one such
// change at a time, and none during a start or a stop.

// shopJobs holds a shop's reconciliations, and the settings of its webhook subscriptions.
type shopJobs struct {
	client shopify.Client
	topics []string // the topics of its routes, including wildcards
	jobs   []*job
	uri    string // the address for its subscriptions; empty if Waybill does not manage them
	// needsUninstallTopic is set for a shop that someone else owns, who may uninstall the app at any time.
	needsUninstallTopic bool
}

// Check returns the error that New would give for a config.
func Check(cfg *config.Config) error {
	_, err := new(Reconciler).buildAllShops(cfg)
	return err
}

func (r *Reconciler) buildAllShops(cfg *config.Config) (map[string]*shopJobs, error) {
	for name, route := range cfg.SharedRoutes { // before any shop has a copy
		if route.Compare.Path == "" {
			continue
		}
		if _, err := newDestination(name, route); err != nil {
			return nil, fmt.Errorf("routes.%s.compare: %w", name, err)
		}
	}
	return r.buildShops(cfg, func(string) bool { return true })
}

// buildShops builds the jobs of each configured shop for which wanted is true, by the shop's name.
func (r *Reconciler) buildShops(cfg *config.Config, wanted func(name string) bool) (map[string]*shopJobs, error) {
	shops := map[string]*shopJobs{}
	routes := cfg.RoutesByShop()
	for name, target := range cfg.Targets {
		if target.Kind != config.Shopify || !wanted(name) {
			continue
		}
		s := &shopJobs{
			client: shopify.Client{Targets: r.Targets, Target: name, Version: target.APIVersion, Priority: lane.Low},
			uri:    cfg.WebhookURL(name), needsUninstallTopic: target.Added && len(target.WebhookSecrets) > 0,
		}
		for _, route := range routes[name] {
			s.topics = append(s.topics, cfg.Routes[route].Topics...)
		}
		shops[name] = s
	}
	for name, settings := range cfg.Reconcile {
		s := shops[settings.Target]
		if s == nil {
			continue
		}
		j := &job{
			Reconcile: settings, name: name, kind: kinds[settings.Resource], routeStarts: map[string]time.Time{},
			client: s.client, detail: shopify.DetailFor(s.topics),
		}
		for _, route := range routes[settings.Target] {
			if err := j.addRoute(route, cfg.Routes[route]); err != nil {
				return nil, fmt.Errorf("routes.%s.compare: %w", route, err)
			}
		}
		s.jobs = append(s.jobs, j)
	}
	return shops, nil
}

func (r *Reconciler) buildShop(target string) (*shopJobs, error) {
	shops, err := r.buildShops(r.Config(), func(name string) bool { return name == target })
	return shops[target], err
}

func (r *Reconciler) register(s *shopJobs) {
	r.byShop.Put(s.client.Target, s)
	for _, j := range s.jobs {
		r.jobs.Put(j.name, j)
	}
}

// InitShopCursors is InitCursors for one shop that is about to be added.
func (r *Reconciler) InitShopCursors(ctx context.Context, target string) error {
	s, err := r.buildShop(target)
	if err != nil {
		return err
	}
	return r.initCursors(ctx, s)
}

// Put starts or restarts a shop's work from the current config.
func (r *Reconciler) Put(target string) error {
	s, err := r.buildShop(target)
	if err != nil {
		return err
	}
	r.loops.Stop(target)
	r.register(s)
	if r.started {
		r.startLoops(s)
	}
	return nil
}

// Replace takes all shops' jobs from a newer config, and does InitCursors for them. Call it between Stop and Start.
func (r *Reconciler) Replace(ctx context.Context, cfg *config.Config) error {
	shops, err := r.buildAllShops(cfg)
	if err != nil {
		return err
	}
	for _, s := range shops {
		r.register(s)
	}
	for name := range r.byShop.All() {
		if shops[name] == nil {
			r.byShop.Take(name)
		}
	}
	for name := range r.jobs.All() {
		if cfg.Reconcile[name] == nil {
			r.jobs.Take(name)
		}
	}
	return r.InitCursors(ctx)
}

// Remove ends the work for a shop.
func (r *Reconciler) Remove(target string) {
	r.loops.Stop(target)
	if s := r.byShop.Take(target); s != nil {
		for _, j := range s.jobs {
			r.jobs.Take(j.name)
		}
	}
}
