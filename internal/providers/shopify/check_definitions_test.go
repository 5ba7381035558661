package shopify

import (
	"net/http"
	"testing"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

func TestDefinitionsReachAConfiguredCheckAndNotWaybillsOwn(t *testing.T) {
	const query, found = `{ orders(first: 1) { nodes { id } } }`, `.data.orders.nodes | first`
	definitions, err := new(jq.Definitions).With(`def first: {id: "made up"};`)
	if err != nil {
		t.Fatal(err)
	}
	shop, err := New(Options{APIVersion: "2026-10", Definitions: definitions, Checks: map[string]Check{"orderCreate": {Query: query, Variables: "{a: 1}", Found: found}}})
	if err != nil {
		t.Fatal(err)
	}
	for want, proof := range map[provider.Verdict]*provider.OwnCheck{
		provider.Applied: nil,
		provider.Absent:  {Body: []byte(`{"query":"` + query + `"}`), Found: found},
	} {
		body := []byte(`{"query":"mutation { orderCreate(order: {}) { order { id } } }"}`)
		plan, err := shop.Prepare(provider.Request{Method: http.MethodPost, Path: Endpoint("2026-10"), Body: body, OwnCheck: proof}, provider.Key{})
		if err != nil || plan.Check == nil {
			t.Fatalf("got the plan %+v, %v", plan, err)
		}
		reply := provider.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(`{"data":{"orders":{"nodes":[]}}}`)}
		if got := shop.Judge(*plan.Check, reply); got.Verdict != want {
			t.Errorf("got %s (%s), want %s", got.Verdict, got.Reason, want)
		}
	}
}
