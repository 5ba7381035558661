package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
)

func (s *server) registerReload(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "reload", Method: http.MethodPost, Path: "/reload",
		Summary: "Have this node read its config file again. A config with a mistake is refused with 400, and changes nothing.",
	}, s.reload)
}

func (s *server) reload(ctx context.Context, in *struct {
	Digest string `query:"digest" doc:"Refuse the file unless this is the SHA-256, in hex, of its text followed by that of its jq_files."`
}) (api.Reload, error) {
	done, err := s.Reload(ctx, in.Digest)
	if err != nil {
		return api.Reload{}, err
	}
	cfg := s.Config()
	view := api.Reload{File: cfg.File, Config: cfg.Fingerprint(), Changes: []api.ConfigChange{}, NeedsRestart: cfg.NeedsRestart, Unsent: done.Unsent}
	for _, change := range done.Changes {
		view.Changes = append(view.Changes, api.ConfigChange(change))
	}
	view.Nodes, err = s.viewNodes(ctx)
	return view, err
}
