package target

import (
	"context"
	"errors"
	"net/http"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
)

// Sender sends a target's requests under one version of its settings.
type Sender struct {
	target   *Target
	settings Settings
	client   *httpClient
	probe    provider.Plan
}

func (t *Target) newSender(settings Settings) (*Sender, error) {
	if settings.Credentials == nil {
		settings.Credentials = fixedCredentials{}
	}
	probe, err := planProbe(&settings)
	if err != nil {
		return nil, err
	}
	return &Sender{target: t, settings: settings, client: newHTTPClient(settings, t.dialUnderLease), probe: probe}, nil
}

func (s *Sender) laneSettings() lane.Settings {
	return lane.Settings{Concurrency: s.settings.Concurrency, Limits: s.settings.Limits, Probe: s.probe.Demand}
}

// isOutdated reports whether the target has newer settings. A refusal of the old credentials says nothing of the new ones.
func (s *Sender) isOutdated() bool { return s != s.target.sender.Load() }

// AwaitTurn returns once the lane has admitted a ticket and there is a token. So a write waits for a token
// while it is still queued, and neither a failure nor a crash meanwhile can cost it an attempt or leave it in doubt.
//
// On error the ticket has been given back, and if ctx has not ended the request may join the lane again.
func (t *Target) AwaitTurn(ctx context.Context, ticket *lane.Ticket) (*Sender, error) {
	if err := t.Lane.Wait(ctx, ticket); err != nil {
		return nil, err
	}
	return t.awaitToken(ctx, ticket)
}

// TryTurn joins the lane, and returns a sender if the lane and a token are ready now. Otherwise it gives the ticket back, and returns nil.
func (t *Target) TryTurn(ticket *lane.Ticket) *Sender {
	if !t.Lane.TryAdmit(ticket) {
		return nil
	}
	// An ended context also keeps awaitToken from pausing the target, which would use the database while the caller holds a lock.
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	s, err := t.awaitToken(noWait, ticket)
	if err != nil {
		return nil
	}
	return s
}

// awaitToken takes an admitted ticket. To the lane, a token endpoint that fails is an outage like any other.
func (t *Target) awaitToken(ctx context.Context, ticket *lane.Ticket) (*Sender, error) {
	s := t.sender.Load()
	err := t.registry.awaitLease(ctx)
	if err == nil {
		err = s.settings.Credentials.Ready(ctx)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil, s.isOutdated():
		t.Lane.Withdraw(ticket)
	case errors.Is(err, ErrCredentials):
		t.pauseAfterRefusal(provider.ClipReason(err.Error()), "")
		t.Lane.Withdraw(ticket)
	default:
		t.settle(ticket, lane.Failed, provider.Outcome{Reason: provider.ClipReason(err.Error())})
	}
	return s, err
}

// Send sends a plan once under an admitted ticket, and tells the lane how that went.
// The description, such as "write 7", goes into the reason if the reply pauses the target.
func (s *Sender) Send(ctx context.Context, ticket *lane.Ticket, plan provider.Plan, description string) provider.Outcome {
	outcome, token := s.exchange(ctx, plan)
	getsNewToken := s.reportToken(token, outcome) || s.isOutdated()
	if getsNewToken && outcome.Verdict == provider.Refused && outcome.Response.Status == http.StatusUnauthorized {
		// A broad reply rule, such as one for any error, must not make a dead letter of an expired token.
		outcome.Verdict = provider.Barred
	}
	signal := lane.Answered
	switch outcome.Verdict {
	case provider.Refused:
		if outcome.Response.Status == 0 { // It was never sent, so it says nothing of the target's health.
			signal = lane.Abandoned
		}
	case provider.Unknown, provider.Unsent:
		signal = lane.Failed
		if ctx.Err() != nil {
			signal = lane.Abandoned
		}
	case provider.Throttled:
		signal = lane.Throttled
	case provider.Barred:
		if getsNewToken {
			outcome.Reason += "; it goes again with a new token"
		} else {
			// The pause must come before the ticket is settled, or the lane would admit another request.
			s.target.pauseAfterRefusal(description+" got "+outcome.Reason, outcome.RequestID)
		}
	}
	s.target.settle(ticket, signal, outcome)
	return outcome
}

// exchange sends a plan once, with the current token, and has the provider judge what came back.
func (s *Sender) exchange(ctx context.Context, plan provider.Plan) (outcome provider.Outcome, token string) {
	leaving, err := s.withBodySecret(plan)
	if err != nil {
		return provider.Outcome{Verdict: provider.Refused, Reason: "it was not sent: " + err.Error()}, ""
	}
	authorization := http.Header{}
	token = s.settings.Credentials.Attach(authorization)
	reply, err := s.client.send(ctx, leaving, authorization)
	switch {
	case errors.Is(err, errUnsent):
		outcome = provider.Outcome{Verdict: provider.Unsent, Reason: err.Error()}
	case err != nil:
		outcome = provider.Outcome{Verdict: provider.Unknown, Reason: err.Error()}
	default:
		outcome = s.settings.Provider.Judge(plan, reply)
	}
	outcome.Reason = provider.ClipReason(s.client.secrets.current().inErrors.Replace(outcome.Reason))
	return outcome, token
}

// withBodySecret returns a copy of a plan for the wire alone. It fails only for a plan that was made under other settings.
func (s *Sender) withBodySecret(plan provider.Plan) (_ provider.Plan, err error) {
	if s.settings.BodySecret != nil {
		plan.Request.Body, err = s.settings.BodySecret.putIn(plan.Request.Body)
	}
	return plan, err
}

// reportToken tells the credentials how a token fared, and returns whether the request should go again with a new one.
func (s *Sender) reportToken(token string, outcome provider.Outcome) (getsNewToken bool) {
	switch outcome.Response.Status {
	case 0:
	case http.StatusUnauthorized:
		return s.settings.Credentials.Refused(token)
	default:
		s.settings.Credentials.Accepted(token)
	}
	return false
}

// settle gives a ticket back to the lane with what its request showed, and logs or stores what that changed.
func (t *Target) settle(ticket *lane.Ticket, signal lane.Signal, outcome provider.Outcome) {
	change := t.Lane.Settle(ticket, lane.Result{
		Signal: signal, Reason: outcome.Reason, Wait: outcome.Wait, Quota: outcome.Quota, Reading: outcome.Reading,
	})
	t.registry.Observe(Exchange{Target: t.Name, Fence: t.fence, Outcome: outcome, Change: change})
	switch {
	case change.WentDown:
		t.Log.Error("target is down; holding its queue", "reason", outcome.Reason, "request_id", outcome.RequestID)
	case change.CameUp:
		t.Log.Info("target is up again")
	case change.Hold != nil:
		t.Log.Warn("target asked for a wait", "reason", outcome.Reason, "quota", change.Hold.Quota, "until", change.Hold.Until)
		if err := t.saveHold(*change.Hold); err != nil {
			t.Log.Error("could not store a wait, so a restart would forget it", "error", err)
		}
	}
}
