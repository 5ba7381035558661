package health

import (
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

// Past these limits a warning becomes a failure. docs/reference/operations.md lists them too.
const (
	deadLetterAgeLimit = 24 * time.Hour
	throttledLimit     = 0.01 // of the requests
	unexplainedLimit   = 0.1  // of what Waybill spent, and of the bucket's size
)

var (
	allWrites  = Evidence{Records: Writes}
	allEvents  = Evidence{Records: Events}
	allDead    = Evidence{Records: DeadWrites}
	allTraffic = Evidence{Records: Traffic}
)

func checkIdempotency(a *Answer, e evidence) {
	total := e.tallies.of(accepted).sum()
	if total == 0 {
		a.warn(noTraffic, allWrites, "No write was accepted, so there is nothing to judge by.")
		return
	}
	unkeyed, harmless := e.tallies.of(keyless), e.tallies.of(keylessRepeatable)
	a.note(allWrites, "%d of %s came with a key, and keys stopped %s.",
		total-unkeyed.sum()-harmless.sum(), english.Count(total, "write"), english.Count(e.tallies.of(joined).sum(), "repeat"))
	if len(unkeyed) > 0 {
		a.fail(missingKeys, unkeyed.evidence(Writes), "No key, so a caller's own retry would apply them twice: %s.", unkeyed.name(byOperation))
	}
	if len(harmless) > 0 {
		a.warn(harmlessMissingKeys, harmless.evidence(Writes), "No key, though harmless to repeat: %s.", harmless.name(byOperation))
	}
	if found := e.tallies.of(unsafe); len(found) > 0 {
		a.warn(unsafeWrite, found.evidence(Writes), "Unsafe to repeat, so a lost reply leaves them in doubt: %s.", found.name(byOperation))
	}
	if found := e.tallies.of(blind); len(found) > 0 {
		a.warn(blindWrite, found.evidence(Writes), "No compare-and-set, so they can undo a sale: %s.", found.name(byOperation))
	}
}

func checkWebhooks(a *Answer, e evidence) {
	received, refused := e.tallies.of(webhooks).sum(), e.tallies.of(unverified)
	if received == 0 {
		a.warn(noWebhooks, allEvents, "No webhook was stored, so there is nothing to judge by.")
	} else {
		a.note(allEvents, "%s stored; %s and %s dropped.", english.Count(received, "webhook"),
			english.Count(e.tallies.of(duplicates).sum(), "duplicate"), english.Count(e.tallies.of(stale).sum(), "stale event"))
	}
	stored := map[string]int{}
	for _, t := range e.tallies.of(webhooks) {
		stored[t.target] += t.count
	}
	var most, some tallies // judged by target, or a busy shop would hide one whose webhooks are all refused
	for _, t := range refused {
		if t.count > stored[t.target] {
			most = append(most, t)
		} else {
			some = append(some, t)
		}
	}
	if len(most) > 0 {
		a.fail(mostRefused, most.evidence(Events), "Most deliveries were refused as not the shop's: %s.", most.name(byTarget))
	}
	if len(some) > 0 {
		a.warn(someRefused, some.evidence(Events), "Some deliveries were refused as not the shop's: %s.", some.name(byTarget))
	}
	if found := e.tallies.of(overwrote); len(found) > 0 {
		a.fail(olderWon, found.evidence(Events), "Older state was written over newer by %s.", found.name(byOrigin))
	}
	if found := e.tallies.of(sentLate); len(found) > 0 {
		a.warn(olderLast, found.evidence(Events), "Older updates were sent after newer ones by %s, so the destination must sort them.", found.name(byOrigin))
	}
}

func checkRetries(a *Answer, e evidence) {
	var done, failed, inDoubt int
	for _, u := range e.usage {
		done, failed, inDoubt = done+u.done, failed+u.failed, inDoubt+u.inDoubt
	}
	if done+failed+inDoubt == 0 {
		a.warn(noTraffic, allWrites, "No write has ended, so there is nothing to judge by.")
	} else {
		a.note(allWrites, "%s met a timeout, a server fault or no connection. %s done, %d of them after a retry; %d failed, and %d ended in doubt.",
			english.Count(e.tallies.of(faults).sum(), "request"), english.Count(done, "write"), e.tallies.of(recovered).sum(), failed, inDoubt)
	}

	dead, reportAs := e.dead, a.warn
	if dead.Failed+dead.InDoubt == 0 {
		a.note(allDead, "There are no dead letters.")
		return
	}
	age := e.now.Sub(dead.Oldest)
	if age > deadLetterAgeLimit {
		reportAs = a.fail
	}
	reportAs(undecided, allDead, "Waiting for a person: %s, %d of them in doubt. The oldest has waited %s.", english.Count(dead.Failed+dead.InDoubt, "dead letter"), dead.InDoubt, english.Span(age))
}

// limit is a rate limit that had requests in the period.
type limit struct {
	usage
	name string // the target's name, with the bucket's if the target used several, as a shop does
}

func (e evidence) usedLimits() []limit {
	var limits []limit
	bucketsUsed := map[string]int{}
	for _, u := range e.usage {
		if u.requests != 0 {
			limits = append(limits, limit{usage: u, name: u.target})
			bucketsUsed[u.target]++
		}
	}
	for i, l := range limits {
		if bucketsUsed[l.target] > 1 {
			limits[i].name = l.target + " (" + l.bucket + ")"
		}
	}
	return limits
}

func checkRateLimit(a *Answer, e evidence) {
	limits := e.usedLimits()
	if len(limits) == 0 {
		a.warn(noTraffic, allWrites, "No request was sent, so there is nothing to judge by.")
	}
	for _, u := range limits {
		budget, remedy := "no rate is known", "Set the target's rate to what the API allows."
		if u.Rate > 0 {
			budget = sprintf("its busiest minute used %.0f%% of the budget", 100*u.busiest/(u.Size+60*u.Rate))
			remedy = "Lower the target's rate, or find what else is spending its budget."
		}
		if u.readings > 0 {
			remedy = "Waybill follows the shop's own count, so look for other programs that use the same app's token."
		}
		see := Evidence{Records: Traffic, Target: u.target}
		detail := sprintf("%s: %s, %d throttled; %s.", u.name, english.Count(u.requests, "request"), u.throttles, budget)
		switch {
		case float64(u.throttles) > throttledLimit*float64(u.requests):
			a.fail(throttled.withRemedy(remedy), see, "%s", detail)
		case u.throttles > 0:
			a.warn(throttled.withRemedy(remedy), see, "%s", detail)
		default:
			a.note(see, "%s", detail)
		}
	}
}

func checkSharedQueue(a *Answer, e evidence) {
	senders := map[string]tallies{}
	for _, t := range e.tallies.of(accepted) {
		senders[t.target] = append(senders[t.target], t)
	}
	limits, measured := e.usedLimits(), false
	for _, u := range limits {
		if all := senders[u.target]; all != nil {
			a.note(all.evidence(Writes), "Writes to %s share one queue: %s.", u.target, all.name(byOrigin))
			delete(senders, u.target)
		}
		if u.readings < 2 { // the first reading only establishes the level
			continue
		}
		measured = true
		see := Evidence{Records: Traffic, Target: u.target}
		if u.unexplained > unexplainedLimit*max(u.spent, u.Size) {
			a.fail(otherClient, see, "%s lost about %.0f points that Waybill did not spend, beside the %.0f that it did.", u.name, u.unexplained, u.spent)
		} else {
			a.note(see, "%s drained as Waybill's own %.0f points explain.", u.name, u.spent)
		}
	}
	if !measured {
		a.warn(noReadings, allTraffic, "No target has reported its bucket often enough to show whether others drain it.")
	}
}

func checkPolls(a *Answer, e evidence) {
	for _, p := range e.polls {
		name, see := "The poll "+p.Name+" of "+p.Target, Evidence{Records: Events, Target: p.Target}
		switch {
		case p.Overdue(e.now):
			a.fail(pollOverdue, see, "%s is overdue. %s", name, describeOverdue(p, e.now))
		case p.Problem != "":
			a.warn(pollFailed, see, "%s failed on its latest try: %s.", name, p.Problem)
		case p.SucceededAt.IsZero():
			a.warn(neverPolled, see, "%s has never read its whole list.", name)
		default:
			a.note(see, "%s last read its whole list %s ago.", name, english.Span(e.now.Sub(p.SucceededAt)))
		}
	}
}

func checkReconciliation(a *Answer, e evidence) {
	checkPolls(a, e)
	if len(e.reconciliations)+len(e.polls) == 0 {
		a.warn(noReconciliation, Evidence{Records: Runs}, "No reconciliation is configured, so nothing would notice a missed webhook.")
	}
	for _, r := range e.reconciliations {
		see := Evidence{Records: Runs, RunID: r.RunID}
		runIt := "Run `waybill reconcile " + r.Name + "`, and keep `waybill serve` running for its schedule."
		if r.Overdue(e.now) {
			a.fail(comparisonOverdue.withRemedy(runIt), see, "%s is overdue: changes of the last %s have not been compared.", r.Name, english.Span(e.now.Sub(r.CheckedTo)))
		}
		if latest := r.Latest; latest != nil && latest.State == run.Failed {
			a.fail(comparisonFailed.withRemedy("Mend the cause, then run `waybill reconcile "+r.Name+"`."), Evidence{Records: Runs, RunID: latest.ID},
				"The latest run of %s failed: %s.", r.Name, latest.Reason)
		}
		if r.RunID == 0 {
			a.warn(neverCompared.withRemedy(runIt), see, "%s has never finished a run.", r.Name)
			continue
		}
		a.note(see, "%s last ran %s ago, compared %s and found %s.", r.Name, english.Span(e.now.Sub(r.RanAt)), english.Count(r.Compared, "record"), english.Count(r.Findings.Total, "gap"))
		switch {
		case r.Findings.Open > 0:
			a.fail(openFindings.withRemedy("See `waybill runs show "+strconv.FormatInt(r.RunID, 10)+"`; each open finding says what to do."), see,
				"%s has %s that it could not repair.", r.Name, english.Count(r.Findings.Open, "finding"))
		case r.Manual && r.RanAt.Before(e.since):
			a.warn(notComparedLately.withRemedy("Run `waybill reconcile "+r.Name+"`, or give it a schedule by removing manual."), see,
				"%s has not run in this period.", r.Name)
		case r.FoundAt.IsZero():
			a.warn(neverFound.withRemedy("Prove it: hold back one webhook, or run `waybill reconcile "+r.Name+" --full --dry-run`."), see,
				"%s has never found anything, which may mean that it compares nothing.", r.Name)
		case r.Findings.Total == 0:
			a.note(Evidence{Records: Runs}, "%s last found a gap %s ago.", r.Name, english.Span(e.now.Sub(r.FoundAt)))
		}
	}
}
