package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/target"
)

const maxSettingsBytes = 256 << 10

type targetSettings struct {
	Name string          `path:"name"`
	Body config.Settings `doc:"The keys of a [targets.NAME] section of the config. They are stored encrypted, and never shown."`
}

func (s *server) registerAddedTargets(routes huma.API) {
	const path = "/targets/{name}"
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "get-target", Method: http.MethodGet, Path: path, Summary: "Show one target.",
	}, func(ctx context.Context, in *byName) (api.Target, error) { return s.viewTarget(ctx, in.Name) })
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "put-target", Method: http.MethodPut, Path: path, MaxBodyBytes: maxSettingsBytes,
		Summary: "Add a target, or replace all the settings of an added one. A pause that the target caused ends.",
	}, s.targetChangeHandler(s.PutTarget))
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "change-target", Method: http.MethodPatch, Path: path, MaxBodyBytes: maxSettingsBytes,
		Summary: "Replace the given keys of an added target. A null removes its key. With renamed_from, an added target takes this name.",
	}, s.targetChangeHandler(s.ChangeTarget))
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "remove-target", Method: http.MethodDelete, Path: path,
		Summary: "Remove an added target that has nothing left to send, and erase its credentials.",
	}, func(ctx context.Context, in *byName) (api.Target, error) {
		removed := api.Target{Name: in.Name, Health: string(target.Removed), Budgets: []api.Budget{}, Holds: []api.Hold{}}
		return removed, s.RemoveTarget(ctx, in.Name)
	})
}

func (s *server) targetChangeHandler(alter func(context.Context, string, config.Settings) error) func(context.Context, *targetSettings) (api.Target, error) {
	return func(ctx context.Context, in *targetSettings) (api.Target, error) {
		if err := alter(ctx, in.Name, in.Body); err != nil {
			return api.Target{}, err
		}
		return s.viewTarget(ctx, in.Name)
	}
}
