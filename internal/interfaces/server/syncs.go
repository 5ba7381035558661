package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

func (s *server) registerSyncs(routes huma.API) {
	registerStart(s, routes, anySyncer, "sync-stock", "/sync/stock", "Make a shop's stock match a file.", s.syncStock)
	registerStart(s, routes, anySyncer, "sync-products", "/sync/products", "Make a shop's products match a file.", s.syncProducts)
	registerStart(s, routes, operatorOnly, "bulk-mutate", "/bulk/mutate", "Run a mutation for each line of a file.", s.Syncs.Bulk.Mutate)
	registerStart(s, routes, operatorOnly, "bulk-query", "/bulk/query", "Export what a query selects.", s.Syncs.Bulk.Query)
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-rows", Method: http.MethodGet, Path: "/runs/{id}/rows", Summary: "List a run's plan or results, by row.",
	}, s.listRows)
	route(s, routes, anySyncer, huma.Operation{
		OperationID: "cancel-run", Method: http.MethodPost, Path: "/runs/{id}/cancel", Summary: "End a sync or a bulk run, and withdraw its writes that have not gone.",
	}, s.cancelRun)
	route(s, routes, anySyncer, huma.Operation{
		OperationID: "undo-run", Method: http.MethodPost, Path: "/runs/{id}/undo", DefaultStatus: http.StatusAccepted,
		Summary: "Start a run that puts back what a sync changed.",
	}, s.undoRun)
}

// registerStart registers a route that starts a run.
func registerStart[In any](s *server, routes huma.API, who access, id, path, summary string, start func(ctx context.Context, origin string, in In) (int64, error)) {
	op := huma.Operation{OperationID: id, Method: http.MethodPost, Path: path, DefaultStatus: http.StatusAccepted, Summary: summary}
	route(s, routes, who, op, func(ctx context.Context, in *body[In]) (api.Run, error) {
		id, err := start(ctx, principalOf(ctx).origin, in.Body)
		if err != nil {
			return api.Run{}, err
		}
		return s.showRun(ctx, id, Waiting{})
	})
}

func (s *server) syncStock(ctx context.Context, origin string, request api.StockSync) (int64, error) {
	if err := s.Runner.CheckMayRead(ctx, principalOf(ctx).role, request.FileID); err != nil {
		return 0, err
	}
	return s.Syncs.Stock.Sync(ctx, origin, request)
}

func (s *server) syncProducts(ctx context.Context, origin string, request api.ProductSync) (int64, error) {
	if err := s.Runner.CheckMayRead(ctx, principalOf(ctx).role, request.FileID); err != nil {
		return 0, err
	}
	return s.Syncs.Catalog.Sync(ctx, origin, request)
}

func (s *server) cancelRun(ctx context.Context, in *byID) (api.Run, error) {
	r, err := s.runToResumeOrCancel(ctx, in.ID)
	if err != nil {
		return api.Run{}, err
	}
	if r.Kind == reconcile.RunKind {
		return api.Run{}, newProblem(http.StatusConflict, "run %d is a reconciliation, which cannot be cancelled", r.ID)
	}
	// The cancellation outlives the request. If it stopped halfway, a cancelled run would still have writes queued.
	if err := s.Runner.Cancel(context.WithoutCancel(ctx), r.ID, outbox.Attribution{Actor: principalOf(ctx).origin}); err != nil {
		return api.Run{}, err
	}
	return s.showRun(ctx, r.ID, Waiting{})
}

func (s *server) listRows(ctx context.Context, in *struct {
	ID       int64  `path:"id"`
	Result   string `query:"result" enum:"created,updated,unchanged,refused,conflict,skipped,failed,in_doubt,adopted"`
	Deleting bool   `query:"deleting" doc:"Only the rows that delete something."`
	Paging
}) (page api.Page[api.Row], err error) {
	if _, err := s.Runner.Get(ctx, in.ID); err != nil {
		return page, err
	}
	rows, err := s.Runner.Rows(ctx, in.ID, run.RowFilter{Result: run.Result(in.Result), Deleting: in.Deleting}, int(in.After), in.Limit+1)
	if err != nil {
		return page, err
	}
	return pageOf(rows, in.Paging, func(r *run.Row) int64 { return int64(r.Number) }, func(r *run.Row) (api.Row, error) { return r.View(), nil })
}

func (s *server) undoRun(ctx context.Context, in *struct {
	ID   int64 `path:"id"`
	Body *api.Undo
}) (api.Run, error) {
	sync, err := s.Runner.Get(ctx, in.ID)
	if err != nil {
		return api.Run{}, err
	}
	service, err := s.Syncs.Of(sync)
	if err != nil {
		return api.Run{}, err
	}
	id, err := service.Undo(ctx, principalOf(ctx).origin, sync, orZero(in.Body))
	if err != nil {
		return api.Run{}, err
	}
	return s.showRun(ctx, id, Waiting{})
}
