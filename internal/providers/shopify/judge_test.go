package shopify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

const finishedCost = `"extensions":{"cost":{"requestedQueryCost":10,"actualQueryCost":10}}`

func judgeBody(t *testing.T, document, body string) provider.Outcome {
	t.Helper()
	plan, _ := prepare(t, "2026-10", document, "", provider.Key{Value: "k"})
	return new(Provider).Judge(plan, provider.Reply{Status: 200, Body: []byte(body)})
}

func TestATopLevelErrorIsJudgedByTheShapeOfItsReply(t *testing.T) {
	const (
		write     = `mutation { productUpdate(product: {id: "1"}) { product { id } } }`
		read      = `{ products(first: 1) { nodes { id } } }`
		atField   = `"path":["productUpdate"]`
		nullField = `"data":{"productUpdate":null}`
	)
	coded := func(code string) string { return fmt.Sprintf(`"message":"m","extensions":{"code":%q}`, code) }
	for name, c := range map[string]struct {
		document    string
		error, rest []string
		want        provider.Verdict
	}{
		"a code in no list":          {write, []string{coded("CURRENCY_CODE_INVALID"), atField}, []string{nullField, finishedCost}, provider.Refused},
		"no code":                    {write, []string{`"message":"Invalid id"`, atField}, []string{nullField, finishedCost}, provider.Refused},
		"a line of a bulk operation": {write, []string{coded("INVALID"), atField}, []string{nullField, `"__lineNumber":0`}, provider.Refused},
		"priced and not run":         {write, []string{coded("TOO_BIG")}, []string{`"extensions":{"cost":{"actualQueryCost":null}}`}, provider.Refused},
		"in the selection":           {write, []string{coded("INVALID"), `"path":["productUpdate","product"]`}, []string{nullField, finishedCost}, provider.Partial},
		"no cost block":              {write, []string{coded("INVALID"), atField}, []string{nullField}, provider.Unknown},
		"no path":                    {write, []string{coded("INVALID")}, []string{nullField, finishedCost}, provider.Unknown},
		"a bulk line with no data":   {write, []string{coded("INVALID")}, []string{`"__lineNumber":0`}, provider.Unknown},
		"a crash in the same shape":  {write, []string{coded("INTERNAL_SERVER_ERROR"), atField}, []string{nullField, finishedCost}, provider.Unknown},
		"a timeout in that shape":    {write, []string{`"message":"Timeout"`, atField}, []string{nullField, finishedCost}, provider.Unknown},
		"a lock in that shape":       {write, []string{coded("PRODUCT_LOCK_ERROR"), atField}, []string{nullField, finishedCost}, provider.Busy},

		"a read with no code":         {read, []string{`"message":"Invalid cursor","path":["products"]`}, []string{`"data":null`, finishedCost}, provider.Refused},
		"a read with only a message":  {read, []string{`"message":"Invalid cursor"`}, nil, provider.Refused},
		"a read with a new code":      {read, []string{coded("INVALID"), `"path":["products"]`}, []string{`"data":null`}, provider.Refused},
		"a read with a bare new code": {read, []string{coded("OVERLOADED")}, nil, provider.Unknown},
		"a read that crashed":         {read, []string{`"message":"Internal error. Looks like something went wrong."`}, nil, provider.Unknown},
	} {
		members := append([]string{`"errors":[{` + strings.Join(c.error, ",") + `}]`}, c.rest...)
		if got := judgeBody(t, c.document, "{"+strings.Join(members, ",")+"}"); got.Verdict != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got.Verdict, got.Reason, c.want)
		}
	}
}

