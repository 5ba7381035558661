package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

func (s *server) registerRuns(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "reconcile", Method: http.MethodPost, Path: "/reconcile/{name}", DefaultStatus: http.StatusAccepted,
		Summary: "Start a reconciliation.",
	}, s.startReconciliation)
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-runs", Method: http.MethodGet, Path: "/runs", Summary: "List runs, oldest first.",
	}, s.listRuns)
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "get-run", Method: http.MethodGet, Path: "/runs/{id}", Summary: "Show a run.",
	}, func(ctx context.Context, in *struct {
		ID int64 `path:"id"`
		Waiting
	}) (api.Run, error) {
		return s.showRun(ctx, in.ID, in.Waiting)
	})
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-findings", Method: http.MethodGet, Path: "/runs/{id}/findings", Summary: "List what a reconciliation found.",
	}, s.listFindings)
	route(s, routes, anySyncer, huma.Operation{
		OperationID: "resume-run", Method: http.MethodPost, Path: "/runs/{id}/resume", Summary: "Let a failed run go on from where it stopped, or apply a held plan.",
	}, func(ctx context.Context, in *byID) (api.Run, error) {
		if _, err := s.runToResumeOrCancel(ctx, in.ID); err != nil {
			return api.Run{}, err
		}
		if err := s.Runner.Resume(ctx, in.ID, principalOf(ctx).origin); err != nil {
			return api.Run{}, err
		}
		return s.showRun(ctx, in.ID, Waiting{})
	})
}

func (s *server) startReconciliation(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.ReconcileOptions
}) (api.Run, error) {
	asked := orZero(in.Body)
	id, err := s.Reconciler.Request(ctx, in.Name, principalOf(ctx).origin, reconcile.Options{Full: asked.Full, DryRun: asked.DryRun})
	if err != nil {
		return api.Run{}, err
	}
	return s.showRun(ctx, id, Waiting{})
}

func (s *server) listRuns(ctx context.Context, in *struct {
	Target string `query:"target"`
	Kind   string `query:"kind"`
	Name   string `query:"name"`
	State  string `query:"state" enum:"running,done,failed,held,cancelled"`
	Paging
}) (page api.Page[api.Run], err error) {
	runs, err := s.Runner.List(ctx, run.Filter{Target: in.Target, Kind: in.Kind, Name: in.Name, State: in.State}, in.After, in.Limit+1)
	if err != nil {
		return page, err
	}
	return pageOf(runs, in.Paging, func(r *run.Run) int64 { return r.ID }, func(r *run.Run) (api.Run, error) { return s.viewRun(ctx, r) })
}

func (s *server) showRun(ctx context.Context, id int64, waiting Waiting) (api.Run, error) {
	within, cancel := waiting.within(ctx)
	defer cancel()
	r, err := s.Runner.Wait(within, id)
	if err != nil {
		return api.Run{}, err
	}
	return s.viewRun(ctx, r)
}

func (s *server) viewRun(ctx context.Context, r *run.Run) (view api.Run, err error) {
	view = api.Run{
		ID: formatID(r.ID), Kind: r.Kind, Name: r.Name, Target: r.Target, Origin: r.Origin, FileName: r.FileName, Undoes: formatReference(r.Undoes),
		State: string(r.State), Reason: r.Reason, ResumedBy: r.ResumedBy, CreatedAt: r.CreatedAt, EndedAt: r.EndedAt,
	}
	if r.IsFromFeed() {
		view.AskedBy = r.FeedFile().AskedBy
	}
	switch r.Kind {
	case books.RunKind:
		view.Books, err = books.Summary(r)
		return view, err
	case reconcile.RunKind:
		view.Reconciliation, err = s.viewReconciliation(ctx, r)
		return view, err
	case reconcile.BackfillKind:
		view.Backfill, err = reconcile.ViewBackfill(r)
		if err != nil {
			return view, err
		}
	}
	undo, undoErr := run.UndoneBy(s.DB.Read(ctx), r.ID)
	view.UndoneBy = formatReference(undo)
	view.Sync, err = s.Runner.Summary(ctx, r)
	return view, errors.Join(err, undoErr)
}

func (s *server) viewReconciliation(ctx context.Context, r *run.Run) (*api.Reconciliation, error) {
	var options reconcile.Options
	var at reconcile.Checkpoint
	tally, err := s.Reconciler.Tally(ctx, r.ID)
	err = errors.Join(err, json.Unmarshal(r.Input, &options), json.Unmarshal(r.Checkpoint, &at))
	return &api.Reconciliation{
		ReconcileOptions: api.ReconcileOptions{Full: options.Full, DryRun: options.DryRun},
		From:             at.From, To: at.Settled, Compared: at.Compared, ComparedThere: at.ComparedThere, Early: at.Early, Hidden: at.Hidden,
		Findings: tally.Total, Repaired: tally.Repaired, Open: tally.Open,
	}, err
}

func (s *server) listFindings(ctx context.Context, in *struct {
	ID int64 `path:"id"`
	Paging
}) (page api.Page[api.Finding], err error) {
	if _, err := s.Runner.Get(ctx, in.ID); err != nil {
		return page, err
	}
	findings, err := s.Reconciler.Findings(ctx, in.ID, in.After, in.Limit+1)
	if err != nil {
		return page, err
	}
	return pageOf(findings, in.Paging, func(f *reconcile.Finding) int64 { return f.ID }, func(f *reconcile.Finding) (api.Finding, error) {
		return api.Finding{
			ID: formatID(f.ID), Kind: string(f.Kind), Resource: f.Resource, Route: f.Route,
			Status: string(f.Status), Detail: f.Detail, EventID: formatReference(f.EventID),
		}, nil
	})
}
