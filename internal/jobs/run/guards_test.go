package run

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
)

func TestAFileIsJudgedByTheLastGoodOne(t *testing.T) {
	good := fileLength{Rows: 40, Usable: 40, Ending: endsWithLineBreak}
	changed := Row{Name: "S40", Pending: true, Changes: []api.Change{{Old: "120", New: "1"}}}
	grown := Row{Name: "S40", Pending: true, Changes: []api.Change{{Old: "9", New: "12"}}}
	for _, c := range []struct {
		name       string
		least      Limit
		file, good fileLength
		lastRow    Row
		want       string // in the reason, or "" if the file passes
	}{
		{"the first file", "90%", fileLength{1, 1, endsInsideLine}, fileLength{}, changed, ""},
		{"exactly the share", "90%", fileLength{36, 36, endsWithLineBreak}, good, changed, ""},
		{"one row fewer", "90%", fileLength{35, 35, endsWithLineBreak}, good, Row{}, "35 rows, which is under 90% of the 40 in run 7"},
		{"a number", "41", good, fileLength{}, Row{}, "needs at least 41"},
		{"as long, with half refused", "90%", fileLength{40, 20, endsWithLineBreak}, good, Row{}, ""},
		{"as long, with most refused", "90%", fileLength{40, 19, endsWithLineBreak}, good, Row{}, "21 of the file's 40 rows are refused"},
		{"most refused, as last time", "90%", fileLength{40, 10, endsWithLineBreak}, fileLength{40, 10, endsWithLineBreak}, Row{}, ""},
		{"most refused, under a low limit", "10%", fileLength{40, 10, endsWithLineBreak}, good, Row{}, ""},
		{"shorter by the rows that were refused", "90%", good, fileLength{60, 40, endsWithLineBreak}, Row{}, ""},
		{"cut in a last row that changes", "90%", fileLength{40, 40, endsInsideLine}, good, changed, "may be cut short"},
		{"no line break, and the last row is as it was", "90%", fileLength{40, 40, endsInsideLine}, good, Row{}, ""},
		{"no line break, and nothing is shorter", "90%", fileLength{40, 40, endsInsideLine}, good, grown, ""},
		{"no line break, and a row fewer", "90%", fileLength{39, 39, endsInsideLine}, good, grown, "may be cut short"},
		{"no line break, and a conflict", "90%", fileLength{40, 40, endsInsideLine}, good, Row{Result: Conflict}, "may be cut short"},
		{"never a line break", "90%", fileLength{40, 40, endsInsideLine}, fileLength{40, 40, endsInsideLine}, changed, ""},
		{"a workbook after a text file", "90%", fileLength{40, 40, ""}, good, changed, ""},
	} {
		got := judgeLength(c.least, c.file, c.lastRow, c.good, 7).Reason
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestGuardsTakeNumbersSharesAndOff(t *testing.T) {
	for guards, isValid := range map[api.Guards]bool{
		{}: true,
		{MinRows: "500", MaxPriceChange: "12.5%", MaxZeroed: "off"}: true,
		{MinRows: "0.9"}:       false,
		{MaxPriceChange: "50"}: false,
		{MaxZeroed: "-1"}:      false,
	} {
		if err := checkGuards(guards); (err == nil) != isValid {
			t.Errorf("%+v: got %v", guards, err)
		}
	}
}
