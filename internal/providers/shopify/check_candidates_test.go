package shopify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

func TestEveryReadOfCandidatesFitsTheSchemas(t *testing.T) {
	for version, schema := range testenv.Schemas(t) {
		for _, mutation := range schema.Mutation.Fields {
			c := classes()[mutation.Name].candidates
			if c == nil {
				continue
			}
			variables := "{}"
			if c.subject != "" {
				requireIDArgument(t, schema, mutation, c.subject)
				variables, _ = sjson.Set("", c.subject, "gid://shopify/Thing/1")
			}
			plan, _ := prepare(t, version, smallestCall(mutation), variables, provider.Key{Value: "k"})
			if plan.Check == nil || plan.Safety != provider.Once || plan.Unique {
				t.Fatalf("%s %s: got %s with the check %v", version, mutation.Name, plan.Safety, plan.Check)
			}
			if _, errs := gqlparser.LoadQueryWithRules(schema, gjson.GetBytes(plan.Check.Request.Body, "query").Str, nil); errs != nil {
				t.Errorf("%s %s: %v", version, mutation.Name, errs)
			}
		}
	}
}

func TestCandidatesAreListedAndProveNothing(t *testing.T) {
	const (
		capture = `orderCapture(input: {id: "gid://shopify/Order/1", amount: "5.0"})`
		cancel  = `orderCancel(orderId: "gid://shopify/Order/1")`
	)
	withTransactions := func(kinds ...string) string {
		var all []string
		for i, kind := range kinds {
			all = append(all, fmt.Sprintf(`{"id":"T%d","kind":%q,"status":"SUCCESS","gateway":"card","createdAt":"noon",
				"amountSet":{"presentmentMoney":{"amount":"5.0","currencyCode":"EUR"}}}`, i+1, kind))
		}
		return `{"displayFinancialStatus":"PAID","transactions":[` + strings.Join(all, ",") + `]}`
	}
	for name, c := range map[string]struct{ field, order, want string }{
		"an exact match":   {capture, withTransactions("AUTHORIZATION", "CAPTURE"), "someone else: T2 (CAPTURE of 5.0 EUR through card at noon, SUCCESS)"},
		"the newest first": {capture, withTransactions("SALE", "CAPTURE"), "someone else: T2 ("},
		"no payment":       {capture, withTransactions("AUTHORIZATION", "VOID"), "has no payment"},
		"many":             {capture, withTransactions(strings.Fields(strings.Repeat("CAPTURE ", 7))...), "and 2 more"},
		"a hidden order":   {capture, "null", "could not see the order"},
		"cancelled":        {cancel, `{"cancelledAt":"noon","cancelReason":"FRAUD"}`, "cancelled at noon for the reason FRAUD"},
		"not cancelled":    {cancel, `{"cancelledAt":null}`, "is not cancelled"},
	} {
		plan, _ := prepare(t, "2026-10", "mutation { "+c.field+" { __typename } }", "", provider.Key{Value: "k"})
		got := new(Provider).Judge(*plan.Check, provider.Reply{Status: 200, Body: []byte(`{"data":{"order":` + c.order + `}}`)})
		if got.Verdict != provider.Absent || got.Conclusive || !strings.Contains(got.Reason, c.want) {
			t.Errorf("%s: got %s (%s), want an inconclusive answer with %q", name, got.Verdict, got.Reason, c.want)
		}
	}
}
