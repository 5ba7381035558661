package sheet

import (
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// Table is the layout of a file: its headings, its columns and how it writes numbers. The whole file must
// be read to learn the layout, so a run stores it.
type Table struct {
	Headings []string       `json:"headings"`
	Line     int            `json:"line"`    // the line that has the headings
	Columns  map[string]int `json:"columns"` // each column's index, by its Column.Name
	Numbers  Numbers        `json:"numbers"`
	Rows     int            `json:"rows"`

	Sheet     string `json:"sheet,omitempty"`
	Separator rune   `json:"separator,omitempty"`
	Width     int    `json:"width,omitempty"`
	// Ragged means that the file's writer leaves off the empty cells at a row's end.
	Ragged bool `json:"ragged,omitempty"`
}

// Inspect reads a whole file once and returns its layout. The headings may be below a title.
func Inspect(source Source, vocabulary Vocabulary) (t Table, err error) {
	if err := vocabulary.check(); err != nil {
		return t, err
	}
	if err := source.checkWorkbook(); err != nil {
		return t, err
	}
	book, err := source.openWorkbook()
	if err != nil {
		return t, err
	}
	var headings Row
	if book != nil {
		defer book.Close()
		headings, err = t.findSheet(book, source.Sheet, vocabulary)
	} else {
		headings, err = t.findSeparator(source, vocabulary)
	}
	if err != nil {
		return t, err
	}
	t.Headings, t.Line, t.Width = headings.Cells, headings.Line, headings.width
	t.Columns, err = vocabulary.locateColumns(t.Headings)
	if err != nil {
		return t, err
	}
	return t, t.learnLayout(t.rows(source, book), vocabulary)
}

// findSeparator sets the separator under which a row names the most known columns, and returns that row.
func (t *Table) findSeparator(source Source, vocabulary Vocabulary) (headings Row, err error) {
	best, isEmpty := 0, true
	for _, separator := range separators {
		sample, err := source.sample(separator)
		if err != nil {
			return headings, err
		}
		isEmpty = isEmpty && len(sample) == 0
		// In a tie the earlier row wins, as a later one may be text inside a quoted cell.
		if row, known := vocabulary.findHeadings(sample); known > best || known == best && row.Line < headings.Line {
			headings, t.Separator, best = row, separator, known
		}
	}
	if isEmpty {
		return headings, Errorf("it is empty")
	}
	if best == 0 {
		return headings, vocabulary.noHeadingsError()
	}
	if slices.ContainsFunc(headings.Cells, func(cell string) bool { return !utf8.ValidString(cell) || slices.Contains([]byte(cell), 0) }) {
		return headings, Errorf("%s", notUnicodeMessage("row", headings.Number))
	}
	return headings, source.checkQuotes(t.Separator)
}

// findSheet sets the workbook's only sheet that has the headings, and returns their row.
func (t *Table) findSheet(book *excelize.File, named string, vocabulary Vocabulary) (headings Row, err error) {
	sheets, found := book.GetSheetList(), []string{}
	if named != "" {
		sheets = []string{named}
	}
	for _, name := range sheets {
		sample, err := firstRows(workbookRows(book, name))
		if err != nil {
			return headings, err
		}
		if row, known := vocabulary.findHeadings(sample); known > 0 {
			headings, t.Sheet, found = row, name, append(found, name)
		}
	}
	switch {
	case len(found) == 0:
		return headings, vocabulary.noHeadingsError()
	case len(found) > 1:
		return headings, Errorf("the sheets %q could each be meant; name one with --sheet", found)
	}
	return headings, nil
}

// rows yields the rows below the headings, and skips any row that repeats the headings.
func (t *Table) rows(source Source, book *excelize.File) iter.Seq2[Row, error] {
	all := source.textRows(t.Separator, true)
	if book != nil {
		all = workbookRows(book, t.Sheet)
	}
	return func(yield func(Row, error) bool) {
		for row, err := range all {
			isData := row.Line > t.Line && !slices.Equal(row.Cells, t.Headings)
			if (err != nil || isData) && !yield(row, err) {
				return
			}
		}
	}
}

// learnLayout learns how the file writes its rows and its numbers.
func (t *Table) learnLayout(rows iter.Seq2[Row, error], vocabulary Vocabulary) error {
	widths, padded, short := map[int]int{}, false, 0
	for row, err := range rows {
		if err != nil {
			return err
		}
		t.Rows++
		widths[row.width]++
		padded = padded || row.width > len(row.Cells)
		if row.width < t.Width {
			short++
		}
		for _, column := range vocabulary.Columns {
			if column.Numeric {
				t.Numbers.observe(t.Cell(row, column.Name))
			}
		}
	}
	if t.Rows == 0 && !vocabulary.MayBeEmpty {
		return Errorf("it has headings on line %d, and no rows", t.Line)
	}
	// A spreadsheet saves with semicolons where the comma is the decimal mark.
	t.Numbers.Commas = t.Numbers.Commas || t.Separator == ';' && !t.Numbers.points
	t.Ragged = !padded && short > 1 && 2*short >= t.Rows
	// Some programs end every row with a separator, or only the headings.
	for _, width := range []int{t.Width + 1, len(t.Headings)} {
		if widths[width] == t.Rows && (t.Rows > 1 || width < t.Width) {
			t.Width = width
		}
	}
	return nil
}

// Each calls visit for each row below the headings. A row whose cells cannot be trusted has its Problem
// set.
func (t Table) Each(source Source, visit func(Row) error) error {
	book, err := source.openWorkbook()
	if err != nil {
		return err
	}
	if book != nil {
		defer book.Close()
	}
	isReport := t.reasonColumn() >= 0
	for row, err := range t.rows(source, book) {
		if err != nil {
			return err
		}
		if isReport {
			unescapeCells(row.Cells)
		}
		switch isShifted := book == nil && (row.width > t.Width || row.width < t.Width && !t.Ragged); {
		case slices.ContainsFunc(row.Cells, func(cell string) bool { return !utf8.ValidString(cell) }):
			row.Problem = notUnicodeMessage("row", row.Number)
		case isShifted:
			row.Shift = row.width - t.Width
			row.Problem = fmt.Sprintf("row %d has %d cells and the headings have %d, so its cells may be shifted; put quotes around a cell that holds a %q, and see that the file is whole",
				row.Number, row.width, t.Width, t.Separator)
		case len(row.Cells) > len(t.Headings):
			row.Problem = fmt.Sprintf("row %d has a cell past the last heading, so its cells may be shifted; give that column a heading, or clear it", row.Number)
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the file has a column.
func (t Table) Has(column string) bool {
	_, found := t.Columns[column]
	return found
}

// Cell returns a row's cell in a column, or "" if the file has no such column.
func (t Table) Cell(row Row, column string) string {
	if index, found := t.Columns[column]; found {
		return row.Cell(index)
	}
	return ""
}

// Others yields the columns that the vocabulary does not know, with their headings. A column of reasons is not among them.
func (t Table) Others() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		known := map[int]bool{t.reasonColumn(): true}
		for _, index := range t.Columns {
			known[index] = true
		}
		for index, heading := range t.Headings {
			if heading == "" {
				heading = fmt.Sprint("column ", index+1)
			}
			if !known[index] && !yield(index, heading) {
				return
			}
		}
	}
}
