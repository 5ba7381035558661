package catalog

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	// createProduct has no identifier, so it cannot update a product. Shopify refuses it if the handle or the key is taken.
	createProduct = `mutation($input: ProductSetInput!) { productSet(input: $input) { product { id } } }`

	createdProductQuery = `query($name: ProductIdentifierInput!) { productByIdentifier(identifier: $name) { id title variants(first: 1) { nodes { sku } } } }`
	// isCreatedProduct is jq over the reply to createdProductQuery, given the title and the first SKU that were sent. Titles
	// are compared without their spaces, which the shop may tidy. The error leaves the write in doubt, and it is not sent again.
	isCreatedProduct = `def squeezed: (. // "") | gsub("\\s"; "");
		.data.productByIdentifier | select(.)
		| if [.title, .variants.nodes[0].sku | squeezed] == [%s, %s | squeezed] then {product: {id}}
		else error("the shop's product with this handle or key has another title or SKU, so it may be someone else's") end`

	handleHolderQuery = `query($handle: String!) { productByIdentifier(identifier: {handle: $handle}) { handle } }`
)

// plainHandle matches words in any script, joined by single hyphens. A whole catalog may have such handles, so they are not looked up one by one.
// It is compiled at its first use, since its Unicode classes make it large.
var plainHandle = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pM\pN_]+(-[\pL\pM\pN_]+)*$`) })

// planCreation plans a product that matched none of the shop's.
func (j *job) planCreation(ctx context.Context, row *run.Row, want *product) error {
	if want.Problem != "" {
		return nil
	}
	if err := j.resolveEntries(ctx, want, &product{}); err != nil {
		return err
	}
	j.resolve(want, &product{})
	want.checkNew()
	if !want.fitsOneCall() {
		for i := range want.Variants {
			want.Variants[i].Deferred = true
		}
	}
	if want.Commands.Tags == commandDelete {
		delete(want.Fields, tags.Name)
	}
	summary := fmt.Sprintf("%q, variants: %d, images: %d", want.Fields[title.Name], len(want.Variants), len(want.Images))
	row.Result, row.Changes = run.Created, []api.Change{{Action: api.Add, Field: "product", New: summary}}
	return j.refuseTakenHandle(ctx, want)
}

// fitsOneCall reports whether one productSet can carry the whole product. One that cannot still fits once its variants'
// pictures and metafields are deferred, even with all the variants, images and metafields that Shopify allows.
func (p *product) fitsOneCall() bool {
	const keyMetafields = 1
	size := shopify.ProductSize{Variants: len(p.Variants), Files: len(p.Images), Metafields: len(p.Metafields) + len(p.OptionDetails) + keyMetafields}
	for _, v := range p.Variants {
		size.Metafields += len(v.Metafields)
		if v.Image != "" {
			size.VariantFiles++
		}
	}
	return size.FitsOneCall()
}

// checkNew refuses a product that lacks what a new one needs.
func (p *product) checkNew() {
	p.checkShape()
	if p.Fields[title.Name] == "" {
		p.refuse("the shop has no such product, and a new one needs a title")
	}
	if slices.ContainsFunc(p.Variants, func(v variant) bool { return v.ID != "" }) {
		p.refuse("the shop has no such product, so its variants cannot have ids")
	}
	if len(p.Variants) == 0 {
		p.checkNewVariant(variant{Line: p.Lines[0]}) // the shop gives every product one
	}
	for _, v := range p.Variants {
		p.checkNewVariant(v)
	}
}

// checkNewVariant refuses the product if one of its variants may not be created. Shopify would sell one that has no price at 0.00.
func (p *product) checkNewVariant(v variant) {
	if v.MustExist {
		p.refuse("row %d has the %s UPDATE, and the shop has no such variant; write MERGE to create it", v.Line, variantCommand.Name)
	}
	if v.Fields[price.Name] == "" {
		p.refuse("row %d is a new variant, which needs a price; write 0 if it is free", v.Line)
	}
}

// refuseTakenHandle asks the shop about an unusual handle, which it may spell as another product's.
// The shop would refuse that create anyway. Asking lets the plan say so, and name the other product.
func (j *job) refuseTakenHandle(ctx context.Context, want *product) error {
	name := want.Fields[handle.Name]
	if want.Problem != "" || name == "" || plainHandle().MatchString(name) {
		return nil
	}
	data, err := j.shop.Query(ctx, handleHolderQuery, shopify.Variables{"handle": shopify.JSON(name)})
	if err != nil {
		return fmt.Errorf("look up the handle of row %d: %w", want.Lines[0], err)
	}
	if holder := data.Get("productByIdentifier.handle").Str; holder != "" {
		want.refuse("the shop takes its handle for that of the product %s; write that handle to update the product, or another to create one", holder)
	}
	return nil
}

func (j *job) identifierOf(p *product) identifier {
	if p.Key != "" {
		return identifier{CustomID: new(j.keyMetafield(p.Key))}
	}
	return identifier{Handle: p.Fields[handle.Name]}
}

// creation returns the write that makes a new product. If its reply is lost, the product is looked
// for, and sent again only if nothing has its handle or key.
func (j *job) creation(p *product) provider.Request {
	var firstSKU string
	if len(p.Variants) > 0 {
		firstSKU = p.Variants[0].Fields[sku.Name]
	}
	found := fmt.Sprintf(isCreatedProduct, shopify.JSON(p.Fields[title.Name]), shopify.JSON(firstSKU))
	request := j.shop.Request(createProduct, shopify.Variables{"input": shopify.JSON(j.creationInput(p))})
	request.OwnCheck = j.shop.OwnCheck(createdProductQuery, shopify.Variables{"name": shopify.JSON(j.identifierOf(p))}, found, true)
	return request
}
