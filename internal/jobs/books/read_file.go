package books

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
)

const (
	orderColumn    = "Order"
	amountColumn   = "Amount"
	currencyColumn = "Currency"
	dateColumn     = "Date"
)

var exportColumns = []sheet.Column{
	{Name: orderColumn, Also: []string{"Order name", "Order id", "Order number", "Order no", "Shopify order", "Reference", "Ref", "External id"}},
	{Name: amountColumn, Also: []string{"Total", "Total amount", "Grand total", "Gross"}, Numeric: true},
	{Name: currencyColumn, Also: []string{"Currency code"}},
	{Name: dateColumn, Also: []string{"Posting date", "Document date"}},
}

// wholeNumber matches an order's number that a spreadsheet has given decimals.
var wholeNumber = regexp.MustCompile(`^(\d+)[.,]0{1,2}$`)

// readFile gives put each record of an uploaded export, with its key.
func (s *Service) readFile(ctx context.Context, options api.BooksFile, p period, put func(key string, r record) error) error {
	file, err := s.Runner.File(ctx, options.FileID)
	if err != nil {
		return err
	}
	source := sheet.Source{Open: file.Open, Encoding: options.Encoding, Sheet: options.Sheet}
	return run.RefuseFile(file, readExport(source, options, p, put))
}

// export is a file of an ERP's records, whose layout is known.
type export struct {
	sheet.Table
	dates dateOrder
}

// readExport refuses a whole file for one row that it cannot read, since a check without that row would be wrong.
func readExport(source sheet.Source, options api.BooksFile, p period, put func(key string, r record) error) error {
	e, err := inspectExport(source, options)
	if err != nil {
		return err
	}
	var sum decimal.Decimal
	rows := 0
	return e.Each(source, func(row sheet.Row) error {
		if row.Problem != "" {
			return sheet.Errorf("%s", row.Problem)
		}
		rows++
		r, err := e.readRow(row, p)
		if err != nil {
			return sheet.Errorf("row %d: %v", row.Number, err)
		}
		// An export may end with the sum of its column, on a row that names no order.
		if rows > 1 && rows == e.Rows && r.Amount.Equal(sum) && !strings.ContainsAny(r.Order, "0123456789") {
			return nil
		}
		sum = sum.Add(r.Amount)
		return put(referenceKey(r.Order), r)
	})
}

func inspectExport(source sheet.Source, options api.BooksFile) (e export, err error) {
	e.Table, err = sheet.Inspect(source, sheet.Vocabulary{Columns: exportColumns, Keys: []string{orderColumn}, Map: options.Map, MayBeEmpty: true})
	if err != nil {
		return e, err
	}
	if !e.Has(amountColumn) {
		return e, sheet.Errorf("it has no heading Amount or Total; name its own with --map, as in --map 'Value=Amount'; it has %q", e.Headings)
	}
	e.Numbers.Mark = options.Decimal
	if !e.Has(dateColumn) {
		return e, nil
	}
	err = e.Each(source, func(row sheet.Row) error {
		e.dates.observe(e.Cell(row, dateColumn))
		return nil
	})
	return e, err
}

func (e export) readRow(row sheet.Row, p period) (r record, err error) {
	reference := e.Cell(row, orderColumn)
	if err := sheet.CheckCell(reference); err != nil {
		return r, err
	}
	reference, err = sheet.Code(reference)
	if err != nil {
		return r, err
	}
	r.Order = wholeNumber.ReplaceAllString(strings.ReplaceAll(reference, "\x00", ""), "$1")
	amount, err := e.Numbers.Decimal(e.Cell(row, amountColumn))
	if err != nil {
		return r, fmt.Errorf("its amount %w", err)
	}
	r.Amount, err = parseAmount(amount)
	if err != nil {
		return r, err
	}
	r.Currency, err = readCurrency(e.Cell(row, currencyColumn))
	if err != nil {
		return r, err
	}
	date := e.Cell(row, dateColumn)
	if !strings.ContainsAny(date+r.Order, "0123456789") { // as on a row that has the word Total in this column
		return r, nil
	}
	r.Dating, err = e.dates.dating(date, p)
	if err != nil {
		return r, fmt.Errorf("%w, or leave the dates out with --map '%s='", err, e.Headings[e.Columns[dateColumn]])
	}
	return r, nil
}
