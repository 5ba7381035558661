package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
)

// runFile is a file about a run, which is written as it is downloaded.
type runFile struct {
	name, contentType string
	write             func(io.Writer) error
}

func (s *server) registerReports(routes huma.API) {
	s.registerReport(routes, "get-report", "report.csv", "Download a run's rows as CSV.", "The report.", s.csvReport)
	s.registerReport(routes, "get-workbook", "report.xlsx", "Download the workbook of a check of the books.", "The workbook.", s.workbook)
	s.registerReport(routes, "get-refused-rows", "refused.csv",
		"Download the rows of a sync's file that it refused, each with its reason, to mend and send again.", "The rows.", s.refusedRows)
}

// registerReport registers the download of one file about a run. open refuses a run that has no such file.
func (s *server) registerReport(routes huma.API, operationID, name, summary, reply string, open func(context.Context, *run.Run) (runFile, error)) {
	s.registerStream(routes, anyViewer, huma.Operation{
		OperationID: operationID, Method: http.MethodGet, Path: "/runs/{id}/" + name, Summary: summary,
		Parameters: []*huma.Param{idInPath}, Responses: map[string]*huma.Response{"200": {Description: reply}},
	}, func(w http.ResponseWriter, r *http.Request) error {
		id, err := idOf(r)
		if err != nil {
			return err
		}
		reported, err := s.Runner.Get(r.Context(), id)
		if err != nil {
			return err
		}
		file, err := open(r.Context(), reported)
		if err != nil {
			return err
		}
		asAttachment(w, file.contentType, file.name)
		if err := file.write(w); err != nil {
			s.Log.Warn("could not finish a download", "file", file.name, "error", err)
			panic(http.ErrAbortHandler) // This cuts the connection, so that half a file cannot pass for a whole one.
		}
		return nil
	})
}

func idOf(r *http.Request) (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return 0, newProblem(http.StatusBadRequest, "an id is a number, and %q is not", r.PathValue("id"))
	}
	return id, nil
}

func (s *server) csvReport(ctx context.Context, r *run.Run) (runFile, error) {
	if r.Kind == books.RunKind {
		write := func(to io.Writer) error { return s.Books.WriteCSV(ctx, r, to) }
		return runFile{fmt.Sprintf("books-%s-%d.csv", r.Name, r.ID), api.CSVType, write}, books.CheckReport(r, false)
	}
	write := func(to io.Writer) error { return s.Runner.WriteReport(ctx, r.ID, to) }
	return runFile{fmt.Sprintf("run-%d.csv", r.ID), api.CSVType, write}, nil
}

func (s *server) workbook(ctx context.Context, r *run.Run) (runFile, error) {
	write := func(to io.Writer) error { return s.Books.WriteWorkbook(ctx, r, to) }
	return runFile{fmt.Sprintf("books-%s-%d.xlsx", r.Name, r.ID), api.WorkbookType, write}, books.CheckReport(r, true)
}

func (s *server) refusedRows(ctx context.Context, sync *run.Run) (runFile, error) {
	refused, err := s.Syncs.RefusedRows(ctx, sync)
	write := func(to io.Writer) error { return refused.Write(ctx, to) }
	return runFile{fmt.Sprintf("run-%d-refused.csv", sync.ID), api.CSVType, write}, err
}
