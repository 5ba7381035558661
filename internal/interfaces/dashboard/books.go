package dashboard

import (
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/run"
)

// monthsOffered covers this financial year and the one before.
const monthsOffered = 25

func (d *Dashboard) listBooks(v *pageRequest) (*page, error) {
	runs, err := d.Runner.ListNewest(v.Context(), books.RunKind, v.number(cursor), runsPerPage+1)
	if err != nil {
		return nil, err
	}
	checks, err := d.listRuns(v, runs)
	return &page{template: "books", Title: "Books", Section: "books", Live: true, Data: struct {
		Sections []api.BooksSection
		Checks   list[runSummary]
	}{d.Books.Sections(), checks}}, err
}

type monthForm struct {
	api.BooksSection
	Months []choice
	// Exports has the kinds of record that Waybill cannot read from the ERP, and takes from a file.
	Exports []string
}

func (d *Dashboard) askForMonth(v *pageRequest) (*page, error) {
	sections := d.Books.Sections()
	i := slices.IndexFunc(sections, func(s api.BooksSection) bool { return s.Name == v.PathValue("name") })
	if i < 0 {
		return nil, usererr.New(usererr.ErrNotFound, "there are no books named %q", v.PathValue("name"))
	}
	form := monthForm{BooksSection: sections[i], Months: recentMonths(time.Now().UTC(), v.FormValue("month"))}
	form.Exports = slices.DeleteFunc(slices.Clone(api.BooksKinds[:]), func(kind string) bool { return slices.Contains(form.Listings, kind) })
	return &page{template: "month", Title: "Check a month", Section: "books", Data: form}, nil
}

// recentMonths offers this month and those before it. Unless one is named, the last whole month is chosen.
func recentMonths(now time.Time, chosen string) []choice {
	months := make([]choice, monthsOffered)
	for back := range months {
		first := time.Date(now.Year(), now.Month()-time.Month(back), 1, 0, 0, 0, 0, time.UTC)
		value := first.Format("2006-01")
		months[back] = choice{value, first.Format("January 2006"), value == chosen || chosen == "" && back == 1}
	}
	months[0].Label += ", so far"
	return months
}

func (d *Dashboard) checkBooks(v *pageRequest) (*page, error) {
	id, failure := d.startCheck(v)
	if failure == nil {
		return redirectToRun(id), nil
	}
	form, err := d.askForMonth(v)
	if err != nil {
		return nil, err
	}
	return form.refuse(failure, withoutOptions)
}

func (d *Dashboard) startCheck(v *pageRequest) (int64, error) {
	saved, err := d.saveUploads(v)
	if err != nil {
		return 0, err
	}
	options := api.BooksOptions{Month: v.FormValue("month"), Files: map[string]api.BooksFile{}}
	for kind, file := range saved {
		options.Files[kind] = api.BooksFile{FileID: strconv.FormatInt(file.ID, 10)}
	}
	hasNothingToCompare := func(s api.BooksSection) bool { return s.Name == v.PathValue("name") && len(s.Listings)+len(saved) == 0 }
	if slices.ContainsFunc(d.Books.Sections(), hasNothingToCompare) {
		return 0, usererr.New(usererr.ErrInvalid, "choose at least one export")
	}
	return d.Books.Request(v.Context(), v.PathValue("name"), v.actor(), options)
}

// Period names the days that a check of the books covers. It is empty until the check has begun.
func (s runSummary) Period() string {
	first, firstErr := time.Parse(time.DateOnly, s.Books.From)
	last, lastErr := time.Parse(time.DateOnly, s.Books.To)
	switch {
	case firstErr != nil || lastErr != nil:
		return ""
	case first.Day() == 1 && last.Equal(first.AddDate(0, 1, -1)):
		return first.Format("January 2006")
	}
	return first.Format("2 January 2006") + " to " + last.Format("2 January 2006")
}

type checkView struct {
	Run         runSummary
	Tabs        []tab
	Differences list[books.Difference]
	// FitsWorkbook is false for a check that has more differences than a sheet has rows.
	FitsWorkbook bool
}

// booksResult is the page of a run that checks the books.
func (d *Dashboard) booksResult(v *pageRequest, r *run.Run, summary runSummary) (*page, error) {
	view := &checkView{Run: summary, FitsWorkbook: books.CheckReport(r, true) == nil}
	p := &page{template: "check", Title: "Books of " + r.Name, Section: "books", Live: true, Data: view}
	if r.State != run.Done { // part of the result could pass for the whole
		return p, nil
	}
	differences, err := d.Books.Differences(v.Context(), r, v.FormValue("result"), int(v.number(cursor)), pageSize+1)
	view.Differences = paginate(v, differences, pageSize, func(d *books.Difference) int64 { return int64(d.Number) })
	// The tabs have no counts, as those are of orders, and an order may have several differences.
	view.Tabs = tabs(v, "result", "All", "missing", "doubled", "differs", "unexpected", "pending")
	return p, err
}
