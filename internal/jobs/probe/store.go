package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	profileTimeout = 20 * time.Second
	// ordersPerWindow is a development store's limit. Its window is a minute, to which orderWindow adds a margin.
	ordersPerWindow = 5
	orderWindow     = 62 * time.Second
	// maxTries bounds how often a request is sent that the shop keeps putting off.
	maxTries = 4
	// pause separates requests that must not overlap. It also lets the connections for unsafe writes close,
	// so that two requests that are sent together start level, each on a new connection.
	pause = time.Second
)

// store is a shop that has said that it is a development store. Every write of a probe goes through one.
type store struct {
	shopify.Client
	target  *target.Target
	url     string
	profile shopify.Profile
	// planner has none of the target's settings, so it adds no stamp or check to an experiment's request.
	planner    *shopify.Provider
	orderTimes []time.Time // when each orderCreate was answered, oldest first
}

func openDevelopmentStore(ctx context.Context, cfg *config.Config, targets *target.Registry, name string) (*store, error) {
	settings := cfg.Targets[name]
	if settings == nil {
		return nil, usererr.New(usererr.ErrNotFound, "there is no target %q; the config has %s", name, config.Names(cfg.Targets))
	}
	if settings.Kind != config.Shopify {
		return nil, usererr.New(usererr.ErrInvalid, "target %s is not a shop; name a Shopify development store", name)
	}
	t, err := targets.Get(name)
	if err != nil {
		return nil, err
	}
	s := &store{Client: shopify.Client{Targets: targets, Target: name, Version: settings.APIVersion}, target: t, url: t.Settings().URL}
	s.planner, err = shopify.New(shopify.Options{Domain: settings.Domain, APIVersion: settings.APIVersion})
	if err != nil {
		return nil, fmt.Errorf("make the probe's provider: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, profileTimeout)
	defer cancel()
	s.profile, err = s.Profile(ctx)
	if err != nil {
		return nil, usererr.New(usererr.ErrUnavailable, "could not tell whether %s is a development store, so nothing was created: %v; `waybill doctor %[1]s` may say more", name, err)
	}
	if !s.profile.Development {
		return nil, usererr.New(usererr.ErrInvalid, "%s does not say that it is a development store (its plan is %q), and a probe runs on no other; add a development store as a target, and probe that",
			name, s.profile.Plan)
	}
	return s, nil
}

func (s *store) missingScopes(e experiment) []string {
	return slices.DeleteFunc(slices.Clone(e.scopes), s.profile.Scopes.Has)
}

// reply is the outcome of one request, as Waybill judges it.
type reply struct{ provider.Outcome }

// get returns a member of the payload. Every mutation of a probe has the alias "result".
func (r reply) get(path string) gjson.Result {
	return gjson.GetBytes(r.Response.Body, "data.result."+path)
}

// hasUserErrors reports whether the shop ran the mutation and objected to it, which a missing scope or a server's fault does not show.
func (r reply) hasUserErrors() bool {
	return r.get("userErrors.#").Int() > 0 && r.Verdict != provider.Unknown && r.Verdict != provider.Throttled
}

// wasPutOff reports whether the shop asked for the request to be sent later, and ran none of it.
func (r reply) wasPutOff() bool {
	return (r.Verdict == provider.Throttled || r.Verdict == provider.Busy) && !r.Started
}

// failure returns nil if the request took effect.
func (r reply) failure(action string) error {
	if r.Verdict == provider.Applied {
		return nil
	}
	return fmt.Errorf("%s: %s", action, r.Reason)
}

// mutation returns the document for a mutation's field. Arguments are literals, so that a repeat has the very same bytes.
func mutation(field, selection string) string {
	return fmt.Sprintf("mutation { result: %s { %s userErrors { field message } } }", field, selection)
}

// sendTogether sends each document once, at the same moment.
func (s *store) sendTogether(ctx context.Context, documents ...string) []reply {
	plans, err := s.plan(ctx, documents)
	if err != nil {
		return slices.Repeat([]reply{{provider.Outcome{Verdict: provider.Unsent, Reason: err.Error()}}}, len(documents))
	}
	var replies []reply
	for i, outcome := range s.Targets.SendOnce(ctx, s.Target, s.url, plans...) {
		replies = append(replies, reply{outcome})
		if createsOrder(plans[i]) {
			s.orderTimes = append(s.orderTimes, time.Now())
		}
	}
	return replies
}

// plan prepares documents, and returns once they may be sent.
func (s *store) plan(ctx context.Context, documents []string) (plans []provider.Plan, err error) {
	newOrders := 0
	for _, document := range documents {
		plan, err := s.planner.Prepare(s.Request(document, nil), provider.Key{})
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
		if createsOrder(plan) {
			newOrders++
		}
	}
	if excess := len(s.orderTimes) + newOrders - ordersPerWindow; newOrders > 0 && excess > 0 {
		loop.Sleep(ctx, time.Until(s.orderTimes[excess-1].Add(orderWindow)))
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, errInterrupted
	}
	return plans, ctx.Err()
}

// isSameShop is false once a reload has removed the target, or pointed it at another shop.
func (s *store) isSameShop() bool {
	now, err := s.Targets.Get(s.Target)
	return err == nil && now.Settings().URL == s.url
}

func createsOrder(plan provider.Plan) bool { return plan.Operation == orders.mutation }

// send sends a document, and sends it again only if the shop put it off.
func (s *store) send(ctx context.Context, document string) reply {
	for try := 1; ; try++ {
		r := s.sendTogether(ctx, document)[0]
		if !r.wasPutOff() || try == maxTries || !loop.Sleep(ctx, max(r.Wait, pause)) {
			return r
		}
	}
}

// poll calls isThere until it reports true, and returns how long that took: zero if the first call did.
func poll(ctx context.Context, patience time.Duration, isThere func() (bool, error)) (time.Duration, error) {
	began := time.Now()
	for waited := time.Duration(0); waited <= patience; waited = time.Since(began) {
		found, err := isThere()
		if found || err != nil {
			return waited, err
		}
		if !loop.Sleep(ctx, max(pause, waited/10)) {
			return 0, ctx.Err()
		}
	}
	return 0, fmt.Errorf("it was still not found after %s", patience)
}
