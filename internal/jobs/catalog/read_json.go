package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/rest"
)

// maxUnapplied bounds the list of unknown members, which a file could make up without end.
const maxUnapplied = 100

// jsonReader makes a product from each line of ProductSetInput.
type jsonReader struct {
	keyMember    string
	keyMetafield string          // as namespace.key
	known        map[string]bool // paths, without the indexes of lists
	unapplied    map[string]bool
}

// newJSONReader returns a reader that takes the source's key from keyMember. keyMetafield names the metafield that
// holds the key in the shop.
func newJSONReader(keyMember, keyMetafield string) *jsonReader {
	r := &jsonReader{keyMember: keyMember, keyMetafield: keyMetafield, known: map[string]bool{keyMember: true}, unapplied: map[string]bool{}}
	for path := range strings.FieldsSeq(`id collections productOptions.name productOptions.position productOptions.values
		files.id files.originalSource files.alt files.filename files.contentType metafields variants.id variants.sku
		variants.optionValues.optionName variants.optionValues.name variants.optionValues.linkedMetafieldValue productOptions.linkedMetafield
		variants.file variants.metafields variants.inventoryQuantities`) {
		r.known[path] = true
	}
	for _, f := range productFields {
		r.known[f.input] = true
	}
	for _, f := range variantFields {
		r.known["variants."+f.input] = true
	}
	return r
}

func (r *jsonReader) notes() []string {
	if len(r.unapplied) == 0 {
		return nil
	}
	return []string{"these members are not applied: " + strings.Join(slices.Sorted(maps.Keys(r.unapplied)), "; ")}
}

// noteUnknown walks an input, and records the members that nothing reads.
func (r *jsonReader) noteUnknown(path string, value gjson.Result, depth int) {
	const deepest = 7
	switch {
	case path != "" && r.known[path]:
	case value.IsArray() && depth < deepest:
		for _, item := range value.Array() {
			r.noteUnknown(path, item, depth+1)
		}
	case value.IsObject() && depth < deepest:
		for name, member := range value.ForEach {
			r.noteUnknown(strings.TrimPrefix(path+"."+name.Str, "."), member, depth+1)
		}
	case len(r.unapplied) < maxUnapplied:
		r.unapplied[path] = true
	}
}

func inputPath(f field) string { return f.input }

func (r *jsonReader) read(line sheet.JSONLine) product {
	p := product{Lines: []int{line.Number}, Problem: line.Problem}
	if err := rest.CheckJSON([]byte(line.Object)); err != nil {
		p.refuse("line %d: %v", line.Number, err)
		return p
	}
	object := gjson.Parse(line.Object)
	input, identifier := object, object.Get("identifier")
	if object.Get("input").IsObject() { // the variables of a bulk productSet
		input = object.Get("input")
	}
	r.noteUnknown("", input, 0)

	var err error
	p.Fields, err = readValues(input, productFields, inputPath)
	if err != nil {
		p.refuseEach(fmt.Sprintf("line %d, ", line.Number), err)
	}
	named := asHandle(identifier.Get("handle").Str)
	p.Fields[handle.Name] = cmp.Or(p.Fields[handle.Name], named)
	if p.Fields[handle.Name] == "" {
		delete(p.Fields, handle.Name)
	} else if named != "" && named != p.Fields[handle.Name] {
		p.refuse("line %d has one handle in its identifier and another in its input; to change a handle, identify the product by its id", line.Number)
	}
	p.Lists = lists{
		Variants: hasList(&p, input, "variants"), Images: hasList(&p, input, "files"),
		Metafields: hasList(&p, input, "metafields"), Collections: hasList(&p, input, "collections"),
	}
	p.Metafields = readMetafields(&p, input)
	p.ID = identifier.Get("id").String()
	if r.keyMember != "id" {
		p.ID = cmp.Or(p.ID, input.Get("id").String())
	}
	if r.keyMember != "" {
		p.Key = r.key(p.Metafields, input, object)
	}
	if custom := identifier.Get("customId"); custom.Exists() && (r.keyMember == "" || custom.Get("namespace").Exists() && metafieldOf(custom).name() != r.keyMetafield) {
		p.refuse("line %d has a customId; name its metafield with --id-column, as namespace.key", line.Number)
	}

	for _, name := range texts(input.Get("collections")) {
		p.Collections = append(p.Collections, collection{Title: name})
	}
	for _, file := range input.Get("files").Array() {
		p.Images = append(p.Images, readFile(&p, file))
	}
	options := input.Get("productOptions").Array()
	slices.SortStableFunc(options, func(a, b gjson.Result) int { return cmp.Compare(a.Get("position").Int(), b.Get("position").Int()) })
	for _, option := range options {
		p.Options = append(p.Options, option.Get("name").Str)
		p.LinkedTo = append(p.LinkedTo, linkedMetafieldOf(option))
	}
	for _, item := range input.Get("variants").Array() {
		p.Variants = append(p.Variants, readVariant(&p, item))
	}
	return p
}

