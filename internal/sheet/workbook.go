package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

const (
	maxWorkbook = 100 << 20
	maxUnzipped = 1 << 30
)

var (
	storedNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d{1,2})?$`)
	shownAsDate  = regexp.MustCompile(`^(\d{1,4}[-/]\w{1,9}[-/]\d{1,4}|\d{1,2}\.\d{1,2}\.\d{2}(\d\d)?|(\d{1,2} \pL{3,9}|(\pL+, )?\pL{3,9} \d{1,2},) \d{4})$`)
	sheetPart    = regexp.MustCompile(`(?i)worksheets[/\\][^/\\]+\.xml$`)
)

// openWorkbook returns nil for a file that is not a workbook.
func (s Source) openWorkbook() (*excelize.File, error) {
	magic, err := io.ReadAll(io.LimitReader(s.Open(), 4))
	switch {
	case string(magic) == "\xd0\xcf\x11\xe0":
		return nil, Errorf("it is an old .xls workbook, or one with a password; save it as .xlsx or CSV")
	case err != nil || string(magic) != "PK\x03\x04":
		return nil, err
	}
	zipped, err := s.readZipped()
	if err != nil {
		return nil, err
	}
	book, err := excelize.OpenReader(bytes.NewReader(zipped), excelize.Options{UnzipSizeLimit: maxUnzipped})
	if err == nil && book.SheetCount == 0 {
		err = errors.Join(errors.New("no sheets"), book.Close())
	}
	if err != nil {
		return nil, Errorf("it is not an .xlsx workbook of at most %d GiB unzipped (%v); unzip it, or save it as CSV", maxUnzipped>>30, err)
	}
	return book, nil
}

func (s Source) readZipped() ([]byte, error) {
	zipped, err := io.ReadAll(io.LimitReader(s.Open(), maxWorkbook+1))
	if len(zipped) > maxWorkbook {
		return nil, Errorf("it is over the limit of %d MiB for a workbook; save it as CSV", maxWorkbook>>20)
	}
	return zipped, err
}

// checkSheets refuses a workbook with a fault in a sheet's XML, which excelize would take for the sheet's end.
func (s Source) checkSheets(book *excelize.File) error {
	zipped, err := s.readZipped()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return err
	}
	for _, part := range archive.File {
		if !sheetPart.MatchString(part.Name) {
			continue
		}
		text, err := part.Open()
		if err == nil {
			decoder := xml.NewDecoder(text)
			decoder.CharsetReader = book.CharsetReader
			err = errors.Join(decoder.Decode(new(struct{})), text.Close())
		}
		if err != nil {
			return Errorf("its part %s is damaged (%v); export it again, or save it as CSV", part.Name, err)
		}
	}
	return nil
}

// workbookRows reads each row twice, as stored and as shown, since a stream of cells does not tell their types.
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
			faces, faceErr := shown.Columns()
			if err = cmp.Or(err, faceErr); err != nil {
				yield(Row{}, Errorf("row %d is damaged: %v", line, err))
				return
			}
			for i, cell := range cells {
				cells[i] = strings.ReplaceAll(cellText(cell, Row{Cells: faces}.Cell(i), from1904), "\r\n", "\n")
			}
			if row := newRow(line, cells); len(row.Cells) > 0 && !yield(row, nil) {
				return
			}
		}
		if err := stored.Error(); err != nil {
			yield(Row{}, Errorf("sheet %q is damaged: %v", sheet, err))
		}
	}
}

// cellText is what a cell means. Text is the same both ways. A number as shown may be rounded,
// and as stored it may be 19.989999999999998, 17.0 or 4.006381333931E12.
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
