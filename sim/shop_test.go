package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

const createOrder = `orderCreate(order: {sourceIdentifier: "erp 7", tags: "rush", note: "n",
	lineItems: [{title: "Mug", sku: "M", quantity: 2, priceSet: {shopMoney: {amount: "7.25", currencyCode: USD}}}]})`

func TestStoreCreditPaysEachTime(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		credit := func(id, amount, currency string) response {
			return w.graphql(`mutation($id: ID!, $amount: Decimal!) {storeCreditAccountCredit(id: $id, creditInput: {creditAmount: {amount: $amount, currencyCode: `+currency+`}})
				{storeCreditAccountTransaction {balanceAfterTransaction {amount}} userErrors {code}}}`, `{"id":`+id+`,"amount":`+amount+`}`)
		}
		credit("@Customer/1", "1", "USD").userError("OWNER_NOT_FOUND")
		credit("@StoreCreditAccount/1", "1", "USD").userError("ACCOUNT_NOT_FOUND")
		w.must(createAda)
		w.graphql("mutation {"+createAda+"{userErrors {message}}}").has("data.*.userErrors.0.message", `"Email has already been taken"`)
		credit("@Customer/1", "0", "USD").userError("NEGATIVE_OR_ZERO_AMOUNT")
		credit("@Customer/1", "10.50", "USD").has("data.*.storeCreditAccountTransaction.balanceAfterTransaction.amount", `"10.5"`)
		credit("@StoreCreditAccount/1", `"10.495"`, "USD")
		credit("@StoreCreditAccount/1", "1", "EUR").userError("MISMATCHING_CURRENCY")
		w.graphql(`{customer(id: @Customer/1) {storeCreditAccounts(first: 5) {nodes {balance {amount} transactions(first: 5) {nodes {__typename}}}}}}`).
			has("data.customer.storeCreditAccounts.nodes.#.balance.amount", `["21.0"]`).has("data.*.*.nodes.0.transactions.nodes.#", "2")

		w.wantEffects(3)
		effect := w.Ledger()[1]
		equal(w.t, "effect", fmt.Sprint(effect.Seq, " ", effect.Operation, " ", effect.Resource, " ", effect.RequestID),
			"2 storeCreditAccountCredit gid://shopify/StoreCreditAccount/1 sim-6")
		equal(w.t, "input", string(effect.Input), expandIDs(`{"id":@Customer/1,"creditInput":{"creditAmount":{"amount":10.50,"currencyCode":"USD"}}}`))
	})
}

func (w *world) setTee(sizes ...string) response {
	var values, variants string
	for _, size := range sizes {
		values += fmt.Sprintf(`{name: %q}`, size)
		variants += fmt.Sprintf(`{optionValues: {optionName: "Size", name: %q}, sku: "TEE-%[1]s", price: 9}`, size)
	}
	return w.graphql(`mutation {productSet(identifier: {handle: "tee"}, input: {handle: "tee", title: "Tee", productOptions: {name: "Size", values: [` +
		values + `]}, variants: [` + variants + `]}) {product {variants(first: 9) {nodes {id}}} userErrors {code}}}`)
}

func TestProductSetReplacesVariants(t *testing.T) {
	const ids = "data.productSet.product.variants.nodes.#.id"
	for recreate, want := range map[bool]string{false: "[@ProductVariant/3,@ProductVariant/2]", true: "[@ProductVariant/3,@ProductVariant/4]"} {
		simulate(t, sim.Options{Quirks: sim.Quirks{RecreateVariants: recreate}}, func(w *world) {
			w.setTee("S", "M").has(ids, "[@ProductVariant/1,@ProductVariant/2]")
			w.setTee("L", "M").has(ids, want)
			w.must(`productSet(identifier: {id: @Product/1}, input: {vendor: "Acme"})`)
			w.graphql(`{productByIdentifier(identifier: {handle: "tee"}) {vendor variants(first: 9) {nodes {title price}}} inventoryItem(id: @InventoryItem/1) {id}}`).
				has("data", `{"productByIdentifier":{"vendor":"Acme","variants":{"nodes":[{"title":"L","price":"9.00"},{"title":"M","price":"9.00"}]}},"inventoryItem":null}`)
			w.wantEffects(3)
		})
	}
}

