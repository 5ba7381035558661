package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
)

const draft = "DRAFT"

// reversal plans how to take back what a run did to one product. It does no I/O.
//
// An old value that a file could give goes into the differ's wanted product, so that it is planned and verified as in
// a sync. The rest, such as removals, go straight into the edit.
type reversal struct {
	differ
	sales    map[string]string // as possibleSales returns them
	reversed []valueChange     // the values that the reversal itself changes
	left     []string          // what it does not put back, and why
}

// weigh decides, for each value that the run changed, whether to put it back.
func (r *reversal) weigh(changed []valueChange) {
	for _, c := range changed {
		switch inShop, ok := r.valueIn(r.have, c); {
		case c.Kind == addedProduct && slices.Contains([]string{draft, "ARCHIVED"}, r.have.Fields[status.Name]):
			r.noteCreatedProducts()
		case c.Unread && c.Kind != addedImage && inShop == c.Old: // the write did not land
		case c.Unread:
			r.leave("%s is left alone, as the run did not get to read it back", c.Label)
		case c.Old == c.New, ok && c.same(c.Old, inShop):
		case !ok || !c.same(c.New, inShop):
			r.leave("since the run, %s, so it is left alone", c.describeChange(c.New, inShop, ok))
		case c.Kind == addedVariant && r.sales[c.Name] != "":
			r.leave("%s", r.sales[c.Name])
		case c.Kind == addedImage && r.have.whyImageStays(c, r.variantsLosingPictures()) != "":
			r.leave("%s", r.have.whyImageStays(c, r.variantsLosingPictures()))
		default:
			r.putBack(c, inShop)
		}
	}
}

// variantsLosingPictures returns the ids of the variants that the reversal deletes, or gives their old picture. Those
// are known by the time that an added image is weighed, since a row lists its added images after them.
func (r *reversal) variantsLosingPictures() []string {
	return append(mapSlice(r.edit.OldPictures, func(v variant) string { return v.ID }), r.edit.Delete...)
}

// whyImageStays names a variant that shows an added image, other than those with the given ids. It returns "" if there is none.
func (p *product) whyImageStays(added valueChange, except []string) string {
	v := findItem(p.Variants, func(v variant) bool { return v.Image == added.Name && !slices.Contains(except, v.ID) })
	if v == nil {
		return ""
	}
	return fmt.Sprintf("%s is the picture of variant %s, so it is left alone", added.Label, v.title())
}

// finish plans the changes that give the product its wanted values.
func (r *reversal) finish() {
	r.compare()
	r.left = append(r.left, r.conflicts...)
	// These include the fields that are sent along with the old values, and which could also go stale.
	r.reversed = append(r.reversed, slices.DeleteFunc(r.changedValues(), func(c valueChange) bool { return c.Kind != fieldValue })...)
}

func (r *reversal) leave(format string, args ...any) {
	if len(r.left) < maxProblems {
		r.left = append(r.left, fmt.Sprintf(format, args...))
	}
}

func (r *reversal) noteCreatedProducts() {
	r.note("an undo deletes no product, so those that run %d created are left as drafts; to sell them after all, set their Status to active", r.run.Undoes)
}

