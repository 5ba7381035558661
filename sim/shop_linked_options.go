package sim

import (
	"cmp"
	"slices"
)

// An option can be linked to a product's metafield that lists metaobjects. Its values are then those
// metaobjects, and take their display names. The metafield follows the option, and cannot be changed apart from it.

const (
	linkableType = "list.metaobject_reference"
	mixedValues  = "CANNOT_COMBINE_LINKED_AND_NONLINKED_OPTION_VALUES"
)

type linkInput struct {
	metafieldName
	Values []string
}

func connectedToOption() userError {
	return problem("CAPABILITY_VIOLATION", "This metafield is connected to an option. To make changes, edit the option.")
}

func mixedValuesError() *userError {
	return new(problem(mixedValues, "An option cannot have both metafield linked and nonlinked option values."))
}

func (p *product) optionLinkedTo(name metafieldName) *productOption {
	return firstWhere(p.Options, func(o *productOption) bool { return o.LinkedMetafield != nil && *o.LinkedMetafield == name })
}

// metafieldValue returns the value of the metafield behind a linked option.
func (o *productOption) metafieldValue() string {
	return string(encodeJSON(convertAll(o.OptionValues, func(value optionValue) string { return text(value.LinkedMetafieldValue) })))
}

func (s *shop) writeLinkedMetafields(p *product) {
	for _, option := range p.Options {
		if option.LinkedMetafield != nil {
			s.writeMetafield(p, metafieldInput{metafieldName: *option.LinkedMetafield, Value: option.metafieldValue()})
		}
	}
}

// nameLinkedValues gives each value the display name of its metaobject. It refuses one that has a name of its own.
func (s *shop) nameLinkedValues(link metafieldName, category *taxonomyCategory, values []optionValue) *userError {
	d := s.definition("PRODUCT", link)
	if d == nil || d.Type.Name != linkableType || !d.allowsCategory(category) {
		return new(problem("LINKED_METAFIELD_DEFINITION_NOT_FOUND", "No valid metafield definition found for linked option."))
	}
	for i, value := range values {
		if value.Name != "" || value.LinkedMetafieldValue == nil {
			return mixedValuesError()
		}
		entry := s.entryOf(d, *value.LinkedMetafieldValue)
		if entry == nil {
			return new(problem("INVALID_METAFIELD_VALUE_FOR_LINKED_OPTION", "Invalid metafield value for linked option."))
		}
		values[i].Name = entry.DisplayName
	}
	return nil
}

// nameLinkedOptions fills in the names of the linked values in a productSet, so that the rest can go by names.
func (s *shop) nameLinkedOptions(p *product, in productInput) []userError {
	category, options := p.Category, p.Options
	if in.Category.present {
		category = categoryWithID(text(in.Category.value))
	}
	if in.ProductOptions != nil {
		options = nil
	}
	for i := range in.ProductOptions {
		option := &in.ProductOptions[i]
		stored := firstWhere(p.Options, func(o *productOption) bool { return o.ID == option.ID || o.Name == option.Name })
		if option.LinkedMetafield == nil {
			if stored != nil && stored.LinkedMetafield != nil {
				return under([]userError{*mixedValuesError()}, "productOptions", i)
			}
			continue
		}
		for _, id := range option.LinkedMetafield.Values {
			option.Values = append(option.Values, optionValue{LinkedMetafieldValue: &id})
		}
		if err := s.nameLinkedValues(option.LinkedMetafield.metafieldName, category, option.Values); err != nil {
			return under([]userError{*err}, "productOptions", i)
		}
		options = append(options, &productOption{Name: cmp.Or(option.Name, p.optionNames()[option.ID]), OptionValues: option.Values, LinkedMetafield: &option.LinkedMetafield.metafieldName})
	}
	if slices.ContainsFunc(options, in.losesMetafieldOf) {
		return under([]userError{connectedToOption()}, "metafields")
	}
	return p.nameLinkedChoices(options, in.Variants, mixedValues)
}

// losesMetafieldOf reports whether the input's list of metafields would delete or change the one behind an option.
func (in productInput) losesMetafieldOf(option *productOption) bool {
	if option.LinkedMetafield == nil || in.Metafields == nil {
		return false
	}
	i := slices.IndexFunc(in.Metafields, func(m metafieldInput) bool { return m.resolved() == *option.LinkedMetafield })
	if i < 0 {
		return in.replaceMetafields
	}
	return in.Metafields[i].Value != option.metafieldValue()
}

