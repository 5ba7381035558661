package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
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
	s.registerStream(routes, anyViewer, huma.Operation{
		OperationID: "get-workbook", Method: http.MethodGet, Path: "/runs/{id}/report.xlsx", Summary: "Download the workbook of a check of the books.",
		Parameters: []*huma.Param{idInPath}, Responses: map[string]*huma.Response{"200": {Description: "The workbook."}},
	}, s.workbook)
}

func (s *server) checkBooks(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.BooksOptions
}) (api.Run, error) {
	var options api.BooksOptions
	if in.Body != nil {
		options = *in.Body
	}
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

func (s *server) workbook(w http.ResponseWriter, r *http.Request) error {
	id, err := idOf(r)
	if err != nil {
		return err
	}
	checked, err := s.Runner.Get(r.Context(), id)
	if err != nil {
		return err
	}
	return s.booksReport(r.Context(), w, checked, true)
}

func (s *server) booksReport(ctx context.Context, w http.ResponseWriter, r *run.Run, asWorkbook bool) error {
	if err := books.CheckReport(r, asWorkbook); err != nil {
		return err
	}
	contentType, extension, write := api.CSVType, "csv", s.Books.WriteCSV
	if asWorkbook {
		contentType, extension, write = api.WorkbookType, "xlsx", s.Books.WriteWorkbook
	}
	asAttachment(w, contentType, fmt.Sprintf("books-%s-%d.%s", r.Name, r.ID, extension))
	if err := write(ctx, r, w); err != nil {
		s.Log.Error("could not write a report", "run", r.ID, "error", err)
		panic(http.ErrAbortHandler) // or half a report would pass for a whole one
	}
	return nil
}
