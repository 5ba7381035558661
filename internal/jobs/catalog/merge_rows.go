package catalog

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/lib/english"
)

// mergeRows makes one product from the partial products that its rows gave, wherever in the file they were. A
// problem in any row, or a disagreement between rows, refuses the whole product.
func mergeRows(rows []product) *product {
	p := &product{Fields: values{}}
	var unidentified []variant
	for _, row := range rows {
		line := row.Lines[0]
		p.Lines, p.Lists = append(p.Lines, row.Lines...), p.Lists.or(row.Lists)
		p.addProblems(row.Problem)
		p.mergeValue(line, "id", &p.ID, row.ID)
		p.mergeValue(line, "key", &p.Key, row.Key)
		p.mergeValue(line, productID.Name, &p.ExportedID, row.ExportedID)
		p.mergeValue(line, productCommand.Name, &p.Commands.Product, row.Commands.Product)
		p.mergeValue(line, tagsCommand.Name, &p.Commands.Tags, row.Commands.Tags)
		for _, name := range slices.Sorted(maps.Keys(row.Fields)) {
			value := p.Fields[name]
			p.mergeValue(line, name, &value, row.Fields[name])
			p.Fields[name] = value
		}
		p.Options = padded(p.Options, len(row.Options))
		for i, name := range row.Options {
			p.mergeValue(line, optionName(i), &p.Options[i], name)
		}
		for _, v := range row.Variants {
			switch {
			case v.ID != "" || v.ExportedID != "" || v.Options != nil || v.Fields[sku.Name] != "" || v.Fields[price.Name] != "":
				p.Variants = append(p.Variants, v)
			case len(row.Images) == 0 || len(p.Variants)+len(unidentified) == 0: // otherwise the row is for an image, and its variant cells were filled down
				unidentified = append(unidentified, v)
			}
		}
		p.mergeLists(line, row)
	}
	p.Variants = append(p.Variants, unidentified...)
	p.mergeLinks(rows)
	p.normalizeOptions()
	p.normalizeImages()
	return p
}

// mergeValue sets *held to value if it is still empty, and refuses the product if the two disagree.
func (p *product) mergeValue(line int, name string, held *string, value string) {
	if *held != "" && value != "" && *held != value {
		p.refuse("row %d gives the %s as %q, and an earlier row as %q; make them agree, or leave one blank", line, name, english.Clip(value, 60), english.Clip(*held, 60))
	}
	*held = cmp.Or(*held, value)
}

func (p *product) mergeLists(line int, row product) {
	p.Images = append(p.Images, row.Images...)
	for _, m := range row.Metafields {
		if i := indexOfMetafield(p.Metafields, m); i >= 0 {
			p.mergeValue(line, "metafield "+m.name(), &p.Metafields[i].Value, m.Value)
		} else {
			p.Metafields = append(p.Metafields, m)
		}
	}
	for _, c := range row.Collections {
		if !slices.ContainsFunc(p.Collections, func(other collection) bool { return strings.EqualFold(other.Title, c.Title) }) {
			p.Collections = append(p.Collections, c)
		}
	}
}

// normalizeOptions drops the options that no variant has a value for, and checks the variants against the rest.
func (p *product) normalizeOptions() {
	for i := range slices.Backward(p.Options) {
		if slices.ContainsFunc(p.Variants, func(v variant) bool { return i < len(v.Options) && v.Options[i] != "" }) {
			continue
		}
		p.Options = slices.Delete(p.Options, i, i+1)
		for j, v := range p.Variants {
			if i < len(v.Options) {
				p.Variants[j].Options = slices.Delete(slices.Clone(v.Options), i, i+1)
			}
		}
	}
	if len(p.Options) > maxOptions {
		p.refuse("it has %d options, and Shopify allows %d", len(p.Options), maxOptions)
	}
	if len(p.Variants) > maxVariants {
		p.refuse("it has %d variants, and Shopify allows %d; split it into several products", len(p.Variants), maxVariants)
	}
	lines := map[string]int{}
	for _, v := range p.Variants {
		if v.Options == nil {
			continue
		}
		if i := slices.Index(padded(v.Options, len(p.Options)), ""); i >= 0 {
			p.refuse("row %d has no value for %s", v.Line, cmp.Or(p.Options[i], optionValue(i)))
		}
		if other, found := lines[optionsKey(v)]; found {
			p.refuse("rows %d and %d are both the variant %s; remove one", other, v.Line, v.title())
		}
		lines[optionsKey(v)] = v.Line
	}
}

func optionsKey(v variant) string { return strings.Join(v.Options, "\x00") }

// normalizeImages sorts the images, adds the variants' pictures to them, removes repeats, and checks their
// addresses and number.
func (p *product) normalizeImages() {
	if !slices.ContainsFunc(p.Images, func(i image) bool { return i.Position <= 0 }) {
		slices.SortStableFunc(p.Images, func(a, b image) int { return cmp.Compare(a.Position, b.Position) })
	}
	for _, v := range p.Variants {
		if v.Image != "" {
			p.Images = append(p.Images, image{Source: v.Image})
		}
	}
	seen := map[string]bool{}
	p.Images = slices.DeleteFunc(p.Images, func(i image) bool {
		address, err := url.Parse(i.Source)
		if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "gid"}, address.Scheme) {
			p.refuse("the image %q is not a web address that Shopify could fetch", english.Clip(i.Source, 100))
		}
		repeat := seen[i.Source]
		seen[i.Source] = true
		return repeat
	})
	if len(p.Images) > maxImages {
		p.refuse("it has %d images, and Shopify allows %d", len(p.Images), maxImages)
	}
}
