package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// maxNames bounds the collections, the categories and the metafield namespaces of one file.
const maxNames = 5000

// scope summarizes what a file contains, which decides what must be read from the shop.
type scope struct {
	Products   int   `json:"products"`
	Lists      lists `json:"lists"`
	Publishes  bool  `json:"publishes,omitempty"`
	Quantities bool  `json:"quantities,omitempty"` // some quantity names no location
	BySKU      bool  `json:"by_sku,omitempty"`     // some row is identified only by its SKU
	// FirstUnnamedLine is the first line whose product is not certain, and which could therefore belong to any.
	FirstUnnamedLine int `json:"nameless,omitempty"`

	Options           bool `json:"options,omitempty"` // some variant has option values
	VariantImages     bool `json:"variant_images,omitempty"`
	VariantMetafields bool `json:"variant_metafields,omitempty"`

	// Collections, Categories and Namespaces are sorted.
	Collections []string `json:"collections,omitempty"`
	Categories  []string `json:"categories,omitempty"`
	Namespaces  []string `json:"namespaces,omitempty"` // of metafields; --prune spares the rest, which may be other apps'
}

func insertSorted(sorted *[]string, name string) {
	if i, found := slices.BinarySearch(*sorted, name); !found && name != "" {
		*sorted = slices.Insert(*sorted, i, name)
	}
}

func (s *scope) add(p product) error {
	s.Lists = s.Lists.or(p.Lists).or(lists{Images: len(p.Images) > 0})
	s.Publishes = s.Publishes || p.Fields[published.Name] != ""
	s.BySKU = s.BySKU || p.isBySKU()
	insertSorted(&s.Categories, p.Fields[category.Name])
	for _, c := range p.Collections {
		insertSorted(&s.Collections, c.Title)
	}
	for _, m := range p.Metafields {
		insertSorted(&s.Namespaces, m.Namespace)
	}
	for _, v := range p.Variants {
		s.Options = s.Options || v.Options != nil
		s.VariantImages, s.VariantMetafields = s.VariantImages || v.Image != "", s.VariantMetafields || len(v.Metafields) > 0
		s.Quantities = s.Quantities || slices.ContainsFunc(v.Quantities, func(q quantity) bool { return q.Location == "" })
	}
	if max(len(s.Collections), len(s.Categories), len(s.Namespaces)) > maxNames {
		return fmt.Errorf("by row %d the file has named over %d collections, categories or metafield namespaces; check its columns, or split it", p.Lines[0], maxNames)
	}
	return nil
}

// readFile is the first stage. It spills a partial product for each row of the file.
func (j *job) readFile(ctx context.Context) (run.Progress, error) {
	file, err := j.Runner.File(ctx, j.FileID)
	if err != nil {
		return run.Progress{}, err
	}
	j.Enter(stageReadShop)
	return run.Progress{}, j.fileRows.Fill(ctx, func(put func(string, product) error) error {
		previous := ""
		return j.eachFileRow(file, func(p product) error {
			group := p.groupName()
			if group == "" || j.IDColumn != "" && p.Key == "" || p.nameUncertain && group != previous {
				j.Scope.FirstUnnamedLine = cmp.Or(j.Scope.FirstUnnamedLine, p.Lines[0])
			}
			if group == "" && p.Problem == "" { // otherwise the name may be in a cell that could not be read
				p.refuse("row %d has no %s, so it names no product", p.Lines[0], j.identifyingColumns())
			}
			group = cmp.Or(group, fmt.Sprint("line ", p.Lines[0]))
			if group != previous {
				j.Scope.Products++
				previous = group
			}
			if err := j.Scope.add(p); err != nil {
				return err
			}
			return put(group, p)
		})
	})
}

func (j *job) identifyingColumns() string {
	if j.IDColumn != "" {
		return j.IDColumn
	}
	return "handle or SKU"
}

func (j *job) eachFileRow(file *run.File, visit func(product) error) error {
	if j.Table == nil {
		reader := newJSONReader(j.IDColumn, j.keyMetafield("").name())
		defer func() { j.Notes = reader.notes() }()
		insertSorted(&j.Scope.Namespaces, "custom") // the namespace of the merchant's own metafields
		return sheet.EachJSON(file.Open(), j.Encoding, func(line sheet.JSONLine) error { return visit(reader.read(line)) })
	}
	reader := newTableReader(*j.Table, j.ProductSync)
	defer func() { j.Notes = reader.notes() }()
	for _, m := range reader.metafields {
		if !m.forVariant {
			insertSorted(&j.Scope.Namespaces, m.Namespace)
		}
	}
	return j.Table.Each(file.Source(j.SyncOptions), func(row sheet.Row) error { return visit(reader.read(row)) })
}

// maxNotes keeps a run's notes readable.
const maxNotes = 30

// note records, once, something that concerns more than one row.
func (j *job) note(format string, args ...any) {
	switch text := strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"); {
	case slices.Contains(j.Notes, text) || len(j.Notes) > maxNotes:
	case len(j.Notes) == maxNotes:
		j.Notes = append(j.Notes, "there is more that is not applied; mend the above and run it again to see it")
	default:
		j.Notes = append(j.Notes, text)
	}
}
