package books

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/sheet"
)

func readText(text string) (string, error) {
	var records []string
	source := sheet.Source{Open: func() io.Reader { return strings.NewReader(text) }}
	err := readExport(source, api.BooksFile{}, december, func(key string, r record) error {
		records = append(records, fmt.Sprint(key, " ", r.Amount, r.Currency, []string{"", " inside", " outside"}[r.Dating]))
		return nil
	})
	return strings.Join(records, ", "), err
}

var exports = map[string]string{
	"Order,Amount\n#1001,10.50\ngid://shopify/Order/7,(3.00)\n":                       "#1001 10.5, 7 -3",
	"Sales\n\nREFERENCE;Total;Currency\r\n1001.0;1.234,50;eur\r\n\r\n'1002;2,00;\r\n": "1001 1234.5EUR, 1002 2",
	"Order,Amount\n": "",
	"Order,Amount\n#1,1.50\n#2,2.00\nTotal,3.50\n":                          "#1 1.5, #2 2",
	"Date,Order,Amount\n2026-12-01,#1,1.50\nTotal,,1.50\n":                  "#1 1.5 inside",
	"Order,Amount\n#1,1.50\n,2.00\n":                                        "#1 1.5,  2",
	"Order,Amount,Date\n#1,1,12/01/2026 3:04 PM\n#2,1,11/30/2026\n":         "#1 1 inside, #2 1 outside",
	"Order,Amount,Date\n#1,1,12/01/2026\n#2,1,31/12/2026 23:59\n":           "#1 1 outside, #2 1 inside",
	"Order,Amount,Date\n#1,1,2027-01-01T04:00:00Z\n#2,1,2027-01-01 04:00\n": "#1 1 inside, #2 1 outside",
	"Order,Amount,Date\n#1,1,46387.99\n#2,1,46388\n":                        "#1 1 inside, #2 1 outside",

	"Order,Amount,Date\n#1,1,12/01/2026\n": `error: row 2: "12/01/2026" could have the day or the month first`,
	"Order,Amount\n5.12346E+12,1\n":        "error: has lost digits",
	"Order,Amount\n#1,1\n#2,\n":            `error: row 3: its amount "" is not a number`,
	"Order,Amount\n#1,\"1,234\"\n":         "error: name the decimal mark",
	"Order,Amount\n#N/A,1\n":               "error: a spreadsheet's error",
	"Order,Amount\n#1,1\n#2,1,50\n":        "error: may be shifted",
	"Order,Value\n#1,1\n":                  "error: no heading Amount",
	"Order,Reference,Amount\n#1,A,1\n":     "error: both give the Order",
}

func TestAnExportIsReadOrRefusedWithItsCause(t *testing.T) {
	for text, want := range exports {
		got, err := readText(text)
		if cause, isError := strings.CutPrefix(want, "error: "); isError {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %q and %v, want %s", text, got, err, want)
			}
		} else if got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func FuzzAnExportFailsOnlyAsAFaultInTheFile(f *testing.F) {
	for text := range exports {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := readText(text)
		if _, isFault := errors.AsType[*sheet.Error](err); err != nil && !isFault {
			t.Fatal(err)
		}
	})
}
