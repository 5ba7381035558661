package shopify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

// Each goal must find its ids in the mutation's real arguments, make a valid query, and give a value to every
// field of the payload that may not be null.
func TestEveryGoalFitsTheSchemas(t *testing.T) {
	for version, schema := range testenv.Schemas(t) {
		for _, mutation := range schema.Mutation.Fields {
			g := classes()[mutation.Name].goal
			if g == nil {
				continue
			}
			variables := "{}"
			for _, path := range []string{g.ids, g.recordID} {
				if path != "" {
					variables, _ = sjson.Set(variables, path, "gid://shopify/Thing/1")
					requireIDArgument(t, schema, mutation, path)
				}
			}
			document := strings.Replace(smallestCall(mutation), "__typename", wholePayload(t, schema, mutation, *g), 1)
			plan, _ := prepare(t, version, document, variables, provider.Key{Value: "k"})
			if plan.Check == nil || plan.Safety != provider.Repeatable || plan.Watch {
				t.Errorf("%s %s: got %s with the check %v", version, mutation.Name, plan.Safety, plan.Check)
				continue
			}
			if _, errs := gqlparser.LoadQueryWithRules(schema, gjson.GetBytes(plan.Check.Request.Body, "query").Str, nil); errs != nil {
				t.Errorf("%s %s: %v", version, mutation.Name, errs)
			}
			requirePossibleValue(t, schema, *g)
		}
	}
}

func requirePossibleValue(t *testing.T, schema *ast.Schema, g goal) {
	t.Helper()
	if g.field == "" {
		return
	}
	kind := schema.Types[schema.Types[typeName(g.record)].Fields.ForName(g.field).Type.Name()]
	if kind.Name != "Boolean" && kind.EnumValues.ForName(g.value) == nil {
		t.Errorf("the %s of %s is never %s", g.field, g.record, g.value)
	}
}

func requireIDArgument(t *testing.T, schema *ast.Schema, mutation *ast.FieldDefinition, path string) {
	t.Helper()
	name, field, isNested := strings.Cut(path, ".")
	argument := mutation.Arguments.ForName(name)
	if argument == nil || isNested && schema.Types[argument.Type.Name()].Fields.ForName(field) == nil {
		t.Errorf("%s has no argument %s", mutation.Name, path)
	}
}

// wholePayload selects all of a payload that a goal's check can rebuild, and fails the test if that is not enough.
func wholePayload(t *testing.T, schema *ast.Schema, mutation *ast.FieldDefinition, g goal) (selected string) {
	t.Helper()
	fields := schema.Types[mutation.Type.Name()].Fields
	if deleted := fields.ForName(g.deleted); g.deleted != "" && (deleted == nil || (deleted.Type.Elem != nil) != strings.HasSuffix(g.deleted, "Ids")) {
		t.Errorf("%s's payload has no %s of the shape that its name implies", mutation.Name, g.deleted)
	}
	for _, field := range fields {
		switch {
		case field.Name == g.record, field.Name == "shop":
			selected += " " + field.Name + " { id }"
		case field.Name == g.deleted:
			selected += " " + field.Name
		case field.Type.NonNull && !strings.HasSuffix(strings.ToLower(field.Name), "usererrors"):
			t.Errorf("%s's %s cannot be rebuilt", mutation.Name, field.Name)
		}
	}
	return selected
}

func TestWhatAGoalsCheckProves(t *testing.T) {
	const (
		deleteTwo  = `m: companiesDelete(companyIds: ["gid://shopify/Company/1", "gid://shopify/Company/2"]) { deletedCompanyIds userErrors { message } }`
		closeOrder = `m: orderClose(input: {id: "gid://shopify/Order/1"}) { order { name } }`
		theOrder   = `"waybill0":{"waybillId":"gid://shopify/Order/1","name":"#1"}`
		denied     = `"errors":[{"message":"m","path":["goal",1],"extensions":{"code":"ACCESS_DENIED"}}]`
	)
	for name, c := range map[string]struct {
		field, reply string
		want         provider.Verdict
		wantText     string // the rebuilt payload, or a part of the reason
	}{
		"both are gone": {deleteTwo, `"data":{"goal":[null,null]}`, provider.Applied,
			`{"deletedCompanyIds":["gid://shopify/Company/1","gid://shopify/Company/2"],"userErrors":[]}`},
		"one is left":           {deleteTwo, `"data":{"goal":[null,{"id":"2"}]}`, provider.Absent, "Company/2 is still there"},
		"one may not be read":   {deleteTwo, `"data":{"goal":[null,null]},` + denied, provider.Refused, "ACCESS_DENIED"},
		"the list is too short": {deleteTwo, `"data":{"goal":[null]}`, provider.Unknown, "lacks"},
		"there is no list":      {deleteTwo, `"data":{}`, provider.Unknown, "lacks"},
		"it is closed":          {closeOrder, `"data":{"goal":[{"closed":true}],` + theOrder + `}`, provider.Applied, `{"order":{"name":"#1"}}`},
		"it is open":            {closeOrder, `"data":{"goal":[{"closed":false}],` + theOrder + `}`, provider.Absent, "has closed: false"},
		"it is hidden":          {closeOrder, `"data":{"goal":[null],"waybill0":null}`, provider.Absent, "cannot be seen"},
	} {
		plan, _ := prepare(t, "2026-10", "mutation { "+c.field+" }", "", provider.Key{Value: "k"})
		got := new(Provider).Judge(*plan.Check, provider.Reply{Status: 200, Body: []byte("{" + c.reply + "}")})
		text := got.Reason
		if got.Verdict == provider.Applied {
			text = gjson.GetBytes(got.Response.Body, "data.m").Raw
		}
		if got.Verdict != c.want || !strings.Contains(text, c.wantText) || got.Conclusive {
			t.Errorf("%s: got %s and %s, want %s and %s", name, got.Verdict, text, c.want, c.wantText)
		}
	}
}

func TestADeleteThatNoReadCanConfirmGetsNoCheck(t *testing.T) {
	for name, fields := range map[string]string{
		"an id that is not global": `productDelete(input: {id: "1"}) { __typename }`,
		"a job":                    `productDelete(input: {id: "gid://shopify/Product/1"}, synchronous: false) { __typename }`,
		"too many ids":             fmt.Sprintf(`fileDelete(fileIds: [%s]) { __typename }`, strings.Repeat(`"gid://shopify/Video/1" `, maxInputList+1)),
		"two mutations":            `a: pageDelete(id: "gid://shopify/Page/1") { __typename } b: pageDelete(id: "gid://shopify/Page/2") { __typename }`,
	} {
		if plan, _ := prepare(t, "2026-10", "mutation { "+fields+" }", "", provider.Key{Value: "k"}); plan.Check != nil || plan.Safety != provider.Repeatable {
			t.Errorf("%s: got %s with the check %v", name, plan.Safety, plan.Check)
		}
	}
}
