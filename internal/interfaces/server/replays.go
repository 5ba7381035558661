package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/english"
)

// These bound what is shown of one event.
const (
	maxDifferences = 500
	maxShownValue  = 200
)

func (s *server) registerReplays(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "diff-route", Method: http.MethodPost, Path: "/routes/{name}/diff", MaxBodyBytes: provider.MaxBody,
		Summary: "Show what a route would now make of a page of stored events. Nothing is stored or written.",
	}, s.diffRoute)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "replay-route", Method: http.MethodPost, Path: "/routes/{name}/replay",
		Summary: "Put a page of stored events through a route again, or correct the records that it made of them.",
	}, s.replayRoute)
}

func (s *server) diffRoute(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.RouteDiff
}) (api.ComparedPage, error) {
	candidate, err := s.configWith(in.Body.Candidate)
	if err != nil {
		return api.ComparedPage{}, err
	}
	selection := selectionOf(in.Name, in.Body.EventRange)
	selection.OnlyChanged, selection.Corrects = true, true
	page, err := s.Inbox.PlanReplay(ctx, selection, candidate)
	return viewComparedPage(page), err
}

func (s *server) replayRoute(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.RouteReplay
}) (api.ComparedPage, error) {
	if in.Body.Since.IsZero() && in.Body.Resource == "" {
		return api.ComparedPage{}, newProblem(http.StatusBadRequest, "say which events to replay, with since or resource")
	}
	selection := selectionOf(in.Name, in.Body.EventRange)
	selection.OnlyChanged, selection.Corrects, selection.Force = in.Body.Changed, in.Body.Correct, in.Body.Force
	if in.Body.DryRun {
		page, err := s.Inbox.PlanReplay(ctx, selection, nil)
		return viewComparedPage(page), err
	}
	page, err := s.Inbox.ReplayMany(ctx, selection)
	return viewComparedPage(page), err
}

// configWith returns the config in which to try a candidate, or nil if there is no candidate.
func (s *server) configWith(given *api.Candidate) (*config.Config, error) {
	if given == nil {
		return nil, nil
	}
	candidate := &config.Candidate{Routes: map[string]config.Settings{}, JQFiles: given.JQFiles, Files: given.Files}
	for name, settings := range given.Routes {
		candidate.Routes[name] = settings
	}
	cfg, err := s.Config().WithCandidate(candidate)
	if err != nil {
		return nil, newProblem(http.StatusBadRequest, "%v", err)
	}
	return cfg, nil
}

func selectionOf(routeName string, r api.EventRange) inbox.Selection {
	selection := inbox.Selection{Route: routeName, Since: r.Since, Until: r.Until, Resource: r.Resource, MayRead: r.Read}
	_, _ = fmt.Sscanf(r.Cursor, "%d-%d", &selection.After, &selection.Through) // The schema has checked it, and an empty one leaves both 0.
	return selection
}

func viewComparedPage(page inbox.ReplayPage) api.ComparedPage {
	view := api.ComparedPage{Items: make([]api.ComparedEvent, len(page.Events))}
	for i, e := range page.Events {
		view.Items[i] = viewCompared(e)
	}
	if page.Next != nil {
		view.Next = fmt.Sprintf("%d-%d", page.Next.After, page.Next.Through)
	}
	return view
}

func viewCompared(e inbox.Compared) api.ComparedEvent {
	view := api.ComparedEvent{
		Event: formatID(e.EventID), Topic: e.Topic, Resource: e.Resource, Name: e.Name, Change: string(e.Change), Notes: e.Notes,
		MoreDifferences: max(0, len(e.Differences)-maxDifferences), Remedy: string(e.Remedy), Partial: e.IsPartial, Replay: formatReference(e.ReplayID),
	}
	for _, d := range e.Differences[:len(e.Differences)-view.MoreDifferences] {
		view.Differences = append(view.Differences, api.FieldDifference{
			Step: d.Step, Item: d.Item, Field: d.Field, Old: english.Clip(d.Old, maxShownValue), New: english.Clip(d.New, maxShownValue),
		})
	}
	for _, c := range e.Corrections {
		view.Corrections = append(view.Corrections, api.Correction{Step: c.Step, Item: c.Item, Target: c.Target, Request: viewRequest(c.Request), WriteID: formatReference(c.WriteID)})
	}
	return view
}
