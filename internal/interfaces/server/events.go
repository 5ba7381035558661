package server

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// webhookReply names a webhook's first event, if it has any. It is a duplicate only if all of them are.
type webhookReply struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate"`
}

// webhook receives a webhook, and answers 2xx only once the webhook is on disk. Any other status makes its source send it
// again.
func (s *server) webhook(w http.ResponseWriter, r *http.Request, target string) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		writeProblem(w, newProblem(http.StatusMethodNotAllowed, "webhooks are delivered here with POST"))
		return
	}
	body, err := readBody(w, r)
	var events []*inbox.Event
	if err == nil {
		r.Header.Set(source.HeaderURLToken, tokenIn(r.URL))
		events, err = s.Receive(r.Context(), target, shopify.Webhook{Header: r.Header, Body: body})
	}
	if err != nil {
		writeProblem(w, s.problemFor(err))
		return
	}
	var reply webhookReply
	if len(events) > 0 {
		reply.ID = formatID(events[0].ID)
		reply.Duplicate = !slices.ContainsFunc(events, func(e *inbox.Event) bool { return e.DuplicateOf == 0 })
	}
	writeJSON(w, http.StatusOK, reply)
}

// tokenIn returns an address's parameter "token". A plus stands for itself, as Base64 has them and no secret has a space.
func tokenIn(address *url.URL) string {
	query, _ := url.ParseQuery(strings.ReplaceAll(address.RawQuery, "+", "%2B")) // Another parameter may be malformed.
	return query.Get("token")
}

func (s *server) registerEvents(routes huma.API) {
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-events", Method: http.MethodGet, Path: "/events", Summary: "List events, oldest first.",
	}, s.listEvents)
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "get-event", Method: http.MethodGet, Path: "/events/{id}", Summary: "Show an event, and what each route made of it.",
	}, func(ctx context.Context, in *byID) (api.Event, error) {
		return s.showEvent(ctx, in.ID)
	})
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "replay-event", Method: http.MethodPost, Path: "/events/{id}/replay",
		Summary: "Put an event through today's routes again, as a new event.",
	}, s.replayEvent)
}

func (s *server) listEvents(ctx context.Context, in *struct {
	api.EventFilter
	Paging
}) (page api.Page[api.Event], err error) {
	filter := inbox.Filter{Target: in.Target, Topic: strings.ToLower(in.Topic), Source: in.Source, Resource: in.Resource, WebhookID: in.WebhookID, RunID: in.Run}
	for _, outcome := range splitNames[inbox.Outcome](in.Outcome) {
		if !slices.Contains(inbox.Outcomes, outcome) {
			return page, newProblem(http.StatusBadRequest, "%q is not an outcome; use any of %v", outcome, inbox.Outcomes)
		}
		filter.Outcomes = append(filter.Outcomes, outcome)
	}
	events, err := s.Inbox.List(ctx, filter, in.After, in.Limit+1)
	if err != nil {
		return page, err
	}
	return pageOf(events, in.Paging, func(e *inbox.Event) int64 { return e.ID }, func(e *inbox.Event) (api.Event, error) {
		deliveries, err := s.Inbox.Deliveries(ctx, e.ID)
		return viewEvent(e, deliveries), err
	})
}

func (s *server) showEvent(ctx context.Context, id int64) (api.Event, error) {
	record, err := s.Inbox.Get(ctx, id)
	if err != nil {
		return api.Event{}, err
	}
	view := viewEvent(&record.Event, record.Deliveries)
	if record.Header != nil {
		view.Webhook = &api.Webhook{Headers: record.Header, Payload: api.NewPayload(record.Body)}
	}
	return view, nil
}

func (s *server) replayEvent(ctx context.Context, in *struct {
	ID   int64 `path:"id"`
	Body *api.Replay
}) (api.Event, error) {
	var options inbox.ReplayOptions
	if in.Body != nil {
		options = inbox.ReplayOptions{Route: in.Body.Route, Force: in.Body.Force}
	}
	id, err := s.Inbox.Replay(ctx, in.ID, options)
	if err != nil {
		return api.Event{}, err
	}
	return s.showEvent(ctx, id)
}

func viewEvent(e *inbox.Event, deliveries []inbox.Delivery) api.Event {
	view := api.Event{
		ID: formatID(e.ID), Target: e.Target, Source: string(e.Via), Topic: e.Topic, WebhookID: e.WebhookID, EventID: e.EventID,
		Resource: e.Resource, ChangedAt: e.ChangedAt, Deleted: e.Deleted, ReceivedAt: e.ReceivedAt,
		Outcome: string(e.Outcome), DuplicateOf: formatReference(e.DuplicateOf), Erased: e.Erased, Deliveries: []api.Delivery{},
	}
	for _, d := range deliveries {
		delivery := api.Delivery{Route: d.Route, Result: string(d.Result), Detail: d.Detail, WriteID: formatReference(d.WriteID)}
		if d.Flow != nil {
			delivery.Flow, delivery.Steps = string(d.Flow.State), viewSteps(d.Flow)
		}
		for _, id := range d.CorrectionIDs {
			delivery.Corrections = append(delivery.Corrections, formatID(id))
		}
		view.Deliveries = append(view.Deliveries, delivery)
	}
	return view
}

func viewSteps(f *inbox.Flow) (steps []api.Step) {
	for _, s := range f.Steps {
		steps = append(steps, api.Step{Step: s.Name, Item: s.Item, Outcome: string(s.Outcome), Read: s.Read, Result: s.Result, WriteID: formatReference(s.WriteID)})
	}
	return steps
}
