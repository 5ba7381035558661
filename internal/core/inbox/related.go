package inbox

import (
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// storeRelated stores an event for each other resource that a new webhook says has changed. Only the routes that
// keep a state for each resource, and read it from the source, get those: to any other they would be the same webhook again.
func (rt *router) storeRelated(tx *db.Tx, webhook *Event) error {
	for i, id := range webhook.Related {
		e := &Event{Target: webhook.Target, Event: route.Event{Via: route.Related}}
		e.Topic, e.EventID, e.Message, e.Identity = webhook.Topic, webhook.EventID, webhook.Message, id
		// The keys of a latest route's writes come from this id, so each event needs its own.
		e.WebhookID = fmt.Sprintf("%d-%s", i+1, webhook.WebhookID)
		deliveries := slicesx.Filter(rt.newDeliveries(e), func(d Delivery) bool { return rt.routeWithID(d.Route).FollowsByFetch() })
		if len(deliveries) == 0 {
			continue
		}
		if err := rt.enqueue(tx, e, deliveries); err != nil {
			return fmt.Errorf("store the event of %s: %w", id.Resource, err)
		}
	}
	return nil
}
