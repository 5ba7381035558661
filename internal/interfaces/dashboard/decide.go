package dashboard

import (
	"context"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	maxNote    = 1000
	maxFoundID = 255
)

var errLongID = usererr.New(usererr.ErrInvalid, "keep the id to %d characters", maxFoundID)

// attribution returns who sent a form, with their note and the time up to which they had seen the writes.
func (v *pageRequest) attribution() outbox.Attribution {
	return outbox.Attribution{Actor: v.actor(), Note: english.Shorten(maxNote, strings.TrimSpace(v.PostFormValue("note"))), AsOf: time.UnixMicro(v.number("seen"))}
}

// decide applies the form to one write. body is nil unless it was edited.
func (d *Dashboard) decide(v *pageRequest, w *outbox.Write, body []byte) (err error) {
	who := v.attribution()
	foundID := strings.TrimSpace(v.PostFormValue("id"))
	if len(foundID) > maxFoundID {
		return errLongID
	}
	switch v.PathValue("verb") {
	case "resolve":
		err = d.resolve(v.Context(), w, who, v.PostFormValue("applied"), foundID)
	case giveID:
		err = d.giveParentID(v.Context(), w, who, foundID)
	case "cancel":
		_, err = d.Outbox.Cancel(v.Context(), w.ID, who)
	default:
		retry := outbox.Retry{Attribution: who, Body: body, Force: v.PostForm.Has("force")}
		err = d.Inbox.Retry(v.Context(), w.ID, retry, body == nil && v.PostForm.Has("render"))
		if err == nil {
			err = d.requireQueuedAgain(v.Context(), w)
		}
	}
	return err
}

// resolve records a person's answer. It refuses "it took effect" without an id if that would leave other writes unable to go.
func (d *Dashboard) resolve(ctx context.Context, w *outbox.Write, who outbox.Attribution, answer, foundID string) error {
	found := outbox.Resolution{Attribution: who}
	switch answer {
	case "yes":
		found.Applied, found.FoundID = true, foundID
	case "no":
	default:
		return usererr.New(usererr.ErrInvalid, "say whether it took effect")
	}
	dependencies, err := d.Inbox.DependenciesOf(ctx, w.ID)
	if err != nil {
		return err
	}
	if found.Applied && foundID == "" && dependencies.NeedsID {
		return usererr.New(usererr.ErrInvalid, "give the id that the record has in %s, because what follows this write cannot be sent without it", w.Target)
	}
	_, err = d.Outbox.Resolve(ctx, w.ID, found)
	return err
}

// giveParentID adopts the record that a follow-up belongs to, under the id that a person found. The follow-up then goes by itself.
func (d *Dashboard) giveParentID(ctx context.Context, w *outbox.Write, who outbox.Attribution, foundID string) error {
	dependencies, err := d.Inbox.DependenciesOf(ctx, w.ID)
	parent := dependencies.Parent
	switch {
	case err != nil:
		return err
	case parent == nil:
		return usererr.New(usererr.ErrConflict, "write %d is no longer waiting for an id, so nothing was done", w.ID)
	case foundID == "":
		return usererr.New(usererr.ErrInvalid, "give the id that the record has in %s", parent.Destination)
	}
	adopted, err := d.Inbox.Adopt(ctx, parent.Route, []inbox.Adoption{{ID: parent.Resource, Resource: parent.Resource, FoundID: foundID, Actor: who.Actor}})
	if err != nil {
		return err
	}
	if reason, isRefused := adopted.Refused[parent.Resource]; isRefused {
		return usererr.New(usererr.ErrConflict, "the id was not taken for the route %s: %s", parent.Route, reason)
	}
	return d.Outbox.Record(ctx, w.ID, who, "give the id of its parent")
}

// requireQueuedAgain returns a refusal if a retry has left a write as it was before. That happens when its route still
// cannot make a request, as for a payment whose order has not been delivered.
func (d *Dashboard) requireQueuedAgain(ctx context.Context, before *outbox.Write) error {
	after, err := outbox.Load(d.DB.Read(ctx), before.ID)
	if err != nil || !after.State.Dead() || after.Attempts > before.Attempts {
		return err
	}
	return usererr.New(usererr.ErrConflict, "it still cannot be sent: %s", after.Reason)
}