func TestAMutationOverAListThatRanInPartIsNotRefused(t *testing.T) {
	const (
		notFound  = `"waybillErrors":[{"code":"RESOURCE_NOT_FOUND","message":"m"}]`
		deleteTwo = `mutation { m: companiesDelete(companyIds: ["1", "2"]) { %s } }`
		updateTwo = `mutation { m: fileUpdate(files: [{id: "1"}, {id: "2"}]) { files { id } } }`
	)
	selected, unselected := fmt.Sprintf(deleteTwo, "gone: deletedCompanyIds"), fmt.Sprintf(deleteTwo, "__typename")
	for name, c := range map[string]struct {
		document, payload string
		want              provider.Verdict
	}{
		"one of two was deleted":       {selected, `"gone":["1"],` + notFound, provider.Partial},
		"none was":                     {selected, `"gone":[],` + notFound, provider.Refused},
		"the list is null":             {selected, `"gone":null,` + notFound, provider.Refused},
		"the list holds only nulls":    {updateTwo, `"files":[null,null],` + notFound, provider.Refused},
		"both were":                    {selected, `"gone":["1","2"],"waybillErrors":[]`, provider.Applied},
		"the caller selected no list":  {unselected, `"waybillResults0":["1"],` + notFound, provider.Partial},
		"the reply lacks the list":     {unselected, notFound, provider.Partial},
		"a single item":                {`mutation { m: companiesDelete(companyIds: ["1"]) { __typename } }`, notFound, provider.Refused},
		"all or nothing by its schema": {`mutation { m: metafieldsSet(metafields: [{}, {}]) { __typename } }`, notFound, provider.Refused},
		"repeatable, and a lock":       {updateTwo, `"files":[{"id":"1"}],"waybillErrors":[{"code":"FILE_LOCKED"}]`, provider.Busy},
	} {
		got := judgeBody(t, c.document, `{"data":{"m":{`+c.payload+`}}}`)
		if got.Verdict != c.want || strings.Contains(string(got.Response.Body), "waybill") {
			t.Errorf("%s: got %s and %s, want %s and none of Waybill's selections", name, got.Verdict, got.Response.Body, c.want)
		}
	}
}

func TestTheSchemaGivesTheMutationsThatRunInPart(t *testing.T) {
	for _, name := range []string{
		"companiesDelete", "companyContactAssignRoles", "companyContactRevokeRoles", "companyLocationAssignRoles", "companyLocationRevokeRoles",
		"deliveryCustomizationActivation", "fileUpdate", "paymentCustomizationActivation", "productCreateMedia", "translationsRegister",
	} {
		if len(factsFor(name, "2026-10").resultLists) == 0 {
			t.Errorf("%s is not among them", name)
		}
	}
	for version, schema := range testenv.Schemas(t) {
		for _, name := range slices.Sorted(maps.Keys(mutations())) {
			f, definition := factsFor(name, version), schema.Mutation.Fields.ForName(name)
			if definition == nil || len(f.resultLists) == 0 {
				continue
			}
			document := strings.Replace(smallestCall(definition), "__typename", strings.Join(f.resultLists, " "), 1)
			if _, errs := gqlparser.LoadQueryWithRules(schema, document, nil); errs != nil {
				t.Errorf("%s %s: %v", version, document, errs)
			}
		}
	}
}

func TestWhenAFulfilmentIsSurelyAbsent(t *testing.T) {
	const shippedOne = `{"status":%q,"totalQuantity":1,"trackingInfo":[{"number":"another"}],"fulfillmentLineItems":{"nodes":[{"quantity":1,"lineItem":{"id":"L"}}]}}`
	oneMug, whole := shipment{Lines: map[string]int64{"F": 1}, Tracking: []string{"1Z"}}, shipment{Whole: []string{"O"}}
	for name, c := range map[string]struct {
		shipment    shipment
		status      string
		remaining   int
		fulfillment string
		want        bool
	}{
		"nothing has shipped":             {oneMug, "OPEN", 3, "", true},
		"its twin was cancelled":          {oneMug, "OPEN", 3, fmt.Sprintf(shippedOne, "CANCELLED"), true},
		"its tracking may have changed":   {oneMug, "IN_PROGRESS", 2, fmt.Sprintf(shippedOne, "SUCCESS"), false},
		"too little remains":              {oneMug, "CLOSED", 0, "", false},
		"its line cannot be seen":         {shipment{Lines: map[string]int64{"moved": 1}}, "OPEN", 3, "", false},
		"a whole order that is open":      {whole, "OPEN", 3, "", true},
		"a whole order that has finished": {whole, "CLOSED", 0, "", false},
	} {
		data := fmt.Sprintf(`{"orders":[{"id":"O","status":%q,"lineItems":{"nodes":[{"id":"F","remainingQuantity":%d,"lineItem":{"id":"L"}}]}}],
			"shipped":{"fulfillments":{"nodes":[%s]}}}`, c.status, c.remaining, c.fulfillment)
		if got := c.shipment.isSurelyAbsent(gjson.Parse(data)); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
