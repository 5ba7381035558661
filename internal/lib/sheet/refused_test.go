package sheet

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"
)

func readTable(text string) (table Table, source Source, rows []Row, err error) {
	source = Source{Open: func() io.Reader { return strings.NewReader(text) }}
	table, err = Inspect(source, Vocabulary{Columns: []Column{{Name: "SKU"}, {Name: "Title"}}, Keys: []string{"SKU"}})
	if err != nil {
		return table, source, nil, err
	}
	err = table.Each(source, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return table, source, rows, err
}

func TestRowsHaveTheSpreadsheetsNumbers(t *testing.T) {
	for text, want := range map[string][]int{
		"SKU,Title\nA,a\nB,b\n":                           {2, 3},
		"SKU,Title\r\nA,\"1\r\n2\r\n3\"\r\nB,b\r\n":       {2, 3},
		"SKU,Title\n\"A\n\",\"\n\n\"\n\n,\nB,b":           {2, 5},
		"\"Spring\nlist\"\n\nSKU,Title\nA,a\n":            {4},
		"sep=;\nSKU;Title\nA;a\n":                         {2},
		"SKU,Title\nA,a\n\"\n\",\nSKU,Title\nB,\"\nb\"\n": {2, 5},
	} {
		_, _, rows, err := readTable(text)
		var got []int
		for _, row := range rows {
			got = append(got, row.Number)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("the rows of %q are %v (%v), want %v", text, got, err, want)
		}
	}
}

func FuzzRefusedRowsHaveNoFormulaAndReadBackTheSame(f *testing.F) {
	for _, rows := range []string{"A,=1+1\n", "'=A,''-b\n", "\"=\"\"017\"\"\",\"@a\n+b\"\n", "A,a\nB,b\nC\n", "A,a,b\nB,b\n", "A,\xff\n", "A,' =b\n"} {
		f.Add(rows)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, source, rows, err := readTable("SKU,Title\n" + text)
		// Each reading drops the NULs that then end a cell, so a second may drop more.
		if err != nil || len(table.Headings) != 2 || table.Separator != ',' || strings.Contains(text, "\x00") {
			return
		}
		var refused bytes.Buffer
		if err := table.WriteRefused(&refused, source, func(Row) (string, error) { return "=reason", nil }); err != nil {
			t.Fatal(err)
		}
		reader := csv.NewReader(bytes.NewReader(refused.Bytes()))
		reader.FieldsPerRecord = -1
		records, err := reader.ReadAll()
		if err != nil || slices.ContainsFunc(slices.Concat(records...), isFormula) {
			t.Fatalf("%q has a formula, or is not CSV: %v", &refused, err)
		}
		_, _, again, err := readTable(refused.String())
		if err != nil || len(again) != len(rows) {
			t.Fatalf("%q has %d rows, want %d: %v", &refused, len(again), len(rows), err)
		}
		for i, row := range rows {
			if row.Cell(0) != again[i].Cell(0) || row.Cell(1) != again[i].Cell(1) || row.Problem != "" && again[i].Problem == "" {
				t.Errorf("%+v is read back as %+v", row, again[i])
			}
		}
	})
}
