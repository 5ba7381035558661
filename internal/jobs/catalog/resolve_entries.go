package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// resolveEntries finds the entries that a product of the file names, in its linked options and in its metafields.
func (j *job) resolveEntries(ctx context.Context, want, have *product) error {
	asked := want.OptionDetails
	want.OptionDetails = optionDetails{}
	for i, name := range want.Options {
		if name == "" && i < len(have.Options) {
			name = have.Options[i]
		}
		if err := j.resolveLink(ctx, want, have, i, name, asked.named(name).Metafield); err != nil {
			return err
		}
	}
	if len(want.OptionDetails) > 0 {
		want.normalizeOptions() // two spellings of one entry may have made two rows the same variant
	}
	for i := range want.Metafields {
		if err := j.resolveProductMetafield(ctx, want, have, &want.Metafields[i]); err != nil {
			return err
		}
	}
	for _, v := range want.Variants {
		for i := range v.Metafields {
			if err := j.resolveEntryCell(ctx, ofVariants, &v.Metafields[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacksCategoryFor reports whether a metafield needs a category that the product will not have.
func (j *job) lacksCategoryFor(m metafield, want, have *product) bool {
	name, given := want.Fields[category.Name]
	isCleared := given && name == ""
	return m.isStandard() && (isCleared || cmp.Or(j.Lookups.Categories[name], have.Fields[category.Name]) == "")
}

// resolveLink finds the entries of the file's option at an index, if the shop has linked it or the file asks for a link.
// A link that cannot be made leaves a plain option and a note. A value that a linked option cannot take refuses the product.
func (j *job) resolveLink(ctx context.Context, want, have *product, index int, name, asked string) (err error) {
	stored, texts := have.OptionDetails.named(name), valuesOf(want.Variants, index)
	link := cmp.Or(stored.Metafield, asked)
	isOwn := func(text string) bool { _, found := stored.valueCalled(text); return found }
	entries := newEntryList()
	switch m := metafieldNamed(link); {
	case link == "" && slices.ContainsFunc(texts, isGlobalID):
		want.refuse("its option %s has ids for values, and is linked to no metafield; name the metafield, or write the values' names", name)
		return nil
	case link == "":
		return nil
	case asked != "" && !strings.EqualFold(asked, link):
		want.refuse("its option %s is linked to %s in the shop, and to %s in the file; make them agree", name, link, asked)
		return nil
	case stored.Metafield == "" && j.lacksCategoryFor(m, want, have):
		entries.unavailable = errNoCategory
	case asked == "" && !slices.ContainsFunc(texts, func(text string) bool { return !isOwn(text) }):
		// A file that does not know of the link has the names that people see, and the option has them all.
	default:
		entries, err = j.entriesOf(ctx, ofProducts, m)
		if err != nil {
			return err
		}
	}
	linked, names, fault := linkValues(entries, stored, texts)
	switch {
	case fault == nil:
		linked.Metafield = link
		want.OptionDetails[fold(name)] = linked
		renameValues(want.Variants, index, names)
	case stored.Metafield != "" || slices.ContainsFunc(texts, isGlobalID):
		want.refuse("its option %s takes the entries of %s: %v", name, link, fault)
	default:
		j.note("the option %s is not linked to %s: %v", name, link, fault)
	}
	return nil
}

func isGlobalID(text string) bool { return strings.HasPrefix(text, "gid://") }

// linkValues returns an option with the entry of each of a file's texts, and the name of each text's entry. If the shop's
// option is not linked yet, its own values need entries too.
func linkValues(entries *entryList, stored option, texts []string) (linked option, names map[string]string, err error) {
	unlinked, _ := partition(stored.Values, func(v valueDetail) bool { return v.Entry == "" })
	for _, plain := range unlinked {
		value, err := entries.find(plain.Name, stored)
		if err != nil {
			return option{}, nil, err
		}
		if _, isTaken := linked.counterpart(value); isTaken {
			return option{}, nil, fmt.Errorf("two of its values in the shop are both the entry %q", value.Name)
		}
		value.ID = plain.ID
		linked.Values = append(linked.Values, value)
	}
	names = map[string]string{}
	for _, text := range texts {
		value, err := entries.find(text, stored)
		if err != nil {
			return option{}, nil, err
		}
		isNamesake := func(other valueDetail) bool {
			return other.Name == value.Name && other.Entry != value.Entry && other.Entry != ""
		}
		if slices.ContainsFunc(slices.Concat(stored.Values, linked.Values), isNamesake) {
			return option{}, nil, fmt.Errorf("it would have two entries named %q; rename one in Shopify's admin", value.Name)
		}
		if _, isListed := linked.counterpart(value); !isListed {
			linked.Values = append(linked.Values, value)
		}
		names[text] = value.Name
	}
	return linked, names, nil
}

// resolveProductMetafield is resolveEntryCell for a product's own metafield. It also clears one that the shop would refuse.
func (j *job) resolveProductMetafield(ctx context.Context, want, have *product, m *metafield) error {
	if m.Value != "" && j.Lookups.Types[definitionKey(ofProducts, *m)] != "" && j.lacksCategoryFor(*m, want, have) {
		j.note("the metafield %s is not applied: %v", m.name(), errNoCategory)
		m.Value = ""
	}
	if err := j.resolveEntryCell(ctx, ofProducts, m); err != nil {
		return err
	}
	if !want.OptionDetails.linksTo(*m) && !have.OptionDetails.linksTo(*m) {
		return nil
	}
	for _, id := range texts(gjson.Parse(m.Value)) {
		if !want.OptionDetails.hasEntry(id) && !have.OptionDetails.hasEntry(id) {
			j.note("the metafield %s follows the option that is linked to it, so an entry that no variant has is not applied", m.name())
		}
	}
	m.Value = ""
	return nil
}

// resolveEntryCell replaces the handles or names in a table's cell with the ids of their entries, if its metafield
// refers to entries. It clears a cell that names one which cannot be found.
func (j *job) resolveEntryCell(ctx context.Context, owner string, m *metafield) error {
	itemType, isList := strings.CutPrefix(j.Lookups.Types[definitionKey(owner, *m)], "list.")
	if j.Table == nil || itemType != entryType || m.Value == "" || strings.HasPrefix(m.Value, "[") {
		return nil
	}
	items := []string{m.Value}
	if isList {
		items = slices.DeleteFunc(listSeparator.Split(m.Value, -1), func(item string) bool { return item == "" })
	}
	for i, item := range items {
		if isGlobalID(item) {
			continue
		}
		entries, err := j.entriesOf(ctx, owner, *m)
		if err != nil {
			return err
		}
		value, fault := entries.find(item, option{})
		if fault != nil {
			j.note("the metafield %s is not applied: %v", m.name(), fault)
			m.Value = ""
			break
		}
		items[i] = value.Entry
	}
	switch {
	case m.Value == "":
	case isList:
		m.Value = string(shopify.JSON(items))
	default:
		m.Value = items[0]
	}
	return nil
}
