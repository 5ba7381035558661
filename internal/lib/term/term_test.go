package term_test

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/lib/term"
)

func TestAPayloadGivesItsIdentifiersAndNothingPersonal(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"an order": {`{"id":5501234567890123456,"name":"#1042","order_number":1042,"email":"a1@example.com","total_price":"19.90",
			"shipping_address":{"name":"Ada Lovelace 2nd","zip":"N1"},"line_items":[{"id":9,"sku":"MUG-1","name":"Mug"},{"sku":null}]}`,
			"1042 5501234567890123456 " + term.Of("a1@example.com") + " mug-1"},
		"a prefix with a space": {`{"name":"EU 2001","email":"none","customer":{"name":"ADA 2001"}}`, "eu 2001"},
		"variables":             {`{"query":"mutation","variables":{"input":{"id":"gid://shopify/Product/7","variants":[{"barcode":"0123"}]}}}`, "0123 7"},
		"inline arguments":      {`{"query":"mutation { a(input: {handle: \"tee\", title: \"Tee 2\", sku : \"T-1\"}) { id } }"}`, "t-1 tee"},
		"other spellings":       {`[{"OrderNumber":"SO-7","tracking-number":["A1","B2"]}]`, "a1 b2 so-7"},
		"Turkish capitals":      {`{"ORDER_İD":"SO-8"}`, "so-8"},
		"cut short":             {`{"ref":"R-1","lines":[{"sku":"A"},{"sk`, "a r-1"},
		"too long":              {`{"ref":"` + strings.Repeat("x", 101) + `"}`, ""},
		"too deep":              {strings.Repeat("[", 100_000) + `{"sku":"A"}`, ""},
		"not JSON":              {"sku=A", ""},
	} {
		if got := strings.Join(term.In([]byte(c.body)), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEmailAddressIsOnlyEverADigest(t *testing.T) {
	terms := term.In([]byte(`{"email":"Ada@Example.com ","ref":"ada@example.com","customer":{"contact_email":"ADA@example.com"}}`))
	if len(terms) != 1 || terms[0] != term.Of("ada@example.com") || strings.Contains(terms[0], "example") || terms[0] == term.Of("bob@example.com") {
		t.Errorf("got %q, want one digest", terms)
	}
}