func TestProductSetRefusals(t *testing.T) {
	const sized = `input: {title: "T", productOptions: {name: "Size", values: {name: "S"}}`
	refusals := map[string]string{
		`identifier: {handle: "a"}, input: {id: @Product/1}`: "ID_NOT_ALLOWED",
		`identifier: {handle: "a"}, input: {title: "T"}`:     "MISSING_FIELD_REQUIRED",
		`identifier: {handle: "a"}, input: {handle: "b"}`:    "INPUT_MISMATCH",
		`identifier: {id: @Product/9}, input: {}`:            "PRODUCT_DOES_NOT_EXIST",
		`input: {title: "T", handle: "mug"}`:                 "HANDLE_NOT_UNIQUE",
		`input: {}`:                                          "INVALID_INPUT",
		`input: {title: "T", variants: {optionValues: []}}`:  "PRODUCT_OPTIONS_INPUT_MISSING",
		sized + `}`:                             "VARIANTS_INPUT_MISSING",
		sized + `variants: {optionValues: []}}`: "OPTION_DOES_NOT_EXIST",
		sized + `variants: {optionValues: {optionName: "Size", name: "M"}}}`: "OPTION_VALUE_DOES_NOT_EXIST",
		sized + `variants: {id: @ProductVariant/1, optionValues: []}}`:       "PRODUCT_VARIANT_DOES_NOT_EXIST",
	}
	simulate(t, sim.Options{}, func(w *world) {
		w.must(createMug)
		for args, code := range refusals {
			w.graphql(`mutation {productSet(` + args + `) {userErrors {code}}}`).userError(code)
		}
		w.setTee("S", "S").userError("DUPLICATED_OPTION_VALUE")
		w.graphql(`mutation {productSet(input: {title: "Tee", productOptions: {name: "Size", values: {name: "S"}}, variants: [
			{optionValues: {optionName: "Size", name: "S"}}, {optionValues: {optionName: "Size", name: "S"}}]}) {userErrors {code}}}`).userError("INVALID_VARIANT")
		w.wantEffects(1)
	})
}

func TestProductUpdates(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		w.must(createMug)
		w.must(createMug)
		w.must(`productUpdate(product: {id: @Product/2, title: "Cup", tags: []})`)
		w.must(`productVariantsBulkUpdate(productId: @Product/2, variants: {id: @ProductVariant/2, price: "4.5", inventoryItem: {sku: "C"}})`)
		w.graphql(`mutation {productVariantsBulkUpdate(productId: @Product/2, variants: [{id: @ProductVariant/2, price: 1}, {price: 1}]) {productVariants {id} userErrors {code}}}`).
			userError("PRODUCT_VARIANT_ID_MISSING").has("data.*.productVariants", "null")
		w.must(`productDelete(input: {id: @Product/1})`)
		w.graphql(`{products(first: 5) {nodes {title handle tags variants(first: 1) {nodes {sku price}}}}}`).
			has("data.products.nodes", `[{"title":"Cup","handle":"mug-2","tags":[],"variants":{"nodes":[{"sku":"C","price":"4.50"}]}}]`)
	})
}

