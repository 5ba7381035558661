package dashboard

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/usererr"
)

// advice is what to do about a dead letter.
type advice struct {
	outbox.Risk
	inbox.Dependencies
	// ResolvedBy is who said that an attempt with an unknown outcome did not take effect, if anyone has.
	ResolvedBy string
	Next       string
	Verb       string // the action that Next leads to; empty if that is to wait
	Routed     bool   // a route made it, and can make it again
	Removed    bool   // its target has left the config
}

// advise returns what to do about a dead letter. For any other write it gives only the dependencies.
func (d *Dashboard) advise(ctx context.Context, w *outbox.Write) (a advice, err error) {
	a.Dependencies, err = d.Inbox.DependenciesOf(ctx, w.ID)
	if err != nil || !w.State.Dead() {
		return a, err
	}
	a.ResolvedBy, err = d.whoSaidNotApplied(ctx, w)
	if err != nil {
		return a, err
	}
	a.Routed = isRouted(w)
	a.Risk, err = d.Outbox.Risk(ctx, w)
	if errors.Is(err, usererr.ErrNotFound) {
		a.Removed = true
	} else if err != nil {
		return a, err
	}
	attempts, err := d.Outbox.Attempts(ctx, w.ID)
	var last outbox.Attempt
	if len(attempts) > 0 {
		last = attempts[len(attempts)-1]
	}
	a.Verb, a.Next = a.next(w, last)
	return a, err
}

// whoSaidNotApplied returns the last person to resolve a write as not applied, or nothing if nobody has.
func (d *Dashboard) whoSaidNotApplied(ctx context.Context, w *outbox.Write) (string, error) {
	actions, err := d.Reports.Actions(ctx, w.ID, fullHistory)
	for _, action := range actions {
		if action.Action == "resolve as not applied" {
			return action.Actor, nil
		}
	}
	return "", err
}

func (a advice) next(w *outbox.Write, last outbox.Attempt) (verb, next string) {
	switch {
	case a.Removed:
		return "cancel", "The target has left the config. Put it back to retry, or cancel."
	case a.Parent != nil:
		return giveID, "Nothing was sent. If " + a.Parent.Destination + " has the record that this belongs to, give its id. Otherwise deal with that record's write first."
	case a.Unrendered:
		return "retry", "Its route could not make a request, so nothing was sent. Mend the route or what it waits for, then retry."
	case a.OnlyChecksJob && w.Job.State == outbox.JobRunning:
		return "retry", w.Target + " accepted it, and its job may still be running. A retry sends nothing, and only checks the job again."
	case a.OnlyChecksJob:
		return "resolve", w.Target + " accepted it, but cannot say how its job ended. Look there to see whether it took effect, then resolve it."
	case a.Twice && !a.MayLandUntil.IsZero():
		return "", "It may still take effect until " + outbox.Deadline(a.MayLandUntil) + ". Look in " + w.Target + " after that, then resolve it."
	case w.State == outbox.InDoubt && w.Job != nil && w.Job.State == outbox.JobFailed:
		return "resolve", "Its job failed, but some or all of the change may have been made. Look in " + w.Target +
			", then resolve it. If only a part is there, finish it by hand and say that it took effect."
	case a.Twice:
		return "resolve", "Look in " + w.Target + " to see whether it took effect, then resolve it. If it did not, it can then be retried."
	case a.LaterWriteID != 0:
		return "cancel", "A later write to the same resource has gone ahead, and a retry could undo it. Cancel, unless this one should win."
	case w.State == outbox.InDoubt:
		return "retry", "It may have taken effect, but it is safe to send again as it is. Retry once " + w.Target + " is answering."
	case a.ResolvedBy != "" && (last.Verdict != provider.Refused || last.Check):
		return "retry", a.ResolvedBy + " said that it did not take effect, which Waybill cannot check. Retry if that is right; if it is wrong, a retry does it twice."
	case w.Job != nil && w.Job.State == outbox.JobFailed:
		return "retry", w.Target + " accepted it, but its job failed, so nothing took effect. Mend the cause there and retry, or correct the request."
	case last.Status == http.StatusForbidden || strings.Contains(w.Reason, "ACCESS_DENIED"):
		return "retry", "The credentials lack a permission. Grant it, then retry."
	case last.Verdict == provider.Refused || last.Verdict == provider.Conflict:
		return "edit", "It was refused, and nothing took effect. Correct the request, or mend the cause in " + w.Target + " and retry."
	}
	return "retry", "Nothing took effect, so it is safe to retry once " + w.Target + " is taking writes."
}
