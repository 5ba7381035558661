package outbox

import (
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
)

// The tests' timeline. The attempt that a case is about began at beganAt, and has ended at endedAt.
var (
	endedAt = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	beganAt = endedAt.Add(-time.Second)
	// giveUpAt is when a write expires, unless its key does so first.
	giveUpAt = endedAt.Add(72 * time.Hour)
)

const (
	settle = 30 * time.Second
	// keyLife is for how long a key may be resent: a day, less the margin.
	keyLife = 24*time.Hour - 10*time.Minute
)

// testPolicy returns the default settings of a target.
func testPolicy() policy {
	return policy{target.Policy{Attempts: 5, RetryBase: time.Second, Settle: settle, KeyTTL: 24 * time.Hour, GiveUpAfter: 72 * time.Hour}}
}

var (
	keyedPlan      = provider.Plan{Safety: provider.Keyed, UsesKey: true}
	repeatablePlan = provider.Plan{Safety: provider.Repeatable}
	confirmedPlan  = provider.Plan{Safety: provider.Repeatable, Check: &provider.Plan{}}
	oncePlan       = provider.Plan{Safety: provider.Once}
	checkedPlan    = provider.Plan{Safety: provider.Checked}
	uniquePlan     = provider.Plan{Safety: provider.Checked, Unique: true}
	// A stamped write is watched, and resend_stamped makes it unique too.
	watchedPlan       = provider.Plan{Safety: provider.Checked, Watch: true}
	watchedUniquePlan = provider.Plan{Safety: provider.Checked, Watch: true, Unique: true}
)

// said is the reason of every outcome in these tests.
const said = "the target's words"

// progress is what the policy has made of a write.
type progress struct {
	state  State
	reason string        // empty for said
	wait   time.Duration // until it is due, without jitter

	failures    int
	keyRenewals int
	ambiguous   bool
	checking    bool
}

// advanceCase is a write as it was while an attempt was in flight, that attempt's outcome, and what must follow.
type advanceCase struct {
	name    string
	plan    provider.Plan
	before  Write
	verdict provider.Verdict
	outcome provider.Outcome // anything beside the verdict
	excused bool
	sends   sendHistory
	// longestRequest is the target's setting.
	longestRequest time.Duration
	want           progress
}

func (c advanceCase) advance() *Write {
	w, p := c.before, testPolicy()
	w.State, w.Attempts, w.expiresAt = Sending, max(w.Attempts, 1), giveUpAt
	p.LongestRequest = c.longestRequest
	c.outcome.Verdict, c.outcome.Reason = c.verdict, said
	p.advance(&w, c.plan, result{Outcome: c.outcome, startedAt: beganAt, excused: c.excused, sends: c.sends}, endedAt)
	return &w
}

func checkProgress(t *testing.T, cases []advanceCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := c.advance()
			got := progress{state: w.State, reason: w.Reason, failures: w.failures, keyRenewals: w.keyRenewals, ambiguous: w.ambiguous, checking: w.checking}
			if !w.DueAt.IsZero() {
				got.wait = w.DueAt.Sub(endedAt)
			}
			if jitter := got.wait - c.want.wait; jitter > 0 && jitter <= min(c.want.wait/3, 300*time.Millisecond) {
				got.wait = c.want.wait
			}
			if c.want.reason == "" {
				c.want.reason = said
			}
			checkEqual(t, "progress", got, c.want)
		})
	}
}

func checkEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestAdvanceWhenNothingWasTried(t *testing.T) {
	orders := lane.Demand{Quota: "orders"}
	checkProgress(t, []advanceCase{
		{name: "a throttle leaves the waiting to the lane", plan: oncePlan, verdict: provider.Throttled, outcome: provider.Outcome{Wait: time.Minute},
			want: progress{state: Queued}},
		{name: "a throttle uses up no attempt", plan: oncePlan, before: Write{failures: 4}, verdict: provider.Throttled,
			want: progress{state: Queued, failures: 4}},
		{name: "so does a throttle on the write's own quota", plan: oncePlan, before: Write{demand: orders}, verdict: provider.Throttled,
			outcome: provider.Outcome{Quota: "orders", Wait: time.Minute}, want: progress{state: Queued}},
		{name: "the write waits for a quota that it was not known to use", plan: oncePlan, verdict: provider.Throttled,
			outcome: provider.Outcome{Quota: "orders", Wait: time.Minute}, want: progress{state: Queued, wait: time.Minute}},
		{name: "it waits a day at most", plan: oncePlan, verdict: provider.Throttled,
			outcome: provider.Outcome{Quota: "orders", Wait: 100 * time.Hour}, want: progress{state: Queued, wait: 24 * time.Hour}},
		{name: "a write in a batch does its own waiting", plan: oncePlan, before: Write{batch: "bulk"}, verdict: provider.Throttled,
			want: progress{state: Queued, wait: 250 * time.Millisecond}},
		{name: "a throttle after a part has run is ambiguous", plan: keyedPlan, verdict: provider.Throttled, outcome: provider.Outcome{Started: true},
			want: progress{state: Queued, ambiguous: true}},
		{name: "a barred write stays queued", plan: oncePlan, verdict: provider.Barred, want: progress{state: Queued}},

		{name: "a busy write pauses", plan: oncePlan, verdict: provider.Busy, want: progress{state: Queued, wait: 250 * time.Millisecond}},
		{name: "its pauses double", plan: oncePlan, before: Write{Attempts: 3}, verdict: provider.Busy, want: progress{state: Queued, wait: time.Second}},
		{name: "its pauses stop growing", plan: oncePlan, before: Write{Attempts: 50}, verdict: provider.Busy, want: progress{state: Queued, wait: 30 * time.Second}},
		{name: "it pauses as long as the target asks", plan: oncePlan, verdict: provider.Busy, outcome: provider.Outcome{Wait: time.Minute},
			want: progress{state: Queued, wait: time.Minute}},

		{name: "an unsent write of any class is retried", plan: oncePlan, verdict: provider.Unsent, want: progress{state: Queued, wait: time.Second, failures: 1}},
		{name: "an outage costs no attempt", plan: oncePlan, before: Write{failures: 4}, verdict: provider.Unsent, excused: true,
			want: progress{state: Queued, wait: 8 * time.Second, failures: 4}},
		{name: "the fifth unsent attempt fails it", plan: oncePlan, before: Write{failures: 4}, verdict: provider.Unsent,
			want: progress{state: Failed, reason: "gave up after 5 attempts: " + said, failures: 5}},
		{name: "it is in doubt if an earlier attempt was ambiguous", plan: keyedPlan, before: Write{failures: 4, ambiguous: true}, verdict: provider.Unsent,
			want: progress{state: InDoubt, reason: "gave up after 5 attempts: " + said, failures: 5, ambiguous: true}},
	})
}

func TestAdvanceAfterAnUnknownOutcome(t *testing.T) {
	retried := func(failures int, wait time.Duration) progress {
		return progress{state: Queued, wait: wait, failures: failures, ambiguous: true}
	}
	checkedAfter := func(wait time.Duration) progress {
		return progress{state: Queued, wait: wait, ambiguous: true, checking: true}
	}
	notSafe := progress{state: InDoubt, reason: said + "; it may have taken effect, and is not safe to send again", ambiguous: true}
	checkProgress(t, []advanceCase{
		{name: "a keyed write is resent", plan: keyedPlan, verdict: provider.Unknown, want: retried(1, time.Second)},
		{name: "a repeatable write is resent", plan: repeatablePlan, verdict: provider.Unknown, want: retried(1, time.Second)},
		{name: "the waits double", plan: keyedPlan, before: Write{failures: 3}, verdict: provider.Unknown, want: retried(4, 8*time.Second)},
		{name: "the wait is as long as the target asks", plan: keyedPlan, verdict: provider.Unknown, outcome: provider.Outcome{Wait: time.Minute}, want: retried(1, time.Minute)},
		{name: "the wait is a day at most", plan: keyedPlan, verdict: provider.Unknown, outcome: provider.Outcome{Wait: 100 * time.Hour}, want: retried(1, 24*time.Hour)},
		{name: "an outage costs no attempt", plan: keyedPlan, verdict: provider.Unknown, excused: true, want: retried(0, time.Second)},
		{name: "the fifth ends in doubt", plan: keyedPlan, before: Write{failures: 4}, verdict: provider.Unknown,
			want: progress{state: InDoubt, reason: "gave up after 5 attempts: " + said, failures: 5, ambiguous: true}},
		{name: "a once write ends in doubt", plan: oncePlan, verdict: provider.Unknown, want: notSafe},
		{name: "a once write ends in doubt in an outage too", plan: oncePlan, verdict: provider.Unknown, excused: true, want: notSafe},
		{name: "a checked write is checked after settle", plan: checkedPlan, verdict: provider.Unknown, want: checkedAfter(settle)},
		{name: "a shorter longest_request brings the check forward", plan: checkedPlan, verdict: provider.Unknown, longestRequest: 5 * time.Second, want: checkedAfter(5 * time.Second)},
		{name: "a longer one does not put it off", plan: checkedPlan, verdict: provider.Unknown, longestRequest: time.Hour, want: checkedAfter(settle)},
		{name: "a watched write is checked after a second", plan: watchedPlan, verdict: provider.Unknown, want: checkedAfter(time.Second)},
		{name: "a conflict after an ambiguous attempt counts as unknown", plan: keyedPlan, before: Write{ambiguous: true}, verdict: provider.Conflict, want: retried(1, time.Second)},
	})
}

