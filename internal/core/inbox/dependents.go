package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
)

// Dependencies is how a route's write is tied to other work.
type Dependencies struct {
	// IsFollowUp means that the write's route comes after another.
	IsFollowUp bool
	// FollowUps names the routes that send nothing for the write's resource until the write is done.
	FollowUps []string
	// Waiting has the topic of each event that those routes are already holding back.
	Waiting []string
	// HasSteps means that the write is one of the steps of a flow, which goes no further without it.
	HasSteps bool
	// NeedsID means that a follow-up or a later step uses the id of the record that the write makes.
	NeedsID bool
	// Parent is what the write itself is waiting for, or nil.
	Parent *AwaitedParent
}

// AwaitedParent is a resource that a follow-up cannot be sent without. Adopting it lets the follow-up go.
type AwaitedParent struct {
	Route, Destination, Resource string
}

// DependenciesOf returns the dependencies of a write that is not done. It returns the zero value if no route in the config made the write.
func (in *Inbox) DependenciesOf(ctx context.Context, writeID int64) (d Dependencies, err error) {
	reader := in.db.Read(ctx)
	makers, err := makersOfWrites(reader, writeID)
	maker, isRouted := makers[writeID]
	r := in.byID.Get(maker.Route)
	if err != nil || !isRouted || r == nil {
		return d, err
	}
	d.IsFollowUp = r.ParentRoute != nil
	if d.IsFollowUp && maker.unrendered && maker.awaits != "" {
		d.Parent = &AwaitedParent{Route: r.ParentRoute.Name, Destination: r.ParentRoute.To, Resource: maker.awaits}
	}
	if r.Flow != nil {
		step, err := db.Column[string](reader.Query(`SELECT step FROM step_writes WHERE write_id = $1`, writeID))
		if err != nil {
			return d, fmt.Errorf("find the step of write %d: %w", writeID, err)
		}
		d.HasSteps, d.NeedsID = len(step) > 0 && len(r.Steps) > 1, slices.ContainsFunc(step, r.Flow.UsesResultOf)
	}
	err = in.addFollowUps(reader, &d, r, maker.eventID)
	return d, err
}

// addFollowUps adds the routes that come after r, unless the destination already has the event's resource.
func (in *Inbox) addFollowUps(reader db.Reader, d *Dependencies, r *route.Route, eventID int64) error {
	var resource string
	if err := reader.Query(`SELECT resource FROM events WHERE id = $1`, eventID).Scan(&resource); err != nil {
		return fmt.Errorf("read event %d: %w", eventID, err)
	}
	state, err := loadState(reader, stateKey{r.ID, resource})
	rt := in.routers.Get(r.From)
	if err != nil || state.Arrived || rt == nil {
		return err
	}
	waiting, err := db.All(reader.Query(selectDeliveries+`WHERE awaits = $1 AND awaits <> '' ORDER BY event_id`, resource), (*Delivery).columns)
	if err != nil {
		return fmt.Errorf("find the follow-ups that wait: %w", err)
	}
	for _, followUp := range rt.routes {
		if followUp.ParentRoute == nil || followUp.ParentRoute.ID != r.ID {
			continue
		}
		d.FollowUps = append(d.FollowUps, followUp.Name)
		d.NeedsID = d.NeedsID || r.Flow == nil && followUp.UsesParent()
		for _, delivery := range waiting {
			if delivery.Route == followUp.ID && delivery.Result != Skipped {
				d.Waiting = append(d.Waiting, delivery.Topic)
			}
		}
	}
	return nil
}
