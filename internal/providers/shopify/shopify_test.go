package shopify

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"pgregory.net/rapid"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/providers/shopify/schemas"
	"github.com/waybill/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func prepare(t fataler, version, document, variables string, key provider.Key) (plan provider.Plan, sent string) {
	t.Helper()
	body, _ := sjson.Set("", "query", document)
	if variables != "" {
		body, _ = sjson.SetRaw(body, "variables", variables)
	}
	planner, _ := New(Options{APIVersion: version})
	plan, err := planner.Prepare(provider.Request{Method: "POST", Path: Endpoint(version), Body: []byte(body)}, key)
	if err != nil {
		t.Fatalf("%v\n%s", err, document)
	}
	return plan, gjson.GetBytes(plan.Request.Body, "query").Str
}

func TestTheMutationTableIsCurrent(t *testing.T) {
	want, err := schemas.Table(testenv.Schemas(t))
	if got, _ := os.ReadFile("mutations_gen.go"); err != nil || string(got) != string(want) {
		t.Errorf("run go generate: %v", err)
	}
}

// smallestCall writes a mutation with only what it requires, selecting no errors.
func smallestCall(mutation *ast.FieldDefinition) string {
	var definitions, arguments []string
	for _, argument := range mutation.Arguments {
		if argument.Type.NonNull && argument.DefaultValue == nil {
			definitions = append(definitions, fmt.Sprintf("$%s: %s", argument.Name, argument.Type))
			arguments = append(arguments, fmt.Sprintf("%s: $%[1]s", argument.Name))
		}
	}
	call := fmt.Sprintf("mutation(%s) { %s(%s) { __typename } }", strings.Join(definitions, ", "), mutation.Name, strings.Join(arguments, ", "))
	return strings.ReplaceAll(call, "()", "")
}

func TestEveryMutationIsValidOnceRewritten(t *testing.T) {
	keyedByDirective := map[string]int{"2026-01": 17, "2026-04": 17, "2026-07": 16, "2026-10": 16}
	for version, schema := range testenv.Schemas(t) {
		directives := 0
		for _, mutation := range schema.Mutation.Fields {
			variables := ""
			if rows, isBatch := inventoryBatches[mutation.Name]; isBatch {
				variables, _ = sjson.SetRaw("", rows, "[{},{}]")
			}
			_, sent := prepare(t, version, smallestCall(mutation), variables, provider.Key{Value: "k"})
			if _, errs := gqlparser.LoadQueryWithRules(schema, sent, nil); errs != nil {
				t.Errorf("%s: %v\n%s", version, errs, sent)
			}
			if !strings.Contains(sent, "waybillErrors") || strings.Contains(sent, "waybillChanges") != (variables != "") {
				t.Errorf("%s: a selection is missing from %s", version, sent)
			}
			directives += strings.Count(sent, "@idempotent")
		}
		if want, known := keyedByDirective[version]; known && directives != want {
			t.Errorf("%s: %d mutations got the directive, want %d", version, directives, want)
		}

		planner, _ := New(Options{APIVersion: version})
		if _, errs := gqlparser.LoadQueryWithRules(schema, gjson.GetBytes(planner.Probe().Body, "query").Str, nil); errs != nil {
			t.Errorf("%s: the probe: %v", version, errs)
		}
	}
}

func TestARenewedKeyLeavesAValidDocument(t *testing.T) {
	schema := testenv.Schemas(t)["2026-10"]
	const call = `refundCreate(input: {orderId: "gid://shopify/Order/1", note: %s}) @idempotent(key: %s) { refund { id } }`
	for _, c := range []struct{ document, variables, keeps string }{
		{"mutation {" + fmt.Sprintf(call, `"n"`, `"old"`) + "}", "", `note: \"n\"`},
		{"mutation($k: String!) {" + fmt.Sprintf(call, `"n"`, "$k") + "}", `{"k":"old"}`, "key: $k"},
		{`mutation($k: String! = "old", $n: String) {` + fmt.Sprintf(call, "$n", "$k") + "}", `"{\"n\":\"n\"}"`, `"n":"n"`},
		{"mutation($k: String!) {" + fmt.Sprintf(call, "$k", "$k") + "}", `{"k":"old"}`, `"k":"old"`},
	} {
		plan, sent := prepare(t, "2026-10", c.document, c.variables, provider.Key{Value: "new", Renewed: true})
		if _, errs := gqlparser.LoadQueryWithRules(schema, sent, nil); errs != nil || !strings.Contains(string(plan.Request.Body), c.keeps) {
			t.Errorf("%v\n%s", errs, plan.Request.Body)
		}
		again, _ := prepare(t, "2026-10", sent, gjson.GetBytes(plan.Request.Body, "variables").Raw, provider.Key{})
		if plan.OwnKey != "old" || len(again.OwnKey) != 36 {
			t.Errorf("the key went from %q to %q", plan.OwnKey, again.OwnKey)
		}
	}
}

