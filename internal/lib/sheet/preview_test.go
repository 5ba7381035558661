package sheet

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestAPreviewFindsHeadingsThatAreNotKnown(t *testing.T) {
	vocabulary := Vocabulary{Columns: []Column{{Name: "SKU"}, {Name: "Price"}}, Keys: []string{"SKU"}}
	for name, c := range map[string]struct{ file, want string }{
		"known headings":       {"Made by,the ERP,today\nSKU,Price\nA,1\n", "[{SKU [A]} {Price [1]}]"},
		"decimal commas":       {"Artikel;Preis\nA;1,50\nB;2,50\n", "[{Artikel [A B]} {Preis [1,50 2,50]}]"},
		"a title above":        {"Prices,March\n\nItem,Name,Net\nA,,1\nB,Cup,2\n", "[{Item [A B]} {Name [Cup]} {Net [1 2]}]"},
		"an unnamed column":    {"Item\t\tNet\nA\tx\t1\n", "[{Item [A]} {Net [1]}]"},
		"another encoding":     {"Item,Gr\xf6\xdfe\nA,1\n", "[{Item [A]} {Gr?e [1]}]"},
		"one column":           {"A\nB\n", "it has no table"},
		"nothing but one line": {"\n", "it has no table"},
	} {
		preview, err := ReadPreview(Source{Open: func() io.Reader { return strings.NewReader(c.file) }}, vocabulary)
		if got := fmt.Sprint(preview.Columns, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAPreviewOfAWorkbookShowsTheSheetWithKnownHeadingsUnlessOneIsNamed(t *testing.T) {
	table := func(name string, headings ...string) Output {
		return Output{Name: name, Rows: func(yield func([]Value, error) bool) {
			_ = yield(Headings(headings...), nil) && yield([]Value{Text("A"), Number("1")}, nil)
		}}
	}
	var book strings.Builder
	if err := WriteWorkbook(&book, table("Notes", "Who", "What"), table("Prices", "SKU", "Net")); err != nil {
		t.Fatal(err)
	}
	for named, want := range map[string]string{"": "[{SKU [A]} {Net [1]}]", "Notes": "[{Who [A]} {What [1]}]"} {
		source := Source{Open: func() io.Reader { return strings.NewReader(book.String()) }, Sheet: named}
		preview, err := ReadPreview(source, Vocabulary{Columns: []Column{{Name: "SKU"}}, Keys: []string{"SKU"}})
		if got := fmt.Sprint(preview); err != nil || got != "{[Notes Prices] "+want+"}" {
			t.Errorf("sheet %q: got %s and %v, want %s", named, got, err, want)
		}
	}
}
