package health

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/target"
)

// ConcernType is what a Concern is about. It is finer than the kind of an alert.
type ConcernType int

// The types of concern, the most urgent first.
const (
	RefusedCredentials ConcernType = iota + 1
	Down
	RefusedWebhooks
	DeadLetters
	OldQueue
	UnroutedEvents
	StalledSteps
	Paused
	Removed
	UndeliveredAlerts
	BooksDiffer
	BooksFailed
	FeedFailed
	FeedHeld
	FeedSilent
	FeedStale
	RunFailed
	RunHeld
	StuckRows
	OverdueReconciliation
	OverduePoll
	Drift
	LostSubscriptions
	RetiredVersion
	FailedCheck
	// ConcernTypes is one more than the last type.
	ConcernTypes
)

// Concern is one thing that needs a person, as facts for a page to put into words. A field that does not apply is zero.
type Concern struct {
	Type ConcernType
	// Targets has several names if shops share the cause. The counts are then their sums, and the ids are the first shop's.
	Targets []string
	Name    string // of the feed, run, reconciliation, poll, books, API version or audit check
	Reason  string
	// Count is how many writes, events, rows or orders it affects, and Unsettled how many of those are in doubt,
	// or have not been repaired.
	Count, Unsettled int
	Since            time.Time
	RunID, WriteID   int64
	Issue            Issue // what a FailedCheck found
}

// The result of a search for concerns is cached for reuseFactor times as long as the search took. Pages ask every two
// seconds, so this keeps a large installation from spending more than a twentieth of a core on them.
const reuseFactor = 20

type cachedConcerns struct {
	concerns []Concern
	expires  time.Time
}

// Concerns returns what needs a person now, the most urgent first: all that can raise an alert, whether or not alerts
// are configured, and the failed checks of the audit. Callers must not change the result.
func (m *Monitor) Concerns(ctx context.Context) ([]Concern, error) {
	started := time.Now()
	if cached := m.concerns.Load(); cached != nil && started.Before(cached.expires) {
		return cached.concerns, nil
	}
	e, err := m.loadEvidence(ctx, auditStart(AuditPeriod))
	if err != nil {
		return nil, err
	}
	s, err := m.search(ctx, nil, e.reconciliations)
	if err != nil {
		return nil, err
	}
	if err := s.stoppedTargets(); err != nil {
		return nil, err
	}
	concerns := mergeByCause(s.found)
	concerns = append(concerns, failedChecks(answerAll(e), concerns)...)
	slices.SortStableFunc(concerns, func(a, b Concern) int { return int(a.Type - b.Type) })
	m.concerns.Store(&cachedConcerns{concerns, time.Now().Add(reuseFactor * time.Since(started))})
	return concerns, nil
}

// stoppedTargets finds the targets that send nothing and raise no alert: those that a person has paused or removed, and
// the one that alerts go to.
func (s *problemFinder) stoppedTargets() error {
	pauses, err := target.Pauses(s.Reader)
	if err != nil {
		return fmt.Errorf("read the pauses: %w", err)
	}
	queues := map[string]report.Queue{}
	for _, q := range s.allQueues {
		queues[q.Target] = q
		stopped := problem{alertKey: alertKey{target: q.Target}, concern: Concern{Type: Removed, Count: q.Open() + q.Dead}}
		if q.Target == AlertTarget {
			stopped.concern.Type = UndeliveredAlerts
		}
		if s.config.Targets[q.Target] == nil && (q.Target != AlertTarget || q.Dead > 0 || s.isOld(q.OldestOpen)) {
			s.found = append(s.found, stopped)
		}
	}
	for _, pause := range pauses {
		if !pause.ByOperator {
			continue
		}
		// The pause explains an old queue.
		s.found = slices.DeleteFunc(s.found, func(p problem) bool { return p.target == pause.Target && p.concern.Type == OldQueue })
		s.add(problem{alertKey: alertKey{target: pause.Target}, concern: Concern{Type: Paused, Reason: pause.Reason, Count: queues[pause.Target].Open()}})
	}
	return nil
}

var numbers = regexp.MustCompile(`\d[\d,.]*`)

// sharedCause returns a digest that is the same for the problems of shops that have one cause. It is empty for any other
// target, since two APIs that fail alike have no more in common than that.
func sharedCause(settings *config.Target, c Concern) string {
	if settings.Kind != config.Shopify {
		return ""
	}
	reason := c.Reason
	if address, err := url.Parse(settings.URL); err == nil {
		reason = strings.ReplaceAll(reason, address.Hostname(), "")
	}
	reason = numbers.ReplaceAllString(strings.ReplaceAll(reason, settings.Domain, ""), "")
	name, _ := config.SharedName(c.Name)
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %q %q", c.Type, name, reason))
	return hex.EncodeToString(digest[:16])
}

// mergeByCause returns one concern for each problem, or for each cause that several shops share.
func mergeByCause(problems []problem) (concerns []Concern) {
	slices.SortStableFunc(problems, func(a, b problem) int { return strings.Compare(a.target, b.target) })
	places := map[string]int{}
	for _, p := range problems {
		i, isKnown := places[p.cause]
		if !isKnown || p.cause == "" || slices.Contains(concerns[i].Targets, p.target) {
			places[p.cause] = len(concerns)
			p.concern.Targets = []string{p.target}
			concerns = append(concerns, p.concern)
			continue
		}
		c := &concerns[i]
		c.Name, _ = config.SharedName(c.Name)
		c.Targets, c.Count, c.Unsettled = append(c.Targets, p.target), c.Count+p.concern.Count, c.Unsettled+p.concern.Unsettled
		if p.concern.Since.Before(c.Since) {
			c.Since = p.concern.Since
		}
	}
	return concerns
}

// failedChecks returns a concern for each issue that fails a check of the audit, unless another concern tells of it.
func failedChecks(answers []Answer, others []Concern) (failed []Concern) {
	for _, a := range answers {
		for _, r := range a.Remarks {
			isTold := slices.ContainsFunc(others, func(c Concern) bool { return c.Type == r.Issue.concern }) ||
				slices.ContainsFunc(failed, func(c Concern) bool { return c.Issue.Meaning == r.Issue.Meaning })
			if r.Status == api.Fail && !isTold {
				failed = append(failed, Concern{Type: FailedCheck, Name: a.Name, Issue: r.Issue})
			}
		}
	}
	return failed
}