func TestMetafieldsCompareAndSet(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		w.must(createMug)
		set := func(entries ...string) response {
			const entry = `{ownerId: @Product/1, namespace: "erp", type: "number_integer", `
			return w.graphql(`mutation {metafieldsSet(metafields: [` + entry + strings.Join(entries, "}"+entry) + `}]) {metafields {compareDigest} userErrors {code}}}`)
		}
		digest := set(`key: "a", value: "1", compareDigest: null`).get("data.*.metafields.0.compareDigest").Raw
		set(`key: "a", value: "2", compareDigest: null`).userError("STALE_OBJECT")
		set(`key: "a", value: "1", compareDigest: "any"`).has("data.*.userErrors", "[]")
		set(`key: "a", value: "2", compareDigest: `+digest).has("data.*.userErrors", "[]")
		set(`key: "b", value: "1"`, `key: "a", value: "3", compareDigest: `+digest).userError("STALE_OBJECT")
		set(`key: "b", value: "one"`).userError("INVALID_VALUE")
		set(strings.Split(strings.Repeat(`key: "c", value: "1";`, 25)+`key: "c", value: "1"`, ";")...).userError("LESS_THAN_OR_EQUAL_TO")
		w.graphql(`{product(id: @Product/1) {metafields(first: 5) {nodes {key value}}}}`).has("data.product.metafields.nodes", `[{"key":"a","value":"2"}]`)
	})
}

func TestRefundsStayWithinTheOrder(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		w.must(createOrder)
		const refund = `mutation {refundCreate(input: {orderId: @Order/1, refundLineItems: {lineItemId: @LineItem/1, quantity: %d},
			transactions: {orderId: @Order/1, amount: %d, gateway: "manual", kind: REFUND}}) @idempotent(key: %q)
			{order {totalRefundedSet {shopMoney {amount}}} userErrors {field}}}`
		for range 2 {
			w.graphql(fmt.Sprintf(refund, 1, 10, "a")).has("data.*.order.totalRefundedSet.shopMoney.amount", `"10.0"`)
		}
		w.graphql(fmt.Sprintf(refund, 2, 1, "b")).has("data.*.userErrors.0.field", `["refundLineItems","0","quantity"]`)
		w.graphql(fmt.Sprintf(refund, 1, 5, "c")).has("data.*.userErrors.0.field", `["transactions","0","amount"]`)
		w.graphql(`mutation {orderCreate(order: {lineItems: {title: "Free", quantity: 1}}) {userErrors {code}}}`).userError("INVALID")
		w.wantEffects(2)
	})
}

func TestQuotas(t *testing.T) {
	simulate(t, sim.Options{Quirks: sim.Quirks{DailyVariantLimit: 2, OrdersPerMinute: 1}}, func(w *world) {
		w.must(createOrder)
		w.graphql("mutation {"+createOrder+"{userErrors {code message}}}").
			has("data.*.userErrors", `[{"code":null,"message":"Too many attempts. Please try again later."}]`)
		time.Sleep(time.Minute)
		w.must(createOrder)

		w.setTee("S", "M")
		w.setTee("S", "M").has("data.*.userErrors", "[]")
		w.setTee("S", "L").errorCode("VARIANT_THROTTLE_EXCEEDED").has("data", `{"productSet":null}`)
		w.send("POST", restPath+"products.json", `{"product":{"title":"Mug"}}`).status(429).has("errors.product.#", "1")
		time.Sleep(24 * time.Hour)
		w.must(createMug)
	})
}

func TestSearch(t *testing.T) {
	simulate(t, sim.Options{SearchLag: time.Minute}, func(w *world) {
		w.must(createOrder)
		w.must(createAda)
		w.must(createMug)
		w.setTee("S")
		count := func(field, query string) response {
			return w.graphql(fmt.Sprintf(`{%sCount(query: %q) {count}}`, field, query))
		}
		count("orders", "tag:rush").has("data.*.count", "0")
		count("orders", "").has("data.*.count", "1")
		time.Sleep(time.Minute)
		count("orders", "tag:RUSH AND source_identifier:'erp 7'").has("data.*.count", "1").has("extensions.search", "")
		count("orders", "tag:rush sku:other").has("data.*.count", "0")
		count("customers", `email:"ada@example.com"`).has("data.*.count", "1")
		count("products", "handle:mug OR sku:TEE-S").has("data.*.count", "2")
		count("products", "-tag:a").has("data.*.count", "1")
		w.graphql(`{orders(first: 5, query: "updatd_at:x") {nodes {name}}}`).has("data.orders.nodes", `[{"name":"#1001"}]`).
			has("extensions.search", `[{"path":["orders"],"query":"updatd_at:x","parsed":{"field":"updatd_at","match_all":"x"},`+
				`"warnings":[{"field":"updatd_at","message":"Invalid search field for this query.","code":"invalid_field"}]}]`)
	})
}

