package books

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// WhyIncomplete is the reason why a check that is incomplete does not pass.
const WhyIncomplete = "the period cannot be seen whole, since the shop hides payments and refunds on orders over 60 days old; " +
	"give the app the read_all_orders scope"

// Summary returns a run's result, or what it has found so far.
func Summary(r *run.Run) (*api.Books, error) {
	var at checkpoint
	if err := r.Decode(&input{}, &at); err != nil {
		return nil, err
	}
	summary := &api.Books{BooksCounts: at.counts(), Zone: at.Facts.Zone, Checked: namesOf(at.Kinds), Totals: []api.BooksTotal{}, Notes: at.Notes}
	summary.Incomplete = at.IsIncomplete
	summary.Passed = r.State == run.Done && summary.Wrong()+summary.Pending == 0 && !summary.Incomplete
	if at.LackingEdits > 0 {
		summary.Notes = append(summary.Notes, fmt.Sprintf("the ERP's total does not follow an edit for %s; set follows_edits = true if it should",
			english.Count(at.LackingEdits, "order")))
	}
	if summary.Incomplete {
		summary.Notes = append(summary.Notes, WhyIncomplete)
	}
	if r.State != run.Done {
		summary.Stage = at.Stage
	}
	if at.Stage != run.FirstStage {
		summary.From, summary.To = at.First.Format(time.DateOnly), at.Last.Format(time.DateOnly)
	}
	for _, t := range at.Totals {
		summary.Totals = append(summary.Totals, t.view())
	}
	return summary, nil
}

// Describe says in a few words how many orders have each result.
func Describe(counts api.BooksCounts) string {
	parts := []string{english.Count(counts.Matched, "order") + " matched"}
	for _, other := range countsByResult(counts)[1:] {
		if other.count > 0 {
			parts = append(parts, english.Number(other.count)+" "+strings.Replace(string(other.result), string(differs), "different", 1))
		}
	}
	return strings.Join(parts, ", ")
}

type resultCount struct {
	result result
	count  int
}

func countsByResult(c api.BooksCounts) []resultCount {
	return []resultCount{{matched, c.Matched}, {missing, c.Missing}, {doubled, c.Doubled}, {differs, c.Differs}, {unexpected, c.Unexpected}, {pending, c.Pending}}
}

// Difference is a stored difference, with its place in its run.
type Difference struct {
	Number int
	api.Difference
}

// Differences returns up to limit of a run's differences with numbers above after. They have the given result, unless that is empty.
func (s *Service) Differences(ctx context.Context, r *run.Run, withResult string, after, limit int) ([]Difference, error) {
	if r.Kind != RunKind {
		return nil, usererr.New(usererr.ErrNotFound, "run %d is not a check of the books", r.ID)
	}
	return s.storedRows(ctx, r, run.RowFilter{Result: run.Result(withResult), Except: run.Result(explained)}, after, limit)
}

func (s *Service) storedRows(ctx context.Context, r *run.Run, wanted run.RowFilter, after, limit int) ([]Difference, error) {
	rows, err := s.Runner.Rows(ctx, r.ID, wanted, after, limit)
	if err != nil {
		return nil, err
	}
	differences := make([]Difference, len(rows))
	for i, row := range rows {
		var stored storedDifference
		if err := json.Unmarshal(row.Work, &stored); err != nil {
			return nil, fmt.Errorf("decode difference %d of run %d: %w", row.Number, r.ID, err)
		}
		d, err := s.withReason(ctx, stored)
		if err != nil {
			return nil, fmt.Errorf("read the dead letter of difference %d of run %d: %w", row.Number, r.ID, err)
		}
		differences[i] = Difference{row.Number, d}
	}
	return differences, nil
}

// CheckReport returns an error unless a run has a report. One that is not done has none, as part of a report could
// pass for the whole.
func CheckReport(r *run.Run, asWorkbook bool) error {
	if r.Kind != RunKind {
		return usererr.New(usererr.ErrNotFound, "run %d is not a check of the books, so it has no workbook", r.ID)
	}
	if r.State != run.Done {
		return usererr.New(usererr.ErrConflict, "run %d is %s, and only a check that is done has a report", r.ID, r.State)
	}
	var at checkpoint
	if err := r.Decode(&input{}, &at); err != nil {
		return err
	}
	if asWorkbook && at.Rows >= sheet.MaxRows {
		return usererr.New(usererr.ErrInvalid, "run %d has more differences than a workbook has rows; save it as CSV", r.ID)
	}
	return nil
}

