package shopify

import (
	"bytes"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"pgregory.net/rapid"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// repeatCalls gives the arguments to try for each repeatable mutation of the simulator. In them, <a|b> stands for
// one of its parts, and @Product/1 for a global id. Some of the choices fail the mutation's conditions.
var repeatCalls = map[string]string{
	"bulkOperationCancel": `id: @BulkOperation/1`,
	"customerDelete":      `input: {id: @Customer/<2|3>}`,
	"customerUpdate":      `input: {id: @Customer/<2|3> <|email: "a@x.test"|note: "n"> <|tags: ["a", "b"]> <|metafields: [METAFIELD]>}`,
	"draftOrderDelete":    `input: {id: @DraftOrder/<1|2>}`,
	"fileDelete":          `fileIds: [@MediaImage/<1|2>]`,
	"fileUpdate":          `files: [{id: @MediaImage/1 <alt: "A"|referencesToRemove: [@Product/1]>}]`,

	"fulfillmentOrderReleaseHold":   `id: @FulfillmentOrder/2 <holdIds: [@FulfillmentHold/1]|>`,
	"fulfillmentTrackingInfoUpdate": `fulfillmentId: @Fulfillment/1 trackingInfoInput: {<number: "1Z"|numbers: ["2Z", "3Z"]>} <|notifyCustomer: false|notifyCustomer: true>`,

	"metafieldDefinitionDelete": `id: @MetafieldDefinition/1 <|deleteAllAssociatedMetafields: true>`,

	"metafieldsDelete":    `metafields: [{ownerId: @Product/<1|2> namespace: "erp" key: "<a|b>"}]`,
	"metafieldsSet":       `metafields: [{ownerId: <@Product/1|@Order/1> namespace: "erp" key: "<a|b>" type: "single_line_text_field" value: "<x|y>"}]`,
	"orderDelete":         `orderId: @Order/<1|2>`,
	"orderUpdate":         `input: {id: @Order/<1|2> <note: "n"|email: "b@x.test"> <|tags: ["a"]>}`,
	"productDelete":       `input: {id: @Product/<1|2>}`,
	"productOptionUpdate": `productId: @Product/1 option: {id: @ProductOption/1} <|optionValuesToAdd: [{name: "XL"}]>`,
	"productSet": `<identifier: {id: @Product/1} input: {|identifier: {handle: "new"} input: {handle: "new"|identifier: {handle: "New Tee"} input: {handle: "New Tee"|input: {>
		title: "<A|B>" <|tags: ["a"]|metafields: [METAFIELD]|files: [{originalSource: "https://x.test/c.png"}]> <|SIZES>}`,
	"productUpdate": `product: {id: @Product/<1|2> <title: "T"|handle: "moved" redirectNewHandle: true|metafields: [METAFIELD]|collectionsToJoin: [@Collection/1]>}
		<|media: [{originalSource: "https://x.test/d.png", mediaContentType: IMAGE}]>`,
	"productVariantsBulkDelete": `productId: @Product/1 variantsIds: [@ProductVariant/<1|2>]`,
	"productVariantsBulkUpdate": `productId: @Product/1 variants: [{id: @ProductVariant/<1|2> <price: "2.50"|inventoryItem: {sku: "S"}|metafields: [METAFIELD]|mediaId: @MediaImage/1>}]`,
	"publishablePublish":        `id: @Product/<1|2> input: [{publicationId: @Publication/1}]`,
	"publishableUnpublish":      `id: @Product/<1|2> input: [{publicationId: @Publication/1}]`,
	"stagedUploadsCreate":       `input: [{resource: BULK_MUTATION_VARIABLES filename: "a.jsonl" mimeType: "text/jsonl" httpMethod: POST}]`,
	"tagsAdd":                   `id: <@Product/1|@Order/1|@Customer/2> tags: [<"a"|"A", "b"|"c, d">]`,
	"tagsRemove":                `id: <@Product/1|@Order/1|@Customer/2> tags: ["<a|old>"]`,
	"webhookSubscriptionDelete": `id: @WebhookSubscription/1`,
}

// repeatShop makes the records that repeatCalls names, beside two orders and their buyer.
const repeatShop = `mutation {
	a: productSet(input: {title: "Tee" tags: ["old"] metafields: [METAFIELD] files: [{originalSource: "https://x.test/a.png"}] SIZES}) { __typename }
	b: productSet(input: {title: "Mug" files: [{originalSource: "https://x.test/b.png"}]}) { __typename }
	c: customerCreate(input: {firstName: "One" tags: ["old"]}) { __typename }
	d: customerCreate(input: {firstName: "Two"}) { __typename }
	draftOrderCreate(input: {lineItems: [{title: "Tee" quantity: 1 originalUnitPriceWithCurrency: {amount: "1" currencyCode: USD}}]}) { __typename }
	metafieldDefinitionCreate(definition: {ownerType: PRODUCT namespace: "erp" key: "a" name: "A" type: "single_line_text_field"}) { __typename }
	collectionCreate(input: {title: "All"}) { __typename }
	publishablePublish(id: @Product/1 input: [{publicationId: @Publication/1}]) { __typename }
	fulfillmentCreate(fulfillment: {lineItemsByFulfillmentOrder: [{fulfillmentOrderId: @FulfillmentOrder/1}]}) { __typename }
	webhookSubscriptionCreate(topic: APP_UNINSTALLED webhookSubscription: {uri: "https://x.test/hook"}) { __typename }
}`

// wholeShop reads all that the mutations in repeatCalls can change, but for updatedAt.
const wholeShop = `{
	products(first: 99) { nodes { id title handle tags ...Metafields publishedOnPublication(publicationId: @Publication/1)
		collections(first: 99) { nodes { id } } media(first: 99) { nodes { id alt } } options { id name optionValues { id name } }
		variants(first: 99) { nodes { id title price sku inventoryQuantity ...Metafields media(first: 9) { nodes { id } } } } } }
	customers(first: 99) { nodes { id email note tags ...Metafields } }
	orders(first: 99) { nodes { id email note tags displayFinancialStatus ...Metafields fulfillments { id status trackingInfo { number } }
		fulfillmentOrders(first: 9) { nodes { id status fulfillmentHolds { id } } } } }
	draftOrders(first: 9) { nodes { id } }
	metafieldDefinitions(first: 9 ownerType: PRODUCT) { nodes { id } }
	webhookSubscriptions(first: 99) { nodes { id } }
	bulkOperations(first: 9) { nodes { id status } }
}
fragment Metafields on HasMetafields { metafields(first: 99) { nodes { id key value } } }`

var (
	choice  = regexp.MustCompile(`<[^>]*>`)
	shortID = regexp.MustCompile(`@(\w+/\d+)`)
	parts   = strings.NewReplacer(
		"METAFIELD", `{namespace: "erp" key: "a" type: "single_line_text_field" value: "v"}`,
		"SIZES", `productOptions: [{name: "Size" values: [{name: "S"}, {name: "M"}]}]
			variants: [{optionValues: [{optionName: "Size" name: "S"}]}, {optionValues: [{optionName: "Size" name: "M"}]}]`)
)

func spellOut(document string) string {
	return shortID.ReplaceAllString(parts.Replace(document), `"gid://shopify/$1"`)
}

// repeatableInSimulator returns the repeatable mutations that the simulator's schema declares.
func repeatableInSimulator(t *testing.T) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "sim", "schema", "*.graphql"))
	names := map[string]bool{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		schema, err := parser.ParseSchema(&ast.Source{Name: path, Input: string(text)})
		if err != nil {
			t.Fatal(err)
		}
		for _, definition := range slices.Concat(schema.Definitions, schema.Extensions) {
			for _, field := range definition.Fields {
				if definition.Name == "Mutation" && classes()[field.Name].safety == provider.Repeatable {
					names[field.Name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func TestARepeatableMutationRunTwiceLeavesTheShopAsRunOnce(t *testing.T) {
	testenv.Long(t)
	names := repeatableInSimulator(t)
	for _, name := range names {
		if repeatCalls[name] == "" {
			t.Fatalf("the simulator has %s, which is repeatable; add it to repeatCalls", name)
		}
	}
	repeated, doubled := map[string]bool{}, map[string]bool{}
	rapid.Check(t, func(rt *rapid.T) {
		// Each call meets the shop that the calls before it left.
		chosen := rapid.Permutation(names).Draw(rt, "mutations")[:8]
		var documents []string
		for _, name := range chosen {
			arguments := choice.ReplaceAllStringFunc(repeatCalls[name], func(options string) string {
				return rapid.SampledFrom(strings.Split(strings.Trim(options, "<>"), "|")).Draw(rt, "choice")
			})
			documents = append(documents, spellOut(fmt.Sprintf("mutation { %s(%s) { __typename } }", name, arguments)))
		}
		var results []repeatResult
		synctest.Test(t, func(t *testing.T) { results = runEachTwice(t, documents) })

		for i, result := range results {
			name := chosen[i]
			plan, _ := prepare(rt, "2026-10", documents[i], "", provider.Key{Value: "k"})
			switch {
			case plan.Safety != provider.Repeatable:
				doubled[name] = doubled[name] || result.afterOne != result.afterTwo
			case result.afterOne != result.afterTwo:
				rt.Fatalf("%s\nafter one run: %s\nafter two:     %s", documents[i], result.afterOne, result.afterTwo)
			case result.first.Verdict == provider.Applied && result.second.Verdict != provider.Applied && !classes()[name].mayRefuseRepeat:
				rt.Fatalf("%s: the table says that a repeat succeeds, and it got: %s", documents[i], result.second.Reason)
			case result.first.Verdict == provider.Applied:
				repeated[name] = true
			}
		}
	})
	for _, name := range names {
		if !repeated[name] {
			t.Errorf("%s was never accepted with a repeatable input", name)
		}
	}
	// These show that the comparison sees a second record, a second file and a second email.
	for _, name := range []string{"productSet", "productUpdate", "fulfillmentTrackingInfoUpdate"} {
		if !doubled[name] {
			t.Errorf("%s did no harm when it was repeated with an input that fails its conditions", name)
		}
	}
}

// repeatResult is what two runs of one document gave.
type repeatResult struct {
	first, second      provider.Outcome
	afterOne, afterTwo string
}

// runEachTwice runs each document twice on one new shop.
func runEachTwice(t *testing.T, documents []string) (results []repeatResult) {
	shop := sim.New(sim.Options{BulkRate: 0.001}) // so slow that an export is still there to be cancelled
	defer shop.Close()
	run := func(document string) string {
		data, err := shop.Merchant(spellOut(document), nil)
		if err != nil {
			t.Fatalf("%v\n%s", err, document)
		}
		return string(data)
	}
	for _, isHeld := range []bool{false, true} {
		if _, err := shop.PlaceRoutedOrder(sim.OrderLine{Quantity: 1, OnHold: isHeld}); err != nil {
			t.Fatal(err)
		}
	}
	run(repeatShop)
	sendAsApp(t, shop, `mutation { bulkOperationRunQuery(query: "{ products { edges { node { id } } } }") { __typename } }`)
	time.Sleep(time.Second) // The images become ready.

	snapshot := func() string {
		synctest.Wait() // The export's goroutine catches up.
		return fmt.Sprint(run(wholeShop), len(shop.ShippingEmails()))
	}
	for _, document := range documents {
		var r repeatResult
		r.first = sendAsApp(t, shop, document)
		r.afterOne = snapshot()
		r.second = sendAsApp(t, shop, document)
		r.afterTwo = snapshot()
		results = append(results, r)
	}
	return results
}

// sendAsApp sends a mutation as Waybill would, and returns Waybill's judgement of the reply.
func sendAsApp(t *testing.T, shop *sim.Sim, document string) provider.Outcome {
	t.Helper()
	plan, _ := prepare(t, "2026-10", document, "", provider.Key{Value: "k"})
	request := httptest.NewRequestWithContext(t.Context(), plan.Request.Method, plan.Request.Path, bytes.NewReader(plan.Request.Body))
	request.Header = plan.Request.Header
	request.Header.Set("X-Shopify-Access-Token", "sim")
	reply := httptest.NewRecorder()
	shop.ServeHTTP(reply, request)
	return new(Provider).Judge(plan, provider.Reply{Status: reply.Code, Header: reply.Header(), Body: reply.Body.Bytes()})
}
