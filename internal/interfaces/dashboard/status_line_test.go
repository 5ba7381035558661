package dashboard

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
)

func TestADestinationsLineFollowsFromAllOfItsWrites(t *testing.T) {
	for writes, want := range map[string]string{
		"order:done payment:done":                  "good Delivered to erp",
		"order:done payment:queued":                "busy On its way to erp",
		"order:failed payment:queued":              "bad Stuck",
		"order:in_doubt order:done":                "wary In doubt",
		"order:cancelled":                          "wary Not delivered to erp",
		"order:cancelled payment:queued":           "wary Not delivered to erp",
		"order:done refund:cancelled payment:done": "wary Only partly delivered to erp",
		"state:cancelled state:done":               "good Delivered to erp",
		"state:cancelled state:sending":            "busy On its way to erp",
		"state:done state:cancelled":               "wary Only partly delivered to erp",
	} {
		to := destination{Name: "erp"}
		for i, write := range strings.Fields(writes) {
			purpose, state, _ := strings.Cut(write, ":")
			to.Writes = append(to.Writes, purposedWrite{Write: &outbox.Write{ID: int64(i + 1), Target: "erp", State: outbox.State(state)}, Purpose: purpose})
		}
		if line := to.statusLine(); !strings.HasPrefix(line.Tone+" "+line.Headline, want) {
			t.Errorf("%s: got %+v, want %q", writes, line, want)
		}
	}
}

func TestAQueuedWriteGivesItsRealReason(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		health target.Health
		write  outbox.Write
		ahead  int64
		want   string
	}{
		{health: target.Paused, ahead: 7, want: "until an operator resumes it"},
		{health: target.Down, want: "when erp answers"},
		{health: target.Held, want: "asked to slow down"},
		{health: target.Removed, want: "Nothing goes to erp"},
		{health: target.Up, ahead: 7, want: "waiting for write 7"},
		{health: target.Up, write: outbox.Write{DueAt: now.Add(time.Minute), Reason: "HTTP 502"}, want: "tried again"},
		{health: target.Up, write: outbox.Write{DueAt: now.Add(time.Minute)}, want: "held back"},
		{health: target.Up, want: "waiting for its turn"},
	} {
		to := destination{Name: "erp", Condition: target.Condition{Health: c.health, Reason: "a reason"}}
		if got := to.whyQueued(&c.write, c.ahead, now); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.health, got, c.want)
		}
	}
}
