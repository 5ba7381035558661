package sheet

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strings"
)

const (
	// reasonHeading heads the column that WriteRefused adds. It also tells Each that the file's cells are escaped.
	reasonHeading = "Reason refused"
	// shiftedMark is put past the last heading of a row that had too few or too many cells. The row is written at
	// its full width, so without the mark it would pass for a whole one if it were sent again unmended.
	shiftedMark = "clear this cell once the row is mended"
)

// IsReasonHeading reports whether a heading is that of the column which WriteRefused adds.
func IsReasonHeading(heading string) bool { return Name(heading) == Name(reasonHeading) }

// reasonColumn returns the index of the column of reasons, or -1 if the table has none.
func (t Table) reasonColumn() int { return slices.IndexFunc(t.Headings, IsReasonHeading) }

// WriteRefused copies a table's headings, and each row that has a reason, as CSV with a column of reasons. No cell
// of the copy can run as a formula, and Each reads every cell back as it was.
func (t Table) WriteRefused(to io.Writer, source Source, reasonOf func(Row) (string, error)) error {
	headings := slices.Clone(t.Headings)
	if t.reasonColumn() < 0 {
		headings = append(headings, reasonHeading)
	}
	column := slices.IndexFunc(headings, IsReasonHeading)
	if _, err := io.WriteString(to, "\ufeff"); err != nil { // the byte order mark tells Excel that this is UTF-8
		return err
	}
	out := csv.NewWriter(to)
	out.Comma = cmp.Or(t.Separator, ',') // the file's own, since semicolons also say that a comma is the decimal mark
	if err := out.Write(escapeCells(headings)); err != nil {
		return err
	}
	err := t.Each(source, func(row Row) error {
		reason, err := reasonOf(row)
		if err != nil || reason == "" {
			return err
		}
		cells := make([]string, len(headings))
		copied := copy(cells[:len(t.Headings)], row.Cells)
		cells[column] = reason
		cells = append(cells, row.Cells[copied:]...)
		if row.Shift != 0 && len(cells) == len(headings) {
			cells = append(cells, shiftedMark)
		}
		return out.Write(escapeCells(cells))
	})
	out.Flush()
	return cmp.Or(err, out.Error())
}

// escapeCells does to each cell what Inert does. It also puts an apostrophe before a cell that only looks escaped,
// so that unescapeCells can tell the two apart.
func escapeCells(cells []string) []string {
	for i, cell := range cells {
		if needsEscape(cell) {
			cells[i] = "'" + cell
		}
	}
	return cells
}

func unescapeCells(cells []string) {
	for i, cell := range cells {
		if needsEscape(cell) {
			cells[i] = strings.TrimPrefix(cell, "'")
		}
	}
}

func needsEscape(cell string) bool { return isFormula(strings.TrimLeft(cell, "'")) }
