package dashboard

import (
	"context"

	"github.com/waybill/waybill/internal/core/outbox"
)

// resourceRef identifies a resource within its target.
type resourceRef struct{ Target, Resource string }

// Link returns the address of the resource's timeline.
func (p resourceRef) Link() string {
	return link("/timeline", "target", p.Target, "resource", p.Resource)
}

// link returns the address of the resource's timeline with one write or event marked, which is then shown however old
// it is.
func (p resourceRef) link(kind string, id int64) string {
	return link("/timeline", "target", p.Target, "resource", p.Resource, kind, id)
}

// resourceOfWrite returns the resource whose timeline shows a write. For a route's write, that is the resource of the
// event. The resource is empty for a write that names none.
func (d *Dashboard) resourceOfWrite(ctx context.Context, w *outbox.Write) (resourceRef, error) {
	e, err := d.Inbox.EventOfWrite(ctx, w.ID)
	if err != nil || e == nil {
		return resourceRef{w.Target, w.Subject}, err
	}
	return resourceRef{e.Target, e.OrderKey}, nil
}
