package catalog

import (
	"cmp"
	"context"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// categoryName is the field that holds a category's full path. It is shown in plans, and never sent.
const categoryName = "Category name"

// shopObject is one object read from the shop. A bulk result has each object on its own line, anywhere after its
// owner, so objects are spilled by owner and joined later.
type shopObject struct {
	Product    *product    `json:"product,omitempty"`
	Variant    *variant    `json:"variant,omitempty"`
	Image      *image      `json:"image,omitempty"`
	Metafield  *metafield  `json:"metafield,omitempty"`
	Collection *collection `json:"collection,omitempty"`
	// ProductID is set in an index entry, which is spilled under a handle, a key or a SKU.
	ProductID string `json:"names,omitempty"`
}

type putObject = func(key string, p shopObject) error

func metafieldOf(node gjson.Result) metafield {
	return metafield{Namespace: node.Get("namespace").Str, Key: node.Get("key").Str, Type: node.Get("type").Str, Value: node.Get("value").String()}
}

func collectionOf(node gjson.Result) collection {
	return collection{ID: node.Get("id").Str, Title: node.Get("title").Str, Smart: node.Get("ruleSet").IsObject()}
}

// spillObject spills one object without its connections, and an index entry for any name that it gives its
// product.
func (j *job) spillObject(put putObject, owner string, node gjson.Result) error {
	switch id := node.Get("id").Str; shopify.KindOfResource(id) {
	case shopify.Product:
		p := &product{ID: id, Options: texts(node.Get("options.#.name")), OptionDetails: optionDetailsOf(node)}
		p.Fields, _ = readValues(node, productFields, field.readPath) // a value that we would refuse is still the shop's
		p.Fields[categoryName] = node.Get("category.fullName").Str
		return cmp.Or(put(id, shopObject{Product: p}), put(handleName(p.Fields[handle.Name]), shopObject{ProductID: id}))
	case "ProductVariant":
		v := &variant{ID: id, Stock: node.Get("inventoryQuantity").Int(), Options: texts(node.Get("selectedOptions.#.value"))}
		v.Fields, _ = readValues(node, variantFields, field.readPath)
		owner = node.Get("product.id").Str
		if err := put(owner, shopObject{Variant: v}); err != nil || v.Fields[sku.Name] == "" || !j.matchesBySKU() {
			return err
		}
		return put(skuName(v.Fields[sku.Name]), shopObject{ProductID: owner})
	case "MediaImage":
		status := node.Get("status").Str
		return put(owner, shopObject{Image: &image{
			ID: id, Source: node.Get("image.url").Str, Alt: node.Get("alt").Str, Failed: status == "FAILED", Processing: status == "UPLOADED" || status == "PROCESSING",
		}})
	case "Collection":
		return put(owner, shopObject{Collection: new(collectionOf(node))})
	case "Metafield":
		m := metafieldOf(node)
		if err := put(owner, shopObject{Metafield: &m}); err != nil || !j.isKey(m) || shopify.KindOfResource(owner) != shopify.Product {
			return err
		}
		return put(keyName(m.Value), shopObject{ProductID: owner})
	}
	return nil // a video or a model, which a sync leaves alone
}

func (j *job) isKey(m metafield) bool {
	return j.IDColumn != "" && m.name() == j.keyMetafield("").name()
}

func (j *job) matchesBySKU() bool { return j.IDColumn != "" || j.Scope.BySKU }

// productIDsByName returns the ids of the shop's products that have a name. For a SKU it returns an id for each
// variant that has the SKU.
func (j *job) productIDsByName(ctx context.Context, name string) (ids []string, err error) {
	objects, err := j.shopObjects.Get(ctx, name)
	for _, p := range objects {
		if p.ProductID != "" {
			ids = append(ids, p.ProductID)
		}
	}
	return ids, err
}

// shopProduct returns a product as it was read from the shop, or nil if the shop did not have it.
func (j *job) shopProduct(ctx context.Context, id string) (*product, error) {
	p, err := j.joinObjects(ctx, id)
	if err != nil || p.ID == "" {
		return nil, err
	}
	for _, m := range p.Metafields {
		if j.isKey(m) {
			p.Key = m.Value
		}
	}
	for i := 0; i < len(p.Variants) && (j.Scope.VariantImages || j.Scope.VariantMetafields); i++ {
		owned, err := j.joinObjects(ctx, p.Variants[i].ID)
		if err != nil {
			return nil, err
		}
		p.Variants[i].Metafields = owned.Metafields
		if len(owned.Images) > 0 {
			p.Variants[i].Image = owned.Images[0].ID
		}
	}
	return p, nil
}

// joinObjects assembles the objects that were spilled under one owner.
func (j *job) joinObjects(ctx context.Context, owner string) (*product, error) {
	objects, err := j.shopObjects.Get(ctx, owner)
	p := &product{}
	for _, o := range objects {
		switch {
		case o.Product != nil:
			p.ID, p.Fields, p.Options, p.OptionDetails = o.Product.ID, o.Product.Fields, o.Product.Options, o.Product.OptionDetails
		case o.Variant != nil:
			p.Variants = append(p.Variants, *o.Variant)
		case o.Image != nil:
			p.Images = append(p.Images, *o.Image)
		case o.Metafield != nil:
			p.Metafields = append(p.Metafields, *o.Metafield)
		case o.Collection != nil:
			p.Collections = append(p.Collections, *o.Collection)
		}
	}
	return p, err
}
