package catalog

import (
	"fmt"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// connection is a GraphQL connection, with the fields to read of its nodes and the size of its pages.
type connection struct {
	name, fields string
	page         int
}

var (
	mediaConnection      = connection{"media", "id alt status ... on MediaImage { image { url } }", 250}
	pictureConnection    = connection{"media", "id", 1}
	metafieldConnection  = connection{"metafields", "id namespace key type value", 50}
	collectionConnection = connection{"collections", collectionFields, 50}
)

// selection returns the GraphQL that selects the connection within its owner, in a form that bulk queries also
// accept.
func (l connection) selection() string {
	return fmt.Sprintf(" %s(first: %d) { edges { node { %s } } %s }", l.name, l.page, l.fields, shopify.PageFields)
}

func (j *job) readsMetafields() bool { return j.Scope.Lists.Metafields || j.IDColumn != "" }

// connectionsOf returns the connections to read of a product or a variant, other than a product's variants.
func (j *job) connectionsOf(owner shopify.Kind) (all []connection) {
	add := func(l connection, needed bool) {
		if needed {
			all = append(all, l)
		}
	}
	switch owner {
	case shopify.Product:
		add(mediaConnection, j.Scope.Lists.Images || j.Scope.VariantImages)
		add(metafieldConnection, j.readsMetafields())
		add(collectionConnection, j.Scope.Lists.Collections)
	case "ProductVariant":
		add(pictureConnection, j.Scope.VariantImages)
		add(metafieldConnection, j.Scope.VariantMetafields)
	}
	return all
}

func (j *job) productConnection() connection {
	optionFields := "name"
	if j.Scope.Options || j.Scope.Lists.Metafields {
		optionFields += " " + optionDetailFields
	}
	l := connection{"products", "id options { " + optionFields + " } category { fullName } " + fieldSelection(productFields), pageSize}
	if j.Lookups.Publication != "" {
		l.fields += fmt.Sprintf(" publishedOnPublication(publicationId: %s)", shopify.JSON(j.Lookups.Publication))
	}
	for _, inner := range j.connectionsOf(shopify.Product) {
		l.fields += inner.selection()
	}
	return l
}

// variantConnection returns the connection that reads variants. They are read apart from their products, since one
// bulk query may have only five connections.
func (j *job) variantConnection(name string) connection {
	l := connection{name, "id inventoryQuantity product { id } selectedOptions { value } " + fieldSelection(variantFields), 250}
	for _, inner := range j.connectionsOf("ProductVariant") {
		l.fields += inner.selection()
	}
	return l
}

func (j *job) topConnections() []connection {
	return []connection{j.productConnection(), j.variantConnection("productVariants")}
}
