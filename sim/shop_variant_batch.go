package sim

import (
	"fmt"
	"slices"
)

type variantsBulkArgs struct {
	ProductID, Strategy string
	Variants            []variantInput
	Media               []fileInput
}

// variantBatch creates or updates some of a product's variants: all of them, or none.
type variantBatch struct {
	shop    *shop
	product *product
	args    variantsBulkArgs
	codes   variantCodes

	targets []*productVariant // the one that each input writes
	result  []*productVariant // the product's variants afterwards
}

func (m *mutationRoot) productVariantsBulkCreate(args variantsBulkArgs) outcome {
	p := find[*product](m.shop, args.ProductID)
	if p == nil {
		return missingProduct("productId")
	}
	b := variantBatch{shop: m.shop, product: p, args: args, codes: variantCreateCodes, result: p.variants}
	if len(args.Variants) > 0 && losesStandalone(p, args.Strategy) {
		b.result = nil
	}
	for i, in := range args.Variants {
		if in.ID != "" {
			return b.refuse(problem("NO_KEY_ON_CREATE", "A new variant cannot have an id.", "variants", i, "id"))
		}
		b.targets = append(b.targets, newVariant(p))
	}
	if b.result = slices.Concat(b.result, b.targets); len(b.result) > maxProductVariants {
		return b.refuse(problem("INVALID_INPUT", fmt.Sprintf("A product can have %d variants at most.", maxProductVariants), "variants"))
	}
	return b.run()
}

func losesStandalone(p *product, strategy string) bool {
	switch strategy {
	case "PRESERVE_STANDALONE_VARIANT":
		return false
	case "REMOVE_STANDALONE_VARIANT":
		return len(p.variants) == 1
	default:
		return p.HasOnlyDefaultVariant()
	}
}

func (m *mutationRoot) productVariantsBulkUpdate(args variantsBulkArgs) outcome {
	p := find[*product](m.shop, args.ProductID)
	if p == nil {
		return missingProduct("productId")
	}
	b := variantBatch{shop: m.shop, product: p, args: args, codes: variantUpdateCodes, result: p.variants}
	var errs []userError
	for i, in := range args.Variants {
		v := p.variant(in.ID)
		switch {
		case in.ID == "":
			errs = append(errs, problem("PRODUCT_VARIANT_ID_MISSING", "Product variant is missing ID attribute", "variants", i, "id"))
		case v == nil:
			errs = append(errs, problem("PRODUCT_VARIANT_DOES_NOT_EXIST", "Product variant does not exist", "variants", i, "id"))
		case slices.Contains(b.targets, v):
			errs = append(errs, problem("INVALID_INPUT", "The variant appears twice.", "variants", i, "id"))
		case len(in.InventoryQuantities) > 0:
			errs = append(errs, problem("NO_INVENTORY_QUANTITIES_ON_VARIANTS_UPDATE",
				"Inventory quantities can only be given to a new variant.", "variants", i, "inventoryQuantities"))
		}
		b.targets = append(b.targets, v)
	}
	if len(errs) > 0 {
		return b.refuse(errs...)
	}
	return b.run()
}

// refuse returns the product beside the errors, as Shopify does, so its presence is no proof of success.
func (b variantBatch) refuse(errs ...userError) outcome {
	return outcome{payload: payload{"product": b.product}, userErrors: errs}
}

func (b variantBatch) run() outcome {
	s, p := b.shop, b.product
	selections, errs := b.selections()
	errs = append(errs, under(s.checkFiles(b.args.Media, len(p.media)), "media")...)
	check := s.newVariantCheck(b.codes, p.media, b.args.Media)
	for i, v := range b.targets {
		errs = append(errs, under(check.fields(v, b.args.Variants[i]), "variants", i)...)
	}
	if len(errs) > 0 {
		return b.refuse(errs...)
	}
	if !s.variantQuota.take(len(filter(b.targets, (*productVariant).isNew)), s.quirks.DailyVariantLimit) {
		return outcome{abort: errVariantLimit}
	}

	before, pictures := p.valuesInUse(), s.applyMedia(p, nil, b.args.Media)
	for i, v := range b.targets {
		v.SelectedOptions = selections[i]
		s.writeVariant(v, b.args.Variants[i], pictures)
		s.writeMetafields(v, b.args.Variants[i].Metafields, false)
	}
	s.keepVariants(p, b.result, before)
	return accepted(p.ID, payload{"product": p, "productVariants": b.targets})
}

