package target

import (
	"net/http"
	"time"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
)

const (
	maxRetryWait  = 5 * time.Minute
	firstBusyWait = 250 * time.Millisecond
	maxBusyWait   = 30 * time.Second
)

// Settings describes one API, and how to treat it.
type Settings struct {
	Name     string
	URL      string // the base that request paths are appended to
	Provider provider.Provider
	Policy   Policy
	// Header goes on every request as it leaves, and is never stored.
	Header http.Header
	// Secrets are blanked wherever a reply echoes them.
	Secrets []string
	// Credentials is nil for a target whose Header holds all that it needs.
	Credentials Credentials
	// SessionHeader names the header in which Credentials puts a session. It is empty for a target with no login.
	SessionHeader string
	// BodySecret is nil unless a credential travels in the body.
	BodySecret  *BodySecret
	Concurrency int
	Limits      map[string]lane.Limit
	RequireKey  bool
	// MaxQueue is how many writes may wait before a caller's is refused.
	MaxQueue int
	// Internal marks a target that only Waybill writes to. The status shows it only while it has work left.
	Internal bool
}

// Policy is how persistent Waybill is with one target.
type Policy struct {
	Attempts    int           // failures before a write becomes a dead letter
	RetryBase   time.Duration // the first wait; it doubles with each failure
	Timeout     time.Duration // for one attempt
	Settle      time.Duration // how long an attempt with an unknown outcome may take to land
	KeyTTL      time.Duration // how long the target remembers a key
	GiveUpAfter time.Duration
	// LongestRequest is the time within which the target finishes or abandons any request, and
	// shows the result in its search. It is zero unless the user has vouched for it.
	LongestRequest time.Duration
}

// TimeToLand returns how long after its end an attempt with an unknown outcome may still take effect.
func (p Policy) TimeToLand() time.Duration { return max(p.Settle, p.LongestRequest) }

// AttemptsOfFind returns the attempts that a find gets, as does a write whose check is a find. A flow makes many finds, and repeating
// one is harmless, so they get more than other requests. With a fifth of replies lost, five would leave one order in 800 to a person.
func (p Policy) AttemptsOfFind() int { return 2 * p.Attempts }

// WaitAfterFailure returns the wait before the next try of a request that has failed
// a number of times. It is at least as long as the target asked for, up to a day.
func (p Policy) WaitAfterFailure(failures int, asked time.Duration) time.Duration {
	return max(min(asked, lane.MaxHold), lane.Backoff(p.RetryBase, max(maxRetryWait, p.RetryBase), failures-1))
}

// WaitWhileBusy is WaitAfterFailure for a request that met a lock. Locks are brief, so these waits are shorter.
func (Policy) WaitWhileBusy(earlierAttempts int, asked time.Duration) time.Duration {
	return max(min(asked, lane.MaxHold), lane.Backoff(firstBusyWait, maxBusyWait, earlierAttempts))
}
