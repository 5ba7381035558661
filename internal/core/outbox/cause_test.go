package outbox

import (
	"strings"
	"testing"
)

func TestACauseKeepsTheNamesOfFieldsAndDropsValues(t *testing.T) {
	for reason, want := range map[string]string{
		`HTTP 422: 'email' is a required property`: `HTTP 422: 'email' is a required property`,
		`invalid 'zip'`: `invalid 'zip'`,
		`{"error":"\"currency\" is not allowed"}`:      `{"error":"\"currency\" is not allowed"}`,
		`Invalid value 'abc' for field 'PostalCode'`:   `Invalid value … for field 'PostalCode'`,
		`'Email' must not be empty`:                    `'Email' must not be empty`,
		`missing 'lines[12].address1'`:                 `missing 'lines[…].address1'`,
		`unknown SKU 'mug'`:                            `unknown SKU …`,
		`'Lovelace' and 'ada@example.com' are blocked`: `… and … are blocked`,
		`order 1042 has no 'MUG-7'`:                    `order … has no …`,
		`{"error":"Stra\u00dfe fehlt"}`:                `{"error":"Stra\u00dfe fehlt"}`,
		"x" + strings.Repeat("ü", 200):                 "x" + strings.Repeat("ü", 149) + "…",
		"":                                             "no reason was given",
	} {
		if got := (&Write{State: Failed, Reason: reason}).Cause(); got != want {
			t.Errorf("the cause of %q is %q, want %q", reason, got, want)
		}
	}
}
