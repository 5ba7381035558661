package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// edit holds the changes that make a product of the shop match the file.
type edit struct {
	Fields values `json:"fields,omitempty"`
	// AddTags and RemoveTags change single tags, and leave the others alone.
	AddTags    []string `json:"add_tags,omitempty"`
	RemoveTags []string `json:"remove_tags,omitempty"`

	Update []variant `json:"update,omitempty"` // with their ids, and only what changes
	Create []variant `json:"create,omitempty"`
	Delete []string  `json:"delete,omitempty"`
	// Options holds the names of the product's options. If Reshape is set they replace the shop's, and Update holds
	// every variant, in order.
	Options []string `json:"options,omitempty"`
	Reshape bool     `json:"reshape,omitempty"`
	// Links holds the options that are linked to a metafield, or will be by OptionUpdates.
	Links         optionDetails `json:"links,omitempty"`
	OptionUpdates []option      `json:"option_updates,omitempty"`

	AddImages        []image  `json:"add_images,omitempty"`
	HadImages        []string `json:"had_images,omitempty"` // the ids of the existing media, to tell the added ones from them
	Alts             []image  `json:"alts,omitempty"`
	DropImages       []string `json:"drop_images,omitempty"`
	DropFailedImages []string `json:"drop_failed_images,omitempty"` // those that Shopify could not fetch
	// OldPictures holds the variants that an undo gives their earlier image, or none.
	OldPictures []variant `json:"old_pictures,omitempty"`

	SetMetafields  []metafield `json:"set_metafields,omitempty"`
	DropMetafields []metafield `json:"drop_metafields,omitempty"`
	Join           []string    `json:"join,omitempty"`  // collections, as the file names them, since some may not exist yet
	Leave          []string    `json:"leave,omitempty"` // collections, by id

	// The fields below need ids that the other writes produce, so they are sent after reading back.
	Publish        string      `json:"publish,omitempty"`
	Pictures       []variant   `json:"pictures,omitempty"`
	LateMetafields []metafield `json:"late_metafields,omitempty"` // of deferred variants
}

// variantsSeen returns how many variants the shop had when the options' replacement was planned.
func (e *edit) variantsSeen() int {
	return len(e.Delete) + len(slices.DeleteFunc(slices.Clone(e.Update), func(v variant) bool { return v.ID == "" }))
}

// differ compares one product of the file with the shop's. It does no I/O.
type differ struct {
	*job
	history
	want, have *product
	prune      bool

	edit    edit
	changes []api.Change
	// conflicts describes the differences that no write would remove.
	conflicts []string
	// lacksAnImage means that Shopify could not fetch one of the file's images.
	lacksAnImage bool
}

func (d *differ) compare() {
	d.edit.Fields = d.compareFields(productFields, d.want.Fields, d.have.Fields, func(name string) string { return name })
	if d.want.Key != "" && d.have.Key == "" {
		key := d.keyMetafield(d.want.Key)
		key.Owner, key.Type = d.have.ID, idType
		d.edit.SetMetafields = append(d.edit.SetMetafields, key)
		d.record(api.Set, "metafield "+key.name(), "", key.Value)
	}
	d.compareMetafields(d.have.ID, d.want.Metafields, d.have.Metafields, func(name string) string { return name })
	d.pruneMetafields()
	d.compareCollections()
	d.compareVariants(d.compareImages())
}

func (d *differ) record(action, field, have, want string) {
	d.changes = append(d.changes, api.Change{Action: action, Field: field, Old: have, New: want})
}

// set records a changed value, and reports whether to send it. A change that the shop has ignored before is not
// sent again.
func (d *differ) set(field, have, want string) bool {
	change := api.Change{Action: api.Set, Field: field, Old: have, New: want}
	switch {
	case !d.ignoredChanges[changeDigest(change)]:
		d.changes = append(d.changes, change)
		return true
	case !isHTMLReformatting(change):
		d.conflicts = append(d.conflicts, ignoredReason(change)+"; --rewrite sends it again")
	}
	return false
}

