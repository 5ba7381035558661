package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// An option can be linked to a metafield, as colours with swatches are. Each of its values is then one of the
// metafield's entries, and is sent by that entry's id. Shopify keeps the metafield in step with the option.

const (
	optionDetailFields = "id linkedMetafield { namespace key } optionValues { id name linkedMetafieldValue }"

	updateOption = `mutation($id: ID!, $option: OptionUpdateInput!, $link: [OptionValueUpdateInput!], $add: [OptionValueCreateInput!]) {
		productOptionUpdate(productId: $id, option: $option, optionValuesToUpdate: $link, optionValuesToAdd: $add) { product { id } } }`
	optionsCheck = `query($id: ID!) { product(id: $id) { id options { id optionValues { linkedMetafieldValue } } } }`
)

// optionDetails holds a product's options by their folded names.
type optionDetails map[string]option

type option struct {
	ID        string        `json:"id,omitempty"`
	Metafield string        `json:"metafield,omitempty"` // as namespace.key; empty unless the option is linked
	Values    []valueDetail `json:"values,omitempty"`
}

type valueDetail struct {
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Entry string `json:"linkedMetafieldValue,omitempty"` // the id of a metaobject
}

func (all optionDetails) named(name string) option { return all[fold(name)] }

// linksTo reports whether one of the options is linked to a metafield.
func (all optionDetails) linksTo(m metafield) bool {
	for _, o := range all {
		if strings.EqualFold(o.Metafield, m.name()) {
			return true
		}
	}
	return false
}

// hasEntry reports whether one of the options has an entry among its values.
func (all optionDetails) hasEntry(id string) bool {
	for _, o := range all {
		if _, found := o.counterpart(valueDetail{Entry: id}); found {
			return true
		}
	}
	return false
}

func (o option) find(matches func(valueDetail) bool) (valueDetail, bool) {
	if i := slices.IndexFunc(o.Values, matches); i >= 0 {
		return o.Values[i], true
	}
	return valueDetail{}, false
}

func (o option) entryNamed(name string) string {
	value, _ := o.find(func(v valueDetail) bool { return v.Name == name })
	return value.Entry
}

// counterpart returns the option's value that has the same entry as a linked value, or the same id.
func (o option) counterpart(linked valueDetail) (valueDetail, bool) {
	return o.find(func(v valueDetail) bool { return v.Entry == linked.Entry || v.ID != "" && v.ID == linked.ID })
}

// valuesOf returns the values that variants have for the option at an index, each once, in the order of their first use.
func valuesOf(variants []variant, index int) (values []string) {
	seen := map[string]bool{}
	for _, v := range variants {
		if index < len(v.Options) && !seen[v.Options[index]] {
			values = append(values, v.Options[index])
			seen[v.Options[index]] = true
		}
	}
	return values
}

// renameValues renames the variants' values for the option at an index. names holds each new name under the old one.
func renameValues(variants []variant, index int, names map[string]string) {
	for _, v := range variants {
		if index < len(v.Options) && names[v.Options[index]] != "" {
			v.Options[index] = names[v.Options[index]]
		}
	}
}

// linkedMetafieldOf returns the name of the metafield that an option in an input or a reply is linked to, or "".
func linkedMetafieldOf(option gjson.Result) string {
	if link := option.Get("linkedMetafield"); link.IsObject() {
		return metafieldOf(link).name()
	}
	return ""
}

// optionDetailsOf reads a product's options from the shop's reply, if that has optionDetailFields.
func optionDetailsOf(product gjson.Result) optionDetails {
	all := optionDetails{}
	for _, node := range product.Get("options.#(id)#").Array() {
		all[fold(node.Get("name").Str)] = option{
			ID: node.Get("id").Str, Metafield: linkedMetafieldOf(node),
			Values: mapSlice(node.Get("optionValues").Array(), func(value gjson.Result) valueDetail {
				return valueDetail{ID: value.Get("id").Str, Name: value.Get("name").Str, Entry: value.Get("linkedMetafieldValue").Str}
			}),
		}
	}
	return all
}

