package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
)

func (s *server) registerBooks(routes huma.API) {
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-books", Method: http.MethodGet, Path: "/books", Summary: "List the books that can be checked.",
	}, func(context.Context, *struct{}) (api.Page[api.BooksSection], error) {
		return api.Page[api.BooksSection]{Items: s.Books.Sections()}, nil
	})
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "check-books", Method: http.MethodPost, Path: "/books/{name}", DefaultStatus: http.StatusAccepted,
		Summary: "Start a check of an ERP's orders, payments and refunds against the shop's.",
	}, s.checkBooks)
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-differences", Method: http.MethodGet, Path: "/runs/{id}/differences", Summary: "List what a check of the books found.",
	}, s.listDifferences)
}

func (s *server) checkBooks(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.BooksOptions
}) (api.Run, error) {
	options := orZero(in.Body)
	for _, file := range options.Files {
		if err := s.Runner.CheckMayRead(ctx, principalOf(ctx).role, file.FileID); err != nil {
			return api.Run{}, err
		}
	}
	id, err := s.Books.Request(ctx, in.Name, principalOf(ctx).origin, options)
	if err != nil {
		return api.Run{}, err
	}
	return s.showRun(ctx, id, Waiting{})
}

func (s *server) listDifferences(ctx context.Context, in *struct {
	ID     int64  `path:"id"`
	Result string `query:"result" enum:"missing,doubled,differs,unexpected,pending"`
	Paging
}) (page api.Page[api.Difference], err error) {
	r, err := s.Runner.Get(ctx, in.ID)
	if err != nil {
		return page, err
	}
	differences, err := s.Books.Differences(ctx, r, in.Result, int(in.After), in.Limit+1)
	if err != nil {
		return page, err
	}
	return pageOf(differences, in.Paging, func(d *books.Difference) int64 { return int64(d.Number) },
		func(d *books.Difference) (api.Difference, error) { return d.Difference, nil })
}
