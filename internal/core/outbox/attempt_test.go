package outbox

import (
	"testing"
	"time"
)

func TestAResultIsRecordedOnlyForTheAttemptThatIsInFlight(t *testing.T) {
	accepted := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		stored Write
		want   bool
	}{
		"the claim was stored":           {Write{State: Sending, Attempts: 1, AcceptedAt: accepted}, true},
		"the claim was not stored":       {Write{State: Queued, AcceptedAt: accepted}, false},
		"a recovery has ended it":        {Write{State: InDoubt, Attempts: 1, AcceptedAt: accepted}, false},
		"a later attempt has begun":      {Write{State: Sending, Attempts: 2, AcceptedAt: accepted}, false},
		"a later write was given its id": {Write{State: Sending, Attempts: 1, AcceptedAt: accepted.Add(time.Second)}, false},
	} {
		a := &attempt{number: 1, writeAcceptedAt: accepted, write: &c.stored}
		if got := a.isInFlight(); got != c.want {
			t.Errorf("%s: in flight is %v, want %v", name, got, c.want)
		}
	}
}
