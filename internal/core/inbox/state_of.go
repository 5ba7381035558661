package inbox

import (
	"context"

	"github.com/waybill/waybill/internal/core/route"
)

// StateOf returns where a route stands with a resource. It is the zero State if the route has not considered it.
func (in *Inbox) StateOf(ctx context.Context, routeName, resource string) (route.State, error) {
	r, _, err := in.routeNamed(routeName)
	if err != nil {
		return route.State{}, err
	}
	return loadState(in.db.Read(ctx), stateKey{r.ID, resource})
}
