package dashboard

import (
	"fmt"
	"io"
	"mime"
	"net/http"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/books"
)

// download is a file that is sent in place of a page.
type download struct {
	name, contentType string
	write             func(io.Writer) error
}

func (d *Dashboard) send(w http.ResponseWriter, file *download) {
	w.Header().Set("Content-Type", file.contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.name}))
	if err := file.write(w); err != nil {
		d.Log.Warn("could not finish a download", "file", file.name, "error", err)
		panic(http.ErrAbortHandler) // This cuts the connection, so that half a file cannot pass for a whole one.
	}
}

func (d *Dashboard) downloadReport(v *pageRequest) (*page, error) {
	r, err := d.Runner.Get(v.Context(), v.id())
	if err != nil {
		return nil, err
	}
	write := func(to io.Writer) error { return d.Runner.WriteReport(v.Context(), r.ID, to) }
	if r.Kind == books.RunKind {
		write = func(to io.Writer) error { return d.Books.WriteCSV(v.Context(), r, to) }
		err = books.CheckReport(r, false)
	}
	return &page{download: &download{fmt.Sprintf("run-%d.csv", r.ID), api.CSVType, write}}, err
}

func (d *Dashboard) downloadWorkbook(v *pageRequest) (*page, error) {
	r, err := d.Runner.Get(v.Context(), v.id())
	if err != nil {
		return nil, err
	}
	write := func(to io.Writer) error { return d.Books.WriteWorkbook(v.Context(), r, to) }
	return &page{download: &download{fmt.Sprintf("books-%s-%d.xlsx", r.Name, r.ID), api.WorkbookType, write}}, books.CheckReport(r, true)
}

func (d *Dashboard) downloadRefusedRows(v *pageRequest) (*page, error) {
	sync, err := d.Runner.Get(v.Context(), v.id())
	if err != nil {
		return nil, err
	}
	refused, err := d.Syncs.RefusedRows(v.Context(), sync)
	if err != nil {
		return nil, rewordRefusal(err)
	}
	write := func(to io.Writer) error { return refused.Write(v.Context(), to) }
	return &page{download: &download{fmt.Sprintf("run-%d-refused.csv", sync.ID), api.CSVType, write}}, nil
}
