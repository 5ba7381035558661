package shopify

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

const oneReturnLine = `orderId: "O", returnLineItems: [{fulfillmentLineItemId: "L", quantity: 2}]`

// soleCalls has a call of each mutation that has a sole record, with every field of its payload.
var soleCalls = map[string]string{
	"discountCodeAppCreate":          `(codeAppDiscount: {code: "A", title: "T"}) { codeAppDiscount { title } }`,
	"discountCodeBasicCreate":        `(basicCodeDiscount: {code: "A"}) { codeDiscountNode { id } }`,
	"discountCodeBxgyCreate":         `(bxgyCodeDiscount: {code: "A"}) { codeDiscountNode { id } }`,
	"discountCodeFreeShippingCreate": `(freeShippingCodeDiscount: {code: "A"}) { codeDiscountNode { id } }`,
	"returnCreate":                   `(returnInput: {` + oneReturnLine + `}) { return { name } }`,
	"returnRequest":                  `(input: {` + oneReturnLine + `}) { return { name } }`,
}

func planCall(t *testing.T, options Options, document, variables string) provider.Plan {
	t.Helper()
	planner, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := planner.Prepare(GraphQL(options.APIVersion, document, []byte(variables)), provider.Key{Value: "k"})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestEveryLookupOfASoleRecordFitsTheSchemas(t *testing.T) {
	for version, schema := range testenv.Schemas(t) {
		for name, c := range classes() {
			if c.sole == nil {
				continue
			}
			document := "mutation { " + name + soleCalls[name] + " }"
			plan := planCall(t, Options{APIVersion: version}, document, "null")
			if plan.Safety != provider.Checked || plan.Unique || plan.Watch {
				t.Fatalf("%s %s: got %s, want a write that is checked once and never resent", version, name, plan.Safety)
			}
			for _, text := range []string{document, gjson.GetBytes(plan.Check.Request.Body, "query").Str} {
				if _, errs := gqlparser.LoadQueryWithRules(schema, text, nil); errs != nil {
					t.Errorf("%s %s: %v", version, name, errs)
				}
			}
		}
	}
}

func TestAWriteWhoseRecordIsNotASoleOneIsSentOnce(t *testing.T) {
	for _, call := range []string{
		`discountCodeBasicCreate(basicCodeDiscount: {title: "T"})`,
		`giftCardCreate(input: {initialValue: 5})`,
		`giftCardCreate(input: {code: "GIFTCARD", initialValue: 5})`,
		`draftOrderComplete(id: "D")`,
		`returnCreate(returnInput: {orderId: "O", returnLineItems: [{fulfillmentLineItemId: "L", quantity: 1}, {fulfillmentLineItemId: "L", quantity: 1}]})`,
		`returnCreate(returnInput: {` + oneReturnLine + `, exchangeLineItems: [{quantity: 1}]})`,
		`returnRequest(input: {` + oneReturnLine + `, returnShippingFee: {amount: {amount: 1}}})`,
	} {
		if plan := planCall(t, Options{APIVersion: "2026-10"}, "mutation { "+call+" { __typename } }", "null"); plan.Safety != provider.Once {
			t.Errorf("%s: got %s", call, plan.Safety)
		}
	}
}

func TestASoleRecordIsTakenOnlyOnProof(t *testing.T) {
	// The shop's clock is years from Waybill's. By it, each write was sent at 12:00:00 and is checked at 12:00:30.
	const checkedAt, justAfter, justBefore = "Fri, 01 May 2026 12:00:30 GMT", "2026-05-01T12:00:00Z", "2026-05-01T11:59:59Z"
	discount := func(madeAt, app string) string {
		return fmt.Sprintf(`"ownApp":{"app":{"id":"ours"}},"waybill0":{"codeDiscount":{"waybillId":"X","title":"T"}},"sole":{"id":"N","codeDiscount":{
			"__typename":"DiscountCodeApp","discountId":"X","title":"T","createdAt":%q,"codes":{"nodes":[{"code":"a","createdBy":{"id":%q}}]}}}`, madeAt, app)
	}
	returned := func(status string, quantity, shipped int) string {
		return fmt.Sprintf(`"waybill0":{"returns":{"nodes":[{"waybillId":"R","name":"R1"}]}},"sole":{"returns":{"nodes":[{"id":"R","createdAt":%q,"status":%q,
			"totalQuantity":%d,"returnLineItems":{"nodes":[{"quantity":%[3]d,"fulfillmentLineItem":{"id":"L","quantity":%d}}]}}]}}`, justAfter, status, quantity, shipped)
	}
	for name, c := range map[string]struct{ mutation, data, date, reply, reason string }{
		"made as it was sent":  {"discountCodeAppCreate", discount(justAfter, "ours"), checkedAt, `{"codeAppDiscount":{"title":"T"}}`, ""},
		"made a second before": {"discountCodeAppCreate", discount(justBefore, "ours"), checkedAt, "", "is older"},
		"made by another app":  {"discountCodeAppCreate", discount(justAfter, "theirs"), checkedAt, "", "not made by this app"},
		"a reply with no date": {"discountCodeAppCreate", discount(justAfter, "ours"), "", "", "may be older"},
		"two of three":         {"returnCreate", returned("OPEN", 2, 3), checkedAt, `{"return":{"name":"R1"}}`, ""},
		"two of four":          {"returnCreate", returned("OPEN", 2, 4), checkedAt, "", "may be another's"},
		"another quantity":     {"returnCreate", returned("OPEN", 3, 3), checkedAt, "", "differs in its lines"},
		"a buyer's request":    {"returnCreate", returned("REQUESTED", 2, 3), checkedAt, "", "differs in its status"},
	} {
		synctest.Test(t, func(t *testing.T) {
			check := *planCall(t, Options{APIVersion: "2026-10"}, "mutation { "+c.mutation+soleCalls[c.mutation]+" }", "null").Check
			check.WriteSentAt = time.Now().Add(-30 * time.Second)
			got := new(Provider).Judge(check, provider.Reply{Status: 200, Header: http.Header{"Date": {c.date}}, Body: []byte(`{"data":{` + c.data + `}}`)})
			if c.reply != "" && (got.Verdict != provider.Applied || gjson.GetBytes(got.Response.Body, "data."+c.mutation).Raw != c.reply) {
				t.Errorf("%s: got %s (%s) and %s, want the payload %s", name, got.Verdict, got.Reason, got.Response.Body, c.reply)
			}
			if c.reply == "" && (got.Verdict != provider.Absent || got.Conclusive || !strings.Contains(got.Reason, c.reason)) {
				t.Errorf("%s: got %s (%s), want an inconclusive answer with %q", name, got.Verdict, got.Reason, c.reason)
			}
		})
	}
}

func TestAStampGoesAtTheEndOfANoteWhereverThatIsWritten(t *testing.T) {
	const amount = `debitAmount: {amount: 5, currencyCode: USD}`
	for version, schema := range testenv.Schemas(t) {
		for _, c := range []struct{ definitions, input, variables, want string }{
			{"", `{` + amount + `}`, "null", "waybill-"},
			{"", `{note: null, ` + amount + `}`, "null", "waybill-"},
			{"", `{note: "Café \"Sud\"", ` + amount + `}`, "null", `Café "Sud" waybill-`},
			{"", `{` + amount + `, note: """Sorry"""}`, "null", "Sorry waybill-"},
			{"($n: String)", `{note: $n, ` + amount + `}`, `{"n":"Sorry"}`, "Sorry waybill-"},
			{"($a: MoneyInput!)", `{note: "Sorry", debitAmount: $a}`, `{"a":{}}`, "Sorry waybill-"},
			{"($in: GiftCardDebitInput!)", `$in`, `{"in":{"note":"Sorry"}}`, "Sorry waybill-"},
		} {
			document := fmt.Sprintf(`mutation%s { giftCardDebit(id: "G", debitInput: %s) { giftCardDebitTransaction { note } } }`, c.definitions, c.input)
			plan := planCall(t, Options{APIVersion: version, Stamp: []string{"giftCardDebit"}}, document, c.variables)
			sent, err := parseRequest(nil, plan.Request.Body)
			if err != nil || plan.Safety != provider.Checked {
				t.Fatalf("%s: got %s and %v", c.input, plan.Safety, err)
			}
			mutations, _ := sent.mutations(version)
			if note := mutations[0].arguments.Get("debitInput.note").Str; !strings.HasPrefix(note, c.want) || len(note) != len(c.want)+32 {
				t.Errorf("%s: got the note %q, want %q and 32 digits", c.input, note, c.want)
			}
			for _, body := range [][]byte{plan.Request.Body, plan.Check.Request.Body} {
				if _, errs := gqlparser.LoadQueryWithRules(schema, gjson.GetBytes(body, "query").Str, nil); errs != nil {
					t.Errorf("%s %s: %v", version, c.input, errs)
				}
			}
		}
	}
}

func TestTheCheckOfAGiftCardFitsTheSchemasAndNeverHoldsItsCode(t *testing.T) {
	const document = `mutation($code: String = "Secret Code1") { giftCardCreate(input: {code: $code, initialValue: 5}) { giftCard { id } giftCardCode } }`
	for version, schema := range testenv.Schemas(t) {
		for safety, stamp := range map[provider.Safety][]string{provider.Once: nil, provider.Checked: {"giftCardCreate"}} {
			plan := planCall(t, Options{APIVersion: version, Stamp: stamp}, document, "null")
			check := plan.Check.Request.Body
			if plan.Safety != safety || strings.Contains(strings.ToLower(fmt.Sprint(string(check), plan.Resources)), "secret") {
				t.Errorf("%s: got %s with the check %s, want %s and no code", version, plan.Safety, check, safety)
			}
			if _, errs := gqlparser.LoadQueryWithRules(schema, gjson.GetBytes(check, "query").Str, nil); errs != nil {
				t.Errorf("%s: %v", version, errs)
			}
		}
	}
}