// key looks for the source's key as a member, as a metafield, and as the identifier.
func (r *jsonReader) key(metafields []metafield, input, object gjson.Result) string {
	var asMetafield string
	if i := slices.IndexFunc(metafields, func(m metafield) bool { return m.name() == r.keyMember }); i >= 0 {
		asMetafield = metafields[i].Value
	}
	member := gjson.Escape(r.keyMember)
	return strings.TrimSpace(cmp.Or(input.Get(member).String(), object.Get(member).String(), asMetafield, object.Get("identifier.customId.value").Str))
}

// hasList reports whether an input has the named list. It refuses the product if the member is of another type,
// which would otherwise be read as a list of one item or of none.
func hasList(p *product, input gjson.Result, name string) bool {
	member := input.Get(name)
	if member.Type != gjson.Null && !member.IsArray() {
		p.refuse("line %d: %s must be a list", p.Lines[0], name)
	}
	return member.IsArray()
}

func readMetafields(p *product, owner gjson.Result) (all []metafield) {
	for _, item := range owner.Get("metafields").Array() {
		m := metafieldOf(item)
		if m.Namespace == "" || m.Key == "" {
			p.refuse("line %d: a metafield needs a namespace and a key", p.Lines[0])
		}
		if m.Value != "" {
			all = append(all, m)
		}
	}
	return all
}

func readFile(p *product, file gjson.Result) image {
	if contentType := file.Get("contentType").Str; contentType != "" && contentType != "IMAGE" {
		p.refuse("line %d has a file of the type %s, and a sync takes only images; send others with `waybill bulk mutate`", p.Lines[0], contentType)
	}
	return image{Source: cmp.Or(file.Get("id").Str, file.Get("originalSource").Str), Alt: file.Get("alt").Str, Filename: file.Get("filename").Str}
}

func readVariant(p *product, item gjson.Result) variant {
	v := variant{ID: item.Get("id").String(), Line: p.Lines[0], Metafields: readMetafields(p, item)}
	var err error
	v.Fields, err = readValues(item, variantFields, inputPath)
	if err != nil {
		p.refuseEach(fmt.Sprintf("line %d, a variant's ", v.Line), err)
	}
	if item.Get("sku").Exists() {
		v.Fields[sku.Name] = item.Get("sku").String()
	}
	for _, choice := range item.Get("optionValues").Array() {
		name, value := choice.Get("optionName").Str, cmp.Or(choice.Get("linkedMetafieldValue").Str, choice.Get("name").String())
		if name == "" || value == "" {
			p.refuse("line %d: each of a variant's optionValues needs an optionName, and a name or a linkedMetafieldValue", v.Line)
		}
		if !slices.Contains(p.Options, name) {
			p.Options = append(p.Options, name)
		}
		v.Options = padded(v.Options, len(p.Options))
		v.Options[slices.Index(p.Options, name)] = value
	}
	if file := item.Get("file"); file.IsObject() {
		picture := readFile(p, file)
		v.Image, p.Images = picture.Source, append(p.Images, picture)
	}
	for _, q := range item.Get("inventoryQuantities").Array() {
		n, err := sheet.Numbers{Mark: "point"}.Integer(q.Get("quantity").String())
		v.Quantities = append(v.Quantities, quantity{q.Get("locationId").Str, cmp.Or(q.Get("name").Str, "available"), n})
		if err != nil {
			p.refuse("line %d, a variant's quantity: %v", v.Line, err)
		}
	}
	return v
}

func padded(texts []string, length int) []string {
	return append(texts, make([]string, max(length-len(texts), 0))...)
}