func TestRewritingChangesNothingElseHoweverADocumentIsLaidOut(t *testing.T) {
	filler := rapid.SampledFrom([]string{" ", "\n", "\r\n", "\t", ",", " # é🎉 { ( \"\n", "\ufeff "})
	text := rapid.SampledFrom([]string{`"plain"`, `"é🎉 } ) # \" \u00e9"`, "\"\"\"\n  block 🎉 { ( \\\"\"\" \r\n\"\"\"", `""`})
	rapid.Check(t, func(t *rapid.T) {
		var document strings.Builder
		for token := range strings.FieldsSeq(`mutation M ( $d : RefundInput = { note : TEXT } ) { ... F a : refundCreate ( input : { note : TEXT } ) @include ( if : true ) { refund { id } } }
			fragment F on Mutation { b : appUsageRecordCreate ( description : TEXT ) { __typename } }`) {
			if token == "TEXT" {
				token = text.Draw(t, "text")
			}
			document.WriteString(token + filler.Draw(t, "filler"))
		}
		plan, sent := prepare(t, "2026-10", document.String(), "", provider.Key{Value: "k"})
		before, _ := parser.ParseQuery(&ast.Source{Input: document.String()})
		after, err := parser.ParseQuery(&ast.Source{Input: sent})
		if err != nil || plan.Safety != provider.Keyed {
			t.Fatalf("%s, %v:\n%s", plan.Safety, err, sent)
		}

		a, b := after.Operations[0].SelectionSet[1].(*ast.Field), after.Fragments[0].SelectionSet[0].(*ast.Field)
		if a.Directives[1].Name != "idempotent" || b.Arguments[0].Name != keyArgument {
			t.Fatalf("a key is missing:\n%s", sent)
		}
		a.Directives, a.SelectionSet, b.Arguments, b.SelectionSet = a.Directives[:1], a.SelectionSet[1:], b.Arguments[1:], b.SelectionSet[1:]
		if withoutComments(ast.Dump(after)) != withoutComments(ast.Dump(before)) {
			t.Fatalf("more changed:\n%s", sent)
		}
	})
}

func withoutComments(dump string) (kept string) {
	for line := range strings.Lines(dump) {
		if !strings.Contains(line, "Comment") {
			kept += line
		}
	}
	return strings.TrimSpace(kept)
}

