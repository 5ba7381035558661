package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill/waybill/sim"
)

const withErrors = ` {userErrors {code field}}}`

func TestAFulfilmentServicesLocationIsListedOnlyOnRequest(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		w.placeRouted(sim.OrderLine{Quantity: 1, Location: "3PL", ThirdParty: true})
		w.graphql(`{locations(first: 5) {nodes {name}}}`).has("data.locations.nodes.#.name", `["Main warehouse"]`)
		w.graphql(`{locations(first: 5, includeLegacy: true) {nodes {isFulfillmentService}}}`).has("data.locations.nodes.#.isFulfillmentService", `[false,true]`)
	})
}

func TestAChannelsNameIsTranslatedAndItsAppIsNot(t *testing.T) {
	simulate(t, sim.Options{Quirks: sim.Quirks{TranslateChannels: true}}, func(w *world) {
		w.graphql(`{publications(first: 1) {nodes {name app {handle}}}}`).has("data.publications.nodes.0", `{"name":"Onlineshop","app":{"handle":"online_store"}}`)
	})
}

func TestAFailedImageCanBeDeletedAndNotUpdated(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		const media = `{product(id: @Product/1) {media(first: 5) {nodes {status}}}}`
		w.must(`productSet(input: {title: "Art", files: [{originalSource: "https://photos.invalid/a.jpg"}]})`)
		w.graphql(media).has("data.product.media.nodes.#.status", `["FAILED"]`)
		w.graphql(`mutation {fileUpdate(files: [{id: @MediaImage/1, referencesToRemove: [@Product/1]}])`+withErrors).has("data.*.userErrors.0.code", `"NON_READY_STATE"`)
		w.must(`fileDelete(fileIds: [@MediaImage/1])`)
		w.graphql(media).has("data.product.media.nodes", `[]`)
	})
}

func TestALinkedOptionTakesOnlyItsEntries(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		const green, red = `"gid://shopify/Metaobject/1"`, `"gid://shopify/Metaobject/2"`
		w.must(`metaobjectDefinitionCreate(definition: {type: "colour", displayNameKey: "label", fieldDefinitions: []})`)
		w.must(`metaobjectCreate(metaobject: {type: "colour", fields: [{key: "label", value: "Green"}]})`)
		w.must(`metaobjectCreate(metaobject: {type: "colour", fields: [{key: "label", value: "Red"}]})`)
		w.must(`metafieldDefinitionCreate(definition: {name: "Colour", namespace: "custom", key: "colour", type: "list.metaobject_reference", ownerType: PRODUCT,
			validations: [{name: "metaobject_definition_id", value: @MetaobjectDefinition/1}]})`)
		w.must(`productSet(input: {title: "Tee", productOptions: [{name: "Colour", linkedMetafield: {namespace: "custom", key: "colour", values: [` + green + `]}}],
			variants: [{optionValues: [{optionName: "Colour", linkedMetafieldValue: ` + green + `}]}]})`)
		addVariant := func(value string) string {
			return `productVariantsBulkCreate(productId: @Product/1, variants: [{optionValues: [{optionName: "Colour", ` + value + `}]}])`
		}
		for field, code := range map[string]string{
			addVariant(`name: "Red"`):                  "CANNOT_SET_NAME_FOR_LINKED_OPTION_VALUE",
			addVariant(`linkedMetafieldValue: ` + red): "INVALID_INPUT",
			`metafieldsSet(metafields: [{ownerId: @Product/1, namespace: "custom", key: "colour", value: "[]"}])`:            "CAPABILITY_VIOLATION",
			`productSet(identifier: {id: @Product/1}, input: {metafields: []})`:                                              "CAPABILITY_VIOLATION",
			`productOptionUpdate(productId: @Product/1, option: {id: @ProductOption/1}, optionValuesToAdd: [{name: "Red"}])`: "CANNOT_COMBINE_LINKED_AND_NONLINKED_OPTION_VALUES",
		} {
			w.graphql(`mutation {`+field+withErrors).has("data.*.userErrors.0.code", `"`+code+`"`)
		}
		w.must(`productOptionUpdate(productId: @Product/1, option: {id: @ProductOption/1}, optionValuesToAdd: [{linkedMetafieldValue: ` + red + `}])`)
		w.must(addVariant(`linkedMetafieldValue: ` + red))
		w.graphql(`{product(id: @Product/1) {options {values} metafield(namespace: "custom", key: "colour") {value}}}`).
			has("data.product.options.0.values", `["Green","Red"]`).has("data.product.metafield.value", fmt.Sprintf("%q", "["+green+","+red+"]"))
	})
}

func TestSomeMutationsHaveRecordedCosts(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		const cost = "extensions.cost.requestedQueryCost"
		w.graphql(`mutation($list: [ProductVariantsBulkInput!]!) {productVariantsBulkCreate(productId: @Product/1, variants: $list)`+withErrors,
			`{"list":[{}`+strings.Repeat(",{}", 1498)+`]}`).has(cost, "310")
		w.graphql(`mutation {fulfillmentTrackingInfoUpdate(fulfillmentId: @Fulfillment/1, trackingInfoInput: {}) {fulfillment {id}}}`).has(cost, "50")
	})
}
