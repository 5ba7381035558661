package sim

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	maxProductOptions   = 3
	defaultOptionName   = "Title"
	defaultVariantTitle = "Default Title"
)

type productOption struct {
	ID, Name        string
	Position        int
	OptionValues    []optionValue
	LinkedMetafield *metafieldName
}

type optionValue struct {
	ID, Name             string
	LinkedMetafieldValue *string // the id of a metaobject, whose display name is then the Name
}

func (o *productOption) Values() []string {
	return convertAll(o.OptionValues, func(value optionValue) string { return value.Name })
}

type selectedOption struct{ Name, Value string }

func selectionKey(selected []selectedOption) string { return fmt.Sprintf("%q", selected) }

type optionInput struct {
	ID, Name        string
	Position        int
	Values          []optionValue
	LinkedMetafield *linkInput
}

// choiceInput is a variant's value for one option. Each is known by its id or its name, and a linked value by its id or its metaobject's.
type choiceInput struct{ OptionID, OptionName, ID, Name, LinkedMetafieldValue string }

// titleVariants names each variant by one value of the option that Shopify gives a product which
// has no others.
func titleVariants(variants []variantInput, titles []string) ([]optionInput, []variantInput) {
	option := optionInput{Name: defaultOptionName}
	for i, title := range titles {
		option.Values = append(option.Values, optionValue{Name: title})
		variants[i].OptionValues = []choiceInput{{OptionName: defaultOptionName, Name: title}}
	}
	return []optionInput{option}, variants
}

// optionNames gives the name of each of the product's options and values, by id.
func (p *product) optionNames() map[string]string {
	names := map[string]string{}
	for _, option := range p.Options {
		names[option.ID] = option.Name
		for _, value := range option.OptionValues {
			names[value.ID] = value.Name
		}
	}
	return names
}

// nameOptions fills in the names that an input left to ids, so that the rest can go by names. An
// unknown id leaves its name blank, which is refused later.
func (p *product) nameOptions(in productInput) {
	names := p.optionNames()
	settle := func(id string, name *string) {
		if id == "" {
			return
		}
		if names[id] != "" {
			names[id] = cmp.Or(*name, names[id])
		}
		*name = names[id]
	}
	for i := range in.ProductOptions {
		option := &in.ProductOptions[i]
		settle(option.ID, &option.Name)
		for j := range option.Values {
			settle(option.Values[j].ID, &option.Values[j].Name)
		}
		option.Position = cmp.Or(option.Position, i+1)
	}
	for _, v := range in.Variants {
		for i, choice := range v.OptionValues {
			v.OptionValues[i].OptionName = cmp.Or(choice.OptionName, names[choice.OptionID])
			v.OptionValues[i].Name = cmp.Or(choice.Name, names[choice.ID])
		}
	}
}

func checkOptions(options []optionInput) []userError {
	if len(options) > maxProductOptions {
		return []userError{problem("OPTIONS_OVER_LIMIT", "A product can have three options at most.")}
	}
	for i, option := range options {
		switch {
		case isBlank(option.Name):
			return []userError{problem("OPTION_DOES_NOT_EXIST", "An option needs a name or the id of one that exists.", i)}
		case slices.ContainsFunc(options[:i], func(other optionInput) bool { return other.Name == option.Name }):
			return []userError{problem("DUPLICATED_OPTION_NAME", "Option names must differ.", i)}
		case len(option.Values) == 0:
			return []userError{problem("OPTION_VALUES_MISSING", "An option needs at least one value.", i)}
		}
		for j, value := range option.Values {
			switch {
			case isBlank(value.Name):
				return []userError{problem("OPTION_VALUE_DOES_NOT_EXIST", "A value needs a name or the id of one that exists.", i, "values", j)}
			case slices.ContainsFunc(option.Values[:j], func(other optionValue) bool { return other.Name == value.Name }):
				return []userError{problem("DUPLICATED_OPTION_VALUE", "An option's values must differ.", i, "values", j)}
			}
		}
	}
	return nil
}

func inPositionOrder(options []optionInput) []optionInput {
	return slices.SortedStableFunc(slices.Values(options), func(a, b optionInput) int { return cmp.Compare(a.Position, b.Position) })
}

// selection lists the variant's values in the order of the options.
func (in variantInput) selection(options []optionInput) []selectedOption {
	var selected []selectedOption
	for _, option := range options {
		if i := slices.IndexFunc(in.OptionValues, func(c choiceInput) bool { return c.OptionName == option.Name }); i >= 0 {
			selected = append(selected, selectedOption{option.Name, in.OptionValues[i].Name})
		}
	}
	return selected
}

// replaceOptions gives a product these options. One that is sent by name alone keeps its id, as do
// its values.
func (s *shop) replaceOptions(p *product, options []optionInput) {
	ids := map[selectedOption]string{} // an option's own is under the empty value
	for _, option := range p.Options {
		ids[selectedOption{Name: option.Name}] = option.ID
		for _, value := range option.OptionValues {
			ids[selectedOption{option.Name, value.Name}] = value.ID
		}
	}
	idFor := func(typeName, given string, name selectedOption) string {
		if id := cmp.Or(given, ids[name]); id != "" {
			return id
		}
		return s.newID(typeName)
	}
	p.Options = make([]*productOption, len(options))
	for i, in := range options {
		option := &productOption{ID: idFor("ProductOption", in.ID, selectedOption{Name: in.Name}), Name: in.Name, Position: i + 1}
		option.OptionValues = convertAll(in.Values, func(value optionValue) optionValue {
			return optionValue{idFor("ProductOptionValue", value.ID, selectedOption{in.Name, value.Name}), value.Name, value.LinkedMetafieldValue}
		})
		if in.LinkedMetafield != nil {
			option.LinkedMetafield = &in.LinkedMetafield.metafieldName
		}
		p.Options[i] = option
	}
}

func (p *product) valuesInUse() map[selectedOption]bool {
	used := map[selectedOption]bool{}
	for _, v := range p.variants {
		for _, selected := range v.SelectedOptions {
			used[selected] = true
		}
	}
	return used
}

// followVariants brings the options into line after variants changed: it adds their new values, and
// drops those that were in use before and have lost their last variant.
func (s *shop) followVariants(p *product, before map[selectedOption]bool) {
	now := p.valuesInUse()
	for i, option := range p.Options {
		option.OptionValues = slices.DeleteFunc(option.OptionValues, func(value optionValue) bool {
			selected := selectedOption{option.Name, value.Name}
			return before[selected] && !now[selected]
		})
		for _, v := range p.variants {
			name := v.SelectedOptions[i].Value
			if !slices.ContainsFunc(option.OptionValues, func(value optionValue) bool { return value.Name == name }) {
				option.OptionValues = append(option.OptionValues, optionValue{ID: s.newID("ProductOptionValue"), Name: name})
			}
		}
	}
	p.numberVariants()
	s.writeLinkedMetafields(p)
}
