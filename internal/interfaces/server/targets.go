package server

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/cluster"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/lib/version"
)

func (s *server) registerTargets(routes huma.API) {
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "get-status", Method: http.MethodGet, Path: "/status", Summary: "Show the whole installation at a glance.",
	}, func(ctx context.Context, _ *struct{}) (api.Status, error) {
		targets, err := s.viewTargets(ctx)
		nodes, nodesErr := s.viewNodes(ctx)
		cfg := s.Config()
		return api.Status{
			Version: version.Current().Version, Targets: targets, Nodes: nodes, Config: cfg.Fingerprint(), NeedsRestart: cfg.NeedsRestart,
		}, errors.Join(err, nodesErr)
	})
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-targets", Method: http.MethodGet, Path: "/targets", Summary: "List the targets.",
	}, func(ctx context.Context, _ *struct{}) (api.Page[api.Target], error) {
		targets, err := s.viewTargets(ctx)
		return api.Page[api.Target]{Items: targets}, err
	})
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "pause-target", Method: http.MethodPost, Path: "/targets/{name}/pause",
		Summary: "Stop sending to a target. Its writes are still accepted.",
	}, s.pauseTarget)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "resume-target", Method: http.MethodPost, Path: "/targets/{name}/resume", Summary: "End a target's pause.",
	}, s.resumeTarget)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "reauthorize-target", Method: http.MethodPost, Path: "/targets/{name}/reauthorize", MaxBodyBytes: maxHeaderBytes,
		Summary: "Give a target a new refresh token. If it works, it is stored, and a pause that the target caused ends.",
	}, s.reauthorizeTarget)
}

func (s *server) pauseTarget(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.Pause
}) (api.Target, error) {
	reason := "paused by the operator"
	if who := principalOf(ctx); who.user != "" {
		reason = "paused by " + who.origin
	}
	if in.Body != nil && in.Body.Reason != "" {
		reason += ": " + in.Body.Reason
	}
	if err := s.Targets.Pause(ctx, in.Name, reason); err != nil {
		return api.Target{}, err
	}
	return s.viewTarget(ctx, in.Name)
}

func (s *server) resumeTarget(ctx context.Context, in *byName) (api.Target, error) {
	if err := s.Targets.Resume(ctx, in.Name); err != nil {
		return api.Target{}, err
	}
	return s.viewTarget(ctx, in.Name)
}

func (s *server) reauthorizeTarget(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.Reauthorization
}) (api.Target, error) {
	token := strings.TrimSpace(in.Body.RefreshToken)
	if token == "" {
		return api.Target{}, newProblem(http.StatusBadRequest, "the refresh token is empty; give the one that Shopify issued")
	}
	if err := s.Targets.Reauthorize(ctx, in.Name, token); err != nil {
		return api.Target{}, err
	}
	return s.viewTarget(ctx, in.Name)
}

func (s *server) viewTarget(ctx context.Context, name string) (api.Target, error) {
	status, err := s.Reports.StatusOf(ctx, name)
	if err != nil {
		return api.Target{}, err
	}
	views, err := s.viewStatuses(ctx, []report.TargetStatus{status})
	if err != nil {
		return api.Target{}, err
	}
	return views[0], nil
}

func (s *server) viewTargets(ctx context.Context) ([]api.Target, error) {
	statuses, err := s.Reports.Status(ctx)
	if err != nil {
		return nil, err
	}
	return s.viewStatuses(ctx, statuses)
}

func (s *server) viewStatuses(ctx context.Context, statuses []report.TargetStatus) ([]api.Target, error) {
	views := []api.Target{}
	for _, status := range statuses {
		count := status.Writes
		view := api.Target{
			Name: status.Name, Health: string(status.Health), Reason: status.Reason, OldestQueuedAt: status.OldestQueued,
			InFlight: status.Lane.InFlight, Throttles: status.Lane.Throttles, Budgets: []api.Budget{}, Holds: []api.Hold{},
			Writes: api.Tally{
				Queued: count[outbox.Queued], Sending: count[outbox.Sending], Done: count[outbox.Done],
				Failed: count[outbox.Failed], InDoubt: count[outbox.InDoubt], Cancelled: count[outbox.Cancelled],
			},
		}
		if settings := s.Config().Targets[status.Name]; settings != nil {
			view.Kind, view.URL, view.Domain, view.Added = settings.Kind, settings.URL, settings.Domain, settings.Added
		}
		if view.Kind == config.Shopify || s.Config().Targets[status.Name].IsRESTSource() {
			backlog, err := s.Inbox.Backlog(ctx, status.Name)
			if err != nil {
				return nil, err
			}
			view.Events = &api.Backlog{Pending: backlog.Pending, Waiting: backlog.Waiting, Flows: backlog.Flows}
		}
		for _, bucket := range slices.Sorted(maps.Keys(status.Lane.Budgets)) {
			level := status.Lane.Budgets[bucket]
			view.Budgets = append(view.Budgets, api.Budget{Bucket: bucket, Available: math.Floor(level.Available), Size: level.Size, Rate: level.Rate})
		}
		for _, hold := range status.Lane.Holds {
			view.Holds = append(view.Holds, api.Hold{Quota: hold.Quota, Until: hold.Until, Reason: hold.Reason})
		}
		views = append(views, view)
	}
	return views, nil
}

func (s *server) viewNodes(ctx context.Context) (nodes []api.Node, err error) {
	if s.Node == nil {
		return nil, nil
	}
	members, err := cluster.Members(s.DB.Read(ctx))
	own := s.Config().Fingerprint()
	for _, m := range members {
		node := api.Node{ID: m.ID, Advertise: m.Address, State: "up", Targets: m.Targets, Config: m.Config}
		if m.ID == s.DB.Name() {
			node.Config = own // Its row may be a moment behind a reload.
		}
		if m.Expired {
			node.State = "lost"
		} else if m.Leaving {
			node.State = "leaving"
		}
		node.ConfigDiffers = node.State == "up" && node.Config != own
		nodes = append(nodes, node)
	}
	return nodes, err
}
