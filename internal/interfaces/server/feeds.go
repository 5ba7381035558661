package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
)

func (s *server) registerFeeds(routes huma.API) {
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-feeds", Method: http.MethodGet, Path: "/feeds", Summary: "List the feeds, and how each is doing.",
	}, s.listFeeds)
	route(s, routes, anySyncer, huma.Operation{
		OperationID: "run-feed", Method: http.MethodPost, Path: "/feeds/{name}/run", Summary: "Read a feed's source now, and start a sync if there is something to do.",
	}, s.runFeed)
}

func (s *server) listFeeds(ctx context.Context, _ *struct{}) (page api.Page[api.Feed], err error) {
	statuses, err := s.Feeds.Statuses(ctx)
	if err != nil {
		return page, err
	}
	page.Items = []api.Feed{}
	for _, status := range statuses {
		if status.Last != nil {
			last, err := s.viewRun(ctx, status.Last)
			if err != nil {
				return page, err
			}
			status.LastRun = &last
		}
		page.Items = append(page.Items, status.Feed)
	}
	return page, nil
}

func (s *server) runFeed(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.FeedOptions
}) (api.FeedResult, error) {
	id, reason, err := s.Feeds.Run(ctx, in.Name, principalOf(ctx).origin, orZero(in.Body))
	if err != nil || id == 0 {
		return api.FeedResult{Reason: reason}, err
	}
	started, err := s.showRun(ctx, id, Waiting{})
	return api.FeedResult{Run: &started}, err
}
