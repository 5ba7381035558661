package sim

import (
	"cmp"
	"slices"
	"strings"
)

type productVariant struct {
	record
	metafieldSet
	Product         *product
	InventoryItem   *inventoryItem
	Position        int
	SelectedOptions []selectedOption

	Price                  cents
	CompareAtPrice         *cents
	Barcode, TaxCode       *string
	InventoryPolicy        string
	Taxable, ShowUnitPrice bool
	RequiresComponents     bool
	UnitPriceMeasurement   *unitPriceMeasurement

	picture *mediaImage
}

type unitPriceMeasurement struct {
	QuantityUnit, ReferenceUnit string
	QuantityValue               float64
	ReferenceValue              int
}

// newVariant returns a variant that is not yet in the shop. writeVariant puts it there.
func newVariant(p *product) *productVariant {
	v := &productVariant{Product: p, InventoryPolicy: "DENY", Taxable: true}
	v.InventoryItem = &inventoryItem{Variant: v, RequiresShipping: true, Measurement: measurement{weight{Unit: "POUNDS"}}}
	return v
}

func (v *productVariant) SKU() *string { return v.InventoryItem.SKU }

func (v *productVariant) Title() string {
	return strings.Join(convertAll(v.SelectedOptions, func(s selectedOption) string { return s.Value }), " / ")
}

func (v *productVariant) InventoryQuantity() int {
	total := 0
	for _, level := range v.InventoryItem.visibleLevels(false) {
		total += level.quantity(available)
	}
	return total
}

func (p *product) variant(id string) *productVariant {
	for _, v := range p.variants {
		if v.ID == id {
			return v
		}
	}
	return nil
}

func (p *product) numberVariants() {
	for i, v := range p.variants {
		v.Position = i + 1
	}
}

// checkVariantList checks the options and variants of an input, which come together or not at all.
func checkVariantList(p *product, in productInput) []userError {
	switch {
	case in.Variants == nil && in.ProductOptions == nil:
		return nil
	case len(in.Variants) == 0:
		return []userError{problem("VARIANTS_INPUT_MISSING", "Variants must be sent with the options.", "variants")}
	case len(in.ProductOptions) == 0:
		return []userError{problem("PRODUCT_OPTIONS_INPUT_MISSING", "Options must be sent with the variants.", "productOptions")}
	}
	if errs := checkOptions(in.ProductOptions); len(errs) > 0 {
		return under(errs, "productOptions")
	}
	declared := map[selectedOption]bool{}
	for _, option := range in.ProductOptions {
		for _, value := range option.Values {
			declared[selectedOption{option.Name, value.Name}] = true
		}
	}

	var errs []userError
	seen := map[string]bool{} // ids and selections
	for i, v := range in.Variants {
		selected := v.selection(in.ProductOptions)
		key := selectionKey(selected)
		switch {
		case v.ID != "" && p.variant(v.ID) == nil:
			errs = append(errs, problem("PRODUCT_VARIANT_DOES_NOT_EXIST", "Product variant does not exist", "variants", i, "id"))
		case len(selected) != len(in.ProductOptions) || len(v.OptionValues) != len(selected):
			errs = append(errs, problem("OPTION_DOES_NOT_EXIST", "A variant needs one value for each option.", "variants", i, "optionValues"))
		case slices.ContainsFunc(selected, func(s selectedOption) bool { return !declared[s] }):
			errs = append(errs, problem("OPTION_VALUE_DOES_NOT_EXIST", "Option value does not exist", "variants", i, "optionValues"))
		case seen[key] || v.ID != "" && seen[v.ID]:
			errs = append(errs, problem("INVALID_VARIANT", "The variant appears twice.", "variants", i))
		}
		seen[key], seen[v.ID] = true, true
	}
	return errs
}

// matchVariants returns the variant that each input writes: a stored one, or else a new one.
func (s *shop) matchVariants(p *product, in productInput) []*productVariant {
	unclaimed := map[string]*productVariant{}
	if !s.quirks.RecreateVariants {
		for _, v := range p.variants {
			unclaimed[selectionKey(v.SelectedOptions)] = v
		}
	}
	variants := make([]*productVariant, len(in.Variants))
	for i, v := range in.Variants {
		if v.ID != "" {
			variants[i] = p.variant(v.ID)
			delete(unclaimed, selectionKey(variants[i].SelectedOptions))
		}
	}
	options := inPositionOrder(in.ProductOptions)
	for i, v := range in.Variants {
		if variants[i] == nil {
			variants[i] = cmp.Or(unclaimed[selectionKey(v.selection(options))], newVariant(p))
		}
	}
	return variants
}

// replaceVariants makes the input's list the product's list, deleting what it does not mention.
func (s *shop) replaceVariants(p *product, in productInput, variants []*productVariant, pictures gallery) {
	s.removeVariantsExcept(p, variants)
	options := inPositionOrder(in.ProductOptions)
	s.replaceOptions(p, options)
	for i, input := range in.Variants {
		variants[i].Position, variants[i].SelectedOptions = cmp.Or(input.Position, i+1), input.selection(options)
		s.writeVariant(variants[i], input, pictures)
		s.writeMetafields(variants[i], input.Metafields, in.replaceMetafields)
	}
	slices.SortStableFunc(variants, func(a, b *productVariant) int { return cmp.Compare(a.Position, b.Position) })
	p.variants = variants
	p.numberVariants()
	s.writeLinkedMetafields(p)
}

// removeVariantsExcept takes a product's other variants out of the shop. The caller takes them off the product.
func (s *shop) removeVariantsExcept(p *product, kept []*productVariant) {
	for _, v := range p.variants {
		if slices.Contains(kept, v) {
			continue
		}
		for _, level := range v.InventoryItem.levels {
			delete(s.nodes, level.ID)
			s.levels.remove(level)
		}
		s.removeMetafields(v, always)
		s.skus.remove(v)
		s.variants.remove(v)
		delete(s.nodes, v.InventoryItem.ID)
		delete(s.nodes, v.ID)
	}
}

// skuIndex finds variants by SKU, ignoring case. Several can share one.
type skuIndex map[string][]*productVariant

func (index skuIndex) find(sku string) []*productVariant { return index[strings.ToLower(sku)] }

func (index skuIndex) add(v *productVariant) {
	if key := strings.ToLower(text(v.SKU())); key != "" {
		index[key] = append(index[key], v)
	}
}

func (index skuIndex) remove(v *productVariant) {
	key := strings.ToLower(text(v.SKU()))
	if index[key] = without(index[key], v); len(index[key]) == 0 {
		delete(index, key)
	}
}