func TestAdvanceAfterAnAnswer(t *testing.T) {
	ambiguous, underAForgottenKey := Write{ambiguous: true}, Write{ambiguous: true, keyForgotten: true}
	conclusive := provider.Outcome{Conclusive: true}
	mayBeAnEcho := progress{state: InDoubt, reason: "an earlier attempt may have taken effect, and then the target answered: " + said, ambiguous: true}
	checkProgress(t, []advanceCase{
		{name: "a success is done", plan: oncePlan, verdict: provider.Applied, want: progress{state: Done}},
		{name: "a refusal fails", plan: keyedPlan, verdict: provider.Refused, want: progress{state: Failed}},
		{name: "a conflict on the first attempt fails", plan: keyedPlan, verdict: provider.Conflict, want: progress{state: Failed}},
		{name: "a write that ran in part is in doubt", plan: keyedPlan, verdict: provider.Partial, want: progress{state: InDoubt, ambiguous: true}},
		{name: "a success that looks like a failure is in doubt", plan: repeatablePlan, verdict: provider.Doubtful, want: progress{state: InDoubt, ambiguous: true}},
		{name: "a refusal after an ambiguous attempt is in doubt", plan: repeatablePlan, before: ambiguous, verdict: provider.Refused, want: mayBeAnEcho},
		{name: "a repeat that is refused for what it found is checked, if it can be", plan: confirmedPlan, before: ambiguous, verdict: provider.Refused,
			outcome: provider.Outcome{RefusedByState: true}, want: progress{state: Queued, wait: settle, ambiguous: true, checking: true}},
		{name: "one that is refused for a permission is not", plan: confirmedPlan, before: ambiguous, verdict: provider.Refused, want: mayBeAnEcho},
		{name: "nor is a first attempt", plan: confirmedPlan, verdict: provider.Refused, outcome: provider.Outcome{RefusedByState: true}, want: progress{state: Failed}},
		{name: "it fails if the target would have replayed a success", plan: keyedPlan, before: ambiguous, verdict: provider.Refused, outcome: conclusive,
			want: progress{state: Failed}},
		{name: "a target cannot replay under a forgotten key", plan: keyedPlan, before: underAForgottenKey, verdict: provider.Refused, outcome: conclusive, want: mayBeAnEcho},
		{name: "a checked write that is refused on its resend is checked", plan: uniquePlan, before: ambiguous, verdict: provider.Refused,
			want: progress{state: Queued, wait: settle, ambiguous: true, checking: true}},
		{name: "so is one that is refused for its own stamp", plan: watchedPlan, verdict: provider.Refused, outcome: provider.Outcome{Started: true},
			want: progress{state: Queued, wait: time.Second, ambiguous: true, checking: true}},

		{name: "a spent key is renewed, and clears the doubt", plan: keyedPlan, before: ambiguous, verdict: provider.KeySpent,
			want: progress{state: Queued, wait: time.Second, failures: 1, keyRenewals: 1}},
		{name: "a spent key says nothing of a forgotten one", plan: keyedPlan, before: underAForgottenKey, verdict: provider.KeySpent,
			want: progress{state: Queued, wait: time.Second, failures: 1, keyRenewals: 1, ambiguous: true}},
		{name: "the fifth spent key fails the write", plan: keyedPlan, before: Write{failures: 4}, verdict: provider.KeySpent,
			want: progress{state: Failed, reason: "gave up after 5 attempts: " + said, failures: 5}},
	})
}

