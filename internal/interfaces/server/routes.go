package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/provider"
)

func (s *server) registerRoutes(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "test-route", Method: http.MethodPost, Path: "/routes/{name}/test", MaxBodyBytes: 2 * provider.MaxBody,
		Summary: "Show the requests that an event would make. Reads are made; nothing is stored or written.",
	}, s.testRoute)
}

func (s *server) testRoute(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.Sample
}) (api.Preview, error) {
	if in.Body.Body != "" && in.Body.Event != "" {
		return api.Preview{}, newProblem(http.StatusBadRequest, "give either a body or an event")
	}
	candidate, err := s.configWith(in.Body.Candidate)
	if err != nil {
		return api.Preview{}, err
	}
	eventID, _ := strconv.ParseInt(in.Body.Event, 10, 64) // The schema has checked it, and an empty one gives 0.
	preview, err := s.Inbox.Preview(ctx, in.Name, inbox.Sample{EventID: eventID, Body: []byte(in.Body.Body), Topic: in.Body.Topic, Parent: in.Body.Parent}, candidate)
	view := api.Preview{Target: preview.Target, Topic: preview.Topic, Resource: preview.Resource, Skipped: preview.Skipped}
	for _, step := range preview.Steps {
		shown := viewPreviewedStep(step)
		view.Steps = append(view.Steps, shown)
		if view.Request == nil {
			view.Safety, view.Headers, view.Request = shown.Safety, shown.Headers, shown.Request
		}
	}
	if preview.Skipped == "" && preview.Steps == nil {
		view.Safety, view.Headers, view.Request = string(preview.Plan.Safety), preview.Plan.Request.Header, viewRequest(preview.Plan.Request)
	}
	return view, err
}

func viewPreviewedStep(s inbox.PreviewedStep) api.PreviewedStep {
	view := api.PreviewedStep{Step: api.Step{Step: s.Step, Item: s.Item, Outcome: string(s.Outcome), Read: s.Read, Result: s.Value}, Note: s.Note}
	if request := s.Plan.Request; request.Method != "" {
		view.Target, view.Safety, view.Headers, view.Request = s.Target, string(s.Plan.Safety), request.Header, viewRequest(request)
	}
	return view
}
