package catalog

import (
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/english"
)

// picture is what plans call a variant's image.
const picture = "picture"

// compareVariants plans the changes to a product's variants. media holds the media id of each of the file's
// images, by source.
func (d *differ) compareVariants(media map[string]string) {
	if len(d.want.Variants) == 0 {
		return
	}
	d.alignOptions()
	d.compareLinks()
	defers := d.edit.Reshape && !d.want.fitsOneCall()
	pairs := d.pairVariants()
	paired := map[string]bool{}
	for i, want := range d.want.Variants {
		have := pairs[i]
		if want.Image != "" && !d.have.hasFailedImage(media[want.Image]) && (have == nil || have.Image == "" || have.Image != media[want.Image]) {
			d.comparePicture(want, have, media[want.Image])
		}
		if have != nil {
			paired[have.ID] = true
			d.compareVariant(want, have)
		} else {
			d.want.Variants[i].Deferred = defers
			d.addVariant(d.want.Variants[i])
		}
	}
	for _, v := range d.have.Variants {
		if d.prune && d.want.Lists.Variants && !paired[v.ID] {
			d.edit.Delete = append(d.edit.Delete, v.ID)
			d.record(api.Delete, "variant", v.title(), "")
		}
	}
	if total := len(d.have.Variants) + len(d.edit.Create); total > maxVariants && !d.edit.Reshape {
		d.want.refuse("with those in the shop it would have %d variants, and Shopify allows %d", total, maxVariants)
	}
}

// alignOptions puts the file's option values in the shop's order. If the options themselves differ, it plans to
// replace them or, without --prune, refuses the product.
func (d *differ) alignOptions() {
	d.edit.Options = d.have.Options
	if len(d.want.Options) == 0 {
		return
	}
	var places []int // for each of the shop's options, its index in the file
	for i, name := range d.have.Options {
		place := slices.IndexFunc(d.want.Options, func(other string) bool { return strings.EqualFold(other, name) })
		if place < 0 && i < len(d.want.Options) && d.want.Options[i] == "" {
			place = i
		}
		places = append(places, place)
	}
	if len(places) == len(d.want.Options) && !slices.Contains(places, -1) {
		d.want.Options = d.have.Options
		for i, v := range d.want.Variants {
			if v.Options != nil {
				d.want.Variants[i].Options = nil
				for _, place := range places {
					d.want.Variants[i].Options = append(d.want.Variants[i].Options, padded(v.Options, len(places))[place])
				}
			}
		}
		return
	}
	have, want := strings.Join(d.have.Options, ", "), strings.Join(d.want.Options, ", ")
	if !d.prune {
		d.want.refuse("its options are %q in the shop and %q in the file; make them agree, or replace the shop's with --prune", have, want)
		return
	}
	d.want.checkShape()
	d.edit.Options, d.edit.Reshape = d.want.Options, true
	d.record(api.Set, "options", have, want)
}

// pairVariants returns, for each of the file's variants, the shop's variant that it matches, or nil. It matches by
// id, then by option values, then by SKU, and only on a value that is unique on both sides.
func (d *differ) pairVariants() []*variant {
	pairs, taken := make([]*variant, len(d.want.Variants)), map[string]bool{}
	keys := []func(variant) string{
		func(v variant) string { return v.ID },
		optionsKey,
		func(v variant) string { return fold(optionsKey(v)) },
		func(v variant) string { return v.Fields[sku.Name] },
	}
	for _, key := range keys {
		inFile, inShop := groupVariants(d.want.Variants, key), groupVariants(d.have.Variants, key)
		for i, want := range d.want.Variants {
			found := inShop[key(want)]
			if pairs[i] == nil && key(want) != "" && len(found) == 1 && len(inFile[key(want)]) == 1 && !taken[found[0].ID] {
				pairs[i], taken[found[0].ID] = found[0], true
			}
		}
	}
	// A product's only variant needs no name, and becomes the first of new options.
	isSole := len(d.want.Variants) == 1 && d.want.Variants[0].Options == nil && d.want.Variants[0].ID == ""
	if len(d.have.Variants) == 1 && len(taken) == 0 && (isSole || d.edit.Reshape) {
		pairs[0] = &d.have.Variants[0]
	}
	return pairs
}

func groupVariants(variants []variant, key func(variant) string) map[string][]*variant {
	found := map[string][]*variant{}
	for i, v := range variants {
		found[key(v)] = append(found[key(v)], &variants[i])
	}
	return found
}

func (d *differ) compareVariant(want variant, have *variant) {
	update := variant{ID: have.ID, Fields: d.compareFields(variantFields, want.Fields, have.Fields, have.fieldLabel)}
	if d.edit.Reshape || want.Options != nil && !slices.Equal(want.Options, have.Options) && d.set("variant", have.title(), want.title()) {
		update.Options = want.Options
	}
	if len(update.Fields) > 0 || update.Options != nil {
		d.edit.Update = append(d.edit.Update, update)
	}
	if !want.Deferred {
		d.compareMetafields(have.ID, want.Metafields, have.Metafields, have.fieldLabel)
		return
	}
	for _, m := range withValues(want.Metafields) {
		m.Owner = have.ID
		d.edit.LateMetafields = append(d.edit.LateMetafields, m)
	}
}

func (d *differ) addVariant(want variant) {
	switch {
	case want.ID != "":
		d.want.refuse("the product has no variant %s; leave the id out to create it", english.Clip(want.ID, 100))
	case want.Options == nil:
		d.want.refuse("row %d matches no single variant of the product; give its option values", want.Line)
	}
	d.want.checkNewVariant(want)
	want.Image = "" // the picture is set later, once the variant has an id
	if d.edit.Reshape {
		d.edit.Update = append(d.edit.Update, want)
	} else {
		d.edit.Create = append(d.edit.Create, want)
	}
	d.record(api.Add, "variant", "", want.title())
}

func (d *differ) comparePicture(want variant, have *variant, media string) {
	if have == nil {
		d.edit.Pictures = append(d.edit.Pictures, variant{})
		return
	}
	var old string
	if i := slices.IndexFunc(d.have.Images, func(i image) bool { return i.ID == have.Image }); i >= 0 {
		old = d.sourceOf(d.have.Images[i])
	}
	if d.set(have.fieldLabel(picture), old, want.Image) {
		d.edit.Pictures = append(d.edit.Pictures, variant{ID: have.ID, Image: media})
	}
}

// checkShape refuses options and variants that a product could not be made with.
func (p *product) checkShape() {
	if i := slices.Index(p.Options, ""); i >= 0 {
		p.refuse("it has option values and no name for them; give the %s on its first row", optionName(i))
	}
	for i, name := range p.Options {
		if count := len(valuesOf(p.Variants, i)); count > maxList {
			p.refuse("its option %s has %d values, and Shopify takes %d in one call; sync the rows of the first %[3]d, and then the whole file", name, count, maxList)
		}
	}
	for _, v := range p.Variants {
		if v.Options == nil && len(p.Variants) > 1 {
			p.refuse("row %d is one of several variants, and has no option values", v.Line)
		}
	}
}