// selections returns the option values that each target will have. It judges the outcome as a
// whole, so two variants can swap values.
func (b variantBatch) selections() (selections [][]selectedOption, errs []userError) {
	if errs := b.product.nameLinkedChoices(b.product.Options, b.args.Variants, "CANNOT_SET_NAME_FOR_LINKED_OPTION_VALUE"); len(errs) > 0 {
		return nil, errs
	}
	b.product.nameOptions(productInput{Variants: b.args.Variants})
	taken := map[string]bool{}
	for _, v := range b.result {
		if !slices.Contains(b.targets, v) {
			taken[selectionKey(v.SelectedOptions)] = true
		}
	}
	for i, v := range b.targets {
		selected, err := v.choose(b.args.Variants[i].OptionValues)
		key := selectionKey(selected)
		if err == nil && taken[key] {
			err = new(problem(b.codes.repeated, "A variant with these option values already exists."))
		}
		if err != nil {
			errs = append(errs, under([]userError{*err}, "variants", i)...)
		}
		selections, taken[key] = append(selections, selected), true
	}
	return selections, errs
}

// choose returns the variant's option values with some changed. A new variant must be given them all.
func (v *productVariant) choose(choices []choiceInput) ([]selectedOption, *userError) {
	selected := convertAll(v.Product.Options, func(o *productOption) selectedOption { return selectedOption{Name: o.Name} })
	copy(selected, v.SelectedOptions)
	for i, choice := range choices {
		at := slices.IndexFunc(selected, func(s selectedOption) bool { return s.Name == choice.OptionName })
		switch {
		case at < 0 && v.isNew():
			return nil, new(problem("INVALID_INPUT", "Option does not exist", "optionValues", i))
		case at < 0:
			return nil, new(problem("OPTION_DOES_NOT_EXIST", "Option does not exist", "optionValues", i))
		}
		selected[at].Value = choice.Name
	}
	if slices.ContainsFunc(selected, func(s selectedOption) bool { return isBlank(s.Value) }) {
		return nil, new(problem("NEED_TO_ADD_OPTION_VALUES", "A variant needs one value for each option.", "optionValues"))
	}
	return selected, nil
}

// keepVariants ends a change to a product's variants, deleting those that are not listed.
func (s *shop) keepVariants(p *product, kept []*productVariant, valuesBefore map[selectedOption]bool) {
	s.removeVariantsExcept(p, kept)
	p.variants = kept
	s.followVariants(p, valuesBefore)
	p.updated(s)
}

type variantsBulkDeleteArgs struct {
	ProductID   string
	VariantsIDs []string
}

func (m *mutationRoot) productVariantsBulkDelete(args variantsBulkDeleteArgs) outcome {
	p := find[*product](m.shop, args.ProductID)
	if p == nil {
		return missingProduct("productId")
	}
	if i := slices.IndexFunc(args.VariantsIDs, func(id string) bool { return p.variant(id) == nil }); i >= 0 {
		return refused(problem("AT_LEAST_ONE_VARIANT_DOES_NOT_BELONG_TO_THE_PRODUCT",
			"At least one variant does not belong to the product", "variantsIds", i))
	}
	kept := filter(p.variants, func(v *productVariant) bool { return !slices.Contains(args.VariantsIDs, v.ID) })
	if len(kept) == 0 {
		return refused(problem("CANNOT_DELETE_LAST_VARIANT", "A product needs at least one variant.", "variantsIds"))
	}
	m.keepVariants(p, kept, p.valuesInUse())
	return accepted(p.ID, payload{"product": p})
}
