package catalog

import (
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
)

func TestAPriceJumpsWhenItMovesPastTheLimitOrToZero(t *testing.T) {
	large := variant{Options: []string{"Large"}}
	for _, c := range []struct {
		field, from, to string
		limit           run.Limit
		want            bool
	}{
		{price.Name, "120.00", "1.00", "50%", true},
		{large.fieldLabel(price.Name), "120.00", "180.01", "50%", true},
		{price.Name, "0.70", "1.05", "50%", false},
		{price.Name, "19.98", "9.99", "50%", false},
		{price.Name, "5.00", "0.00", "500%", true},
		{price.Name, "0.00", "19.99", "50%", false},
		{large.fieldLabel("Compare-at price"), "120.00", "1.00", "50%", false},
	} {
		if got := isPriceJump(api.Change{Action: api.Set, Field: c.field, Old: c.from, New: c.to}, c.limit); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
