package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/books"
	"github.com/waybill/waybill/internal/jobs/feed"
	"github.com/waybill/waybill/internal/jobs/poll"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// The kinds of alert.
const (
	kindCredentials  = "credentials"
	kindDown         = "down"
	kindDeadLetters  = "dead_letters"
	kindQueue        = "queue"
	kindOverdue      = "reconciliation_overdue"
	kindPoll         = "poll_overdue"
	kindDrift        = "drift"
	kindSync         = "sync"
	kindFeed         = "feed"
	kindSubscription = "subscription"
	kindVersion      = "api_version"
	kindWebhooks     = "webhooks"
)

const (
	// briefProblem is how long an outage or a slow queue may last unannounced.
	briefProblem = time.Minute
	// retiredVersionWindow outlasts the gap between two runs of a nightly job.
	retiredVersionWindow = 48 * time.Hour
)

// problemFinder searches the stored state once for everything that is wrong.
type problemFinder struct {
	db.Reader
	config          *config.Config
	now             time.Time
	alerts          map[alertKey]*alert
	allQueues       []report.Queue
	reconciliations []reconcile.Report
	feedStatuses    []feed.Status
	found           []problem
}

// findProblems returns the problems that deserve an alert.
func (m *Monitor) findProblems(ctx context.Context, alerts map[alertKey]*alert) ([]problem, error) {
	reconciliations, err := m.Reconciler.Reports(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the state of the reconciliations: %w", err)
	}
	s, err := m.search(ctx, alerts, reconciliations)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.found, func(p problem) bool { return p.isMinor }), nil
}

