package shopify

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

var writePage = flag.Bool("write-page", false, "write docs/reference/mutations.md from the table of classes")

// pageRow is one mutation on the reference page.
type pageRow struct{ Name, Condition, Repeat, Reason string }

// pageData is what the reference page and the README say of the table of classes.
type pageData struct {
	Oldest, Newest                   string
	Keyed, Repeatable, Checked, Once []pageRow

	Total, Conditional           int
	Accepted, Confirmed, InDoubt int // the repeatable mutations, by what follows a repeat
	NeedNoPerson, Unconditional  int
}

func (d pageData) Percent(n int) int { return (100*n + d.Total/2) / d.Total }

func newPageData() pageData {
	d := pageData{Oldest: oldestVersion, Total: len(classes())}
	for _, name := range slices.Sorted(maps.Keys(classes())) {
		c := classes()[name]
		for _, f := range mutations()[name] {
			d.Newest = max(d.Newest, f.since)
		}
		row := pageRow{Name: name, Reason: c.reason}
		switch c.safety {
		case provider.Keyed:
			d.Keyed = append(d.Keyed, row)
		case provider.Checked:
			d.Checked = append(d.Checked, row)
		case provider.Repeatable:
			d.addRepeatable(row, c)
		default:
			if _, takesStamp := stampables[name]; takesStamp {
				row.Reason += " It is checked if the target's [`stamp`](checks.md#stamps) names it."
			}
			if c.candidates != nil {
				row.Reason += " If it ends in doubt, its reason [shows the candidates](checks.md#what-stays-in-doubt)."
			}
			d.Once = append(d.Once, row)
		}
		if c.safety != provider.Once && (!c.mayRefuseRepeat || c.goal != nil) {
			d.NeedNoPerson++
			// A checked mutation has candidates only for the inputs that its check cannot go by.
			if len(c.conditions) == 0 && c.candidates == nil {
				d.Unconditional++
			}
		}
	}
	return d
}

func (d *pageData) addRepeatable(row pageRow, c class) {
	var texts []string
	for _, required := range c.conditions {
		texts = append(texts, required.text)
	}
	row.Condition = strings.Join(texts, "; ")
	if len(texts) > 0 {
		d.Conditional++
	}
	switch {
	case c.goal != nil:
		row.Repeat = "confirmed"
		d.Confirmed++
	case c.mayRefuseRepeat:
		row.Repeat = "may be refused"
		d.InDoubt++
	default:
		row.Repeat = "accepted"
		d.Accepted++
	}
	d.Repeatable = append(d.Repeatable, row)
}

func TestTheMutationPageIsCurrent(t *testing.T) {
	var want strings.Builder
	if err := template.Must(template.ParseFiles("testdata/mutations.md.tmpl")).Execute(&want, newPageData()); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(testenv.Root(), "docs", "reference", "mutations.md")
	if *writePage {
		if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
		t.Errorf("%s is stale; run this test with -write-page (%v)", path, err)
	}
}

func TestTheReadmeCountsTheClasses(t *testing.T) {
	d := newPageData()
	want := fmt.Sprintf("Of Shopify's %d mutations, %d are keyed, %d repeatable, %d checked and %d sent only once. After a lost reply, %d (%d%%) need no person",
		d.Total, len(d.Keyed), len(d.Repeatable), len(d.Checked), len(d.Once), d.NeedNoPerson, d.Percent(d.NeedNoPerson))
	readme, err := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	if err != nil || !strings.Contains(strings.Join(strings.Fields(string(readme)), " "), want) {
		t.Errorf("README.md must say %q (%v)", want, err)
	}
}
