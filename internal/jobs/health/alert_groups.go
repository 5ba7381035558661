package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/lib/english"
)

const resolvedPrefix = "✅ Resolved: "

// alertGroup is the alerts that are announced as one, oldest first: those of the shops that share a cause, or else a
// single alert. Each shop keeps its own record, since shops fail and recover at different times.
type alertGroup []*alert

// groupKey is the same for the alerts of one group.
func (a *alert) groupKey() string { return cmp.Or(a.cause, a.String()) }

// groupAlerts returns the groups of some alerts, oldest first.
func groupAlerts(alerts map[alertKey]*alert) (groups []alertGroup) {
	places := map[string]int{}
	for _, a := range slices.SortedFunc(maps.Values(alerts), func(a, b *alert) int {
		return cmp.Or(a.noticedAt.Compare(b.noticedAt), cmp.Compare(a.String(), b.String()))
	}) {
		if _, isKnown := places[a.groupKey()]; !isKnown {
			places[a.groupKey()] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[a.groupKey()]] = append(groups[places[a.groupKey()]], a)
	}
	return groups
}

func (g alertGroup) where(keep func(*alert) bool) alertGroup {
	return slices.DeleteFunc(slices.Clone(g), func(a *alert) bool { return !keep(a) })
}

// advance updates a group's alerts with the problems that are present. It returns the message to send, if any, and the
// alerts that are finished and can be deleted.
//
// A shop that joins a group within remindAfter of its last message adds no message. A group is resolved when its last
// shop is.
func (g alertGroup) advance(problems map[alertKey]*problem, now time.Time) (message string, finished alertGroup) {
	var announcedAt time.Time
	var due alertGroup
	for _, a := range g {
		if a.raisedAt.After(announcedAt) {
			announcedAt = a.raisedAt
		}
		isDue, isFinished := a.advance(problems[a.alertKey], now)
		if isDue {
			due = append(due, a)
		} else if isFinished {
			finished = append(finished, a)
		}
	}
	if len(due) > 0 && now.Sub(announcedAt) > remindAfter {
		announcedAt = now
		present := g.where(func(a *alert) bool { return problems[a.alertKey] != nil && !slices.Contains(due, a) })
		title, detail := slices.Concat(due, present).describe()
		message = "🚨 " + title + "\n" + detail
	}
	for _, a := range due {
		a.raisedAt = announcedAt
	}
	if resolved := finished.where((*alert).isRaised); len(resolved) > 0 && len(resolved) == len(g.where((*alert).isRaised)) {
		title, _ := resolved.describe()
		message = resolvedPrefix + title
	}
	return message, finished
}

// targets returns the names of a group's targets, each once.
func (g alertGroup) targets() (names []string) {
	for _, a := range g {
		if !slices.Contains(names, a.target) {
			names = append(names, a.target)
		}
	}
	return names
}

// describe returns the title and detail of a group's first alert, with a mention of the other shops.
func (g alertGroup) describe() (title, detail string) {
	others := g.targets()[1:]
	if len(others) == 0 {
		return g[0].title, g[0].detail
	}
	listed := strings.Join(others[:min(len(others), maxListed)], ", ")
	if len(others) > maxListed {
		listed += sprintf(" and %d more", len(others)-maxListed)
	}
	return g[0].title + " (also " + english.Count(len(others), "other shop") + ")", g[0].detail + " The same goes for " + listed + "."
}
