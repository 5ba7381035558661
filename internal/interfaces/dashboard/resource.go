package dashboard

import (
	"context"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
)

// resourceRef identifies a resource within its target.
type resourceRef struct{ Target, Resource string }

// Link returns the address of the resource's timeline.
func (at resourceRef) Link() string {
	return link("/timeline", "target", at.Target, "resource", at.Resource)
}

// linkMarking returns the address of the resource's timeline with one write or event marked, which is then shown however
// old it is.
func (at resourceRef) linkMarking(kind string, id int64) string {
	return link("/timeline", "target", at.Target, "resource", at.Resource, kind, id)
}

// resourceOf returns the resource whose timeline shows a write. e is the event that a route made the write from, or nil.
// The resource is empty for a write that names none.
func resourceOf(w *outbox.Write, e *inbox.Event) resourceRef {
	if e == nil {
		return resourceRef{w.Target, w.Subject}
	}
	return resourceRef{e.Target, e.OrderKey}
}

// resourceOfWrite is resourceOf for a write whose event has not been loaded.
func (d *Dashboard) resourceOfWrite(ctx context.Context, w *outbox.Write) (resourceRef, error) {
	e, err := d.Inbox.EventOfWrite(ctx, w.ID)
	return resourceOf(w, e), err
}