func TestAMutationsInputDecidesItsClassAndItsResources(t *testing.T) {
	for field, want := range map[string]string{
		`productSet(identifier: {handle: "tee"}, input: {title: "T", files: []})`:                  "repeatable [product handle=tee]",
		`productSet(identifier: {customId: {value: "7", key: "erp"}}, input: {})`:                  "repeatable [product key=erp value=7]",
		`productSet(input: {id: "G/Product/1", files: [{id: "G/MediaImage/2"}]})`:                  "repeatable [G/Product/1]",
		`productSet(identifier: $missing, input: {handle: "tee"})`:                                 "once []",
		`productSet(identifier: {id: "G/Product/1"}, input: {files: {originalSource: "x"}})`:       "once [G/Product/1]",
		`productSet(identifier: {handle: "t"}, input: {variants: [{inventoryQuantities: [{}]}]})`:  "once [product handle=t]",
		`productUpdate(product: {id: "G/Product/1"}, media: [{originalSource: "x"}])`:              "once [G/Product/1]",
		`productVariantsBulkUpdate(productId: "G/Product/1", variants: [{id: "G/Variant/2"}])`:     "repeatable [G/Product/1]",
		`metafieldsSet(metafields: [{ownerId: "G/Order/1"}, {ownerId: "G/Order/1"}])`:              "repeatable [G/Order/1]",
		`metaobjectUpsert(handle: {type: "faq", handle: "one"})`:                                   "repeatable [metaobject handle=one type=faq]",
		`inventoryActivate(inventoryItemId: "G/Item/1", locationId: "G/Location/1")`:               "keyed [G/Item/1]",
		`refundCreate(input: {orderId: "G/Order/1", refundLineItems: [{lineItemId: "G/L/2"}]})`:    "keyed [G/Order/1]",
		`orderCreate(order: {customerId: "G/Customer/1", lineItems: [{productId: "G/P/1"}]})`:      "once []",
		`orderCreateMandatePayment(id: "G/Order/1", idempotencyKey: "k")`:                          "keyed [G/Order/1]",
		`subscriptionBillingAttemptCreate(subscriptionBillingAttemptInput: {idempotencyKey: "k"})`: "keyed []",
		`appUsageRecordCreate(idempotencyKey: null)`:                                               "once []",
		`mutationOfTomorrow(id: "G/Thing/1")`:                                                      "once [G/Thing/1]",
	} {
		gid := strings.NewReplacer("G/", "gid://shopify/")
		plan, _ := prepare(t, "2026-10", "mutation { "+gid.Replace(field)+" { __typename } }", "", provider.Key{Value: "k"})
		if got := fmt.Sprintf("%s %v", plan.Safety, plan.Resources); got != gid.Replace(want) {
			t.Errorf("%s: got %s, want %s", field, got, want)
		}
	}
}

func TestEstimatesMatchRecordedCosts(t *testing.T) {
	for document, want := range map[string]float64{
		`{ products(first: 250) { nodes { id } } }`:                                                            13,
		`{ product(id: "1") { variants(first: 10) { edges { cursor node { id } } pageInfo { x } } } }`:         7,
		`query($n: Int = 250) { product(id: "1") { variants(first: $n) { nodes { inventoryItem { id } } } } }`: 25,
		`{ draftOrdersCount { count } }`:                                                                       10,
		`{ order(id: "1") { totalPriceSet { shopMoney { amount } } } }`:                                        1,
		`mutation { bulkOperationRunQuery(query: "") { bulkOperation { id } userErrors { message } } }`:        10,
		`mutation { fulfillmentTrackingInfoUpdate(fulfillmentId: "1") { fulfillment { id } } }`:                50,
		`mutation { refundCreate(input: {}) { refund { id } } }`:                                               20,
	} {
		if plan, _ := prepare(t, "2026-10", document, "", provider.Key{}); plan.Demand.Cost != want {
			t.Errorf("%s: got %g, want %g", document, plan.Demand.Cost, want)
		}
	}
}

func TestNewVariantsAreEstimatedAtTheirRecordedCost(t *testing.T) {
	const document = `mutation($list: [ProductVariantsBulkInput!]!) { productVariantsBulkCreate(productId: "1", variants: $list) { product { id } } }`
	variables := `{"list":[{}` + strings.Repeat(",{}", 1498) + `]}`
	if plan, _ := prepare(t, "2026-10", document, variables, provider.Key{}); plan.Demand.Cost != 310 {
		t.Errorf("1,499 variants: got %g, want 310", plan.Demand.Cost)
	}
}

func TestDocumentsThatDifferOnlyInValuesShareAPrice(t *testing.T) {
	demand := func(id string, first int) any {
		plan, _ := prepare(t, "2026-10", fmt.Sprintf(`{ product(id: %q) { variants(first: %d) { nodes { id } } } }`, id, first), "", provider.Key{})
		return plan.Demand
	}
	if !reflect.DeepEqual(demand("1", 10), demand("2", 10)) || reflect.DeepEqual(demand("1", 10), demand("1", 11)) {
		t.Errorf("got %v, %v and %v", demand("1", 10), demand("2", 10), demand("1", 11))
	}
}
