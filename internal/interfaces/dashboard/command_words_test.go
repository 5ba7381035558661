package dashboard

import (
	"cmp"
	"testing"

	"github.com/waybill/waybill/internal/core/users"
)

func TestOnlyAnOperatorIsShownACommandAndOnlyIfNoPageReplacesIt(t *testing.T) {
	const ask = ". Ask an operator, who is shown the command here."
	// An empty forOperator means that the reason is unchanged, and an empty forOthers that they read what an operator does.
	for _, c := range []struct{ reason, forOperator, forOthers string }{
		{reason: "HTTP 422: waybill number is missing"},
		{reason: "it is held; `waybill runs cancel 4` drops its plan", forOperator: "it is held; Discard, on its page, drops its plan"},
		{reason: "end it first with `waybill runs cancel 4`", forOperator: "end it first with Stop, on its page"},
		{reason: "see `waybill events show 7`", forOperator: "see the page of event 7"},
		{reason: "`waybill status` shows whether a target is down", forOperator: "the Overview shows whether a target is down"},
		{
			reason:      "target erp is paused; `waybill status` says why, and `waybill targets resume erp` ends the pause",
			forOperator: "target erp is paused; its page says why, and an operator can resume it there",
		},
		{
			reason:      "Its parent never came: route orders has not delivered the order. It goes by itself once that is recorded with `waybill routes adopt orders`.",
			forOperator: "The route orders has not delivered the record that this belongs to. It is sent as soon as that is delivered, or an operator gives its id.",
		},
		{reason: "it is not sent; `waybill backfill orders --only 7` adopts it.", forOthers: "it is not sent; an operator's command adopts it" + ask},
		{
			reason:      "if not, send it again: waybill events replay 2 --route orders --force",
			forOperator: "if not, send it again: `waybill events replay 2 --route orders --force`",
			forOthers:   "if not, send it again with an operator's command" + ask,
		},
	} {
		for _, role := range users.Roles {
			want := cmp.Or(c.forOperator, c.reason)
			if role != users.Operator {
				want = cmp.Or(c.forOthers, want)
			}
			if got := reasonFor(role, c.reason); got != want {
				t.Errorf("a %s reads %q, want %q", role, got, want)
			}
		}
	}
}
