package catalog

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/sjson"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// object is a GraphQL input object, built by the paths of the field tables.
type object json.RawMessage

func (o object) MarshalJSON() ([]byte, error) { return o, nil }

func (o *object) set(path string, value any) {
	*o, _ = sjson.SetRawBytes(*o, path, shopify.JSON(value)) // the paths are our own
}

// setList sets a list unless it is empty. Shopify would take an empty list as an order to delete all items.
func setList[T any](o *object, path string, items []T) {
	if len(items) > 0 {
		o.set(path, items)
	}
}

func inputOf(fields []field, all values) object {
	input := object("{}")
	for _, f := range fields {
		if value, given := all[f.Name]; given && f.input != "" {
			input.set(f.input, f.kind.toJSON(value))
		}
	}
	_, hasWeight := all[weight.Name]
	if _, hasUnit := all[weightUnit.Name]; hasWeight || hasUnit {
		unit := cmp.Or(all[weightUnit.Name], "GRAMS")
		input.set(weightUnit.input, unit)
		input.set(weight.input, rawJSON(scale(all[weight.Name], 1/cmp.Or(gramsIn[unit], 1))))
	}
	return input
}

type choiceInput struct {
	OptionName string `json:"optionName,omitempty"`
	Name       string `json:"name,omitempty"`
	Entry      string `json:"linkedMetafieldValue,omitempty"`
}

type optionInput struct {
	Name   string        `json:"name"`
	Values []choiceInput `json:"values,omitempty"`
	Link   *linkInput    `json:"linkedMetafield,omitempty"`
}

type linkInput struct {
	metafield
	Entries []string `json:"values,omitempty"`
}

type fileInput struct {
	ID                 string   `json:"id,omitempty"`
	OriginalSource     string   `json:"originalSource,omitempty"`
	Alt                string   `json:"alt,omitempty"`
	Filename           string   `json:"filename,omitempty"`
	ContentType        string   `json:"contentType,omitempty"`
	MediaContentType   string   `json:"mediaContentType,omitempty"`
	ReferencesToRemove []string `json:"referencesToRemove,omitempty"`
}

func (i image) input() fileInput {
	if isGlobalID(i.Source) {
		return fileInput{ID: i.Source, Alt: i.Alt}
	}
	return fileInput{OriginalSource: i.Source, Alt: i.Alt, Filename: i.Filename, ContentType: "IMAGE"}
}

// withValues returns the metafields that have a value. One that cannot be applied has had its value cleared.
func withValues(all []metafield) []metafield {
	return slices.DeleteFunc(slices.Clone(all), func(m metafield) bool { return m.Value == "" })
}

// input is what the mutations for variants have in common.
func (v variant) input(options []string, links optionDetails) object {
	input := inputOf(variantFields, v.Fields)
	if v.ID != "" {
		input.set("id", v.ID)
	}
	var choices []choiceInput
	for i, value := range v.Options {
		choice := choiceInput{OptionName: options[i], Name: value}
		if link := links.named(options[i]); link.Metafield != "" { // Shopify refuses a linked value that has a name
			choice.Name, choice.Entry = "", link.entryNamed(value)
		}
		choices = append(choices, choice)
	}
	setList(&input, "optionValues", choices)
	if !v.Deferred {
		setList(&input, "metafields", withValues(v.Metafields))
	}
	return input
}

// setVariants gives a productSet input a whole list of variants, with the options that they use.
func setVariants(input *object, names []string, links optionDetails, variants []variant, images []image) {
	if len(names) == 0 {
		names, variants = []string{defaultOption}, slices.Clone(variants)
		variants[0].Options = []string{defaultValue}
	}
	options := make([]optionInput, len(names))
	for i, name := range names {
		options[i].Name = name
		if link := links.named(name); link.Metafield != "" {
			options[i].Link = &linkInput{metafieldNamed(link.Metafield), mapSlice(valuesOf(variants, i), link.entryNamed)}
		} else {
			options[i].Values = mapSlice(valuesOf(variants, i), func(value string) choiceInput { return choiceInput{Name: value} })
		}
	}
	var inputs []object
	for _, v := range variants {
		one := v.input(names, links)
		setList(&one, "inventoryQuantities", v.Quantities)
		if i := slices.IndexFunc(images, func(i image) bool { return i.Source == v.Image }); i >= 0 && !v.Deferred {
			one.set("file", images[i].input())
		}
		inputs = append(inputs, one)
	}
	input.set("productOptions", options)
	input.set("variants", inputs)
}

// creationInput returns the productSet input for a new product.
func (j *job) creationInput(p *product) object {
	input := inputOf(productFields, p.Fields)
	if len(p.Variants) > 0 {
		setVariants(&input, p.Options, p.OptionDetails, p.Variants, p.Images)
	}
	metafields := withValues(p.Metafields)
	if p.Key != "" {
		key := j.keyMetafield(p.Key)
		key.Type = idType
		metafields = append(metafields, key)
	}
	if len(metafields) > 0 { // a list stands for all of the product's metafields, so it must have those behind its options
		input.set("metafields", append(metafields, p.linkedMetafields()...))
	}
	setList(&input, "files", mapSlice(p.Images, image.input))
	var names []string
	for _, c := range p.Collections {
		if !j.collectionNamed(c.Title).Smart {
			names = append(names, c.Title)
		}
	}
	setList(&input, "collections", j.collectionIDs(names))
	return input
}

func (j *job) collectionIDs(names []string) []string {
	ids := mapSlice(names, func(name string) string { return j.collectionNamed(name).ID })
	slices.Sort(ids)
	return slices.Compact(ids)
}

type levelInput struct {
	Location  string `json:"locationId"`
	Available int    `json:"availableQuantity"`
}

// additionInput returns the input for a new variant of an existing product. None of its stock is committed to
// orders yet, so its quantity on hand is also its available quantity.
func (v variant) additionInput(options []string, links optionDetails) object {
	input := v.input(options, links)
	setList(&input, "inventoryQuantities", mapSlice(v.Quantities, func(q quantity) levelInput { return levelInput{q.Location, q.Quantity} }))
	return input
}

func mapSlice[From, To any](all []From, each func(From) To) []To {
	converted := make([]To, len(all))
	for i, item := range all {
		converted[i] = each(item)
	}
	return converted
}

// partition returns the items that pass a test, and the others.
func partition[T any](all []T, passes func(T) bool) (passing, others []T) {
	for _, item := range all {
		if passes(item) {
			passing = append(passing, item)
		} else {
			others = append(others, item)
		}
	}
	return passing, others
}
