package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// valueChange is one value of a product that a row changes, in full and by id, where the row's api.Changes are for
// display. A plan that has waited compares Old with the shop, and an undo compares New.
type valueChange struct {
	Kind    valueKind `json:"kind"`
	Variant string    `json:"variant,omitempty"` // the id of the variant that has the value, or empty for the product
	Name    string    `json:"name,omitempty"`
	Label   string    `json:"label"` // what a person calls it
	// Old equals New for a field that is only sent along with another. Either is empty for something absent.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Detail is a metafield's type, the title of a collection, or the name of the old category.
	Detail string `json:"detail,omitempty"`
	// Unread means that New is not known until the product has been read back.
	Unread bool `json:"unread,omitempty"`
}

// valueKind says what a valueChange's Name and values are. The kinds are stored with rows.
type valueKind string

const (
	fieldValue      valueKind = "field"           // Name is the field's
	tagValue        valueKind = "tag"             // Name is the tag, which is present or absent
	metafieldKind   valueKind = "metafield"       // Name is namespace.key
	collectionValue valueKind = "collection"      // Name is the collection's id, or the file's name for it
	altValue        valueKind = "alt"             // Name is an image's id
	pictureValue    valueKind = "picture"         // the values are images' ids
	choicesValue    valueKind = "choices"         // the values are a variant's option values, as optionsKey joins them
	optionsValue    valueKind = "options"         // the values are the names of the product's options
	linkValue       valueKind = "link"            // Name is an option's, and the values are the names of metafields
	addedProduct    valueKind = "added product"   // New is a digest
	addedVariant    valueKind = "added variant"   // Name is its id, or its option values while Unread; New is a digest
	addedImage      valueKind = "added image"     // Name is its id, or its address while Unread; New is a digest
	deletedVariant  valueKind = "deleted variant" // Name is its id
	deletedImage    valueKind = "deleted image"   // Name is its id
)

// present is the value of something that is either there or not.
const present = "present"

func presence(isThere bool) string {
	if isThere {
		return present
	}
	return ""
}

func storedValues(row *run.Row) (all []valueChange, err error) {
	if err := json.Unmarshal(row.Undo, &all); err != nil {
		return nil, fmt.Errorf("decode the values of row %d: %w", row.Number, err)
	}
	return all, nil
}

// valueIn returns the value that a product of the shop has. ok is false if the variant or the image that had the
// value is gone.
func (j *job) valueIn(p *product, c valueChange) (value string, ok bool) {
	owner := &variant{Fields: p.Fields, Metafields: p.Metafields}
	if c.Variant != "" {
		owner = p.variantWithID(c.Variant)
	}
	if owner == nil {
		return "", false
	}
	switch c.Kind {
	case fieldValue:
		return owner.Fields[c.Name], true
	case tagValue:
		return presence(slices.Contains(splitTags(strings.ToLower(p.Fields[tags.Name])), strings.ToLower(c.Name))), true
	case metafieldKind:
		return findMetafield(owner.Metafields, c.Name).Value, true
	case collectionValue:
		id := j.collectionID(c.Name)
		return presence(slices.ContainsFunc(p.Collections, func(other collection) bool { return other.ID == id })), true
	case altValue:
		if i := p.imageWithID(c.Name); i != nil {
			return i.Alt, true
		}
		return "", false
	case pictureValue:
		return owner.Image, true
	case choicesValue:
		return optionsKey(*owner), true
	case optionsValue:
		return strings.Join(p.Options, ", "), true
	case linkValue:
		return p.OptionDetails.named(c.Name).Metafield, true
	case addedProduct:
		return p.digest(), true
	case addedVariant:
		return cmp.Or(p.variantWithID(c.Name), p.variantWithOptions(c.Name)).digest(), true
	case addedImage:
		return p.imageWithID(c.Name).digest(), true
	case deletedVariant:
		return presence(p.variantWithID(c.Name) != nil), true
	case deletedImage:
		return presence(p.imageWithID(c.Name) != nil), true
	}
	return "", false
}

// same reports whether the shop's value is equivalent to one of the change's.
func (c valueChange) same(value, inShop string) bool {
	switch c.Kind {
	case fieldValue:
		return fieldKinds[c.Name].equal(value, inShop)
	case metafieldKind:
		return sameValue(metafield{Type: c.Detail, Value: value}, metafield{Value: inShop})
	}
	return value == inShop
}

// fieldKinds holds the kind of each field of a product or a variant, by name.
var fieldKinds = func() map[string]kind {
	kinds := map[string]kind{}
	for _, f := range slices.Concat(productFields, variantFields) {
		kinds[f.Name] = f.kind
	}
	return kinds
}()

// describeChange says how the shop's value differs from the expected one. inShop and ok are as valueIn returns them.
func (c valueChange) describeChange(expected, inShop string, ok bool) string {
	switch {
	case !ok && c.Variant != "":
		return c.Label + " has gone with its variant"
	case !ok:
		return c.Label + " has gone with its image"
	case slices.Contains([]valueKind{fieldValue, metafieldKind, altValue, optionsValue, linkValue}, c.Kind):
		return fmt.Sprintf("%s has changed from %q to %q", c.Label, english.Clip(expected, 80), english.Clip(inShop, 80))
	case inShop == "":
		return c.Label + " has been removed"
	case expected == "":
		return c.Label + " has been added"
	case c.Kind == addedVariant:
		return c.Label + " has been sold, restocked or edited"
	}
	return c.Label + " has been edited"
}

// collectionID returns the id of a collection that is given by its id or by the file's name for it.
func (j *job) collectionID(name string) string { return cmp.Or(j.collectionNamed(name).ID, name) }

func findMetafield(all []metafield, name string) metafield {
	return *cmp.Or(findItem(all, func(m metafield) bool { return strings.EqualFold(m.name(), name) }), &metafield{})
}

func (p *product) variantWithID(id string) *variant {
	return findItem(p.Variants, func(v variant) bool { return v.ID == id })
}

func (p *product) variantWithOptions(key string) *variant {
	return findItem(p.Variants, func(v variant) bool { return fold(optionsKey(v)) == fold(key) })
}

func (p *product) imageWithID(id string) *image {
	return findItem(p.Images, func(i image) bool { return i.ID == id })
}

// findItem returns the first item that matches, or nil.
func findItem[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// digest covers a product's fields and its variants'. It leaves out publication, which follows the reading back, and stock.
func (p *product) digest() string {
	fields := maps.Clone(p.Fields)
	delete(fields, published.Name)
	return digestOf(fields, mapSlice(p.Variants, func(v variant) variant { return variant{ID: v.ID, Options: v.Options, Fields: v.Fields} }))
}

// digest covers a variant's fields and its stock, so that a sale changes it. It is empty for nil.
func (v *variant) digest() string {
	if v == nil {
		return ""
	}
	return digestOf(v.Options, v.Fields, v.Stock, v.Metafields)
}

// digest covers an image's alt text. It is empty for nil.
func (i *image) digest() string {
	if i == nil {
		return ""
	}
	return digestOf(i.Alt)
}

func digestOf(parts ...any) string { return fmt.Sprintf("%x", sha256.Sum256(shopify.JSON(parts)))[:32] }