func ignoredReason(c api.Change) string {
	return fmt.Sprintf("the shop accepted %q for %s, and has %q", english.Clip(c.New, 80), c.Field, english.Clip(c.Old, 80))
}

// compareFields records the fields that differ, and returns the values to send.
func (d *differ) compareFields(fields []field, want, have values, label func(string) string) values {
	send, groups := values{}, map[string]bool{}
	for _, f := range fields {
		value, given := want[f.Name]
		switch old := have[f.Name]; {
		case given && f.Name == tags.Name && d.want.Commands.editsTags():
			d.editTags(value, old)
		case !given || f.kind.equal(value, old):
		case f.Name == giftCard.Name:
			d.conflicts = append(d.conflicts, "a product cannot become or stop being a gift card; delete it in the shop to have it made anew")
		case f.kind.verbatim && d.Table != nil && !d.Rewrite && sheet.LostZeros(value, old):
			d.conflicts = append(d.conflicts, fmt.Sprintf("%s is %s in the shop, and the file's has no leading zeros; format the column as text, or --rewrite drops them", label(f.Name), old))
		case f.Name == category.Name:
			if d.set(f.Name, have[categoryName], d.want.Fields[categoryName]) {
				send[f.Name] = value
			}
		case !d.set(label(f.Name), old, value):
		case f.Name == published.Name:
			d.edit.Publish = value
		default:
			send[f.Name], groups[f.together] = value, true
		}
	}
	for _, f := range fields {
		if _, sent := send[f.Name]; f.together != "" && groups[f.together] && !sent {
			send[f.Name] = have[f.Name]
		}
	}
	return send
}

func (d *differ) compareCollections() {
	kept := map[string]bool{}
	for _, named := range d.want.Collections {
		c := d.collectionNamed(named.Title)
		kept[c.ID] = true
		if !c.Smart && !slices.ContainsFunc(d.have.Collections, func(other collection) bool { return other.ID == c.ID }) {
			d.edit.Join = append(d.edit.Join, named.Title)
			d.record(api.Add, "to collection", "", cmp.Or(c.Title, named.Title))
		}
	}
	for _, c := range d.have.Collections {
		if d.prune && d.want.Lists.Collections && !kept[c.ID] && !c.Smart {
			d.edit.Leave = append(d.edit.Leave, c.ID)
			d.record(api.Delete, "from collection", c.Title, "")
		}
	}
}

// resolve replaces the file's names for categories, locations and metafield types with the shop's, and drops what
// cannot be applied.
func (j *job) resolve(want, have *product) {
	if name, given := want.Fields[category.Name]; given {
		want.Fields[categoryName], want.Fields[category.Name] = name, j.Lookups.Categories[name]
		if name != "" && j.Lookups.Categories[name] == "" {
			delete(want.Fields, category.Name)
		}
	}
	if j.Lookups.Publication == "" {
		delete(want.Fields, published.Name)
	}
	for _, c := range want.Collections {
		switch found := j.collectionNamed(c.Title); {
		case found.Smart:
			j.note("the collection %q is not applied, as its rules choose its products", found.Title)
		case found.Title != "" && found.ID == "":
			want.refuse("the shop has several collections named %q; give the handle or the id of one", c.Title)
		case found.ID == "" && (strings.HasPrefix(c.Title, "gid://") || asHandle(c.Title) == ""):
			want.refuse("the shop has no collection %s", english.Clip(c.Title, 100))
		}
	}
	want.Metafields = slices.DeleteFunc(want.Metafields, j.isKey)
	j.resolveMetafields(want, ofProducts, want.Metafields, have.Metafields)
	var variantsHave []metafield
	for _, v := range have.Variants {
		variantsHave = append(variantsHave, v.Metafields...)
	}
	for i := range want.Variants {
		v := &want.Variants[i]
		j.resolveMetafields(want, ofVariants, v.Metafields, variantsHave)
		for k := range v.Quantities {
			v.Quantities[k].Location = cmp.Or(v.Quantities[k].Location, j.Lookups.Location)
		}
		v.Quantities = slices.DeleteFunc(v.Quantities, func(q quantity) bool { return q.Location == "" })
	}
}
