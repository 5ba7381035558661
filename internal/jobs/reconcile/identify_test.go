package reconcile

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/providers/shopify"
)

func TestWhichOrderAPersonMeans(t *testing.T) {
	const third, fourth = "gid://shopify/Order/5501234567003", "gid://shopify/Order/5501234567004"
	seesAll := shopView{
		kind: shopify.Order, exists: map[string]bool{third: true, "gid://shopify/Order/1004": true},
		named: map[string][]string{"1003": {third}, "#1003": {third}, "1004": {fourth}, "#1005": {third, fourth}},
	}
	hidesOld, down := seesAll, shopView{kind: shopify.Order, failure: "HTTP 503"}
	hidesOld.hidesOld, hidesOld.newestOrder = true, 5501234567004
	for _, c := range []struct {
		view       shopView
		text, want string
	}{
		{seesAll, "5501234567003", third},
		{seesAll, third, third},
		{seesAll, " #1003 ", third},
		{seesAll, "1003", third},
		{seesAll, "1004", "it may mean"},
		{seesAll, "#1005", "it may mean"},
		{seesAll, "1999", "no order with that name or id"},
		{seesAll, "4401234567000", "no Order with that id"},
		{seesAll, "gid://shopify/Product/1", "not the id of"},
		{seesAll, "#", "not the id of"},
		{hidesOld, "4401234567000", "unchecked gid://shopify/Order/4401234567000"},
		{hidesOld, "5501234567999", "no Order with that id"},
		{hidesOld, "1001", "if it is over 60 days old, give its id"},
		{hidesOld, "7", "shows no order with that name or id"},
		{down, "5501234567003", "unchecked " + third},
		{down, "1003", "could not be asked"},
		{shopView{kind: shopify.Product}, "#1003", "not the id of a Product"},
	} {
		id := c.view.identify(newReference(c.view.kind, c.text))
		got := id.resource + id.refusal
		if id.unchecked != "" {
			got = "unchecked " + got
		}
		if id.refusal == "" && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}
