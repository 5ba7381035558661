package dashboard

import (
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/health"
)

// auditQuestions asks each check's question as a manager would, and says what a pass means.
var auditQuestions = map[string]struct{ question, passed string }{
	"idempotency":    {"Are we safe from sending an order or a payment twice?", "Every change had a reference of its own, so sending it again could not double it."},
	"webhooks":       {"Do we hear of each change once, and in the right order?", "The notifications that came were genuine, and repeated or outdated ones were set aside."},
	"retries":        {"Does someone deal with what could not be delivered?", "Passing faults were overcome by trying again, and nothing is waiting for a person."},
	"rate_limit":     {"Do we stay within each system's speed limit?", "No system had to tell Waybill to slow down."},
	"shared_queue":   {"Does everything that we send to a shop go through Waybill?", "No other program was seen using the shop's allowance of requests."},
	"reconciliation": {"Would we notice if a change went missing?", "Waybill regularly looks for changes that it has missed, and is up to date."},
}

var auditVerdicts = map[string]string{api.Pass: "Yes", api.Warn: "Not certain", api.Fail: "No"}

type auditView struct {
	Since   time.Time
	Answers []auditAnswer
}

// auditAnswer is one check, in words for a manager.
type auditAnswer struct {
	Name, Question string
	Verdict        status
	Passed         string // what a pass means, if it is one
	Issues         []auditIssue
	Figures        []auditFigure
}

type auditIssue struct{ Tone, Meaning, Next string }

// auditFigure is one remark, with a link to the records behind it.
type auditFigure struct {
	Text     string
	Evidence namedLink
}

// audit shows the audit. The page does not refresh itself, because it sums a week of counts.
func (d *Dashboard) audit(v *pageRequest) (*page, error) {
	answers, since, err := d.Monitor.Answers(v.Context(), health.AuditPeriod)
	view := auditView{Since: since}
	for _, a := range answers {
		view.Answers = append(view.Answers, d.explainAnswer(a))
	}
	return &page{template: "audit", Title: "Audit", Section: "audit", Data: view}, err
}

func (d *Dashboard) explainAnswer(a health.Answer) auditAnswer {
	answer := auditAnswer{Name: a.Name, Question: auditQuestions[a.Name].question, Verdict: status{tone(a.Status), auditVerdicts[a.Status]}}
	if a.Status == api.Pass {
		answer.Passed = auditQuestions[a.Name].passed
	}
	for _, r := range a.Remarks {
		answer.Figures = append(answer.Figures, auditFigure{r.Text, d.linkToEvidence(r.Evidence)})
		if issue := (auditIssue{tone(r.Status), r.Issue.Meaning, r.Issue.Next}); r.Status != api.Pass && !slices.Contains(answer.Issues, issue) {
			answer.Issues = append(answer.Issues, issue)
		}
	}
	return answer
}

func (d *Dashboard) linkToEvidence(e health.Evidence) namedLink {
	switch {
	case e.Records == health.Writes:
		return namedLink{"See the writes", link("/writes", "target", e.Target)}
	case e.Records == health.Events:
		return namedLink{"See the events", link("/events", "target", e.Target)}
	case e.Records == health.DeadWrites:
		return namedLink{"See the dead letters", "/dead-letters"}
	case e.Records == health.Runs && e.RunID != 0:
		return namedLink{"See the run", fmt.Sprint("/runs/", e.RunID)}
	case e.Records == health.Runs:
		return namedLink{"See the runs", "/runs?kind=reconcile"}
	case d.Config().Targets[e.Target] != nil:
		return namedLink{"See the charts", link("/targets/"+e.Target, "period", "24 h")}
	}
	return namedLink{"See the charts", link("/", "period", "24 h")}
}
