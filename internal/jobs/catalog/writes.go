package catalog

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// These mutations select no userErrors, because the Shopify provider adds that selection.
const (
	setProduct     = `mutation($name: ProductSetIdentifiers, $input: ProductSetInput!) { productSet(identifier: $name, input: $input) { product { id } } }`
	updateProduct  = `mutation($input: ProductUpdateInput!) { productUpdate(product: $input) { product { id } } }`
	addMedia       = `mutation($input: ProductUpdateInput!, $list: [CreateMediaInput!]) { productUpdate(product: $input, media: $list) { product { id } } }`
	updateFiles    = `mutation($list: [FileUpdateInput!]!) { fileUpdate(files: $list) { files { id } } }`
	deleteFiles    = `mutation($list: [ID!]!) { fileDelete(fileIds: $list) { deletedFileIds } }`
	updateVariants = `mutation($id: ID!, $list: [ProductVariantsBulkInput!]!) { productVariantsBulkUpdate(productId: $id, variants: $list) { product { id } } }`
	createVariants = `mutation($id: ID!, $list: [ProductVariantsBulkInput!]!) {
		productVariantsBulkCreate(productId: $id, variants: $list, strategy: PRESERVE_STANDALONE_VARIANT) { product { id } } }`
	deleteVariants   = `mutation($id: ID!, $list: [ID!]!) { productVariantsBulkDelete(productId: $id, variantsIds: $list) { product { id } } }`
	setMetafields    = `mutation($list: [MetafieldsSetInput!]!) { metafieldsSet(metafields: $list) { metafields { id } } }`
	deleteMetafields = `mutation($list: [MetafieldIdentifierInput!]!) { metafieldsDelete(metafields: $list) { deletedMetafields { key } } }`
	addTags          = `mutation($id: ID!, $list: [String!]!) { tagsAdd(id: $id, tags: $list) { node { id } } }`
	removeTags       = `mutation($id: ID!, $list: [String!]!) { tagsRemove(id: $id, tags: $list) { node { id } } }`
	publish          = `mutation($id: ID!, $at: ID!) { publishablePublish(id: $id, input: [{publicationId: $at}]) { publishable { __typename } } }`
	unpublish        = `mutation($id: ID!, $at: ID!) { publishableUnpublish(id: $id, input: [{publicationId: $at}]) { publishable { __typename } } }`

	// These queries check whether a write that is unsafe to repeat has been applied. New variants come last, and
	// Shopify refuses last without before, so they are read in reverse.
	variantsCheck = `query($id: ID!) { product(id: $id) { id variants(first: 250, reverse: true) { nodes { selectedOptions { value } } } } }`
	mediaCheck    = `query($id: ID!) { product(id: $id) { id media(first: 250) { nodes { id } } } }`

	maxMetafieldsSet = 25
)

// requestBuilder makes the requests for one product of the shop, in the order that they must run.
type requestBuilder struct {
	*job
	id       string
	requests []provider.Request
}

func (w *requestBuilder) add(document string, v shopify.Variables) *provider.Request {
	w.requests = append(w.requests, w.shop.Request(document, v))
	return &w.requests[len(w.requests)-1]
}

func (w *requestBuilder) owner() shopify.Variables {
	return shopify.Variables{"id": shopify.JSON(w.id)}
}

// addLists adds as many requests as it takes to send items, with at most the given number in each.
func addLists[T any](w *requestBuilder, document string, withID bool, items []T, most int) {
	for some := range slices.Chunk(items, most) {
		v := shopify.Variables{}
		if withID {
			v = w.owner()
		}
		v["list"] = shopify.JSON(some)
		w.add(document, v)
	}
}

// apply adds the requests for an edit's additions and updates. It sends a complete list of variants only when the
// options are replaced, so that nothing is deleted which the plan has not shown.
func (w *requestBuilder) apply(e *edit) {
	// The key goes first. Other metafields wait for a new category, since a definition may be for some categories only.
	_, changesCategory := e.Fields[category.Name]
	before, after := partition(e.SetMetafields, func(m metafield) bool { return !changesCategory || m.Type == idType })
	addLists(w, setMetafields, false, before, maxMetafieldsSet)
	if len(e.Fields)+len(e.Join) > 0 {
		input := inputOf(productFields, e.Fields)
		input.set("id", w.id)
		if _, moves := e.Fields[handle.Name]; moves {
			input.set("redirectNewHandle", true)
		}
		setList(&input, "collectionsToJoin", w.collectionIDs(e.Join))
		w.add(updateProduct, shopify.Variables{"input": shopify.JSON(input)})
	}
	addLists(w, setMetafields, false, after, maxMetafieldsSet)
	addLists(w, addTags, true, e.AddTags, maxList)
	addLists(w, removeTags, true, e.RemoveTags, maxList)
	if e.Reshape {
		w.reshape(e)
	} else {
		w.updateOptions(e)
		w.changeVariants(e)
	}
	w.changeImages(e)
}

