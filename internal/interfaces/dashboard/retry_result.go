package dashboard

import (
	"context"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
)

// requireQueuedAgain returns a refusal if a retry has left a write as it was before. That happens when its route still
// cannot make a request, as for a payment whose order has not been delivered.
func (d *Dashboard) requireQueuedAgain(ctx context.Context, before *outbox.Write) error {
	after, err := outbox.Load(d.DB.Read(ctx), before.ID)
	if err != nil || !after.State.Dead() || after.Attempts > before.Attempts {
		return err
	}
	return usererr.New(usererr.ErrConflict, "it still cannot be sent: %s", after.Reason)
}
