package cli

import (
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
)

func TestResumingARunStartsTheRoutesOnlyIfItSendsThroughThem(t *testing.T) {
	backfill := func(state string, isPlan bool, options api.BackfillOptions) api.Run {
		return api.Run{State: state, Sync: &api.Sync{}, Backfill: &api.Backfill{BackfillOptions: options, IsPlan: isPlan}}
	}
	for name, c := range map[string]struct {
		run  api.Run
		want engine.Role
	}{
		"a reconciliation":                 {api.Run{State: "failed", Reconciliation: &api.Reconciliation{}}, engine.Routing},
		"a held sync":                      {api.Run{State: "held", Sync: &api.Sync{}}, engine.Comparing},
		"a check of the books":             {api.Run{State: "failed", Books: &api.Books{}}, engine.Comparing},
		"a held backfill":                  {backfill("held", true, api.BackfillOptions{}), engine.Routing},
		"a backfill that is past its plan": {backfill("failed", false, api.BackfillOptions{}), engine.Routing},
		"a plan that has consent":          {backfill("failed", true, api.BackfillOptions{Yes: true}), engine.Routing},
		"a plan that lacks consent":        {backfill("failed", true, api.BackfillOptions{}), engine.Comparing},
		"a dry run that has consent":       {backfill("running", true, api.BackfillOptions{Yes: true, DryRun: true}), engine.Comparing},
	} {
		if got := roleToResume(c.run); got != c.want {
			t.Errorf("%s is resumed with the role %v, want %v", name, got, c.want)
		}
	}
}