// prune adds the requests for an edit's deletions. They are sent after the other writes, so that nothing is
// deleted when its replacement has failed.
func (w *requestBuilder) prune(e *edit) {
	if !e.Reshape {
		addLists(w, deleteVariants, true, e.Delete, maxList)
	}
	addLists(w, updateFiles, false, mapSlice(e.DropImages, func(id string) fileInput { return fileInput{ID: id, ReferencesToRemove: []string{w.id}} }), maxList)
	w.deleteFailedImages(e.DropFailedImages)
	addLists(w, deleteMetafields, false, e.DropMetafields, maxList)
	if len(e.Leave) > 0 {
		input := object("{}")
		input.set("id", w.id)
		input.set("collectionsToLeave", e.Leave)
		w.add(updateProduct, shopify.Variables{"input": shopify.JSON(input)})
	}
}

// deleteFailedImages deletes the files themselves, since fileUpdate refuses one that has failed. They have no content to lose.
func (w *requestBuilder) deleteFailedImages(ids []string) {
	if len(ids) == 0 {
		return
	}
	found := fmt.Sprintf(`.data.product | select(. and ([.media.nodes[].id] | . - %s == .)) | {deletedFileIds: %[1]s}`, shopify.JSON(ids))
	w.add(deleteFiles, shopify.Variables{"list": shopify.JSON(ids)}).OwnCheck = w.shop.OwnCheck(mediaCheck, w.owner(), found, true)
}

// reshape adds the request that replaces a product's options, and with them its whole list of variants.
func (w *requestBuilder) reshape(e *edit) {
	input := object("{}")
	setVariants(&input, e.Options, e.Links, e.Update, nil)
	w.add(setProduct, shopify.Variables{"name": shopify.JSON(identifier{ID: w.id}), "input": shopify.JSON(input)})
}

func (w *requestBuilder) changeVariants(e *edit) {
	addLists(w, updateVariants, true, mapSlice(e.Update, func(v variant) object { return v.input(e.Options, e.Links) }), maxList)
	for some := range slices.Chunk(e.Create, maxList) {
		v := w.owner()
		v["list"] = shopify.JSON(mapSlice(some, func(v variant) object { return v.additionInput(e.Options, e.Links) }))
		// The call is all or nothing, and Shopify refuses a second variant with the same values.
		found := fmt.Sprintf(`.data.product | select(any(.variants.nodes[]?; [.selectedOptions[].value] == %s)) | {product: {id}}`, shopify.JSON(some[len(some)-1].Options))
		w.add(createVariants, v).OwnCheck = w.shop.OwnCheck(variantsCheck, w.owner(), found, true)
	}
}

func (w *requestBuilder) changeImages(e *edit) {
	if len(e.AddImages) > 0 {
		media := mapSlice(e.AddImages, func(i image) fileInput {
			return fileInput{OriginalSource: i.Source, Alt: i.Alt, MediaContentType: "IMAGE"}
		})
		found := fmt.Sprintf(`.data.product | select([.media.nodes[]?.id | select(contains("/MediaImage/"))] - %s | length >= %d) | {product: {id}}`,
			shopify.JSON(append([]string{}, e.HadImages...)), len(media))
		w.add(addMedia, shopify.Variables{"input": shopify.JSON(identifier{ID: w.id}), "list": shopify.JSON(media)}).OwnCheck = w.shop.OwnCheck(mediaCheck, w.owner(), found, false)
	}
	addLists(w, updateFiles, false, mapSlice(e.Alts, func(i image) altInput { return altInput{ID: i.ID, Alt: i.Alt} }), maxList)
	w.setPictures(e.OldPictures)
}

// altInput sets the alt text of a file. Unlike a fileInput it can clear it.
type altInput struct {
	ID  string `json:"id"`
	Alt string `json:"alt"`
}

// setPictures adds the requests that give each variant the image whose id it holds, or none if that is empty.
func (w *requestBuilder) setPictures(variants []variant) {
	addLists(w, updateVariants, true, mapSlice(variants, func(v variant) object {
		input := object("{}")
		input.set("id", v.ID)
		input.set("mediaId", optionalText.toJSON(v.Image))
		return input
	}), maxList)
}

// followUp adds the requests that need ids which the first writes produced: variants' pictures, the metafields of
// deferred variants, and publication.
func (w *requestBuilder) followUp(e *edit) {
	w.setPictures(slices.DeleteFunc(e.Pictures, func(v variant) bool { return v.ID == "" || v.Image == "" }))
	addLists(w, setMetafields, false, e.LateMetafields, maxMetafieldsSet)
	if document, needed := map[string]string{"true": publish, "false": unpublish}[e.Publish]; needed {
		w.add(document, shopify.Variables{"id": shopify.JSON(w.id), "at": shopify.JSON(w.Lookups.Publication)})
	}
}
