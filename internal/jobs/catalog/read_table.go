package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// The columns that are not fields.
var (
	imageSource   = column("Image Src", "Product image URL", "Image URL")
	imagePosition = column("Image position")
	imageAlt      = column("Image alt text")
	variantImage  = column("Variant image", "Variant image URL")
	inCollection  = column("Collection")
	inventory     = numeric("Inventory quantity", "Variant Inventory Qty")
)

func optionName(i int) string  { return fmt.Sprintf("Option%d name", i+1) }
func optionValue(i int) string { return fmt.Sprintf("Option%d value", i+1) }
func optionLink(i int) string  { return fmt.Sprintf("Option%d Linked To", i+1) }

// metafieldHeading matches "Care (product.metafields.custom.care)", and what is in its brackets.
var metafieldHeading = regexp.MustCompile(`(?i)(?:^|\(\s*)(product|variant)\.metafields\.([\w$:-]+)\.([\w-]+)\s*\)?$`)

// vocabulary returns the columns of a product file, and which of them has the source's key.
func vocabulary(request api.ProductSync) (v sheet.Vocabulary, keyColumn string) {
	v = sheet.Vocabulary{
		Columns: []sheet.Column{imageSource, imagePosition, imageAlt, variantImage, inCollection, inventory},
		Keys:    []string{handle.Name, sku.Name}, Map: request.Map, Open: metafieldHeading.MatchString,
	}
	for _, f := range slices.Concat(productFields, variantFields) {
		v.Columns = append(v.Columns, f.Column)
	}
	for i := range maxOptions {
		v.Columns = append(v.Columns, column(optionName(i)), column(optionValue(i)), column(optionLink(i)))
	}
	if request.IDColumn != "" {
		keyColumn = v.Find(request.IDColumn)
		if keyColumn == "" {
			keyColumn = cmp.Or(v.Meaning(request.IDColumn), request.IDColumn)
			v.Columns = append(v.Columns, column(keyColumn))
		}
		v.Keys = append(v.Keys, keyColumn)
	}
	// These come last, so that a column which --id-column names is the key and nothing else.
	v.Columns = append(v.Columns, matrixifyColumns...)
	return v, keyColumn
}

// Vocabulary returns the columns that a product file may have.
func (*Service) Vocabulary() sheet.Vocabulary {
	v, _ := vocabulary(api.ProductSync{})
	return v
}

// tableReader makes a partial product from each row of a table.
type tableReader struct {
	sheet.Table
	vocabulary sheet.Vocabulary
	keyColumn  string
	metafields []metafieldColumn
	ignored    map[int]string // by index, the headings that are not applied and have had no value yet
	unapplied  []string
	previous   product
	prune      bool
	omissions  []omission
}

type metafieldColumn struct {
	metafield
	index      int
	forVariant bool
}

func newTableReader(table sheet.Table, request api.ProductSync) *tableReader {
	r := &tableReader{Table: table, ignored: map[int]string{}, prune: request.Prune}
	r.vocabulary, r.keyColumn = vocabulary(request)
	for index, heading := range table.Others() {
		if m := metafieldHeading.FindStringSubmatch(r.vocabulary.Meaning(heading)); m != nil {
			r.metafields = append(r.metafields, metafieldColumn{metafieldInTable(m[2], m[3]), index, strings.EqualFold(m[1], "variant")})
		} else {
			r.ignored[index] = heading
		}
	}
	return r
}

// notes lists the columns and the cells that are not applied.
func (r *tableReader) notes() (notes []string) {
	var filled, empty []string
	for index, heading := range r.Others() {
		if slices.Contains(r.unapplied, heading) {
			filled = append(filled, heading)
		} else if r.ignored[index] != "" && r.Headings[index] != "" {
			empty = append(empty, heading)
		}
	}
	if len(filled) > 0 {
		notes = append(notes, "these columns are not applied: "+strings.Join(filled, "; "))
	}
	if len(empty) > 0 {
		notes = append(notes, "these columns are empty, and would not be applied: "+strings.Join(empty, "; "))
	}
	return append(notes, mapSlice(r.omissions, omission.String)...)
}

