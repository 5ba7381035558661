package run

import (
	"slices"
	"testing"
)

func TestEachRowOfAFileGetsItsOwnReasons(t *testing.T) {
	const cells = "row 2, Price: it is no number\nrow 2 has no value for Size\nrow 21, Status: it is unknown"
	for _, c := range []struct {
		reason  string
		fileRow int
		want    []string
	}{
		{cells, 2, []string{"Price: it is no number", "this row has no value for Size"}},
		{cells, 21, []string{"Status: it is unknown"}},
		{cells, 3, []string{"another row of tee has a fault"}},
		{cells + "\nit has 4 options", 3, []string{"it has 4 options"}},
	} {
		if got := reasonsOfFileRow(Row{Name: "tee", Reason: c.reason}, c.fileRow); !slices.Equal(got, c.want) {
			t.Errorf("row %d of %q has %q, want %q", c.fileRow, c.reason, got, c.want)
		}
	}
}

func TestLinesAreParsedAsTheyWereFormatted(t *testing.T) {
	want := []int{2, 3, 4, 9, 11, 12}
	if got := parseLines(FormatLines(want)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
