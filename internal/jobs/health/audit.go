package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/jobs/poll"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/lib/english"
)

// AuditPeriod is how far back an audit looks unless it is told otherwise.
const AuditPeriod = 7 * 24 * time.Hour

const maxNotes = 12

// evidence is all the data that the audit's checks may use, so that the checks do no I/O.
type evidence struct {
	since, now      time.Time
	tallies         tallies
	usage           []usage
	dead            report.DeadLetterTotals
	reconciliations []reconcile.Report
	polls           []poll.Status
}

var questions = []struct {
	name, text string
	answer     func(*Answer, evidence)
}{
	{"idempotency", "Does each write have a key, and is it safe to repeat?", checkIdempotency},
	{"webhooks", "Are duplicate and stale webhooks dropped?", checkWebhooks},
	{"retries", "What was retried, and does anyone read what could not be?", checkRetries},
	{"rate_limit", "Is the rate limit followed, or found by hitting it?", checkRateLimit},
	{"shared_queue", "Do all who use a target share its queue?", checkSharedQueue},
	{"reconciliation", "When did reconciliation last run, and what did it find?", checkReconciliation},
}

func auditStart(period time.Duration) time.Time {
	return time.Now().Add(-period).Truncate(time.Hour).UTC()
}

// Answers answers the six questions for a period that ends now and starts on the hour.
func (m *Monitor) Answers(ctx context.Context, period time.Duration) (answers []Answer, since time.Time, err error) {
	since = auditStart(period)
	e, err := m.loadEvidence(ctx, since)
	if err != nil {
		return nil, since, err
	}
	return answerAll(e), since, nil
}

// Audit is Answers as the API and the command give them.
func (m *Monitor) Audit(ctx context.Context, period time.Duration) (api.Audit, error) {
	answers, since, err := m.Answers(ctx, period)
	audit := api.Audit{Since: since}
	for _, a := range answers {
		var details, remedies []string
		for _, r := range a.Remarks {
			details = append(details, r.Text)
			if r.Status != api.Pass && !slices.Contains(remedies, r.Issue.remedy) {
				remedies = append(remedies, r.Issue.remedy)
			}
		}
		audit.Checks = append(audit.Checks, api.Check{
			Name: a.Name, Question: a.question, Status: a.Status, Detail: strings.Join(details, "\n"), Remedy: strings.Join(remedies, "\n"),
		})
	}
	return audit, err
}

func answerAll(e evidence) (answers []Answer) {
	for _, question := range questions {
		a := Answer{Name: question.name, question: question.text, Status: api.Pass}
		question.answer(&a, e)
		if a.notes > maxNotes {
			a.Remarks = append(a.Remarks, Remark{
				Status: api.Pass, Evidence: Evidence{Records: Traffic},
				Text: sprintf("Left out, as nothing is wrong with them: %s.", english.Count(a.notes-maxNotes, "more line")),
			})
		}
		answers = append(answers, a)
	}
	return answers
}

func (m *Monitor) loadEvidence(ctx context.Context, since time.Time) (e evidence, err error) {
	if err := m.store(ctx); err != nil {
		return e, err
	}
	r := m.DB.Read(ctx)
	e.since, e.now = since, time.Now()
	e.tallies, err = loadTallies(r, since)
	if err != nil {
		return e, err
	}
	e.usage, err = loadUsage(r, since)
	if err != nil {
		return e, err
	}
	e.dead, err = report.CountDeadLetters(r)
	if err != nil {
		return e, fmt.Errorf("count the dead letters: %w", err)
	}
	e.polls, err = poll.Statuses(r, m.Config())
	if err != nil {
		return e, err
	}
	e.reconciliations, err = m.Reconciler.Reports(ctx)
	return e, err
}

// Answer collects the remarks of one check of the audit. Its status is that of its worst remark.
type Answer struct {
	Name, Status string
	Remarks      []Remark

	question string
	notes    int
}

// Remark is one sentence of an answer, with its figures.
type Remark struct {
	Status, Text string
	Issue        Issue // zero if the status is a pass
	Evidence     Evidence
}

// note adds a remark that is no cause for concern. Only the first maxNotes are kept, since with many targets they would
// bury the warnings.
func (a *Answer) note(see Evidence, format string, args ...any) {
	a.notes++
	if a.notes <= maxNotes {
		a.Remarks = append(a.Remarks, Remark{Status: api.Pass, Text: sprintf(format, args...), Evidence: see})
	}
}

func (a *Answer) warn(issue Issue, see Evidence, format string, args ...any) {
	if a.Status == api.Pass {
		a.Status = api.Warn
	}
	a.Remarks = append(a.Remarks, Remark{Status: api.Warn, Text: sprintf(format, args...), Issue: issue, Evidence: see})
}

func (a *Answer) fail(issue Issue, see Evidence, format string, args ...any) {
	a.Status = api.Fail
	a.Remarks = append(a.Remarks, Remark{Status: api.Fail, Text: sprintf(format, args...), Issue: issue, Evidence: see})
}
