package dashboard

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/jobs/health"
)

func TestEachTargetsFirstConcernIsShownBeforeAnySecond(t *testing.T) {
	// Each letter is a concern of the target with that name.
	for all, want := range map[string]string{"aaaa": "aaa", "aaab": "aba", "aabbcd": "abcd", "aabcdefghijkl": "abcdefghij"} {
		var concerns []health.Concern
		for name := range strings.SplitSeq(all, "") {
			concerns = append(concerns, health.Concern{Type: health.DeadLetters, Targets: []string{name}})
		}
		var shown strings.Builder
		for _, c := range chooseShown(append(concerns, health.Concern{Type: health.Paused, Targets: []string{"a"}})) {
			shown.WriteString(firstTarget(c))
		}
		if shown.String() != want+"a" {
			t.Errorf("of %s and a pause of a, %s are shown, want %sa", all, shown.String(), want)
		}
	}
}