// sentAgo returns a write that is being checked, and its history, if its last send ended some time before this check began.
func sentAgo(d time.Duration) (Write, sendHistory) {
	sentAt := beganAt.Add(-d)
	return Write{ambiguous: true, checking: true, settlesAt: sentAt.Add(settle)}, sendHistory{lastEndedAt: sentAt}
}

func TestAdvanceAfterACheck(t *testing.T) {
	const longest = 2 * time.Minute
	checking, justSettled := sentAgo(settle)
	_, pastLongest := sentAgo(longest)
	answered := sendHistory{lastEndedAt: pastLongest.lastEndedAt, answered: true}
	lastTry := checking
	lastTry.failures = 4
	showsNothing := provider.Outcome{Conclusive: true}
	inDoubt := func(reason string) progress {
		return progress{state: InDoubt, reason: reason, ambiguous: true, checking: true}
	}
	mayStillLand := inDoubt("its check found no record, but the write may still land")
	const proved = "its check found no record after longest_request had passed, so it did not take effect"
	checkProgress(t, []advanceCase{
		{name: "found", plan: checkedPlan, before: checking, verdict: provider.Applied, want: progress{state: Done, ambiguous: true, checking: true}},
		{name: "absent is in doubt", plan: checkedPlan, before: checking, verdict: provider.Absent, outcome: showsNothing, sends: pastLongest, want: mayStillLand},
		{name: "absent is resent if the target refuses a second", plan: uniquePlan, before: checking, verdict: provider.Absent, sends: justSettled,
			want: progress{state: Queued, wait: time.Second, failures: 1, ambiguous: true}},
		{name: "a refused check is in doubt", plan: uniquePlan, before: checking, verdict: provider.Refused, want: inDoubt("it may have taken effect, and its check failed: " + said)},
		{name: "a check with an unknown outcome is made again", plan: checkedPlan, before: checking, verdict: provider.Unknown,
			want: progress{state: Queued, reason: said, wait: time.Second, failures: 1, ambiguous: true, checking: true}},
		{name: "the fifth such check ends in doubt", plan: checkedPlan, before: lastTry, verdict: provider.Unknown,
			want: progress{state: InDoubt, reason: "gave up after 5 attempts: its check failed: " + said, failures: 5, ambiguous: true, checking: true}},
		{name: "a busy check pauses", plan: checkedPlan, before: checking, verdict: provider.Busy,
			want: progress{state: Queued, wait: 250 * time.Millisecond, ambiguous: true, checking: true}},
		{name: "a throttled check stays a check", plan: checkedPlan, before: checking, verdict: provider.Throttled, want: progress{state: Queued, ambiguous: true, checking: true}},

		{name: "absent before longest_request is checked again then", plan: checkedPlan, before: checking, verdict: provider.Absent, outcome: showsNothing,
			sends: justSettled, longestRequest: longest, want: progress{state: Queued, wait: longest - settle - time.Second, ambiguous: true, checking: true,
				reason: "its check found no record; it is checked again when longest_request has passed"}},
		{name: "absent after longest_request is resent", plan: checkedPlan, before: checking, verdict: provider.Absent, outcome: showsNothing,
			sends: pastLongest, longestRequest: longest, want: progress{state: Queued, reason: proved, wait: time.Second, failures: 1}},
		{name: "on the last try it fails, with no doubt", plan: checkedPlan, before: lastTry, verdict: provider.Absent, outcome: showsNothing,
			sends: pastLongest, longestRequest: longest, want: progress{state: Failed, reason: "gave up after 5 attempts: " + proved, failures: 5}},
		{name: "a check counts from when it began, not when it ended", plan: checkedPlan, before: checking, verdict: provider.Absent, outcome: showsNothing,
			sends: pastLongest, longestRequest: longest + time.Second, want: progress{state: Queued, ambiguous: true, checking: true,
				reason: "its check found no record; it is checked again when longest_request has passed"}},
		{name: "a check that is not conclusive proves nothing", plan: checkedPlan, before: checking, verdict: provider.Absent,
			sends: pastLongest, longestRequest: longest, want: mayStillLand},
		{name: "a check proves nothing once the target has answered 2xx", plan: checkedPlan, before: checking, verdict: provider.Absent, outcome: showsNothing,
			sends: answered, longestRequest: longest, want: inDoubt("the target answered with a 2xx, but its check found no record")},
	})
}

