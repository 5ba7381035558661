package server

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/provider"
)

func (s *server) registerAdoptions(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "adopt-resources", Method: http.MethodPost, Path: "/routes/{name}/adopt", MaxBodyBytes: provider.MaxBody,
		Summary: "Record resources that the route's destination already has.",
	}, s.adopt)
}

func (s *server) adopt(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.Adoptions
}) (api.Adopted, error) {
	var adoptions []inbox.Adoption
	for _, record := range in.Body.Records {
		adoptions = append(adoptions, inbox.Adoption{ID: record.ID, FoundID: record.DestinationID})
	}
	result, err := s.Inbox.Adopt(ctx, in.Name, adoptions)
	view := api.Adopted{Adopted: result.New, Known: result.Known, Refused: []api.Refusal{}}
	for _, id := range slices.Sorted(maps.Keys(result.Refused)) {
		view.Refused = append(view.Refused, api.Refusal{ID: id, Detail: result.Refused[id]})
	}
	return view, err
}
