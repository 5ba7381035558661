package dashboard

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/jobs/health"
)

func TestEveryConcernHasASentenceAndANextStep(t *testing.T) {
	for kind := health.RefusedCredentials; kind < health.ConcernTypes; kind++ {
		for _, targets := range [][]string{{"north"}, {"north", "south"}} {
			item := describeConcern(health.Concern{
				Type: kind, Targets: targets, Name: "stock", Count: 2, Reason: "target erp is paused; `waybill status` says why",
				Issue: health.Issue{Meaning: "It is wrong.", Next: "Mend it."},
			})
			if item.Headline == "" || item.Next == "" || item.Action.Label == "" || !strings.HasPrefix(item.Action.Link, "/") {
				t.Errorf("concern %d is incomplete: %+v", kind, item)
			}
			if text := item.Headline + item.Reason + item.Next; strings.Contains(text, "`") || strings.Contains(text, "waybill ") {
				t.Errorf("concern %d quotes a command: %s", kind, text)
			}
		}
	}
}