func TestAdvanceAfterACheckOfAWatchedWrite(t *testing.T) {
	const lastLook = settle + 10*time.Minute
	// look is a check that began some time after the write was sent, and took a second.
	look := func(name string, plan provider.Plan, after time.Duration, verdict provider.Verdict, want progress) advanceCase {
		before, sends := sentAgo(after)
		return advanceCase{name: name, plan: plan, before: before, verdict: verdict, sends: sends, want: want}
	}
	afterARefusal := func(c advanceCase) advanceCase {
		c.before.refused = true
		return c
	}
	looksAgainIn := func(wait time.Duration) progress {
		return progress{state: Queued, wait: wait, ambiguous: true, checking: true}
	}
	inDoubt := func(reason string) progress {
		return progress{state: InDoubt, reason: reason, ambiguous: true, checking: true}
	}
	checkProgress(t, []advanceCase{
		look("the waits double", watchedPlan, 3*time.Second, provider.Absent, looksAgainIn(4*time.Second)),
		look("one look comes as it settles", watchedPlan, 19*time.Second, provider.Absent, looksAgainIn(10*time.Second)),
		look("the looks go on after settle", watchedPlan, 59*time.Second, provider.Absent, looksAgainIn(time.Minute)),
		look("the last comes ten minutes after settle", watchedPlan, lastLook-time.Minute, provider.Absent, looksAgainIn(59*time.Second)),
		look("absent at the last look is in doubt", watchedPlan, lastLook, provider.Absent, inDoubt(said)),
		look("a failed look costs no attempt", watchedPlan, 3*time.Second, provider.Unknown, looksAgainIn(4*time.Second)),
		look("a failed last look is made again", watchedPlan, lastLook, provider.Unknown, progress{state: Queued, wait: time.Second, failures: 1, ambiguous: true, checking: true}),
		look("a refused look is in doubt at once", watchedPlan, time.Second, provider.Refused, inDoubt("it may have taken effect, and its check failed: "+said)),
		look("a unique write is not resent before settle", watchedUniquePlan, 19*time.Second, provider.Absent, looksAgainIn(10*time.Second)),
		look("a unique write is resent after settle", watchedUniquePlan, settle, provider.Absent, progress{state: Queued, wait: time.Second, failures: 1, ambiguous: true}),
		afterARefusal(look("one that was refused is watched, not resent", watchedUniquePlan, 59*time.Second, provider.Absent, looksAgainIn(time.Minute))),
		afterARefusal(look("one that was refused and never shows is in doubt", watchedUniquePlan, lastLook, provider.Absent,
			inDoubt("the target refused it, though it may have taken effect before; its check found no record"))),
	})
}

