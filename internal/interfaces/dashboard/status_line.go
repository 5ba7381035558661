package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/reconcile"
)

// statusLine says in one line how far a resource has got towards one destination, at the top of its timeline.
type statusLine struct {
	Tone, Headline, Detail string
	WriteID                int64 // the write that it is about, if that is not done
	NeedsPerson            bool
	Remedy                 *reconcile.Remedy
}

// tonesByUrgency orders the lines of a timeline.
var tonesByUrgency = []string{bad, warning, busy, good, neutral}

// statusLines returns a line for each destination, and for an event, a finding or a row that belongs to none,
// the most urgent first.
func statusLines(entries []timelineEntry, destinations []*destination) (lines []statusLine) {
	var lastEnded time.Time
	for _, to := range destinations {
		lines = append(lines, to.statusLine())
		for _, w := range to.Writes {
			if w.EndedAt.After(lastEnded) {
				lastEnded = w.EndedAt
			}
		}
	}
	var unrouted, latestProblem statusLine
	for _, entry := range entries {
		switch {
		case entry.Event != nil && entry.Event.Outcome == inbox.Pending && len(entry.Event.Deliveries) == 0:
			unrouted = statusLine{Tone: busy, Headline: "A change has arrived, and has not been passed on yet"}
		case entry.Adoption != nil && latestProblem.Remedy.IsCarriedOutBy(entry.Adoption):
			latestProblem = statusLine{}
		case entry.At.Before(lastEnded):
		case entry.Finding != nil && entry.Finding.Status == reconcile.Open && entry.Finding.Latest && entry.At.After(lastEnded):
			latestProblem = statusLine{Tone: warning, Headline: "Reconciliation found a difference", Detail: sentence(entry.Finding.Detail), Remedy: entry.Finding.Remedy()}
		case entry.Row != nil && (tone(entry.Row.Result) == bad || tone(entry.Row.Result) == warning):
			latestProblem = statusLine{Tone: warning, Headline: fmt.Sprintf("Run %d: %s", entry.Row.RunID, words(entry.Row.Result)), Detail: inFormWords(entry.Row.Reason)}
		}
	}
	// Beside a dead letter, a finding or a row would most often repeat it.
	if !slices.ContainsFunc(lines, func(l statusLine) bool { return l.NeedsPerson }) {
		lines = append(lines, latestProblem)
	}
	lines = slices.DeleteFunc(append(lines, unrouted), func(l statusLine) bool { return l.Headline == "" })
	slices.SortStableFunc(lines, func(a, b statusLine) int {
		return slices.Index(tonesByUrgency, a.Tone) - slices.Index(tonesByUrgency, b.Tone)
	})
	if len(lines) == 0 {
		return []statusLine{{Tone: neutral, Headline: "No write is stored for it", Detail: "The entries below say what was heard, and what each route made of it."}}
	}
	return lines
}

// addDelivery takes note of what a route made of an event. Call it for the oldest event first.
func (to *destination) addDelivery(delivery inbox.Delivery) {
	detail := ""
	if delivery.Detail != "" {
		detail = " " + sentence(plainDetail(delivery.Detail))
	}
	switch flow := delivery.Flow; {
	case delivery.Result == inbox.Waiting, flow != nil && flow.State == inbox.FlowWaiting:
		to.UnderWay = cmp.Or(to.UnderWay, statusLine{Tone: busy, Detail: "Route " + delivery.Route + " is waiting." + detail})
	case delivery.Result == inbox.Pending, flow != nil && flow.State == inbox.FlowRunning:
		to.UnderWay = cmp.Or(to.UnderWay, statusLine{Tone: busy, Detail: "Route " + delivery.Route + " is working on it." + detail})
	case flow != nil && flow.State == inbox.FlowDone && delivery.WriteID == 0:
		to.Idle = statusLine{Tone: good, Headline: "Nothing needed sending to " + to.Name, Detail: "Route " + delivery.Route + " has finished, and its steps had nothing to write."}
	case delivery.Result == inbox.Skipped && to.Idle.Tone != good:
		to.Idle = statusLine{Tone: neutral, Headline: "No write to " + to.Name + " is stored", Detail: "Route " + delivery.Route + " skipped it." + detail}
	}
}

// statusLine returns the status of the oldest dead letter, or else of a cancelled write that nothing has made up for, or
// else of the oldest work under way, or else of the last work that ended.
func (to *destination) statusLine() statusLine {
	var stuck, cancelled, open, done statusLine
	replaced := ""
	for i, w := range to.Writes {
		isReplaced := slices.ContainsFunc(to.Writes[i+1:], func(later purposedWrite) bool { return later.Purpose == w.Purpose })
		switch {
		case w.State.Dead():
			stuck = cmp.Or(stuck, w.statusLine())
		case !w.State.Ended():
			open = cmp.Or(open, w.statusLine())
		case w.State == outbox.Done:
			done = w.statusLine()
		case isReplaced:
			replaced = fmt.Sprintf(" Before that, write %d had been cancelled.", w.ID)
		default:
			cancelled = cmp.Or(cancelled, w.statusLine())
		}
	}
	underWay := to.underWay(open)
	switch {
	case stuck.Headline != "":
		return stuck
	case cancelled.Headline != "":
		if done.Headline != "" {
			cancelled.Headline = "Only partly delivered to " + to.Name + ": a write was cancelled"
		}
		cancelled.Detail = strings.TrimSpace(cancelled.Detail + " " + underWay.Detail)
		return cancelled
	case underWay.Headline != "":
		return underWay
	case done.Headline != "":
		done.Detail += replaced
		return done
	}
	return to.Idle
}

// underWay returns the status of the work that has not ended: that of an open write, or else that of a route. It is zero
// if there is none.
func (to *destination) underWay(openWrite statusLine) statusLine {
	s := cmp.Or(openWrite, to.UnderWay)
	if s.Tone == "" {
		return s
	}
	s.Headline = "On its way to " + to.Name
	if health := to.Condition.Health; health == target.Paused || health == target.Down || health == target.Removed {
		s.Tone, s.Headline = warning, fmt.Sprintf("Held up: %s is %s", to.Name, health)
	}
	if s.WriteID == 0 {
		s.Detail = strings.TrimSpace(to.obstacle() + " " + s.Detail)
	}
	return s
}

func (w purposedWrite) statusLine() statusLine {
	s := statusLine{Tone: tone(w.State), Detail: w.Reason, WriteID: w.ID, NeedsPerson: w.State.Dead()}
	switch w.State {
	case outbox.Failed:
		s.Headline = "Stuck: a write to " + w.Target + " failed"
	case outbox.InDoubt:
		s.Headline = "In doubt: it may or may not have reached " + w.Target
	case outbox.Done:
		s.Headline, s.Detail, s.WriteID = "Delivered to "+w.Target, "Its latest write was done "+ago(w.EndedAt)+".", 0
	case outbox.Cancelled:
		s.Tone, s.Headline = warning, "Not delivered to "+w.Target+": its write was cancelled"
		s.Detail = sentence(cmp.Or(w.Reason, "it will not be sent"))
		if w.MayHaveTakenEffect() {
			s.Headline = "It may or may not have reached " + w.Target + ": its write was cancelled"
		}
	case outbox.Queued:
		s.Detail = w.Wait
	case outbox.Sending:
		s.Detail = "It is being sent now."
		if w.IsFollowingJob() {
			s.Detail = jobIsRunning(w.Write)
		}
	}
	return s
}

func isRouted(w *outbox.Write) bool { return strings.HasPrefix(w.Origin, "route:") }
