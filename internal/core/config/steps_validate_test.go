package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTwoStepsCannotFulfilInOneShopUnderEitherOfItsNames(t *testing.T) {
	const route = minimal + `webhook_secrets = ["s"]
		[routes.ship]
		from = "shop"
		topics = ["orders/create"]
		deliver = "once"
		steps = [{ name = "first", to = "shop", fulfil = "." }, { name = "second", to = "%s", fulfil = "." }]`
	for _, to := range []string{"shop", "$shop"} {
		if _, err := Parse(fmt.Appendf(nil, route, to)); !strings.Contains(fmt.Sprint(err), "an earlier step fulfils in the same shop") {
			t.Errorf("to = %q: got %v", to, err)
		}
	}
}
