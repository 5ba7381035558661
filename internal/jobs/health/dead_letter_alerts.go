package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// maxCausesInFamily is how many causes that start alike get an alert each. A larger family is
	// taken for a single cause whose text quotes something from each write, such as a name.
	maxCausesInFamily = 3
	// maxDeadLetterAlerts bounds the alerts about one target's dead letters.
	maxDeadLetterAlerts = 10
)

// causeFamily is the causes of dead letters that have the same text before the first colon, such as "HTTP 422".
type causeFamily struct {
	causes         int
	representative *report.DeadLetterGroup // the first group with an alert, which also counts the groups that get none
}

func (s *problemFinder) deadLetters() error {
	groups, err := report.DeadLettersByCause(s.Reader)
	byTarget := map[string][]*report.DeadLetterGroup{}
	for i, c := range groups {
		byTarget[c.Target] = append(byTarget[c.Target], &groups[i])
	}
	for _, all := range byTarget {
		for _, c := range s.chooseAlerted(all) {
			s.add(deadLetterProblem(c))
		}
	}
	return err
}

// chooseAlerted returns the groups of one target's dead letters that get an alert. It adds the counts of the other
// groups to the returned ones.
func (s *problemFinder) chooseAlerted(all []*report.DeadLetterGroup) (chosen []*report.DeadLetterGroup) {
	families := map[string]*causeFamily{}
	familyOf := func(c *report.DeadLetterGroup) *causeFamily {
		start, _, _ := strings.Cut(c.Cause, ": ")
		if families[start] == nil {
			families[start] = &causeFamily{}
		}
		return families[start]
	}
	choose := func(c *report.DeadLetterGroup) {
		chosen = append(chosen, c)
		if familyOf(c).representative == nil {
			familyOf(c).representative = c
		}
	}

	var unannounced []*report.DeadLetterGroup
	for _, c := range all {
		familyOf(c).causes++
		if _, alerted := s.alerts[alertKey{kindDeadLetters, c.Target, c.Cause}]; alerted {
			choose(c)
		} else {
			unannounced = append(unannounced, c)
		}
	}
	for _, c := range unannounced {
		f := familyOf(c)
		if len(chosen) < maxDeadLetterAlerts && (f.representative == nil || f.causes <= maxCausesInFamily) {
			choose(c)
			continue
		}
		representative := cmp.Or(f.representative, chosen[0])
		representative.Count, representative.InDoubt = representative.Count+c.Count, representative.InDoubt+c.InDoubt
		if c.Last.After(representative.Last) {
			representative.Last = c.Last
		}
	}
	return chosen
}

func deadLetterProblem(c *report.DeadLetterGroup) problem {
	doubt := ""
	if c.InDoubt > 0 {
		doubt = sprintf(", and %d may have taken effect", c.InDoubt)
	}
	return problem{
		alertKey: alertKey{kindDeadLetters, c.Target, c.Cause}, latest: c.Last, title: "Dead letters on " + c.Target + ": " + c.Cause,
		detail: fmt.Sprintf("%s so far%s. See `waybill writes show %d`, and `waybill writes list --state dead --target %s` for all.",
			english.Count(c.Count, "write"), doubt, c.OldestID, c.Target),
		concern: Concern{Type: DeadLetters, Reason: c.Cause, Count: c.Count, Unsettled: c.InDoubt, Since: c.First, WriteID: c.OldestID},
	}
}
