package outbox

import (
	"errors"

	"github.com/waybill/waybill/internal/core/db"
)

// A caller that waits for its reply also waits for each commit. So if the lane has room for its
// write as that arrives, the transaction that accepts the write claims it too, which saves one of the three commits.

// tryAdmit returns an attempt for a draft if the lane admits it without a wait, and no older
// write is waiting on disk. Otherwise it returns nil. The attempt must be passed to sendOrWithdraw.
func (f *feeder) tryAdmit(w *Write) *attempt {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.canStartLocked(f.windowLocked(w.queue())) {
		return nil
	}
	a := &attempt{target: f.target, basis: w.ticketBasis(), ticket: newTicket(w.Priority, w.Safety, w.demand, 0)}
	a.sender = f.target.TryTurn(a.ticket)
	if a.sender == nil {
		return nil
	}
	f.attempts.Add(1)
	return a
}

// claimAdmitted claims each write that has just been stored and was admitted beforehand.
// A claim may be refused, as when an earlier write has the same order key. The write then stays queued.
func (o *Outbox) claimAdmitted(tx *db.Tx, stored []*acceptance) error {
	var admitted []*attempt
	for _, a := range stored {
		if a.firstAttempt != nil && a.firstAttempt.target.Active().Err() == nil {
			a.firstAttempt.writeID = a.receipt.ID
			admitted = append(admitted, a.firstAttempt)
		}
	}
	if len(admitted) == 0 {
		return nil
	}
	return o.claimAndRecord(tx, admitted)
}

// isClaimed reports whether the latest try of the accepting transaction has also claimed the write.
func (a *acceptance) isClaimed() bool { return a.firstAttempt != nil && a.firstAttempt.number != 0 }

// sendOrWithdraw goes on with an admitted attempt, once the transaction that was to accept its write has ended with err.
func (f *feeder) sendOrWithdraw(accepted *acceptance, err error) {
	a := accepted.firstAttempt
	if err != nil || !accepted.isClaimed() {
		f.target.Lane.Withdraw(a.ticket)
	}
	// Only a commit that succeeded, or whose outcome is uncertain, can have stored the claim.
	mayBeClaimed := accepted.isClaimed() && (err == nil || errors.Is(err, db.ErrUncertain))
	if !mayBeClaimed {
		f.attempts.Done()
		return
	}
	go func() {
		defer f.attempts.Done()
		if err != nil {
			f.outbox.recoverFromFailedClaim(a, err)
		} else if isDone := f.outbox.send(a); isDone {
			return
		}
		f.loop.Wake() // The write may be queued again.
	}()
}
