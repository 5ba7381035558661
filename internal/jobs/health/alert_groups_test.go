package health

import (
	"strings"
	"testing"
	"time"
)

func TestShopsThatShareACauseShareItsMessages(t *testing.T) {
	start, alerts := time.Now(), map[alertKey]*alert{}
	for _, step := range []struct {
		at            time.Duration
		down, message string
	}{
		{0, "east north", "🚨 east is down (also 1 other shop)"},
		{time.Hour, "east north south", ""},
		{2 * time.Hour, "east", ""},
		{3 * time.Hour, "east", ""},
		// A shop that stays down must not hide one that fails days later.
		{48 * time.Hour, "east west", "🚨 west is down (also 1 other shop)"},
		{49 * time.Hour, "", ""},
		{50 * time.Hour, "", "✅ Resolved: east is down (also 1 other shop)"},
	} {
		now, problems := start.Add(step.at), map[alertKey]*problem{}
		for shop := range strings.FieldsSeq(step.down) {
			key := alertKey{kindDown, shop, ""}
			problems[key] = &problem{alertKey: key, title: shop + " is down"}
			if alerts[key] == nil {
				alerts[key] = &alert{alertKey: key, cause: "outage", noticedAt: now}
			}
		}
		message, finished := groupAlerts(alerts)[0].advance(problems, now)
		if title, _, _ := strings.Cut(message, "\n"); title != step.message {
			t.Errorf("after %s: got %q, want %q", step.at, title, step.message)
		}
		for _, a := range finished {
			delete(alerts, a.alertKey)
		}
	}
	if len(alerts) > 0 {
		t.Errorf("%d alerts are left", len(alerts))
	}
}