// readLinks reads a row's Linked To cells.
func (r *tableReader) readLinks(p *product, row sheet.Row) {
	for i := range maxOptions {
		cell := r.Cell(row, optionLink(i))
		switch m := metafieldHeading.FindStringSubmatch(cell); {
		case cell == "":
		case m == nil || !strings.EqualFold(m[1], "product"):
			p.refuseCell(row.Number, r.Headings[r.Columns[optionLink(i)]],
				fmt.Errorf("%q is not a product's metafield, such as product.metafields.shopify.color-pattern", english.Clip(cell, 60)))
		default:
			p.LinkedTo = append(padded(p.LinkedTo, i), metafieldInTable(m[2], m[3]).name())
		}
	}
}

// mergeLinks gives a product the links that its rows name. Its options must still be at the places that they have in the rows.
func (p *product) mergeLinks(rows []product) {
	links := make([]string, len(p.Options))
	for _, row := range rows {
		for i, name := range row.LinkedTo {
			p.mergeValue(row.Lines[0], optionLink(i), &links[i], name)
		}
	}
	p.OptionDetails = optionDetails{}
	for i, name := range links {
		switch {
		case name == "":
		case p.Options[i] == "":
			p.refuse("it has an %s and no %s; give both on its first row", optionLink(i), optionName(i))
		default:
			p.OptionDetails[fold(p.Options[i])] = option{Metafield: name}
		}
	}
}

// linkedMetafields returns the metafields behind a new product's linked options.
func (p *product) linkedMetafields() (all []metafield) {
	for i, name := range p.Options {
		if link := p.OptionDetails.named(name); link.Metafield != "" {
			m := metafieldNamed(link.Metafield)
			m.Type, m.Value = "list."+entryType, string(shopify.JSON(mapSlice(valuesOf(p.Variants, i), link.entryNamed)))
			all = append(all, m)
		}
	}
	return all
}

// compareLinks plans to link the options that are not yet linked in the shop, and to add the values that its linked options lack.
// It gives the file's values the names that they have in the shop, by which variants are then matched.
func (d *differ) compareLinks() {
	d.edit.Links = d.want.OptionDetails
	for i, name := range d.want.Options {
		want, have := d.want.OptionDetails.named(name), d.have.OptionDetails.named(name)
		if want.Metafield == "" {
			continue
		}
		linking, names := option{ID: have.ID, Metafield: want.Metafield}, map[string]string{}
		var added []valueDetail
		for k, value := range want.Values {
			if stored, found := have.counterpart(value); found {
				names[value.Name], want.Values[k].Name = stored.Name, stored.Name
				linking.Values = append(linking.Values, valueDetail{ID: stored.ID, Entry: value.Entry})
			} else {
				added = append(added, valueDetail{Entry: value.Entry})
			}
		}
		renameValues(d.want.Variants, i, names)
		if d.edit.Reshape { // the new options are sent with their links and values
			continue
		}
		if have.Metafield == "" && len(linking.Values) > 0 {
			d.edit.OptionUpdates = append(d.edit.OptionUpdates, linking)
			d.record(api.Set, "link of "+name, "", want.Metafield)
		}
		for some := range slices.Chunk(added, maxList) {
			d.edit.OptionUpdates = append(d.edit.OptionUpdates, option{ID: have.ID, Values: some})
		}
	}
}

// updateOptions adds the requests that link options and add linked values. A variant can only take a linked value that
// its option has already. An update that names a metafield links the values that it lists, and any other adds them.
func (w *requestBuilder) updateOptions(e *edit) {
	for _, update := range e.OptionUpdates {
		input, list := object("{}"), "add"
		input.set("id", update.ID)
		if update.Metafield != "" {
			input.set("linkedMetafield", metafieldNamed(update.Metafield))
			list = "link"
		}
		v := w.owner()
		v["option"], v[list] = shopify.JSON(input), shopify.JSON(update.Values)
		// The call is all or nothing, and Shopify refuses a value that the option has.
		found := fmt.Sprintf(`.data.product | select(any(.options[]? | select(.id == %s) | .optionValues[]; .linkedMetafieldValue == %s)) | {product: {id}}`,
			shopify.JSON(update.ID), shopify.JSON(update.Values[0].Entry))
		w.add(updateOption, v).OwnCheck = w.shop.OwnCheck(optionsCheck, w.owner(), found, true)
	}
}