func (m *Monitor) search(ctx context.Context, alerts map[alertKey]*alert, reconciliations []reconcile.Report) (s *problemFinder, err error) {
	s = &problemFinder{Reader: m.DB.Read(ctx), config: m.Config(), now: time.Now(), alerts: alerts, reconciliations: reconciliations}
	s.feedStatuses, err = m.Feeds.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	s.allQueues, err = report.Queues(s.Reader)
	if err != nil {
		return nil, err
	}
	// Causes come before their symptoms.
	for _, find := range []func() error{
		s.refusedCredentials, s.outages, s.refusedWebhooks, s.deadLetters, s.queues, s.unrouted, s.stalledFlows,
		s.overdueOrDrifting, s.polls, s.feeds, s.syncs, s.books, s.subscriptions, s.versions,
	} {
		if err := find(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// add records a problem, unless its target is not in the config. The target that alerts go to never is.
func (s *problemFinder) add(t problem) {
	if settings := s.config.Targets[t.target]; settings != nil {
		t.cause = sharedCause(settings, t.concern)
		s.found = append(s.found, t)
	}
}

// addSymptom records a problem, unless the problem is new and its target is down or refuses its credentials, which
// would explain it.
func (s *problemFinder) addSymptom(t problem) {
	_, known := s.alerts[t.alertKey]
	if known || !s.isOut(t.target) {
		s.add(t)
	}
}

// isOut reports whether a target is known to be down, or to refuse its credentials.
func (s *problemFinder) isOut(target string) bool {
	return slices.ContainsFunc([]alertKey{{kindCredentials, target, ""}, {kindDown, target, ""}}, func(c alertKey) bool {
		_, alerted := s.alerts[c]
		return alerted || slices.ContainsFunc(s.found, func(other problem) bool { return other.alertKey == c })
	})
}

func (s *problemFinder) refusedCredentials() error {
	pauses, err := target.Pauses(s.Reader)
	for _, pause := range pauses {
		if pause.ByOperator {
			continue
		}
		s.add(problem{
			alertKey: alertKey{kindCredentials, pause.Target, ""}, title: pause.Target + " refuses Waybill's credentials, and is paused",
			detail:  sprintf("The cause: %s. Its queue is kept. Mend that, then run `waybill targets resume %s`.", pause.Reason, pause.Target),
			concern: Concern{Type: RefusedCredentials, Reason: pause.Reason},
		})
	}
	return err
}

func (s *problemFinder) outages() error {
	outages, err := db.All(s.Query(`SELECT target, reason FROM outages`), func(t *problem) []any { return []any{&t.target, &t.detail} })
	for _, t := range outages {
		t.kind, t.title, t.gracePeriod = kindDown, t.target+" is down", briefProblem
		t.concern = Concern{Type: Down, Reason: t.detail}
		t.detail = sprintf("The cause: %s. Its queue is kept, and goes on by itself once the target answers.", t.detail)
		s.add(t)
	}
	return err
}

func (s *problemFinder) isOld(at time.Time) bool {
	return !at.IsZero() && s.now.Sub(at) > s.config.Alerts.QueueAge.Duration
}

func (s *problemFinder) queues() error {
	pauses, err := target.Pauses(s.Reader)
	if err != nil {
		return fmt.Errorf("read the pauses: %w", err)
	}
	for _, q := range s.allQueues {
		why := "`waybill status` shows what holds it."
		if i := slices.IndexFunc(pauses, func(p target.Pause) bool { return p.Target == q.Target }); i >= 0 && pauses[i].Reason != "" {
			why = "It is paused: " + pauses[i].Reason + "."
		}
		if s.isOld(q.OldestReady) {
			s.addSymptom(problem{
				alertKey: alertKey{kindQueue, q.Target, "writes"}, title: "The queue of " + q.Target + " is too old", gracePeriod: briefProblem,
				detail:  sprintf("%s waiting, the oldest for %s. %s", english.Count(q.Queued, "write"), english.Span(s.now.Sub(q.OldestReady)), why),
				concern: Concern{Type: OldQueue, Count: q.Queued, Since: q.OldestReady},
			})
		}
	}
	return nil
}

func (s *problemFinder) unrouted() error {
	all, err := inbox.AllUnrouted(s.Reader)
	for _, u := range all {
		if s.isOld(u.Oldest) {
			s.addSymptom(problem{
				alertKey: alertKey{kindQueue, u.Target, "events"}, title: "The events of " + u.Target + " are not being routed", gracePeriod: briefProblem,
				detail:  sprintf("%s waiting, the oldest for %s. `waybill status` and the log show why.", english.Count(u.Count, "event"), english.Span(s.now.Sub(u.Oldest))),
				concern: Concern{Type: UnroutedEvents, Count: u.Count, Since: u.Oldest},
			})
		}
	}
	return err
}

func (s *problemFinder) stalledFlows() error {
	all, err := inbox.AllDueFlows(s.Reader, s.now)
	for _, u := range all {
		if s.isOld(u.Oldest) {
			s.addSymptom(problem{
				alertKey: alertKey{kindQueue, u.Target, "steps"}, title: "The events of " + u.Target + " are held up at a step", gracePeriod: briefProblem,
				detail: sprintf("%s cannot go on with their steps, the oldest for up to %s. A target that they read from is paused, down or slow; `waybill status` shows which.",
					english.Count(u.Count, "event"), english.Span(s.now.Sub(u.Oldest))),
				concern: Concern{Type: StalledSteps, Count: u.Count, Since: u.Oldest},
			})
		}
	}
	return err
}

func (s *problemFinder) overdueOrDrifting() error {
	for _, r := range s.reconciliations {
		if r.Overdue(s.now) {
			detail := sprintf("Changes of the last %s have not been compared.", english.Span(s.now.Sub(r.CheckedTo)))
			concern := Concern{Type: OverdueReconciliation, Name: r.Name, Since: r.CheckedTo}
			if r.Latest != nil && r.Latest.State == run.Failed {
				concern.Reason, concern.RunID = r.Latest.Reason, r.Latest.ID
				detail += " Its latest run failed: " + r.Latest.Reason
			}
			s.addSymptom(problem{
				alertKey: alertKey{kindOverdue, r.Target, r.Name}, title: "Reconciliation " + r.Name + " is overdue",
				detail: detail, gracePeriod: resolveAfter, concern: concern,
			})
		}

		// Gaps that come every few runs are one problem.
		drift, err := r.Drift(s.Reader, s.now.Add(-max(time.Hour, 2*r.Every.Duration)))
		if err != nil {
			return fmt.Errorf("read the drift of %s: %w", r.Name, err)
		}
		if drift.RunID != 0 {
			s.add(problem{
				alertKey: alertKey{kindDrift, r.Target, r.Name}, title: "Reconciliation " + r.Name + " is finding drift",
				detail: sprintf("It found %s: %d repaired, and %d for a person. See `waybill runs show %s`.",
					english.Count(drift.Total, "gap"), drift.Repaired, drift.Open, fmt.Sprint(drift.RunID)),
				concern: Concern{Type: Drift, Name: r.Name, Count: drift.Total, Unsettled: drift.Open, RunID: drift.RunID},
			})
		}
	}
	return nil
}

func (s *problemFinder) polls() error {
	polls, err := poll.Statuses(s.Reader, s.config)
	for _, p := range polls {
		if p.Overdue(s.now) {
			// The grace is for a process that has just started, and has not had time to poll.
			s.addSymptom(problem{
				alertKey: alertKey{kindPoll, p.Target, p.Name}, title: "The poll " + p.Name + " of " + p.Target + " is overdue",
				detail: describeOverdue(p, s.now), gracePeriod: watchEvery,
				concern: Concern{Type: OverduePoll, Name: p.Name, Reason: p.Problem, Since: s.now.Add(-p.Behind(s.now))},
			})
		}
	}
	return err
}

func describeOverdue(p poll.Status, now time.Time) string {
	detail := sprintf("It has not read its whole list for %s.", english.Span(p.Behind(now)))
	if p.Problem != "" {
		detail += " Its latest try failed: " + p.Problem
	}
	return detail
}

// eachLatestRun calls visit for each sync and bulk series, with the series' latest run that is not running. The run is
// nil if the series has no such run.
func eachLatestRun(r db.Reader, visit func(run.Series, *run.Run) error) error {
	all, err := run.AllSeries(r)
	for _, series := range all {
		if series.Kind == reconcile.RunKind {
			continue
		}
		latest, err := series.Latest(r, func(r *run.Run) bool { return r.State != run.Running })
		if err == nil {
			err = visit(series, latest)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (s *problemFinder) syncs() error { return eachLatestRun(s.Reader, s.sync) }

func (s *problemFinder) sync(series run.Series, latest *run.Run) error {
	if latest == nil || latest.IsFromFeed() || series.Kind == books.RunKind { // Feeds and books have alerts of their own.
		return nil
	}
	report := func(subject, outcome, detail string, concern Concern) {
		concern.Name, concern.RunID = series.Name+" "+series.Kind, latest.ID
		s.add(problem{
			alertKey: alertKey{kindSync, series.Target, series.Kind + " " + series.Name + " " + subject},
			title:    fmt.Sprintf("`%s %s` on %s %s", series.Kind, series.Name, series.Target, outcome), latest: latest.EndedAt,
			detail: fmt.Sprintf("Run %d: %s. See `waybill runs show %[1]d`.", latest.ID, detail), concern: concern,
		})
	}
	switch latest.State {
	case run.Failed:
		report("failed", "failed", latest.Reason, Concern{Type: RunFailed, Reason: latest.Reason})
	case run.Held:
		report("held", "is waiting for consent", latest.Reason, Concern{Type: RunHeld, Reason: latest.Reason})
	case run.Done:
		stuck, err := series.CountRepeatedConflicts(s.Reader, latest)
		if stuck > 0 {
			report("conflict", "is stuck in conflict", english.Count(stuck, "row")+" in conflict for two runs in a row", Concern{Type: StuckRows, Count: stuck})
		}
		return err
	}
	return nil
}

func (s *problemFinder) subscriptions() error {
	lost, err := reconcile.LostSubscriptions(s.Reader, s.now.Add(-resolveAfter))
	topics, missing := map[string][]string{}, map[string]int{}
	for _, l := range lost {
		topics[l.Target] = append(topics[l.Target], l.Topic)
		if !l.Restored {
			missing[l.Target]++
		}
	}
	for target, names := range topics {
		state := "Waybill has put them back, and reconciles what was missed."
		if missing[target] > 0 {
			state = "Waybill is putting them back; if it cannot, a dead letter says why."
		}
		s.add(problem{
			alertKey: alertKey{kindSubscription, target, ""}, title: target + " lost webhook subscriptions",
			detail:  sprintf("Gone: %s. Shopify removes one whose deliveries keep failing, so check that it can reach public_url. %s", strings.Join(names, ", "), state),
			concern: Concern{Type: LostSubscriptions, Count: len(names), Unsettled: missing[target]},
		})
	}
	return err
}

func (s *problemFinder) versions() error {
	found, err := db.All(s.Query(`SELECT DISTINCT target, label FROM tallies WHERE hour >= $1 AND measure = $2`, s.now.Add(-retiredVersionWindow), retired),
		func(t *problem) []any { return []any{&t.target, &t.subject} })
	for _, t := range found {
		t.kind, t.title = kindVersion, t.target+" serves API version "+t.subject
		t.concern = Concern{Type: RetiredVersion, Name: t.subject}
		t.detail = "The version that was asked for is no longer supported, and the other may behave differently. Update api_version and your callers' paths."
		s.add(t)
	}
	return err
}