func TestAdvanceOfAWriteWithAFind(t *testing.T) {
	find := &provider.Plan{Request: provider.Request{Finder: &provider.Finder{}}}
	withFind := provider.Plan{Safety: provider.Checked, Check: find}
	readsBack := provider.Plan{Safety: provider.Checked, Check: find, Request: provider.Request{ReadsBack: true}}
	afterRefusal, afterYes := Write{checking: true, refused: true}, Write{checking: true, ambiguous: true}
	refusal := sendHistory{lastVerdict: provider.Refused, lastReason: "the refusal"}
	yes := func(ago time.Duration) sendHistory {
		return sendHistory{lastEndedAt: endedAt.Add(-ago), answered: true, lastVerdict: provider.Applied}
	}
	checkProgress(t, []advanceCase{
		{name: "a success is done", plan: withFind, verdict: provider.Applied, want: progress{state: Done}},
		{name: "a refusal is followed at once by the find", plan: withFind, verdict: provider.Refused, want: progress{state: Queued, checking: true}},
		{name: "a record after a refusal is done", plan: withFind, before: afterRefusal, verdict: provider.Applied, want: progress{state: Done, checking: true}},
		{name: "no record leaves the refusal, even with longest_request", plan: withFind, before: afterRefusal, verdict: provider.Absent, sends: refusal,
			outcome: provider.Outcome{Conclusive: true}, longestRequest: time.Second, want: progress{state: Failed, reason: "the refusal"}},
		{name: "so does a find that fails", plan: withFind, before: afterRefusal, verdict: provider.Unknown, sends: refusal,
			want: progress{state: Failed, reason: "the refusal"}},

		{name: "a success is read back at once", plan: readsBack, verdict: provider.Applied,
			want: progress{state: Queued, reason: "the target accepted it, and its record is being read back", ambiguous: true, checking: true}},
		{name: "a record that is read back is done", plan: readsBack, before: afterYes, verdict: provider.Applied, want: progress{state: Done, ambiguous: true, checking: true}},
		{name: "the waits for a lagging record double", plan: readsBack, before: afterYes, verdict: provider.Absent, sends: yes(4 * time.Second),
			want: progress{state: Queued, wait: 4 * time.Second, ambiguous: true, checking: true}},
		{name: "the last look is at settle", plan: readsBack, before: afterYes, verdict: provider.Absent, sends: yes(20 * time.Second),
			want: progress{state: Queued, wait: 10 * time.Second, ambiguous: true, checking: true}},
		{name: "a yes with no record is in doubt, and is not sent again", plan: readsBack, before: afterYes, verdict: provider.Absent, sends: yes(time.Minute),
			outcome: provider.Outcome{Conclusive: true}, longestRequest: time.Second,
			want: progress{state: InDoubt, reason: "the target answered with success, but reading back shows no effect", ambiguous: true, checking: true}},
	})
}

func TestAdvanceSetsTheDeadlines(t *testing.T) {
	anHourAgo := endedAt.Add(-time.Hour)
	type deadlines struct{ keySentAt, settlesAt, expiresAt time.Time }
	for _, c := range []struct {
		advanceCase
		want deadlines
	}{
		{advanceCase{name: "an unsent write starts no clock", plan: keyedPlan, verdict: provider.Unsent}, deadlines{expiresAt: giveUpAt}},
		{advanceCase{name: "a busy write's key may be stored, but nothing is in doubt", plan: keyedPlan, verdict: provider.Busy}, deadlines{keySentAt: beganAt, expiresAt: giveUpAt}},
		{advanceCase{name: "an ambiguous write expires before its key", plan: keyedPlan, verdict: provider.Unknown}, deadlines{beganAt, endedAt.Add(settle), beganAt.Add(keyLife)}},
		{advanceCase{name: "a key's life counts from its first use", plan: keyedPlan, before: Write{keySentAt: anHourAgo}, verdict: provider.Unknown},
			deadlines{anHourAgo, endedAt.Add(settle), anHourAgo.Add(keyLife)}},
		{advanceCase{name: "a throttle after a part has run starts the key's life", plan: keyedPlan, verdict: provider.Throttled, outcome: provider.Outcome{Started: true}},
			deadlines{keySentAt: beganAt, expiresAt: beganAt.Add(keyLife)}},
		{advanceCase{name: "a new key has not been sent", plan: keyedPlan, before: Write{keySentAt: anHourAgo}, verdict: provider.KeySpent}, deadlines{expiresAt: giveUpAt}},
		{advanceCase{name: "a write without a key keeps its expiry", plan: repeatablePlan, verdict: provider.Unknown}, deadlines{beganAt, endedAt.Add(settle), giveUpAt}},
		{advanceCase{name: "a longer longest_request puts off the settling", plan: oncePlan, verdict: provider.Unknown, longestRequest: time.Hour},
			deadlines{beganAt, endedAt.Add(time.Hour), giveUpAt}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := c.advance()
			checkEqual(t, "deadlines", deadlines{w.keySentAt, w.settlesAt, w.expiresAt}, c.want)
		})
	}
}

func TestAnAmbiguousKeyedWriteLeavesItsBatch(t *testing.T) {
	inBatch := Write{batch: "bulk"}
	checkEqual(t, "keyed", advanceCase{plan: keyedPlan, before: inBatch, verdict: provider.Unknown}.advance().batch, "")
	checkEqual(t, "keyed, and only busy", advanceCase{plan: keyedPlan, before: inBatch, verdict: provider.Busy}.advance().batch, "bulk")
	checkEqual(t, "repeatable", advanceCase{plan: repeatablePlan, before: inBatch, verdict: provider.Unknown}.advance().batch, "bulk")
}

