package feed

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/jq"
)

const (
	// maxTable is the size of the largest table, which is held in memory. It matches the limit on a file that is served.
	maxTable        = 64 << 20
	maxRowsOfRecord = 10_000
	maxQuoted       = 60
)

// table turns a listing's records into a CSV file, so that a sync reads them as it reads any file.
type table struct {
	row      *jq.Expr
	records  int      // how many have been added
	headings []string // nil until the first row
	text     bytes.Buffer
	writer   *csv.Writer
}

func newTable(row *jq.Expr) *table {
	t := &table{row: row}
	t.writer = csv.NewWriter(&t.text)
	return t
}

// add writes the rows that the expression makes of a record, which may be none or several.
func (t *table) add(record []byte) error {
	t.records++
	rows, err := t.row.All(maxRowsOfRecord, record)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := t.write(gjson.ParseBytes(row)); err != nil {
			return err
		}
	}
	t.writer.Flush()
	if t.text.Len() > maxTable {
		return fmt.Errorf("the rows are over the limit of %d MiB; leave out columns, or divide the list between feeds", maxTable>>20)
	}
	return t.writer.Error()
}

func (t *table) write(row gjson.Result) error {
	if row.Type == gjson.Null {
		return nil
	}
	if !row.IsObject() || len(row.Map()) == 0 {
		return fmt.Errorf("it gives %s; have it give an object, such as {SKU: .code, Quantity: .quantity}", english.Clip(row.Raw, maxQuoted))
	}
	values := row.Map()
	headings := slices.Sorted(maps.Keys(values))
	if t.headings == nil {
		t.headings = headings
		if err := t.writer.Write(headings); err != nil {
			return err
		}
	}
	// A missing key cannot become an empty cell, since that would clear some of a product's fields.
	if !slices.Equal(headings, t.headings) {
		return fmt.Errorf("it gives the keys %q, and gave %q before; give every row the same keys", headings, t.headings)
	}
	cells := make([]string, len(headings))
	for i, heading := range headings {
		switch value := values[heading]; value.Type {
		case gjson.JSON:
			return errors.New(heading + ` is a list or an object; make it text, as with join(", ")`)
		case gjson.Number:
			cells[i] = value.Raw // as written, so that no digit is lost
		default:
			cells[i] = value.String()
		}
	}
	return t.writer.Write(cells)
}
