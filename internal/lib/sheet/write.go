package sheet

import (
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// MaxRows is how many rows a sheet of a workbook can have.
const MaxRows = excelize.TotalRows

// Value is a cell to write. There is no way to make one that is a formula.
type Value struct {
	text             string
	isNumber, isBold bool
}

// Text returns a cell that stays text, whatever it looks like.
func Text(text string) Value { return Value{text: text} }

// Number returns a cell for a decimal such as "-19.90". A workbook shows it with as many places as it has here.
func Number(decimal string) Value { return Value{text: decimal, isNumber: true} }

// Headings returns a row of text that a workbook shows in bold.
func Headings(headings ...string) []Value {
	row := make([]Value, len(headings))
	for i, heading := range headings {
		row[i] = Value{text: heading, isBold: true}
	}
	return row
}

// WriteCSV writes rows as CSV in UTF-8.
func WriteCSV(to io.Writer, rows iter.Seq2[[]Value, error]) error {
	if _, err := io.WriteString(to, "\ufeff"); err != nil { // The byte order mark tells Excel that this is UTF-8.
		return err
	}
	out := csv.NewWriter(to)
	for row, err := range rows {
		if err != nil {
			return err
		}
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = value.text
			if !value.isNumber {
				cells[i] = Inert(value.text)
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// Output is one sheet to write.
type Output struct {
	Name   string
	Widths []float64 // of its columns, in characters
	// HasHeadings keeps the first row in view.
	HasHeadings bool
	Rows        iter.Seq2[[]Value, error]
}

// WriteWorkbook writes an .xlsx file. A large sheet waits in a temporary file, and not in memory.
func WriteWorkbook(to io.Writer, sheets ...Output) error {
	w := workbookWriter{File: excelize.NewFile(), styles: map[cellStyle]int{}}
	defer w.Close()
	for i, output := range sheets {
		var err error
		if i == 0 {
			err = w.SetSheetName(w.GetSheetName(0), output.Name)
		} else {
			_, err = w.NewSheet(output.Name)
		}
		if err == nil {
			err = w.writeSheet(output)
		}
		if err != nil {
			return fmt.Errorf("write the sheet %s: %w", output.Name, err)
		}
	}
	return w.Write(to)
}

type cellStyle struct {
	format string
	isBold bool
}

type workbookWriter struct {
	*excelize.File
	styles map[cellStyle]int
}

func (w workbookWriter) writeSheet(output Output) error {
	stream, err := w.NewStreamWriter(output.Name)
	if err != nil {
		return err
	}
	for i, width := range output.Widths {
		if err := stream.SetColWidth(i+1, i+1, width); err != nil {
			return err
		}
	}
	if output.HasHeadings {
		if err := stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
			return err
		}
	}
	number := 0
	for row, err := range output.Rows {
		number++
		cells := make([]any, len(row))
		for i := 0; i < len(row) && err == nil; i++ {
			cells[i], err = w.cellOf(row[i])
		}
		if err == nil {
			err = stream.SetRow("A"+strconv.Itoa(number), cells)
		}
		if err != nil {
			return err
		}
	}
	return stream.Flush()
}

func (w workbookWriter) cellOf(value Value) (cell excelize.Cell, err error) {
	// With the format @, text stays text even after someone edits its cell.
	style := cellStyle{format: "@", isBold: value.isBold}
	cell.Value = value.text
	if value.isNumber {
		_, fraction, _ := strings.Cut(value.text, ".")
		style.format = strings.TrimSuffix("#,##0."+strings.Repeat("0", len(fraction)), ".")
		// A workbook's numbers are floating point. Up to 15 digits are written back just as they are here.
		cell.Value, err = strconv.ParseFloat(value.text, 64)
		if err != nil {
			return cell, err
		}
	}
	if _, isKnown := w.styles[style]; !isKnown {
		w.styles[style], err = w.NewStyle(&excelize.Style{CustomNumFmt: &style.format, Font: &excelize.Font{Bold: style.isBold, Family: "Calibri", Size: 11}})
	}
	cell.StyleID = w.styles[style]
	return cell, err
}
