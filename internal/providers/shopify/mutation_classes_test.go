package shopify

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/testenv"
)

// TestTheMutationTableIsCurrent ties the generated table to the schemas, so this test needs none.
func TestEveryMutationHasAClass(t *testing.T) {
	for name, history := range mutations() {
		c, found := classes()[name]
		takesKey := slices.ContainsFunc(history, func(f facts) bool { return f.takesDirective || f.keyPath != "" })
		switch {
		case !found || c.reason == "":
			t.Errorf("%s has no class; read its arguments and add it to mutation_classes.go", name)
		case takesKey != (c.safety == provider.Keyed):
			t.Errorf("%s is %s, and whether it takes a key is %t", name, c.safety, takesKey)
		}
	}
	for name := range classes() {
		if mutations()[name] == nil {
			t.Errorf("%s has a class, and is in no schema", name)
		}
	}
}

// inputNames returns the names of a mutation's arguments and of the input fields beneath them, in every version.
// It does not look beneath those that are excluded.
func inputNames(schemas map[string]*ast.Schema, mutation string, excluded []string) []string {
	names := map[string]bool{}
	for _, schema := range schemas {
		seen := map[string]bool{}
		var visit func(name string, of *ast.Type)
		visit = func(name string, of *ast.Type) {
			names[name] = true
			if seen[of.Name()] || slices.Contains(excluded, name) {
				return
			}
			seen[of.Name()] = true
			for _, field := range schema.Types[of.Name()].Fields {
				visit(field.Name, field.Type)
			}
		}
		if definition := schema.Mutation.Fields.ForName(mutation); definition != nil {
			for _, argument := range definition.Arguments {
				visit(argument.Name, argument.Type)
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// A misspelt name would make a condition hold for every input.
func TestConditionsNameInputsThatExist(t *testing.T) {
	schemas := testenv.Schemas(t)
	for name, c := range classes() {
		for _, required := range c.conditions {
			for _, input := range required.inputs {
				if !slices.Contains(inputNames(schemas, name, nil), input) {
					t.Errorf("%s has no input %s", name, input)
				}
			}
		}
	}
}

// A new schema can give a repeatable mutation an input that makes a repeat harmful. This test knows such an
// input by its name, so it is a second guard and does not replace reading the schema.
func TestNoRepeatableMutationHasAnUnguardedRiskyInput(t *testing.T) {
	risky := regexp.MustCompile(`^(notify|send|submit|search|savedSearch|create$|moves$|delta$|src$)|(ToCreate|Source|Src|Consent|Quantities|Adjustments|fileUrl)$`)
	schemas := testenv.Schemas(t)
	for name, c := range classes() {
		// A script tag's src is stored as an address, and makes no file.
		if c.safety != provider.Repeatable || name == "scriptTagUpdate" {
			continue
		}
		var guarded, excluded []string
		for _, required := range c.conditions {
			guarded = append(guarded, required.inputs...)
			if required.text == without(required.inputs...).text {
				excluded = append(excluded, required.inputs...)
			}
		}
		for _, input := range inputNames(schemas, name, excluded) {
			if risky.MatchString(input) && !slices.Contains(guarded, input) {
				t.Errorf("%s is repeatable whatever its %s", name, input)
			}
		}
	}
}

func TestTheInputDecidesWhetherAMutationIsRepeatable(t *testing.T) {
	const again, onlyOnce = provider.Repeatable, provider.Once
	for field, want := range map[string]provider.Safety{
		`collectionUpdate(input: {id: "1", title: "T", image: {altText: "A"}})`: again,
		`collectionUpdate(collection: {id: "1", image: {src: "https://x"}})`:    onlyOnce,
		`collectionUpdate(collection: {id: "1", sourcesToCreate: []})`:          again,
		`collectionUpdate(input: {title: "T"})`:                                 onlyOnce,
		`orderUpdate(input: {id: "1", localizedFields: [{}]})`:                  onlyOnce,
		`articleUpdate(id: "1", article: {}, blog: {title: "New"})`:             onlyOnce,
		`customerUpdate(input: {id: "1", smsMarketingConsent: {}})`:             onlyOnce,

		`fulfillmentTrackingInfoUpdate(fulfillmentId: "1")`:                         again,
		`fulfillmentTrackingInfoUpdate(fulfillmentId: "1", notifyCustomer: false)`:  again,
		`fulfillmentTrackingInfoUpdate(fulfillmentId: "1", notifyCustomer: true)`:   onlyOnce,
		`fulfillmentTrackingInfoUpdate(fulfillmentId: "1", notifyCustomer: "true")`: onlyOnce,
		`fulfillmentTrackingInfoUpdate(fulfillmentId: "1", notifyCustomer: $yes)`:   onlyOnce,
		`returnDeclineRequest(input: {id: "1", notifyCustomer: true})`:              onlyOnce,

		`reverseDeliveryShippingUpdate(reverseDeliveryId: "1")`:                           onlyOnce,
		`reverseDeliveryShippingUpdate(reverseDeliveryId: "1", notifyCustomer: $missing)`: onlyOnce,
		`reverseDeliveryShippingUpdate(reverseDeliveryId: "1", notifyCustomer: false)`:    again,

		`menuUpdate(id: "1", items: [{id: "2", items: [{id: "3"}]}])`:    again,
		`menuUpdate(id: "1", items: [{id: "2", items: [{title: "T"}]}])`: onlyOnce,
		`menuUpdate(id: "1", items: {id: null})`:                         onlyOnce,

		`draftOrderBulkDelete(ids: ["1"])`:                  again,
		`draftOrderBulkDelete(ids: ["1"], search: "tag:a")`: onlyOnce,
		`draftOrderBulkDelete(ids: [])`:                     onlyOnce,
		`fulfillmentOrderReleaseHold(id: "1")`:              onlyOnce,

		`metaobjectUpsert(handle: {handle: "a"}, metaobject: {handle: "a"})`:       again,
		`metaobjectUpsert(handle: {handle: "a"}, metaobject: {handle: "b"})`:       onlyOnce,
		`customerSet(identifier: {email: "a@x.test"}, input: {email: "b@x.test"})`: onlyOnce,
		`customerSet(identifier: {email: "a@x.test"}, input: {phone: "+1"})`:       again,
		`customerSet(identifier: {email: ""}, input: {})`:                          onlyOnce,

		`productSet(identifier: {handle: "thé-vert_2"}, input: {})`:              again,
		`productSet(identifier: {handle: "Blue Tee"}, input: {})`:                onlyOnce,
		`productSet(identifier: {handle: "blue--tee"}, input: {})`:               onlyOnce,
		`productSet(identifier: {handle: "tee-"}, input: {})`:                    onlyOnce,
		`productSet(identifier: {handle: "tee"}, input: {}, synchronous: false)`: onlyOnce,
		`productSet(identifier: {id: "1"}, input: {}, synchronous: false)`:       again,
		`themeFilesUpsert(files: [{body: {type: TEXT}}])`:                        again,
		`themeFilesUpsert(files: [{body: {type: TEXT}}, {body: {type: URL}}])`:   onlyOnce,

		`productSet(identifier: {handle: "tee"}, input: {}, synchronous: true)`: again,
		`productSet(identifier: {handle: "tee"}, input: {}, synchronous: null)`: onlyOnce,
		`productUpdate(identifier: {handle: "a"}, product: {handle: "a"})`:      again,
		`productUpdate(identifier: {handle: "a"}, product: {handle: "b"})`:      onlyOnce,
		`productUpdate(identifier: {id: "1"}, product: {handle: "b"})`:          again,

		`inventoryBulkToggleActivation(inventoryItemUpdates: [{activate: true}])`:                    again,
		`inventoryBulkToggleActivation(inventoryItemUpdates: [{activate: true}, {activate: false}])`: onlyOnce,
		`inventoryDeactivate(inventoryLevelId: "1")`:                                                 onlyOnce,
		`customerCancelDataErasure(customerId: "1")`:                                                 onlyOnce,

		`marketingActivityUpsertExternal(input: {start: "2026-01-01", status: ACTIVE})`:                      again,
		`marketingActivityUpsertExternal(input: {start: "2026-01-01", status: INACTIVE})`:                    onlyOnce,
		`marketingActivityUpsertExternal(input: {start: "2026-01-01", status: INACTIVE, end: "2026-02-01"})`: again,

		`productVariantRelationshipBulkUpdate(input: [{parentProductVariantId: "1"}])`:                again,
		`productVariantRelationshipBulkUpdate(input: [{parentProductId: "1"}])`:                       onlyOnce,
		`productVariantRelationshipBulkUpdate(input: [{removeAllProductVariantRelationships: true}])`: onlyOnce,
	} {
		plan, _ := prepare(t, "2026-10", "mutation($yes: Boolean = true) { "+field+" { __typename } }", "", provider.Key{Value: "k"})
		if plan.Safety != want {
			t.Errorf("%s: got %s, want %s", field, plan.Safety, want)
		}
	}
}

func TestAKeyedMutationIsSentOnceOnAVersionThatTakesNoKey(t *testing.T) {
	if plan, _ := prepare(t, "2025-10", `mutation { refundCreate(input: {}) { __typename } }`, "", provider.Key{Value: "k"}); plan.Safety != provider.Once {
		t.Errorf("got %s", plan.Safety)
	}
}

// Shopify may take a blank key for no key, and charge again.
func TestABlankKeyArgumentDoesNotMakeAChargeKeyed(t *testing.T) {
	for _, field := range []string{
		`appUsageRecordCreate(idempotencyKey: %q)`,
		`orderCreateMandatePayment(idempotencyKey: %q)`,
		`subscriptionBillingAttemptCreate(subscriptionBillingAttemptInput: {idempotencyKey: %q})`,
	} {
		for key, want := range map[string]provider.Safety{"mine": provider.Keyed, "": provider.Once, " ": provider.Once} {
			document := "mutation { " + fmt.Sprintf(field, key) + " { __typename } }"
			if plan, _ := prepare(t, "2026-10", document, "", provider.Key{Value: "k"}); plan.Safety != want {
				t.Errorf("%s: got %s, want %s", document, plan.Safety, want)
			}
		}
	}
}

func TestTheConfigOverridesTheTable(t *testing.T) {
	planner, err := New(Options{APIVersion: "2026-10", Safety: map[string]provider.Safety{"giftCardUpdate": provider.Repeatable, "pageDelete": provider.Once}})
	if err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]provider.Safety{
		`giftCardUpdate(id: "1", input: {customerId: "2"})`: provider.Repeatable,
		`pageDelete(id: "gid://shopify/Page/1")`:            provider.Once,
	} {
		plan, err := planner.Prepare(GraphQL("2026-10", "mutation { "+field+" { __typename } }", []byte("null")), provider.Key{Value: "k"})
		if err != nil || plan.Safety != want || plan.Check != nil {
			t.Errorf("%s: got %s, the check %v and %v; want %s and no check", field, plan.Safety, plan.Check, err, want)
		}
	}
}