// putBack plans to give a value what it had before the run. The shop still has the run's value, which is inShop.
func (r *reversal) putBack(c valueChange, inShop string) {
	switch c.Kind {
	case fieldValue:
		r.putFieldBack(c)
		return
	case addedProduct:
		r.want.Fields[status.Name] = draft
		r.noteCreatedProducts()
	case choicesValue:
		r.want.Options = slices.Clone(r.have.Options)
		r.wantedVariant(c.Variant).Options = strings.Split(c.Old, "\x00")
	case metafieldKind:
		r.putMetafieldBack(c, inShop)
	case tagValue:
		r.putTagBack(c)
	case collectionValue:
		r.putCollectionBack(c)
	case altValue:
		r.edit.Alts = append(r.edit.Alts, image{ID: c.Name, Alt: c.Old})
		r.record(api.Set, c.Label, inShop, c.Old)
	case pictureValue:
		r.putPictureBack(c, inShop)
	case addedImage:
		r.dropImage(*r.have.imageWithID(c.Name))
	case addedVariant:
		r.deleteVariant(c)
	case optionsValue:
		r.leave("the run replaced the options %q, and they and their variants cannot be brought back", c.Old)
	case linkValue:
		r.leave("the run linked the option %s to %s, which cannot be taken back", c.Name, c.New)
	default:
		r.leave("the run deleted %s, which cannot be brought back", c.Label)
	}
	c.Old, c.New = inShop, c.Old
	r.reversed = append(r.reversed, c)
}

// wantedVariant returns the wanted product's variant with an id, which it adds if need be.
func (r *reversal) wantedVariant(id string) *variant {
	if r.want.variantWithID(id) == nil {
		r.want.Variants = append(r.want.Variants, variant{ID: id, Fields: values{}})
	}
	return r.want.variantWithID(id)
}

func (r *reversal) putFieldBack(c valueChange) {
	if c.Variant != "" {
		r.wantedVariant(c.Variant).Fields[c.Name] = c.Old
		return
	}
	r.want.Fields[c.Name] = c.Old
	if c.Name == category.Name {
		r.want.Fields[categoryName] = c.Detail
	}
}

func (r *reversal) putMetafieldBack(c valueChange, inShop string) {
	old := metafieldNamed(c.Name)
	old.Type, old.Value = c.Detail, c.Old
	switch {
	case c.Old == "":
		r.edit.DropMetafields = append(r.edit.DropMetafields, metafield{Owner: cmp.Or(c.Variant, r.have.ID), Namespace: old.Namespace, Key: old.Key})
		r.record(api.Delete, c.Label, inShop, "")
	case c.Variant != "":
		v := r.wantedVariant(c.Variant)
		v.Metafields = append(v.Metafields, old)
	default:
		r.want.Metafields = append(r.want.Metafields, old)
	}
}

func (r *reversal) putTagBack(c valueChange) {
	if c.Old == present {
		r.edit.AddTags = append(r.edit.AddTags, c.Name)
		r.record(api.Add, "tag", "", c.Name)
		return
	}
	r.edit.RemoveTags = append(r.edit.RemoveTags, c.Name)
	r.record(api.Delete, "tag", c.Name, "")
}

func (r *reversal) putCollectionBack(c valueChange) {
	id := r.collectionID(c.Name)
	if c.Old == present {
		r.Lookups.Collections[collectionKey(id)] = collection{ID: id, Title: c.Detail}
		r.want.Collections = append(r.want.Collections, collection{Title: id})
		return
	}
	r.edit.Leave = append(r.edit.Leave, id)
	r.record(api.Delete, "from collection", c.Detail, "")
}

func (r *reversal) putPictureBack(c valueChange, inShop string) {
	source := func(id string) string {
		if i := r.have.imageWithID(id); i != nil {
			return r.sourceOf(*i)
		}
		return ""
	}
	if c.Old != "" && r.have.imageWithID(c.Old) == nil {
		r.leave("the old %s has been deleted, and cannot be brought back", c.Label)
		return
	}
	r.edit.OldPictures = append(r.edit.OldPictures, variant{ID: c.Variant, Image: c.Old})
	r.record(api.Set, c.Label, source(inShop), source(c.Old))
}

func (r *reversal) deleteVariant(c valueChange) {
	if len(r.edit.Delete)+1 == len(r.have.Variants) {
		r.leave("%s stays, as a product needs one variant", c.Label)
		return
	}
	r.edit.Delete = append(r.edit.Delete, c.Name)
	r.record(api.Delete, "variant", r.have.variantWithID(c.Name).title(), "")
}
