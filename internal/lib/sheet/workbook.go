package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

var errNoSheets = errors.New("no sheets")

var (
	storedNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d{1,2})?$`)
	shownAsDate  = regexp.MustCompile(`^(\d{1,4}[-/]\w{1,9}[-/]\d{1,4}|\d{1,2}\.\d{1,2}\.\d{2}(\d\d)?|(\d{1,2} \pL{3,9}|(\pL+, )?\pL{3,9} \d{1,2},) \d{4})$`)

	xmlPart = regexp.MustCompile(`(?i)\.(xml|rels)$`)
	// unusedPart matches the parts that can be large in a real workbook and have no bearing on a cell's value.
	unusedPart = regexp.MustCompile(`^(customxml/|xl/(calcchain|charts/|comments|drawings/|externallinks/|pivot|revisions/|richdata/|threadedcomments/|worksheets/_rels/))`)
)

// readArchive returns the parts of a workbook that bear on its cells, still zipped. It returns nil for a file that is not a workbook.
func (s Source) readArchive() ([]*zip.File, error) {
	magic, err := io.ReadAll(io.LimitReader(s.Open(), 4))
	switch {
	case string(magic) == "\xd0\xcf\x11\xe0":
		return nil, Errorf("it is an old .xls workbook, or one with a password; save it as .xlsx or CSV")
	case err != nil:
		return nil, fmt.Errorf("read the start of the file: %w", err)
	case string(magic) != "PK\x03\x04":
		return nil, nil
	}
	zipped, err := io.ReadAll(io.LimitReader(s.Open(), maxWorkbook+1))
	if err != nil {
		return nil, fmt.Errorf("read the workbook: %w", err)
	}
	if len(zipped) > maxWorkbook {
		return nil, Errorf("it is over the limit of %d MiB for a workbook; save it as CSV", maxWorkbook>>20)
	}
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return nil, notAWorkbookError(err)
	}
	parts := slices.DeleteFunc(archive.File, func(part *zip.File) bool {
		return !xmlPart.MatchString(part.Name) || unusedPart.MatchString(partName(part))
	})
	if len(parts) == 0 {
		return nil, notAWorkbookError(errNoSheets)
	}
	return parts, nil
}

// partName spells a part's name as excelize compares it.
func partName(part *zip.File) string { return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/")) }

func notAWorkbookError(cause error) error {
	return Errorf("it is not an .xlsx workbook (%v); unzip it, or save it as CSV", cause)
}

// openWorkbook returns nil for a file that is not a workbook. excelize is given only the parts that
// readArchive keeps, because it holds in memory every part that it is given.
func (s Source) openWorkbook() (*excelize.File, error) {
	parts, err := s.readArchive()
	if err != nil || parts == nil {
		return nil, err
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, part := range parts {
		if err := archive.Copy(part); err != nil {
			return nil, notAWorkbookError(err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, notAWorkbookError(err)
	}
	book, err := excelize.OpenReader(&zipped, excelize.Options{UnzipSizeLimit: maxUnzipped, UnzipXMLSizeLimit: maxInMemoryPart})
	if err == nil && book.SheetCount == 0 {
		err = errors.Join(errNoSheets, book.Close())
	}
	if err != nil {
		return nil, notAWorkbookError(err)
	}
	return book, nil
}

// workbookRows yields the rows of one sheet. It reads each row twice, as stored and as shown, since
// excelize's stream of cells does not give their types.
func workbookRows(book *excelize.File, sheet string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var readers [2]*excelize.Rows
		for i := range readers {
			rows, err := book.Rows(sheet)
			if err != nil {
				yield(Row{}, Errorf("it has no sheet %q; it has %q", sheet, book.GetSheetList()))
				return
			}
			defer rows.Close()
			readers[i] = rows
		}
		stored, shown := readers[0], readers[1]
		properties, _ := book.GetWorkbookProps() // without them, days count from 1900
		from1904 := properties.Date1904 != nil && *properties.Date1904
		for line := 1; stored.Next() && shown.Next(); line++ {
			cells, err := stored.Columns(excelize.Options{RawCellValue: true})
			shownCells, shownErr := shown.Columns()
			err = cmp.Or(err, shownErr)
			if err != nil {
				yield(Row{}, Errorf("row %d is damaged: %v", line, err))
				return
			}
			for i, cell := range cells {
				cells[i] = strings.ReplaceAll(cellText(cell, Row{Cells: shownCells}.Cell(i), from1904), "\r\n", "\n")
			}
			if row := newRow(line, line, cells); len(row.Cells) > 0 && !yield(row, nil) {
				return
			}
		}
		if err := stored.Error(); err != nil {
			yield(Row{}, Errorf("sheet %q is damaged: %v", sheet, err))
		}
	}
}

// cellText returns a cell's value, given how it is stored and how it is shown. For text the two are equal.
// A number as shown may be rounded, and as stored it may be 19.989999999999998, 17.0 or 4.006381333931E12.
func cellText(stored, shown string, from1904 bool) string {
	if stored == shown || !storedNumber.MatchString(stored) {
		return stored
	}
	number, _ := strconv.ParseFloat(stored, 64)
	if math.Abs(number) >= 1e15 {
		return strconv.FormatFloat(number, 'E', -1, 64) // it has lost digits, and Code will say so
	}
	number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', 15, 64), 64) // all that a spreadsheet keeps
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	day, err := excelize.ExcelDateToTime(number, from1904)
	switch {
	case shown == "TRUE" || shown == "FALSE" || strings.TrimLeft(shown, "0") == plain: // as in a code with the format 000000
		return shown
	case err == nil && shownAsDate.MatchString(shown) && strings.Contains(shown, day.Format("06")) && !strings.Contains(Name(shown), Name(plain)):
		return day.Format(time.DateOnly)
	}
	return plain
}