func TestAWriteKeepsTheLastRequestIDThatItGot(t *testing.T) {
	c := advanceCase{plan: keyedPlan, before: Write{RequestID: "first"}, verdict: provider.Unknown}
	checkEqual(t, "after a reply without one", c.advance().RequestID, "first")
	c.outcome.RequestID = "second"
	checkEqual(t, "after a reply with one", c.advance().RequestID, "second")
}

func TestAWriteRemembersWhetherItsLastSendWasRefused(t *testing.T) {
	for verdict, want := range map[provider.Verdict]bool{provider.Refused: true, provider.Conflict: true, provider.KeySpent: true, provider.Unknown: false, provider.Busy: false} {
		checkEqual(t, string(verdict), advanceCase{plan: keyedPlan, before: Write{refused: !want}, verdict: verdict}.advance().refused, want)
	}
}

// ambiguousSince returns a write whose key was first sent some time ago, in an attempt with an unknown outcome.
func ambiguousSince(d time.Duration) Write { return Write{ambiguous: true, keySentAt: endedAt.Add(-d)} }

func TestMayResend(t *testing.T) {
	for _, c := range []struct {
		name   string
		plan   provider.Plan
		write  Write
		keyTTL time.Duration // zero for a day
		want   bool
	}{
		{name: "a write that cannot have taken effect", plan: oncePlan, want: true},
		{name: "not a once write that may have", plan: oncePlan, write: ambiguousSince(0)},
		{name: "a repeatable write, at any age", plan: repeatablePlan, write: ambiguousSince(1000 * time.Hour), want: true},
		{name: "a keyed write while its key lasts", plan: keyedPlan, write: ambiguousSince(keyLife - 1), want: true},
		{name: "not in the last ten minutes of its key", plan: keyedPlan, write: ambiguousSince(keyLife)},
		{name: "a short-lived key for nine tenths of its life", plan: keyedPlan, write: ambiguousSince(9*time.Minute - 1), keyTTL: 10 * time.Minute, want: true},
		{name: "not in its last tenth", plan: keyedPlan, write: ambiguousSince(9 * time.Minute), keyTTL: 10 * time.Minute},
		{name: "not after an attempt under a forgotten key", plan: keyedPlan, write: Write{ambiguous: true, keyForgotten: true, keySentAt: endedAt}},
		{name: "not a repeatable write with a part whose key has expired", plan: provider.Plan{Safety: provider.Repeatable, UsesKey: true}, write: ambiguousSince(keyLife)},
		{name: "not a checked write", plan: checkedPlan, write: ambiguousSince(0)},
		{name: "a checked write whose target refuses a second", plan: uniquePlan, write: ambiguousSince(0), want: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := testPolicy()
			if c.keyTTL != 0 {
				p.KeyTTL = c.keyTTL
			}
			checkEqual(t, "may resend", p.mayResend(&c.write, c.plan, endedAt), c.want)
		})
	}
}

func TestExpire(t *testing.T) {
	const timeIsUp = "gave up after waiting 72h0m0s"
	for _, c := range []struct {
		name   string
		plan   provider.Plan
		write  Write
		state  State
		reason string
	}{
		{"a write that was never sent fails", keyedPlan, Write{}, Failed, timeIsUp},
		{"one that may have taken effect is in doubt", repeatablePlan, ambiguousSince(72 * time.Hour), InDoubt, timeIsUp},
		{"a key that still lasts is not blamed", keyedPlan, ambiguousSince(keyLife - 1), InDoubt, timeIsUp},
		{"a key that is about to be forgotten is", keyedPlan, ambiguousSince(keyLife), InDoubt, "the target is about to forget its idempotency key, so it is not safe to send again"},
		{"a blocked write says so", oncePlan, Write{blocked: true}, Failed, timeIsUp + " behind an earlier write for the same resource"},
		{"the last reason is kept", oncePlan, Write{Reason: said}, Failed, timeIsUp + "; before that: " + said},
	} {
		t.Run(c.name, func(t *testing.T) {
			testPolicy().expire(&c.write, c.plan, endedAt)
			checkEqual(t, "state", c.write.State, c.state)
			checkEqual(t, "reason", c.write.Reason, c.reason)
		})
	}
}
