package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill/waybill/sim"
)

func TestEachSituationShowsWhatItIsNamedFor(t *testing.T) {
	const amount = "{shopMoney{amount}}"
	cases := map[string]struct{ rest, inREST, selection, inGraphQL string }{
		"plain":             {"[line_items.#.variant_id,line_items.#.variant_title,total_price]", `[[1,2],[null,"Medium"],"54.06"]`, "lineItems(first:1){nodes{variant{sku}}}", `"SAMPLE-MUG"`},
		"guest":             {"[customer,email,shipping_address]", `[null,"",null]`, "email purchasingEntity{__typename} transactions{kind}", `null,null,[{"kind":"SALE"},{"kind":"CHANGE"}]`},
		"tax_included":      {"[taxes_included,total_price,total_tax]", `[true,"49.94","8.33"]`, "taxesIncluded", "true"},
		"marketplace_tax":   {"line_items.0.tax_lines.#.channel_liable", "[true,false]", "shippingLines(first:1){nodes{taxLines{channelLiable}}}", "true"},
		"order_discount":    {"line_items.1.[total_discount,discount_allocations.#.amount]", `["2.00",["2.00","4.18"]]`, "totalDiscountsSet" + amount, `"12.0"`},
		"indivisible_cents": {"[subtotal_price,line_items.0.quantity]", `["58.97",3]`, "subtotalPriceSet" + amount, `"58.97"`},
		"free_shipping":     {"shipping_lines.#.discounted_price", `["0.00","15.00"]`, "shippingLines(first:1){nodes{discountedPriceSet" + amount + "}}", `"0.0"`},
		"buyer_currency":    {"line_items.0.price_set.presentment_money", `{"amount":"1892","currency_code":"JPY"}`, "currencyCode presentmentCurrencyCode", `"USD","JPY"`},
		"gift_card_sold":    {"line_items.0.[gift_card,tax_lines]", "[true,[]]", "lineItems(first:1){nodes{isGiftCard}}", "true"},
		"gift_card_spent":   {"payment_gateway_names", `["gift_card","shopify_payments"]`, "transactions{status}", `"FAILURE"`},
		"captured_later":    {"[financial_status,total_outstanding]", `["paid","0.00"]`, "transactions{kind}", `"AUTHORIZATION"`},
		"tip":               {"[total_tip_received,line_items.1.title]", `["3.00","Tip"]`, "agreements(first:1){nodes{sales(first:1){nodes{__typename}}}}", `"TipSale"`},
		"duties":            {"current_total_additional_fees_set.shop_money.amount", `"1.50"`, "currentTotalDutiesSet" + amount, `"3.2"`},
		"duties_included":   {"[duties_included,total_price]", `[true,"54.06"]`, "lineItems(first:1,reverse:true){nodes{duties{price" + amount + "}}}", `"3.2"`},
		"custom_item":       {"[line_items.#.sku,line_items.#.variant_id]", `[[null,"SAMPLE-MUG","SAMPLE-MUG","SAMPLE-VASE"],[null,1,1,null]]`, "lineItems(first:1,reverse:true){nodes{product{id}}}", "null"},
		"bundle":            {"line_items.#", "3", "lineItems(first:1){nodes{lineItemGroup{variantSku}}}", `"SAMPLE-SET"`},
		"edit": {"[line_items.#.current_quantity,shipping_lines.#.is_removed,refunds.0.transactions]", "[[1,1,1],[true,false],[]]",
			"agreements(first:1,reverse:true){nodes{reason}}", `"ORDER_EDIT"`},
		"cancellation":     {"[financial_status,current_total_price,cancel_reason]", `["refunded","0.00","customer"]`, "netPaymentSet" + amount, `"0.0"`},
		"voided":           {"[financial_status,refunds]", `["voided",[]]`, "transactions{kind}", `"VOID"`},
		"deposit_refunded": {"financial_status", `"refunded"`, "totalReceivedSet" + amount, `"20.0"`},
		"partial_refund":   {"refunds.#.order_adjustments.#.kind", `[["shipping_refund"],["refund_discrepancy"]]`, "refunds{refundLineItems(first:1){nodes{restockType}}}", `"RETURN"`},
		"pending_refund":   {"refunds.#.transactions.0.status", `["failure","success","pending"]`, "totalRefundedSet" + amount, `"21.64"`},
		"exchange":         {"[refunds.0.return.id,total_outstanding]", `[1,"0.00"]`, "returns(first:1){nodes{name}}", `"#1001-R1"`},
		"digital":          {"[shipping_address,shipping_lines,line_items.0.requires_shipping]", "[null,[],false]", "shippingAddress{city}", "null"},
		"pickup":           {"[shipping_address,shipping_lines.0.price]", `[null,"0.00"]`, "lineItems(first:1){nodes{requiresShipping}}", "true"},
		"b2b": {"[financial_status,po_number,payment_terms.due_in_days,total_outstanding]", `["pending","PO-1",30,"615.00"]`,
			"purchasingEntity{... on PurchasingCompany{company{name}}}", `"Sample Company"`},
		"test":     {"test", "true", "transactions{test}", "true"},
		"imported": {"[processed_at,total_discounts,line_items.0.discount_allocations]", `["1998-12-31T19:00:00-05:00","5.00",[]]`, "transactions{id}", "[]"},
	}
	for _, name := range sim.Situations() {
		t.Run(name, func(t *testing.T) {
			c, isTested := cases[name]
			equal(t, "has a case", isTested, true)
			simulate(t, sim.Options{}, func(w *world) {
				w.send("POST", "/sim/orders", fmt.Sprintf(`{"situation":%q}`, name)).status(200).has("id", "@Order/1")
				w.send("GET", restPath+"orders/1.json", "").has("order."+c.rest, c.inREST)
				if got := w.graphql("{order(id: @Order/1) {"+c.selection+"}}").has("errors", "").get("data.order.@values").Raw; !strings.Contains(got, c.inGraphQL) {
					t.Errorf("%s gave %s, which lacks %s", c.selection, got, c.inGraphQL)
				}
				w.wantEffects(0)
			})
		})
	}
}

