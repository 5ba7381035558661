// Package sheet reads tables and JSON lines as people and spreadsheets save
// them. It streams, so memory does not grow with the file.
package sheet

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// sampleRows is how many rows at the top of a file are searched for its separator and its headings.
const sampleRows = 50

// Error is a fault in a file, with what to do about it. Any other error is a failure to read the bytes.
type Error struct{ error }

func (e *Error) Unwrap() error { return e.error }

// Errorf returns an *Error, formatted as by fmt.Errorf. The message calls the file "it", since the caller
// adds the file's name.
func Errorf(format string, args ...any) error { return &Error{fmt.Errorf(format, args...)} }

// Row is a record of a table that has at least one cell that is not empty.
type Row struct {
	Line int // the line of text on which the row starts, counted from 1
	// Number is the row's number in a spreadsheet. It falls behind Line after a cell that has several lines.
	Number int
	Cells  []string // trimmed of spaces, and without the empty cells at the end
	// Problem says why the cells cannot be trusted, if they cannot.
	Problem string
	// Shift is how many more cells the row has than the headings, and is negative if it has fewer.
	Shift int

	width int // the number of cells, with the empty ones at the end
}

func newRow(line, number int, cells []string) Row {
	row := Row{Line: line, Number: number, width: len(cells)}
	for i, cell := range cells {
		cells[i] = cleanCell(cell)
		if cells[i] != "" {
			row.Cells = cells[:i+1]
		}
	}
	return row
}

// cleanCell drops the NULs that fixed-width exports pad with, and joins the accents that macOS may store apart.
func cleanCell(cell string) string {
	return norm.NFC.String(strings.TrimSpace(strings.TrimRight(cell, "\x00")))
}

// Cell returns a row's cell, or "" if the row is too short or the column is -1.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Read returns the rows of a small table whose headings are not known. It uses the separator that splits
// the most rows.
func Read(text []byte) (rows []Row, err error) {
	source := Source{Open: func() io.Reader { return bytes.NewReader(text) }}
	separator, best := ',', 0
	for _, candidate := range separators {
		sample, _ := source.sample(candidate)
		if split := len(slices.DeleteFunc(sample, func(r Row) bool { return len(r.Cells) < 2 })); split > best {
			separator, best = candidate, split
		}
	}
	for row, err := range source.textRows(separator, false) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Name reduces a heading to its letters and digits, in lower case.
func Name(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// Inert returns a cell's text with an apostrophe in front if a spreadsheet would otherwise run it as a
// formula.
func Inert(cell string) string {
	if isFormula(cell) {
		return "'" + cell
	}
	return cell
}

func isFormula(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, unicode.IsSpace))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}