func (r *tableReader) read(row sheet.Row) (p product) {
	defer func() { r.previous = p }()
	if row.Problem != "" {
		return r.readBroken(row)
	}
	p = product{Lines: []int{row.Number}}
	for index, cell := range row.Cells {
		if err := sheet.CheckCell(cell); err != nil && r.applies(index) {
			p.refuseCell(row.Number, r.Headings[index], err)
			p.nameUncertain = p.nameUncertain || cell == r.Cell(row, handle.Name) || cell == r.Cell(row, r.keyColumn)
		}
	}
	p.Fields = r.readFields(&p, row, productFields)
	r.identify(&p, r.Cell(row, r.keyColumn))
	r.readCommands(&p, row)
	for i := range maxOptions {
		p.Options = append(p.Options, r.Cell(row, optionName(i)))
	}
	r.readLinks(&p, row)
	v := r.readVariant(&p, row)
	for _, m := range r.metafields {
		m.Value = row.Cell(m.index)
		switch {
		case m.Value == "":
		case m.forVariant:
			v.Metafields = append(v.Metafields, m.metafield)
		default:
			p.Metafields = append(p.Metafields, m.metafield)
		}
	}
	if v.Options != nil || len(v.Fields)+len(v.Metafields)+len(v.Quantities)+len(v.Image) > 0 {
		p.Variants = []variant{v}
	}
	p.nameUncertain = p.nameUncertain || r.Has(handle.Name) && p.isBySKU() // it may be a later row of the product above
	p.Images = r.readImages(row)
	if name := r.Cell(row, inCollection.Name); name != "" {
		p.Collections = []collection{{Title: name}}
	}
	p.Lists = lists{
		Variants: v.Options != nil || v.Fields[sku.Name] != "", Images: r.Has(imageSource.Name),
		Metafields: len(r.metafields) > 0, Collections: r.Has(inCollection.Name),
	}
	for index, heading := range r.ignored {
		if row.Cell(index) != "" {
			r.unapplied = append(r.unapplied, heading)
			delete(r.ignored, index)
		}
	}
	return p
}

func (r *tableReader) applies(index int) bool {
	return slices.Contains(slices.Collect(maps.Values(r.Columns)), index) ||
		slices.ContainsFunc(r.metafields, func(m metafieldColumn) bool { return m.index == index })
}

// identify sets a row's key. A row with no key and the same handle as the previous row takes that row's key.
func (r *tableReader) identify(p *product, cell string) {
	var err error
	p.Key, err = sheet.Code(cell)
	if err != nil {
		p.refuseCell(p.Lines[0], r.keyColumn, err)
	}
	if own := p.Fields[handle.Name]; cell == "" && own != "" && own == r.previous.Fields[handle.Name] {
		p.Key = r.previous.Key
	}
}

func (r *tableReader) readFields(p *product, row sheet.Row, fields []field) values {
	all := values{}
	for _, f := range fields {
		value := r.Cell(row, f.Name)
		if value != "" && f.kind.parse != nil {
			var err error
			value, err = f.kind.parse(r.Numbers, value)
			if err != nil {
				p.refuseCell(row.Number, r.Headings[r.Columns[f.Name]], err)
				continue
			}
		}
		if value != "" {
			all[f.Name] = value
		}
	}
	return all
}

func (r *tableReader) readVariant(p *product, row sheet.Row) variant {
	v := variant{Line: row.Number, Fields: r.readFields(p, row, variantFields), Image: r.Cell(row, variantImage.Name)}
	r.readBarcodes(p, &v, row)
	r.readWeight(p, &v, row)
	r.readVariantCommands(p, &v, row)
	for i := range maxOptions {
		v.Options = append(v.Options, r.Cell(row, optionValue(i)))
	}
	if len(splitAddresses(v.Image)) > 1 {
		p.refuse("row %d gives its variant several images, and a variant has one; put the others in %s", row.Number, imageSource.Name)
	}
	if strings.Join(v.Options, "") == "" {
		v.Options = nil
	}
	if cell := r.Cell(row, inventory.Name); cell != "" {
		n, err := r.Numbers.Integer(cell)
		v.Quantities = []quantity{{Name: "available", Quantity: n}}
		if err != nil {
			p.refuseCell(row.Number, r.Headings[r.Columns[inventory.Name]], err)
		}
	}
	return v
}

// readBroken guesses the product of a row whose cells cannot be trusted, so that the whole product can be refused.
func (r *tableReader) readBroken(row sheet.Row) product {
	p := product{Lines: []int{row.Number}, Problem: row.Problem, Fields: values{}}
	// A name in the first column stays there, unless the file was cut off within it.
	p.nameUncertain = row.Shift != 0 && (r.Columns[handle.Name]+r.Columns[r.keyColumn] > 0 || len(row.Cells) == 1)
	name := r.likelyCell(row, handle.Name, r.previous.Fields[handle.Name])
	p.Fields[handle.Name] = asHandle(name)
	r.identify(&p, r.likelyCell(row, r.keyColumn, r.previous.Key))
	if code, err := sheet.Code(r.likelyCell(row, sku.Name, "")); p.groupName() == "" && err == nil && !r.Has(handle.Name) {
		p.Variants = []variant{{Line: row.Number, Fields: values{sku.Name: code}}}
	}
	return p
}

// likelyCell returns a column's cell from where it should be, or from where a shift would have put it.
func (r *tableReader) likelyCell(row sheet.Row, name, previous string) string {
	index, found := r.Columns[name]
	if !found {
		return ""
	}
	inPlace, shifted := row.Cell(index), row.Cell(index+row.Shift)
	isTidy := func(cell string) bool { return cell != "" && cell == asHandle(cell) }
	if index > 0 && inPlace != previous && (shifted == previous && previous != "" || isTidy(shifted) && !isTidy(inPlace)) {
		inPlace = shifted
	}
	return strings.ToValidUTF8(inPlace, "?")
}