func TestAnEditsWebhookHasOnlyItsChanges(t *testing.T) {
	receive(t, sim.Options{}, nil, func(w *world, in *inbox) {
		w.Subscribe(hookURL, "orders/edited")
		w.send("POST", "/sim/orders", `{"situation":"edit"}`).status(200)
		in.take()[0].has("order_edit.[order_id,line_items.additions,line_items.removals,shipping_lines.removals]", `[1,[{"id":3,"delta":1}],[{"id":1,"delta":1}],[{"id":1}]]`)
	})
}

func TestAnOrderThatCannotBePlacedChangesNothing(t *testing.T) {
	simulate(t, sim.Options{}, func(w *world) {
		for body, want := range map[string]string{
			`{"situation":"tips"}`:                               "is not one of plain, guest",
			`{"situation":"tip","email":"nobody"}`:               "not an email address",
			`{"situation":"tip","currency":"EUR"}`:               "the rate must be above 0",
			`{"situation":"tip","rate":2}`:                       "must be an ISO 4217 code",
			`{"situation":"tip","currency":"USD","rate":2}`:      "other than the shop's",
			`{"situation":"tip","currency":"EUR","rate":0.0001}`: "would be nothing in EUR",
		} {
			if got := w.send("POST", "/sim/orders", body).status(400).get("error.message").Str; !strings.Contains(got, want) {
				t.Errorf("%s gave %q, which lacks %q", body, got, want)
			}
		}
		w.graphql("{ordersCount {count} productsCount {count}}").has("data.@values.#.count", "[0,0]")
	})
}

func TestWebhooksDifferFromREST(t *testing.T) {
	receive(t, sim.Options{}, nil, func(w *world, in *inbox) {
		w.Subscribe(hookURL, "customers/create", "products/create")
		w.send("POST", "/sim/orders", `{"situation":"digital"}`).status(200)
		hooks := in.take()
		const ofProduct = "[variant_gids.#,media,has_variants_that_requires_components,category,variants.0.weight_unit]"
		hooks[0].has("[tags,orders_count]", "[]")
		hooks[1].has(ofProduct, "[1,[],false,null]")
		w.send("GET", restPath+"customers/1.json", "").has("customer.[tags,orders_count]", `["",1]`)
		w.send("GET", restPath+"products/1.json", "").has("product."+ofProduct, `["lb"]`)
	})
}
