package stock

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

func FuzzEveryCountIsTakenAsWrittenOrExplained(f *testing.F) {
	for _, seed := range []string{
		"SKU,Location,Available,Current\nA,North,5,4\nB,South,,\nC,West,1,\n,North,2,not stocked\n",
		"Handle;Option1 Name;Option1 Value;SKU;HS Code;North;South;Old shed\ntee;Size;S;1E+12;;1.000;not stocked;-3\n",
		"sku\tlocation id\tqty\n=\"007\"\t2\t12.0\nB\t1\t1\t2\n",
	} {
		f.Add(seed)
	}
	locations := []shopify.Location{{ID: "gid://shopify/Location/1", Name: "North"}, {ID: "gid://shopify/Location/2", Name: "South"}}
	f.Fuzz(func(t *testing.T, file string) {
		source := sheet.Source{Open: func() io.Reader { return strings.NewReader(file) }}
		l, err := findLayout(source, api.StockSync{Quantity: available}, func() ([]shopify.Location, error) { return locations, nil })
		if _, isFault := errors.AsType[*sheet.Error](err); isFault || errors.Is(err, usererr.ErrInvalid) {
			return
		}
		var entries []entry
		var rows []sheet.Row
		err = errors.Join(err,
			entryReader{layout: l, source: source, locations: locations}.each(func(e entry) error { entries = append(entries, e); return nil }),
			l.Table.Each(source, func(row sheet.Row) error { rows = append(rows, row); return nil }))
		if err != nil || len(entries) == 0 || len(entries) != len(rows)*len(l.Columns) {
			t.Fatalf("%d rows of %d counts gave %d entries: %v", len(rows), len(l.Columns), len(entries), err)
		}
		for i, e := range entries {
			row := rows[i/len(l.Columns)]
			cell := row.Cell(l.Columns[i%len(l.Columns)].Index)
			plain, err := strconv.Atoi(cell)
			switch {
			case e.Line != row.Number || e.Name == "" || (e.Result == "") != (e.Reason == ""):
				t.Errorf("it cannot be reported: %+v", e)
			case e.Result != "":
			case row.Problem != "" || cell == "" || err == nil && e.Want != plain:
				t.Errorf("%+v would set %d", row, e.Want)
			case e.variant.handle+e.variant.sku == "" || !slices.ContainsFunc(locations, func(l shopify.Location) bool { return l.ID == e.location }):
				t.Errorf("it would set nothing in particular: %+v", e)
			}
		}
	})
}
