package inbox

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
)

// NewestBodies returns the bodies of up to limit of the newest events about a resource itself, newest first.
// It leaves out the events of the resource's parts, such as an order's refunds, and those that have been erased.
func (in *Inbox) NewestBodies(ctx context.Context, sourceName, resource string, limit int) ([][]byte, error) {
	bodies, err := db.Column[[]byte](in.db.Read(ctx).Query(`
		SELECT p.body FROM events e JOIN payloads p ON p.event_id = e.id
		WHERE e.order_key = $2 AND e.resource = $2 AND e.target || '' = $1 ORDER BY e.id DESC LIMIT $3`, sourceName, resource, limit))
	if err != nil {
		return nil, fmt.Errorf("read the events of %s: %w", resource, err)
	}
	return bodies, nil
}
