package dashboard

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// This file holds the form that makes a plan from an uploaded file.

const (
	// holdAnyChange is the limit under which a plan waits for approval if it changes anything.
	holdAnyChange = "0"
	// columnPrefix and a column's heading make the name of its field. The name does not use the column's position, which
	// would stand for another column once the person had changed the sheet or the encoding.
	columnPrefix = "column:"
	// leaveOut is the choice that has a column ignored.
	leaveOut = "-"
	// maxColumns is how many columns the form offers a choice for. Any others are read by their headings.
	maxColumns = 300
)

type columnsForm struct {
	File         *run.File
	Sync, Target string
	Sheets       []string
	Columns      []fileColumn
	Meanings     []string // the columns that the sync knows
	Sent         url.Values
}

// fileColumn is a column of the file, with what its heading means to the sync.
type fileColumn struct {
	sheet.PreviewColumn
	Recognised string // empty if the heading is not known
}

// Field returns the name of the column's field in the form. It has no line break, as a browser would send that as CR LF.
func (c fileColumn) Field() string {
	return columnPrefix + strings.Join(strings.Fields(c.Heading), " ")
}

// openColumns returns the form for the file that the path names. The error is a refusal if the file cannot be read,
// and then there is a page all the same, as another encoding or sheet may mend that.
func (d *Dashboard) openColumns(v *pageRequest) (*page, *columnsForm, error) {
	form := &columnsForm{Sync: v.FormValue("sync"), Target: v.FormValue("target"), Sent: v.PostForm}
	service := d.Syncs.Named(form.Sync)
	if service == nil {
		return nil, nil, usererr.New(usererr.ErrNotFound, "this address does not say what the file holds; upload the file again")
	}
	err := d.Runner.CheckMayRead(v.Context(), v.role, v.PathValue("id"))
	if err != nil {
		return nil, nil, err
	}
	form.File, err = d.Runner.File(v.Context(), v.PathValue("id"))
	if err != nil {
		return nil, nil, err
	}
	p := &page{template: "columns", Title: "Match the columns", Section: "files", Data: form}
	return p, form, run.RefuseFile(form.File, form.readColumns(service.Vocabulary()))
}

func (f *columnsForm) readColumns(vocabulary sheet.Vocabulary) error {
	source := f.File.Source(f.options())
	if source.IsJSON() {
		return nil
	}
	preview, err := sheet.ReadPreview(source, vocabulary)
	f.Sheets = preview.Sheets
	for _, column := range preview.Columns[:min(len(preview.Columns), maxColumns)] {
		recognised := vocabulary.Find(column.Heading)
		if recognised == "" && vocabulary.Open != nil && vocabulary.Open(column.Heading) {
			recognised = "a metafield"
		}
		f.Columns = append(f.Columns, fileColumn{column, recognised})
	}
	for _, column := range vocabulary.Columns {
		f.Meanings = append(f.Meanings, column.Name)
	}
	return err
}

func (d *Dashboard) askForColumns(v *pageRequest) (*page, error) {
	p, _, err := d.openColumns(v)
	if p != nil && err != nil {
		return p.refuse(err, inFormWords)
	}
	return p, err
}

// planFile starts a sync that stops at its plan.
func (d *Dashboard) planFile(v *pageRequest) (*page, error) {
	p, form, err := d.openColumns(v)
	if p == nil {
		return nil, err
	}
	if err != nil {
		return p.refuse(err, inFormWords)
	}
	id, err := d.startSync(v, form)
	if err != nil {
		return p.refuse(err, inFormWords)
	}
	return redirectToRun(id), nil
}

func (d *Dashboard) startSync(v *pageRequest, form *columnsForm) (int64, error) {
	options, sent := form.options(), form.Sent
	options.FileID = v.PathValue("id")
	if form.Sync == "products" {
		return d.Syncs.Catalog.Sync(v.Context(), v.actor(), api.ProductSync{
			SyncOptions: options, IDColumn: sent.Get("id_column"), IDMetafield: strings.TrimSpace(sent.Get("id_metafield")),
			Prune: sent.Has("prune"), Rewrite: sent.Has("rewrite"),
		})
	}
	request := api.StockSync{
		SyncOptions: options, Quantity: form.chosen("quantity", "available", "on_hand"), OnConflict: form.chosen("on_conflict", "delta", "overwrite"),
		Activate: sent.Has("activate"), SharedSKUs: sent.Has("shared_skus"),
		SavedAt: form.File.CreatedAt, // Otherwise a new plan from an old upload would pass for the newest count.
	}
	if typed := sent.Get("as_of"); typed != "" {
		var err error
		request.AsOf, err = time.Parse("2006-01-02T15:04", typed)
		if err != nil {
			return 0, usererr.New(usererr.ErrInvalid, "%q is not a date and a time; write one such as 2026-12-01T17:30", typed)
		}
	}
	return d.Syncs.Stock.Sync(v.Context(), v.actor(), request)
}

// options returns the choices that both kinds of sync have. Only the columns that the person matched are mapped.
func (f *columnsForm) options() api.SyncOptions {
	options := api.SyncOptions{
		Target: f.Target, Encoding: f.Sent.Get("encoding"), Sheet: f.Sent.Get("sheet"), Decimal: f.chosen("decimal", "point", "comma"),
		Location: f.Sent.Get("location"), Map: map[string]string{}, MaxChange: holdAnyChange, Guards: api.Guards{}.WithDefaults(),
	}
	for _, column := range f.Columns {
		switch meaning := f.Sent.Get(column.Field()); meaning {
		case "":
		case leaveOut:
			options.Map[column.Heading] = ""
		default:
			options.Map[column.Heading] = meaning
		}
	}
	return options
}

// chosen returns a field's value if it is one of those that the form offers, and otherwise "".
func (f *columnsForm) chosen(field string, offered ...string) string {
	if value := f.Sent.Get(field); slices.Contains(offered, value) {
		return value
	}
	return ""
}

// choice is one option of a list to choose from.
type choice struct {
	Value, Label string
	IsChosen     bool
}

// Choices returns the options of a field, from pairs of value and label. The one that was sent is chosen.
func (f *columnsForm) Choices(field string, pairs ...string) (choices []choice) {
	for pair := range slices.Chunk(pairs, 2) {
		choices = append(choices, choice{pair[0], pair[1], pair[0] == f.Sent.Get(field)})
	}
	return choices
}
