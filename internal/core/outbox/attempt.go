package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/search"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/lib/slicesx"
	"github.com/waybill/waybill/internal/lib/term"
)

const (
	// maxRefusals is how often a working database may refuse an attempt's result before the write is given up.
	maxRefusals = 3
	// searchableReply is how much of a reply is searchable, so that the id of a new record leads to the write that made it.
	searchableReply = 16 << 10
)

var errNotReady = errors.New("the write is no longer ready to send")

// attempt is one request for a stored write, from when the write is claimed until the result is recorded.
type attempt struct {
	target  *target.Target
	writeID int64
	ticket  *lane.Ticket
	basis   ticketBasis
	sender  *target.Sender // set once the lane has admitted the ticket

	// Claiming sets these four.
	number          int
	plan            provider.Plan
	startedAt       time.Time
	writeAcceptedAt time.Time

	result    result
	hasResult bool

	// write is the write as the latest transaction left it.
	write *Write
	// refusal is why the latest transaction left this write alone, if it did.
	refusal error
}

// attempt takes a stored write through one request: wait for its turn, commit that it is
// being sent, send it, and commit what came of that. It reports whether the write is done.
func (o *Outbox) attempt(a *attempt) (isDone bool) {
	t := a.target
	sender, err := t.AwaitTurn(t.Active(), a.ticket)
	if err != nil {
		return false
	}
	a.sender = sender
	if err := cmp.Or(o.attempts.Store(t.Active(), a), a.refusal); err != nil {
		t.Lane.Withdraw(a.ticket)
		o.recoverFromFailedClaim(a, err)
		return false
	}
	return o.send(a)
}

// send makes the request of an attempt whose claim is on disk, and commits its result. It reports whether the write is done.
func (o *Outbox) send(a *attempt) (isDone bool) {
	t, id, ticket := a.target, a.writeID, a.ticket
	if !t.HasLease() { // The process was frozen, or cut off, since the write's turn came.
		t.Lane.Withdraw(ticket)
		a.result = unsent(target.ErrLeaseLapsed.Error())
		return o.recordUntilStored(a)
	}

	request := a.plan
	if a.write.checking {
		request = *a.write.nextCheck(a.plan)
		request.WriteSentAt = a.write.keySentAt
	}
	outcome := a.sender.Send(o.parts.Targets.Sending(), ticket, request, fmt.Sprintf("write %d (%s)", id, a.write.Operation))
	a.result = result{Outcome: outcome}
	if outcome.Verdict == provider.Unsent || outcome.Verdict == provider.Unknown && !ticket.Unsafe {
		a.result.excused = t.Lane.FailedDuringOutage(t.Active(), ticket)
	}
	t.Log.Debug("attempt", "write", id, "number", a.number, "verdict", outcome.Verdict, "reason", outcome.Reason,
		"request_id", outcome.RequestID, "traceparent", a.write.Traceparent)
	return o.recordUntilStored(a)
}

// unsent is the result of an attempt that Waybill itself did not let leave, which is not held against the write.
func unsent(reason string) result {
	return result{Outcome: provider.Outcome{Verdict: provider.Unsent, Reason: reason}, excused: true}
}

func (o *Outbox) recoverFromFailedClaim(a *attempt, err error) {
	if a.number != 0 { // A commit can fail and yet be stored, which would leave the write as sending for good.
		a.result = unsent("the database failed before it was sent")
		o.recordUntilStored(a)
	}
	if !errors.Is(err, errNotReady) && a.target.Active().Err() == nil {
		a.target.Log.Error("could not begin an attempt", "write", a.writeID, "error", err)
		loop.Sleep(a.target.Active(), storageRetry)
	}
}

// claimAndRecord stores the next stage of each attempt: its result if it has one, and otherwise that its write is being
// sent. From that claim on, a crash leaves the write's outcome unknown. Both stages need the target's lock, so they share a transaction.
func (o *Outbox) claimAndRecord(tx *db.Tx, batch []*attempt) error {
	for _, a := range slicesx.Filter(batch, (*attempt).isToBeClaimed) {
		a.number = 0
	}
	now := nowAsStored()
	wanted, err := loadForAttempts(tx, batch, func(a *attempt) bool {
		if a.hasResult {
			return a.isInFlight()
		}
		return a.canBeClaimed(now)
	})
	if err != nil {
		return err
	}
	ready := slicesx.Filter(wanted, (*attempt).isToBeClaimed)
	if err := loadPlans(tx.Reader, ready); err != nil {
		return err
	}
	// The claims go first, since an ending may change other writes, and would outdate what was read of them.
	if err := startAttempts(tx, ready, now); err != nil {
		return err
	}
	return o.endAttempts(tx, slicesx.Filter(wanted, func(a *attempt) bool { return a.hasResult }))
}

func (a *attempt) isToBeClaimed() bool { return !a.hasResult }

// loadForAttempts locks the targets of a batch, and reads each write afresh. It returns the
// attempts whose target is still this process's and whose write is still wanted, and gives the others a refusal.
func loadForAttempts(tx *db.Tx, batch []*attempt, isWanted func(*attempt) bool) ([]*attempt, error) {
	targets, ids := make([]*target.Target, len(batch)), make([]int64, len(batch))
	for i, a := range batch {
		targets[i], ids[i] = a.target, a.writeID
	}
	owned, err := target.LockAsOwner(tx, targets...)
	if err != nil {
		return nil, err
	}
	writes, err := LoadAll(tx.Reader, ids)
	if err != nil {
		return nil, err
	}
	for _, a := range batch {
		a.write, a.refusal = writes[a.writeID], nil
		switch {
		case !owned[a.target]:
			a.refusal = target.ErrNotOwner
		case a.write == nil || !isWanted(a):
			a.refusal = errNotReady
		default:
			// A write that has moved to another queue can have a ticket in each. Only one of those may send it.
			delete(writes, a.writeID)
		}
	}
	return slicesx.Filter(batch, func(a *attempt) bool { return a.refusal == nil }), nil
}

