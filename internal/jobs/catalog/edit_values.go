package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
)

// changedValues lists the values that the differ's edit changes.
func (d *differ) changedValues() []valueChange {
	all := slices.Concat(d.productValues(), d.variantValues(), d.imageValues())
	for i, c := range all {
		all[i].Old, _ = d.valueIn(d.have, c)
	}
	return all
}

func (d *differ) productValues() (all []valueChange) {
	e := &d.edit
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		c := valueChange{Kind: fieldValue, Name: name, Label: name, New: e.Fields[name]}
		if name == category.Name {
			c.Detail = d.have.Fields[categoryName]
		}
		all = append(all, c)
	}
	if e.Publish != "" {
		all = append(all, valueChange{Kind: fieldValue, Name: published.Name, Label: published.Name, New: e.Publish})
	}
	for i, tag := range slices.Concat(e.AddTags, e.RemoveTags) {
		all = append(all, valueChange{Kind: tagValue, Name: tag, Label: "tag " + tag, New: presence(i < len(e.AddTags))})
	}
	for _, m := range slices.Concat(e.SetMetafields, e.DropMetafields) {
		c, had := valueChange{Kind: metafieldKind, Name: m.name(), Label: "metafield " + m.name(), New: m.Value}, d.have.Metafields
		if v := d.have.variantWithID(m.Owner); v != nil {
			c.Variant, c.Label, had = v.ID, v.fieldLabel(c.Label), v.Metafields
		}
		c.Detail = cmp.Or(findMetafield(had, m.name()).Type, m.Type)
		all = append(all, c)
	}
	for _, name := range e.Join {
		title := cmp.Or(d.collectionNamed(name).Title, name)
		all = append(all, valueChange{Kind: collectionValue, Name: name, Label: "collection " + title, Detail: title, New: present})
	}
	for _, c := range d.have.Collections {
		if slices.Contains(e.Leave, c.ID) {
			all = append(all, valueChange{Kind: collectionValue, Name: c.ID, Label: "collection " + c.Title, Detail: c.Title})
		}
	}
	return all
}

func (d *differ) variantValues() (all []valueChange) {
	e := &d.edit
	if e.Reshape {
		all = append(all, valueChange{Kind: optionsValue, Label: "the list of options", New: strings.Join(e.Options, ", ")})
	}
	for _, name := range d.have.Options {
		if had, link := d.have.OptionDetails.named(name).Metafield, e.Links.named(name).Metafield; had == "" && link != "" {
			all = append(all, valueChange{Kind: linkValue, Name: name, Label: "link of " + name, New: link})
		}
	}
	for _, update := range e.Update {
		v := d.have.variantWithID(update.ID)
		if v == nil {
			continue // it comes with new options, which no undo takes back
		}
		for _, name := range slices.Sorted(maps.Keys(update.Fields)) {
			all = append(all, valueChange{Kind: fieldValue, Variant: v.ID, Name: name, Label: v.fieldLabel(name), New: update.Fields[name]})
		}
		if update.Options != nil && !e.Reshape {
			all = append(all, valueChange{Kind: choicesValue, Variant: v.ID, Label: "the name of variant " + v.title(), New: optionsKey(update)})
		}
	}
	for _, v := range e.Create {
		all = append(all, valueChange{Kind: addedVariant, Name: optionsKey(v), Label: "variant " + v.title(), Unread: true})
	}
	for _, id := range e.Delete {
		all = append(all, valueChange{Kind: deletedVariant, Name: id, Label: "variant " + d.have.variantWithID(id).title()})
	}
	return all
}

func (d *differ) imageValues() (all []valueChange) {
	e := &d.edit
	for _, i := range e.Alts {
		all = append(all, valueChange{Kind: altValue, Name: i.ID, Label: "alt text of " + d.sourceOf(*d.have.imageWithID(i.ID)), New: i.Alt})
	}
	for _, update := range e.Pictures {
		if v := d.have.variantWithID(update.ID); v != nil {
			all = append(all, valueChange{Kind: pictureValue, Variant: v.ID, Label: v.fieldLabel(picture), New: update.Image, Unread: update.Image == ""})
		}
	}
	for _, i := range e.AddImages {
		all = append(all, valueChange{Kind: addedImage, Name: i.Source, Label: "image " + i.Source, Unread: true})
	}
	for _, id := range e.DropImages {
		all = append(all, valueChange{Kind: deletedImage, Name: id, Label: "image " + d.sourceOf(*d.have.imageWithID(id))})
	}
	return all
}

// completeValues fills in what only the reading back shows of a row's values, and drops the additions that did not
// happen. d has compared the product as it was read back, and added holds the address of each new image, by id.
func (d *differ) completeValues(planned []valueChange, added map[string]string) (all []valueChange) {
	for _, c := range planned {
		inShop, _ := d.valueIn(d.have, c)
		switch {
		case c.Kind == fieldValue && isHTMLReformatting(api.Change{Field: c.Name, Old: inShop, New: c.New}) && inShop != c.Old:
			c.New = inShop
		case !c.Unread:
		case c.Kind == pictureValue:
			if v := findItem(d.edit.Pictures, func(v variant) bool { return v.ID == c.Variant }); v != nil {
				c.New, c.Unread = v.Image, false
			}
		case c.Kind == addedImage:
			if i := findItem(d.have.Images, func(i image) bool { return added[i.ID] == c.Name }); i != nil {
				c.Name, c.New, c.Unread = i.ID, i.digest(), false
			}
		case inShop == "":
			continue
		case c.Kind == addedVariant:
			c.Name, c.New, c.Unread = d.have.variantWithOptions(c.Name).ID, inShop, false
		default:
			c.New, c.Unread = inShop, false
		}
		all = append(all, c)
	}
	return all
}