func TestCursorsSurviveDeletion(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		for range 5 {
			w.must(createMug)
		}
		page := func(args, ids, more string) string {
			w.t.Helper()
			return w.graphql(`{products(`+args+`) {edges {node {legacyResourceId}} pageInfo {hasNextPage endCursor}}}`).
				has("data.products.edges.#.node.legacyResourceId", ids).has("data.products.pageInfo.hasNextPage", more).
				get("data.products.pageInfo.endCursor").Raw
		}
		second := page("first: 2", `["1","2"]`, "true")
		w.must(`productDelete(input: {id: @Product/2})`)
		fifth := page("first: 3, after: "+second, `["3","4","5"]`, "false")
		page("last: 2, before: "+fifth, `["3","4"]`, "true")
		w.graphql(`{products(last: 2) {nodes {id}}}`).errorCode("BAD_REQUEST")
		page("first: 3, reverse: true, after: "+fifth, `["4","3","1"]`, "false")
		w.graphql(`{products(first: 1, after: "?") {nodes {id}}}`).errorCode("BAD_REQUEST")
	})
}

func TestEveryFieldResolves(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		for _, field := range []string{
			createMug, createAda, createOrder,
			`storeCreditAccountCredit(id: @Customer/1, creditInput: {creditAmount: {amount: 1, currencyCode: USD}})`,
			`metafieldsSet(metafields: {ownerId: @Order/1, key: "k", type: "json", value: "{}"})`,
			`refundCreate(input: {orderId: @Order/1, refundLineItems: {lineItemId: @LineItem/1, quantity: 1}}) @idempotent(key: "r")`,
		} {
			w.must(field)
		}
		w.adjust("k", 1)
		w.graphql(`{
			shop {myshopifyDomain} location {legacyResourceId}
			customers(first: 1) {edges {cursor} pageInfo {hasPreviousPage startCursor} nodes {
				createdAt updatedAt defaultEmailAddress {emailAddress} email firstName lastName note tags
				storeCreditAccounts(first: 1) {nodes {owner {__typename} transactions(first: 1) {nodes {account {id} amount {currencyCode} createdAt}}}}}}
			productVariant(id: @ProductVariant/1) {barcode compareAtPrice inventoryQuantity position selectedOptions {name value}
				product {descriptionHtml productType status options {name position values}}
				inventoryItem {sku tracked variant {id} inventoryLevel(locationId: @Location/1) {updatedAt item {id} location {id} quantities(names: "committed") {name}}}}
			order(id: @Order/1) {currencyCode email note sourceIdentifier totalPriceSet {presentmentMoney {amount}}
				metafield(key: "k") {namespace type owner {__typename}}
				lineItems(first: 1) {nodes {originalUnitPriceSet {shopMoney {amount}} quantity refundableQuantity sku title}}
				refunds {createdAt note order {id} totalRefundedSet {shopMoney {amount}}}}
			node(id: @InventoryAdjustmentGroup/1) {... on InventoryAdjustmentGroup {reason referenceDocumentUri changes {item {id} location {id}}}}
		}`).has("errors", "").has("data.order.totalPriceSet.presentmentMoney.amount", `"14.5"`).
			has("data.customers.nodes.0.createdAt", `"2000-01-01T00:00:00Z"`).has("data.productVariant.inventoryQuantity", "1")
	})
}
