package sim

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill/waybill/sim/internal/graphql"
)

const (
	maxTitleLength      = 255
	variantLimitMessage = "Daily variant creation limit reached. Please try again later."
)

var errVariantLimit = graphql.Errorf("VARIANT_THROTTLE_EXCEEDED", variantLimitMessage)

// productInput serves every way of writing a product. A nil field or list is left as it is.
type productInput struct {
	ID                                                          string
	Title, Handle, DescriptionHTML, ProductType, Vendor, Status *string

	GiftCard                 *bool
	Category, TemplateSuffix nullable[string]
	SEO                      struct{ Title, Description nullable[string] }

	Tags                                               []string
	Collections, CollectionsToJoin, CollectionsToLeave []string
	Metafields                                         []metafieldInput
	Files                                              []fileInput
	ProductOptions                                     []optionInput
	Variants                                           []variantInput

	media             []fileInput // added to the product's, which Files would replace
	replaceMetafields bool        // whether a list of them, here or in a variant, deletes the others
	isUnmetered       bool        // whether the daily limit on variants spares it
}

// saveProduct updates p, or creates a product if p is nil. It changes nothing unless the whole
// input is good. The paths of its errors start inside the input.
func (s *shop) saveProduct(p *product, in productInput) outcome {
	isNew := p == nil
	if isNew {
		p = &product{Status: "ACTIVE"}
		if in.Variants == nil && in.ProductOptions == nil {
			in.ProductOptions, in.Variants = titleVariants([]variantInput{{}}, []string{defaultVariantTitle})
		}
	}
	if errs := s.nameLinkedOptions(p, in); len(errs) > 0 {
		return refused(errs...)
	}
	p.nameOptions(in)
	if errs := append(s.checkProduct(p, in), checkVariantList(p, in)...); len(errs) > 0 {
		return refused(errs...)
	}
	variants := s.matchVariants(p, in)
	if errs := s.checkParts(p, in, variants); len(errs) > 0 {
		return refused(errs...)
	}
	if !in.isUnmetered && !s.variantQuota.take(len(filter(variants, (*productVariant).isNew)), s.quirks.DailyVariantLimit) {
		return outcome{abort: errVariantLimit}
	}

	if isNew {
		s.register("Product", p)
		s.products.add(p)
	}
	s.applyProduct(p, in)
	pictures := s.applyMedia(p, in.Files, in.media)
	if in.Variants != nil {
		s.replaceVariants(p, in, variants, pictures)
	}
	if isNew {
		s.raise(productsCreate, p)
	} else {
		p.updated(s)
	}
	return accepted(p.ID, payload{"product": p})
}

func (s *shop) checkProduct(p *product, in productInput) []userError {
	var errs []userError
	switch title := *cmp.Or(in.Title, &p.Title); {
	case isBlank(title):
		errs = append(errs, problem("INVALID_INPUT", "Title can't be blank", "title"))
	case utf8.RuneCountInString(title) > maxTitleLength:
		errs = append(errs, problem("INVALID_INPUT", "Title is too long (maximum is 255 characters)", "title"))
	}
	if holder := s.handles[s.productHandle(text(in.Handle))]; holder != nil && holder != p {
		errs = append(errs, problem("HANDLE_NOT_UNIQUE", "Handle '"+holder.Handle+"' already in use.", "handle"))
	}
	if in.GiftCard != nil && !p.isNew() && *in.GiftCard != p.IsGiftCard {
		errs = append(errs, problem("GIFT_CARD_ATTRIBUTE_CANNOT_BE_CHANGED", "A product cannot become or stop being a gift card.", "giftCard"))
	}
	if id := in.Category.value; id != nil && categoryWithID(*id) == nil {
		errs = append(errs, problem("INVALID_PRODUCT", "Category does not exist", "category"))
	}
	return slices.Concat(errs,
		under(s.checkCollections(in.Collections), "collections"),
		under(s.checkCollections(in.CollectionsToJoin), "collectionsToJoin"),
		under(s.checkCollections(in.CollectionsToLeave), "collectionsToLeave"),
		under(s.checkFiles(in.Files, 0), "files"),
		under(s.checkFiles(in.media, len(p.media)), "media"))
}

// checkParts checks the product's metafields, and each variant against the input that will write it.
func (s *shop) checkParts(p *product, in productInput, variants []*productVariant) []userError {
	check := s.newVariantCheck(productSetCodes, nil, in.Files)
	check.metafields.category = in.Category
	if in.Variants != nil {
		check.metafields.leaving = func(owner metafieldOwner) bool {
			v, ok := owner.(*productVariant)
			return ok && v.Product == p && !slices.Contains(variants, v)
		}
	}
	errs := check.metafields.list(p, in.Metafields, productSetCodes.metafield)
	for i, v := range variants {
		errs = append(errs, under(check.fields(v, in.Variants[i]), "variants", i)...)
	}
	return errs
}

func (s *shop) applyProduct(p *product, in productInput) {
	assign(&p.Title, in.Title)
	assign(&p.DescriptionHTML, in.DescriptionHTML)
	assign(&p.ProductType, in.ProductType)
	assign(&p.Vendor, in.Vendor)
	assign(&p.Status, in.Status)
	assign(&p.IsGiftCard, in.GiftCard)
	in.TemplateSuffix.assignTo(&p.TemplateSuffix)
	in.SEO.Title.assignTo(&p.SEO.Title)
	in.SEO.Description.assignTo(&p.SEO.Description)
	if in.Category.present {
		p.Category = categoryWithID(text(in.Category.value))
	}
	if in.DescriptionHTML != nil && s.quirks.TidyHTML {
		p.DescriptionHTML = tidyHTML(p.DescriptionHTML)
	}
	p.setTags(in.Tags)
	s.setHandle(p, s.productHandle(text(in.Handle)))
	s.applyCollections(p, in)
	s.writeMetafields(p, in.Metafields, in.replaceMetafields)
}

var (
	selfClosingTag = regexp.MustCompile(`<((?:br|hr|img)\b[^>]*?)\s*/>`)
	adjoiningBlock = regexp.MustCompile(`>(<(?:p|li|ul|ol|/ul|/ol)>)`)
)

// tidyHTML makes the kind of change that parsing and printing HTML does. It keeps the meaning, and
// tidy HTML comes through unchanged.
func tidyHTML(html string) string {
	html = selfClosingTag.ReplaceAllString(strings.TrimSpace(html), "<$1>")
	for adjoiningBlock.MatchString(html) { // Matches cannot overlap, and neighbours share a bracket.
		html = adjoiningBlock.ReplaceAllString(html, ">\n$1")
	}
	return html
}