// startAttempts marks writes as sending, each with a new attempt.
func startAttempts(tx *db.Tx, batch []*attempt, startedAt time.Time) error {
	for _, a := range batch {
		a.write.State, a.write.Fence = Sending, a.target.Fence()
		a.write.Attempts++
		a.number, a.startedAt, a.writeAcceptedAt = a.write.Attempts, startedAt, a.write.AcceptedAt
	}
	err := tx.ExecEach(`UPDATE writes SET state = 'sending', attempts = $2, fence = $3, checking = $4 WHERE id = $1`,
		db.RowsOf(batch, func(a *attempt) []any { return []any{a.writeID, a.number, a.write.Fence, a.write.checking} }))
	if err != nil {
		return fmt.Errorf("mark writes as sending: %w", err)
	}
	return insertAttempts(tx, batch)
}

// recordUntilStored commits an attempt's result, and reports whether the write is done. That result exists nowhere
// else, so while the database is unavailable it keeps trying for as long as the process lives. If the database
// works and goes on refusing the result, the write ends in doubt.
func (o *Outbox) recordUntilStored(a *attempt) (isDone bool) {
	a.hasResult = true
	if reply := a.result.Response.Body; len(reply) > 0 {
		a.result.terms = replyTerms(reply)
	}
	for refusals := 0; ; {
		var err error
		retryUntil := o.parts.Targets.Sending()
		if refusals < maxRefusals {
			err = cmp.Or(o.attempts.Store(context.Background(), a), a.refusal)
		} else {
			err = o.db.Write(context.Background(), func(tx *db.Tx) error { return o.recordOrGiveUp(tx, a) })
			if !errors.Is(err, db.ErrUnavailable) {
				retryUntil = a.target.Active() // Otherwise this one write would keep its target from being handed over.
			}
		}
		if err == nil || errors.Is(err, errNotReady) {
			return err == nil && a.write.State == Done
		}
		a.target.Log.Error("could not record an attempt", "write", a.writeID, "verdict", a.result.Verdict, "request_id", a.result.RequestID, "error", err)
		if !errors.Is(err, db.ErrUnavailable) {
			refusals++
		}
		if errors.Is(err, target.ErrNotOwner) || !loop.Sleep(retryUntil, storageRetry) {
			return false
		}
	}
}

func replyTerms(body []byte) []string { return term.In(body[:min(len(body), searchableReply)]) }

// isInFlight is false if the attempt was never stored, or has been ended by an earlier commit or by a recovery.
// The id alone does not identify the write: if a crash of PostgreSQL loses a new write, a later one may be given its id.
func (a *attempt) isInFlight() bool {
	return a.write.State == Sending && a.write.Attempts == a.number && a.write.AcceptedAt.Equal(a.writeAcceptedAt)
}

// endAttempts stores the results of writes that are sending, and moves each write on as the policy says.
func (o *Outbox) endAttempts(tx *db.Tx, batch []*attempt) error {
	for _, a := range slicesx.Filter(batch, (*attempt).foundRecordByContent) {
		if err := o.doubtIfAnotherWriteMatches(tx.Reader, a); err != nil {
			return fmt.Errorf("look for other writes that match what the check of write %d found: %w", a.writeID, err)
		}
	}
	now := time.Now()
	if err := saveResults(tx, batch, now); err != nil {
		return err
	}
	writes := make([]*Write, len(batch))
	var terms []search.Entry
	for i, a := range batch {
		if err := o.advance(tx, a, now); err != nil {
			return fmt.Errorf("move write %d on: %w", a.writeID, err)
		}
		writes[i] = a.write
		if a.write.reply != nil {
			terms = append(terms, search.Entry{ID: a.writeID, Terms: a.result.terms})
		}
	}
	if err := saveReplies(tx, slicesx.Filter(writes, func(w *Write) bool { return w.reply != nil })); err != nil {
		return err
	}
	if err := o.parts.Terms.Add(tx, terms); err != nil {
		return err
	}
	return o.save(tx, writes...)
}

// advance applies the retry policy to one write in memory. It stores only a new plan, if the write needs a new key.
func (o *Outbox) advance(tx *db.Tx, a *attempt, now time.Time) (err error) {
	w := a.write
	if w.IsFollowingJob() || a.result.Job != nil {
		return o.advanceJob(tx, a, now)
	}
	wasCheck, renewals := w.checking, w.keyRenewals
	if wasCheck {
		if a.result.sends, err = loadSendHistory(tx.Reader, w.ID, a.plan.HasFind()); err != nil {
			return err
		}
	}
	policyOf(a.target).advance(w, a.plan, a.result, now)

	if w.keyRenewals != renewals {
		_, err := o.replan(tx, a.target, w, func(*provider.Request) {})
		if errors.Is(err, usererr.ErrInvalid) {
			giveUp(w, "it needs a new key, and is no longer valid: "+err.Error())
		} else if err != nil {
			return err
		}
	}
	// The reply to a check is the write's own only if the check found its record. A refusal is kept while its find runs once more.
	isFinalReply := w.State.Ended() || w.checking && w.refused && !w.ambiguous
	if isFinalReply && a.result.Response.Status != 0 && (!wasCheck || w.State == Done) {
		w.reply = &a.result.Response
	}
	return nil
}
