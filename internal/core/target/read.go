package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

// Read is a request that changes nothing. It shares its target's lane and retry rules with writes, but is not stored.
type Read struct {
	Target      string
	Request     provider.Request
	Priority    lane.Priority // empty for normal
	Traceparent string
	// WaitsIfPaused makes the read wait out a pause, rather than fail.
	WaitsIfPaused bool

	// Plan saves preparing the request again, if the caller has done that.
	Plan *provider.Plan `json:"-"`
	// Tries is for a caller that does its own waiting between attempts, on the target's owner. If it is set, a read
	// that must wait returns a RetryLaterError, and the caller gives the same Tries when it asks again.
	Tries *Tries `json:"-"`
}

// Tries counts a read's attempts so far.
type Tries struct {
	Attempts int
	Failures int // the attempts that count towards the limit
}

// RetryLaterError means that a read with Tries should be made again after a wait.
type RetryLaterError struct {
	Wait   time.Duration
	Reason string
}

func (e *RetryLaterError) Error() string {
	return fmt.Sprintf("%s; it is tried again in %s", e.Reason, e.Wait)
}

// Read sends a read, on whichever process owns its target, and returns the last
// outcome. An error means that the target gave no reply to pass on.
func (r *Registry) Read(ctx context.Context, read Read) (provider.Outcome, error) {
	t, err := r.Get(read.Target)
	if err != nil {
		return provider.Outcome{}, err
	}
	if err := t.planRead(&read); err != nil {
		return provider.Outcome{}, err
	}
	answer, err := r.askOwner(ctx, Question{Target: read.Target, Read: &read})
	outcome := answer.Outcome
	if _, goesOn := errors.AsType[*RetryLaterError](err); goesOn || err == nil && (outcome.Verdict == provider.Applied || outcome.Verdict == provider.Absent) {
		return outcome, err
	}
	if errors.Is(ctx.Err(), context.Canceled) { // Nobody wants the answer now, as when a reload has interrupted a run or a flow.
		return outcome, err
	}
	reason := outcome.Reason
	if err != nil {
		reason = err.Error()
	}
	t.Log.Error("read failed", "operation", read.Plan.Operation, "reason", reason, "request_id", outcome.RequestID, "traceparent", read.Traceparent)
	return outcome, err
}

// planRead gives a read its plan, if it has none.
func (t *Target) planRead(read *Read) error {
	if read.Plan == nil {
		plan, err := t.Settings().Prepare(read.Request, provider.Key{})
		if err != nil {
			return err
		}
		read.Plan = &plan
	}
	if read.Plan.Safety != provider.Read {
		return usererr.New(usererr.ErrInvalid, "this request is not a read; if there are several nodes, give them the same config")
	}
	return nil
}

// whileActive returns a context that ends with ctx, or when the target stops being active.
func (t *Target) whileActive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(t.active, cancel)
	return ctx, func() {
		unlink()
		cancel()
	}
}

func (t *Target) read(ctx context.Context, read *Read) (last provider.Outcome, err error) {
	waiting, cancel := t.whileActive(ctx)
	defer cancel()
	tries := cmp.Or(read.Tries, &Tries{})
	for {
		if !read.WaitsIfPaused && t.Lane.Status().Paused {
			return last, usererr.New(usererr.ErrUnavailable, "target %s is paused; `waybill status` says why, and `waybill targets resume %[1]s` ends the pause", t.Name)
		}
		ticket := &lane.Ticket{Demand: read.Plan.Demand, Priority: cmp.Or(read.Priority, lane.Normal), Attempts: tries.Attempts}
		tries.Attempts++
		t.Lane.Join(ticket)
		sender, err := t.AwaitTurn(waiting, ticket)
		if err != nil && waiting.Err() != nil {
			return last, t.whyInterrupted(ctx)
		} else if err != nil {
			continue // There was no token, and the lane does the waiting for one.
		}
		outcome := sender.Send(ctx, ticket, *read.Plan, "a read ("+read.Plan.Operation+")")
		outcome.RequestID = cmp.Or(outcome.RequestID, last.RequestID)
		last = outcome

		wait, goesAgain := t.waitBeforeRereading(waiting, read, ticket, outcome, tries)
		switch {
		case !goesAgain && outcome.Response.Status == 0:
			return last, usererr.New(usererr.ErrNoReply, "gave up after %d attempts: %s", tries.Failures, last.Reason)
		case !goesAgain:
			return last, nil
		case wait > 0 && read.Tries != nil:
			return last, &RetryLaterError{Wait: wait, Reason: last.Reason}
		case !loop.Sleep(waiting, wait):
			return last, t.whyInterrupted(ctx)
		}
	}
}

// waitBeforeRereading decides whether a read is sent again after an outcome, and counts any failure in tries.
func (t *Target) waitBeforeRereading(ctx context.Context, read *Read, ticket *lane.Ticket, outcome provider.Outcome, tries *Tries) (wait time.Duration, goesAgain bool) {
	policy := t.Settings().Policy
	switch outcome.Verdict {
	case provider.Throttled: // The lane does the waiting. A quota's wait can last for hours, so the caller gets that reply.
		return 0, outcome.Quota == ""
	case provider.Barred:
		return 0, read.WaitsIfPaused || !t.Lane.Status().Paused
	case provider.Busy:
		return policy.WaitWhileBusy(tries.Attempts-1, outcome.Wait), true
	case provider.Unknown, provider.Unsent:
		if !t.Lane.FailedDuringOutage(ctx, ticket) {
			tries.Failures++
		}
		if read.Request.Finder != nil {
			policy.Attempts = policy.AttemptsOfFind()
		}
		return policy.WaitAfterFailure(tries.Failures, outcome.Wait), tries.Failures < policy.Attempts
	}
	return 0, false
}

// whyInterrupted returns the error for a read whose waiting was cut short.
func (t *Target) whyInterrupted(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !t.registry.Stopping() {
		return usererr.New(usererr.ErrUnavailable, "target %s has been removed", t.Name)
	}
	return errShuttingDown
}

var errShuttingDown = usererr.New(usererr.ErrUnavailable, "Waybill is shutting down; send the request again")
