package doctor

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/config"
)

const variablesConfig = `
token = "t"
[targets.shop]
kind            = "shopify"
url             = "https://acme.myshopify.com"
access_token    = "a"
webhook_secrets = ["s"]
[targets.erp]
kind    = "rest"
url     = "https://erp.example"
probe   = "/orders?$top=1&q={$ne:null}"
headers = { Tenant = "acme" }
[targets.erp.polls.items]
path = "/items?since={$since}&$page=1"
[routes.orders]
from      = "*"
topics    = ["orders/create"]
deliver   = "once"
to        = "erp"
path      = "/$batch/orders"
transform = "{id}"
remember  = ".id"
[routes.payments]
from    = "*"
topics  = ["orders/paid"]
deliver = "once"
after   = "orders"
to      = "erp"
[[routes.payments.steps]]
name = "sale"
find = { path = "/orders/{$parent}", found = ".id" }
[[routes.payments.steps]]
name = "payment"
path = "/sales/{$sale}/payments"
`

func TestAVariableThatWillHaveNoValueIsWarnedOf(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"", "", ""},
		{`remember  = ".id"`, "", "routes.payments uses $parent, and routes.orders remembers nothing"},
		{"{id}", "{id, key: $ENV.KEY}", "routes.orders uses $ENV, which is always empty"},
		{"{$parent}", "$parent", "routes.payments has $parent in a path with no braces, so it is sent as that text"},
		{"{$sale}", "$sale", "routes.payments has $sale in a path with no braces, so it is sent as that text"},
		{"{$since}", "$since", "targets.erp.polls.items has $since in a path with no braces, so it is sent as that text"},
		{`"acme"`, `"{$shop}"`, "targets.erp.headers has a variable in braces, and is sent as it is written"},
		{"{$ne:null}", "{$domain}", "targets.erp.probe has a variable in braces, and is sent as it is written"},
	} {
		cfg, err := config.Parse([]byte(strings.Replace(variablesConfig, c.old, c.replacement, 1)))
		if err != nil {
			t.Fatal(err)
		}
		var details []string
		for _, warning := range checkVariables(cfg) {
			details = append(details, warning.Detail)
		}
		if got := strings.Join(details, "; "); got != c.want {
			t.Errorf("with %s: got %q, want %q", c.replacement, got, c.want)
		}
	}
}
