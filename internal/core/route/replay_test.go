package route

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/provider"
)

func TestRemedyFor(t *testing.T) {
	sent := func(change Change) Comparison { return Comparison{Change: change, WasSent: true} }
	replayed := func(change Change) Comparison { return Comparison{Change: change, WasSent: true, WasReplayed: true} }
	all, changed := ReplayRules{}, ReplayRules{OnlyChanged: true}
	for _, c := range []struct {
		name, deliver string
		comparison    Comparison
		rules         ReplayRules
		want          Remedy
	}{
		{"once sends what it had skipped", Once, Comparison{Change: Added}, changed, ReplayIt},
		{"once never sends again", Once, sent(Changed), all, LeaveIt},
		{"once corrects when asked", Once, sent(Changed), ReplayRules{Corrects: true}, CorrectIt},
		{"once corrects nothing that is the same", Once, sent(Same), ReplayRules{Corrects: true}, NotNeeded},
		{"once corrects nothing that is not known", Once, sent(Unknown), ReplayRules{Corrects: true}, LeaveIt},
		{"a skipped event that needs a read is replayed", Once, Comparison{Change: Unknown}, all, ReplayIt},
		{"but not as one that has changed", Once, Comparison{Change: Unknown}, changed, LeaveIt},
		{"what is skipped again is not replayed", Latest, Comparison{Change: Same}, all, NotNeeded},
		{"latest sends its state again", Latest, sent(Same), all, ReplayIt},
		{"but not if only changes count", Latest, sent(Same), changed, NotNeeded},
		{"nor a second time", Latest, replayed(Same), all, NotNeeded},
		{"nor a second time for want of a read", Latest, replayed(Unknown), all, LeaveIt},
		{"unless the result has changed again", Latest, replayed(Changed), changed, ReplayIt},
		{"every sends again only by force", Every, sent(Changed), changed, LeaveIt},
		{"every sends again by force", Every, sent(Same), ReplayRules{Force: true}, ReplayIt},
		{"force does not repeat a replay", Every, replayed(Same), ReplayRules{Force: true}, NotNeeded},
		{"a failure is not replayed", Latest, sent(Fails), all, LeaveIt},
		{"nothing is removed", Latest, sent(Dropped), all, LeaveIt},
		{"a write on its way is left to go", Latest, sent(Unfinished), all, NotNeeded},
		{"an old mapping on its way needs a person", Once, Comparison{Change: Unfinished, WasSent: true, HasDifferences: true}, ReplayRules{Corrects: true}, LeaveIt},
		{"nothing can be done for an erased event", Latest, Comparison{Change: Unknown, WasSent: true, IsErased: true}, all, NotNeeded},
	} {
		r := &Route{Route: &config.Route{Deliver: c.deliver}}
		if got, _ := r.RemedyFor(c.comparison, c.rules); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDifferencesOfBodies(t *testing.T) {
	for _, c := range []struct{ name, before, after, want, changes string }{
		{"order, spacing and escapes do not count", `{"a": "\u00e9", "b":1}`, `{"b":1,"a":"é"}`, `[]`, `{}`},
		{"a value", `{"a":{"b":1,"c":2},"d":3}`, `{"a":{"b":5,"c":2},"d":3}`, `[{.a.b 1 5}]`, `{"a":{"b":5,"c":2}}`},
		{"null is not absence", `{"a":null,"b":1}`, `{"b":1,"c d":null}`, `[{.a null } {."c d"  null}]`, `{"a":null,"c d":null}`},
		{"text is not a number", `{"a":"1"}`, `{"a":1}`, `[{.a "1" 1}]`, `{"a":1}`},
		{"ids keep every digit", `{"a":788032119674292922}`, `{"a":788032119674292923}`, `[{.a 788032119674292922 788032119674292923}]`, `{"a":788032119674292923}`},
		{"arrays", `[{"a":1}]`, `[{"a":2},3]`, `[{.[0].a 1 2} {.[1]  3}]`, `[{"a":2},3]`},
		{"another kind of value", `{"a":[]}`, `{"a":{}}`, `[{.a [] {}}]`, `{"a":{}}`},
		{"not JSON", `a=1`, `a=2`, `[{. "a=1" "a=2"}]`, `a=2`},
	} {
		if got := fmt.Sprint(Differences(provider.Request{Body: []byte(c.before)}, provider.Request{Body: []byte(c.after)})); got != c.want {
			t.Errorf("%s: the differences are %s, want %s", c.name, got, c.want)
		}
		if got := string(ChangedMembers([]byte(c.before), []byte(c.after))); got != c.changes {
			t.Errorf("%s: the changed members are %s, want %s", c.name, got, c.changes)
		}
	}
}

func TestDifferencesOfAddresses(t *testing.T) {
	got := Differences(provider.Request{Method: "POST", Path: "/a", Header: http.Header{"X-A": {"1"}}}, provider.Request{Method: "PUT", Path: "/b?c&d"})
	if want := `[{method "POST" "PUT"} {path "/a" "/b?c&d"} {header X-A "1" }]`; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCouldUndo(t *testing.T) {
	request := func(method, path, body string) provider.Request {
		return provider.Request{Method: method, Path: path, Body: []byte(body)}
	}
	patch := request("PATCH", "/orders/1", `{"total":1}`)
	for name, c := range map[string]struct {
		update, other provider.Request
		want          bool
	}{
		"the same field":  {patch, request("PUT", "/orders/1", `{"state":"paid","total":2}`), true},
		"another field":   {patch, request("PATCH", "/orders/1", `{"state":"paid"}`), false},
		"another address": {patch, request("POST", "/orders/1/payments", `{"total":2}`), false},
		"a deletion":      {patch, request("DELETE", "/orders/1", ""), true},
		"a whole record":  {request("PUT", "/orders/1", `{"total":1}`), request("PATCH", "/orders/1", `{"state":"paid"}`), true},
		"not an object":   {request("PATCH", "/orders/1", `[{"op":"remove"}]`), patch, true},
	} {
		if got := CouldUndo(c.update, c.other); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