// WriteCSV writes a run's differences.
func (s *Service) WriteCSV(ctx context.Context, r *run.Run, to io.Writer) error {
	return sheet.WriteCSV(to, s.sheetRows(ctx, r, run.RowFilter{Except: run.Result(explained)}))
}

// WriteWorkbook writes a run's summary, its differences and the amounts that are explained, as three sheets.
func (s *Service) WriteWorkbook(ctx context.Context, r *run.Run, to io.Writer) error {
	summary, err := Summary(r)
	if err != nil {
		return err
	}
	list := func(name string, wanted run.RowFilter) sheet.Output {
		return sheet.Output{Name: name, Widths: []float64{14, 36, 12, 11, 12, 10, 14, 14, 14, 60, 80}, HasHeadings: true, Rows: s.sheetRows(ctx, r, wanted)}
	}
	return sheet.WriteWorkbook(to,
		sheet.Output{Name: "Summary", Widths: []float64{14, 14, 15, 15, 15, 15, 15, 15, 15, 15, 15}, Rows: func(yield func([]sheet.Value, error) bool) {
			for _, row := range summaryRows(r, summary) {
				if !yield(row, nil) {
					return
				}
			}
		}},
		list("Differences", run.RowFilter{Except: run.Result(explained)}), list("Explained", run.RowFilter{Result: run.Result(explained)}))
}

func summaryRows(r *run.Run, summary *api.Books) [][]sheet.Value {
	field := func(label, value string) []sheet.Value { return append(sheet.Headings(label), sheet.Text(value)) }
	outcome := "Not passed"
	if summary.Passed {
		outcome = "Passed"
	}
	rows := [][]sheet.Value{
		field("Books", r.Name), field("Shop", r.Target), field("First day", summary.From), field("Last day", summary.To), field("Time zone", summary.Zone),
		field("Compared", strings.Join(summary.Checked, ", ")), field("Run", strconv.FormatInt(r.ID, 10)),
		field("Checked at", r.EndedAt.UTC().Format(time.DateTime)+" UTC"), field("Outcome", outcome),
	}
	for _, note := range summary.Notes {
		rows = append(rows, field("Note", note))
	}
	rows = append(rows, nil, sheet.Headings("Result", "Orders"))
	for _, c := range countsByResult(summary.BooksCounts) {
		rows = append(rows, []sheet.Value{sheet.Text(string(c.result)), sheet.Number(strconv.Itoa(c.count))})
	}
	rows = append(rows, nil, sheet.Headings("Kind", "Currency", "Shop", "ERP", "Difference", "Explained", "Missing", "Doubled", "Differs", "Unexpected", "Pending"))
	for _, t := range summary.Totals {
		row := []sheet.Value{sheet.Text(t.Kind), sheet.Text(t.Currency)}
		for _, amount := range []string{t.Shop, t.ERP, t.Difference, t.Explained, t.Missing, t.Doubled, t.Differs, t.Unexpected, t.Pending} {
			row = append(row, sheet.Number(amount))
		}
		rows = append(rows, row)
	}
	return append(rows, nil,
		[]sheet.Value{sheet.Text("Difference is the ERP's amount less the shop's. The six columns after it add up to it.")},
		[]sheet.Value{sheet.Text("Explained adds up the sheet Explained, whose orders match. The other five add up the sheet Differences.")})
}

func (s *Service) sheetRows(ctx context.Context, r *run.Run, wanted run.RowFilter) iter.Seq2[[]sheet.Value, error] {
	return func(yield func([]sheet.Value, error) bool) {
		if !yield(sheet.Headings("Order", "Order id", "Date", "Kind", "Result", "Currency", "Shop", "ERP", "Difference", "Detail", "What Waybill knows"), nil) {
			return
		}
		for after := 0; ; {
			differences, err := s.storedRows(ctx, r, wanted, after, run.ChunkSize)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(differences) == 0 {
				return
			}
			for _, d := range differences {
				after = d.Number
				if !yield(cellsOf(d.Difference)) {
					return
				}
			}
		}
	}
}

func cellsOf(d api.Difference) ([]sheet.Value, error) {
	inShop, shopErr := decimal.NewFromString(d.Shop)
	inERP, erpErr := decimal.NewFromString(d.ERP)
	return []sheet.Value{
		sheet.Text(d.Order), sheet.Text(d.Resource), sheet.Text(d.Date), sheet.Text(d.Kind), sheet.Text(d.Result), sheet.Text(d.Currency),
		sheet.Number(d.Shop), sheet.Number(d.ERP), sheet.Number(formatAmount(inERP.Sub(inShop), d.Currency)), sheet.Text(d.Detail), sheet.Text(d.Cause),
	}, errors.Join(shopErr, erpErr)
}