// nameLinkedChoices fills in the names of the variants' linked values, which their options must already have.
// nameCode is how the mutation's enum spells the refusal of a linked value that is sent by name.
func (p *product) nameLinkedChoices(options []*productOption, variants []variantInput, nameCode string) []userError {
	names := p.optionNames()
	for i, v := range variants {
		for k, choice := range v.OptionValues {
			option := firstWhere(options, func(o *productOption) bool { return o.Name == cmp.Or(choice.OptionName, names[choice.OptionID]) })
			if option == nil || option.LinkedMetafield == nil {
				continue
			}
			at := slices.IndexFunc(option.OptionValues, func(value optionValue) bool { return text(value.LinkedMetafieldValue) == choice.LinkedMetafieldValue })
			switch {
			case choice.Name != "":
				return []userError{problem(nameCode, "Cannot set name for an option value linked to a metafield.", "variants", i, "optionValues", k)}
			case at >= 0:
				v.OptionValues[k].Name = option.OptionValues[at].Name
			case choice.ID == "":
				return []userError{problem("INVALID_INPUT", "The option has no such linked value.", "variants", i, "optionValues", k)}
			}
		}
	}
	return nil
}

type optionUpdateArgs struct {
	ProductID string
	Option    struct {
		ID              string
		LinkedMetafield *metafieldName
	}
	OptionValuesToAdd, OptionValuesToUpdate []optionValue
}

// productOptionUpdate adds values to an option, and links an option and its values. It makes no variants.
func (m *mutationRoot) productOptionUpdate(args optionUpdateArgs) outcome {
	p := find[*product](m.shop, args.ProductID)
	if p == nil {
		return missingProduct("productId")
	}
	at := slices.IndexFunc(p.Options, func(o *productOption) bool { return o.ID == args.Option.ID })
	if at < 0 {
		return refused(problem("OPTION_DOES_NOT_EXIST", "Option does not exist", "option"))
	}
	option := p.Options[at]
	link := cmp.Or(args.Option.LinkedMetafield, option.LinkedMetafield)
	values, err := m.valuesAfter(args, p, option, link)
	if err != nil {
		return refused(under([]userError{*err}, "option")...)
	}
	for _, v := range p.variants {
		v.SelectedOptions[at].Value = values[slices.Index(option.Values(), v.SelectedOptions[at].Value)].Name
	}
	for i := len(option.OptionValues); i < len(values); i++ {
		values[i].ID = m.newID("ProductOptionValue")
	}
	option.OptionValues, option.LinkedMetafield = values, link
	m.writeLinkedMetafields(p)
	p.updated(m.shop)
	return accepted(p.ID, payload{"product": p})
}

// valuesAfter returns the values that an option would have after an update. The added ones come last, with no ids.
func (s *shop) valuesAfter(args optionUpdateArgs, p *product, option *productOption, link *metafieldName) ([]optionValue, *userError) {
	changed := slices.Concat(args.OptionValuesToUpdate, args.OptionValuesToAdd)
	if link != nil {
		if err := s.nameLinkedValues(*link, p.Category, changed); err != nil {
			return nil, err
		}
	}
	values := slices.Clone(option.OptionValues)
	for _, value := range changed {
		at := slices.IndexFunc(values, func(other optionValue) bool { return other.ID == value.ID })
		switch {
		case link == nil && (value.LinkedMetafieldValue != nil || isBlank(value.Name)):
			return nil, mixedValuesError()
		case slices.ContainsFunc(values, func(other optionValue) bool {
			return other.Name == value.Name && (value.ID == "" || other.ID != value.ID)
		}):
			return nil, new(problem("OPTION_VALUE_ALREADY_EXISTS", "Option value already exists."))
		case value.ID == "":
			values = append(values, value)
		case at < 0:
			return nil, new(problem("OPTION_VALUE_DOES_NOT_EXIST", "Option value does not exist"))
		default:
			values[at] = value
		}
	}
	if link != nil && slices.ContainsFunc(values, func(value optionValue) bool { return value.LinkedMetafieldValue == nil }) {
		return nil, new(problem("LINKED_OPTION_UPDATE_MISSING_VALUES", "Each value of a linked option needs a linkedMetafieldValue."))
	}
	return values, nil
}
