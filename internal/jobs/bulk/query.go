package bulk

import (
	"context"
	"io"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// RunKind is the kind of both bulk runs. Their names tell them apart.
const RunKind = "bulk"

const (
	mutateRun = "mutate"
	queryRun  = "query"
)

// Query starts a run whose result is a file, and returns its id.
func (s *Service) Query(ctx context.Context, origin string, request api.BulkQuery) (int64, error) {
	if _, err := s.Shop(request.Target); err != nil {
		return 0, err
	}
	if err := shopify.CheckBulkQuery(request.Query); err != nil {
		return 0, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	return s.Runner.Queue(ctx, run.Run{Target: request.Target, Kind: RunKind, Name: queryRun, Origin: origin}, request)
}

func (s *Service) advanceQuery(ctx context.Context, r *run.Run) (run.Progress, error) {
	var request api.BulkQuery
	var at run.Position
	if err := r.Decode(&request, &at); err != nil {
		return run.Progress{}, err
	}
	err := s.Export(ctx, r, request.Query, func(result io.Reader) error {
		file, err := s.Runner.SaveFile(ctx, run.ResultName(r.ID), result)
		if err == nil {
			at.ResultFile = file.ID
		}
		return err
	})
	return run.Progress{Checkpoint: at, Finished: true}, err
}
