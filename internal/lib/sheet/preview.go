package sheet

import (
	"slices"
	"strings"
)

// previewRows is how many rows below the headings a Preview takes its examples from.
const previewRows = 3

// Preview is the start of a file, for a person to say what its columns hold.
type Preview struct {
	Sheets  []string // of a workbook
	Columns []PreviewColumn
}

// PreviewColumn is a column that has a heading.
type PreviewColumn struct {
	Heading  string
	Examples []string
}

// ReadPreview reads the start of a file. Unlike Inspect, it accepts a file none of whose headings are known.
func ReadPreview(source Source, vocabulary Vocabulary) (p Preview, err error) {
	samples, sheets, err := source.samples()
	if err != nil {
		return p, err
	}
	var best []Row
	bestScore := []int{0, 0}
	for _, sample := range samples {
		table, known := vocabulary.fromHeadings(sample)
		if score := []int{known, len(table)}; slices.Compare(score, bestScore) > 0 {
			best, bestScore = table, score
		}
	}
	if best == nil {
		return p, Errorf("it has no table of two or more columns; save it as CSV or as an Excel workbook (.xlsx)")
	}
	return Preview{Sheets: sheets, Columns: previewColumns(best)}, nil
}

// samples returns the first rows of each way to read a file: each sheet of a workbook, or text under each separator.
func (s Source) samples() (samples [][]Row, sheets []string, err error) {
	if err := s.checkWorkbook(); err != nil {
		return nil, nil, err
	}
	book, err := s.openWorkbook()
	if err != nil {
		return nil, nil, err
	}
	if book == nil {
		for _, separator := range separators {
			sample, err := s.sample(separator)
			if err != nil {
				return nil, nil, err
			}
			samples = append(samples, sample)
		}
		return samples, nil, nil
	}
	defer book.Close()
	sheets = book.GetSheetList()
	for _, name := range sheets {
		if s.Sheet != "" && s.Sheet != name {
			continue
		}
		sample, err := firstRows(workbookRows(book, name))
		if err != nil {
			return nil, nil, err
		}
		samples = append(samples, sample)
	}
	return samples, sheets, nil
}

// fromHeadings returns a sample's rows of several cells from its headings on, and how many of the headings are known.
// If no row has a key column, the headings are the first row that is as long as most, since a title is shorter.
func (v Vocabulary) fromHeadings(sample []Row) (table []Row, known int) {
	table = slices.DeleteFunc(sample, func(row Row) bool { return len(row.Cells) < 2 })
	if len(table) == 0 {
		return nil, 0
	}
	if headings, known := v.findHeadings(table); known > 0 {
		return table[slices.IndexFunc(table, func(row Row) bool { return row.Line == headings.Line }):], known
	}
	lengths := make([]int, len(table))
	for i, row := range table {
		lengths[i] = len(row.Cells)
	}
	median := slices.Sorted(slices.Values(lengths))[len(lengths)/2]
	return table[slices.IndexFunc(lengths, func(length int) bool { return length >= median }):], 0
}

func previewColumns(table []Row) (columns []PreviewColumn) {
	for index, heading := range table[0].Cells {
		if heading == "" || IsReasonHeading(heading) {
			continue
		}
		column := PreviewColumn{Heading: strings.ToValidUTF8(heading, "?")}
		for _, row := range table[1:min(len(table), 1+previewRows)] {
			if cell := row.Cell(index); cell != "" {
				column.Examples = append(column.Examples, strings.ToValidUTF8(cell, "?"))
			}
		}
		columns = append(columns, column)
	}
	return columns
}
