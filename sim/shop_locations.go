package sim

import (
	"slices"

	"github.com/waybill/waybill/sim/internal/graphql"
)

type location struct {
	record
	Name     string
	Address  locationAddress
	IsActive bool

	isThirdParty bool // whether it belongs to another app's fulfilment service
}

func (l *location) IsFulfillmentService() bool { return l.isThirdParty }

type locationAddress struct{ CountryCode string }

type locationLevelsArgs struct {
	searchArgs
	IncludeInactive bool
}

func (l *location) InventoryLevels(v *view, f *graphql.Field, args locationLevelsArgs) (*connection[*inventoryLevel], error) {
	levels := catalog[*inventoryLevel]{view: v, table: &v.shop.levels, visible: func(level *inventoryLevel) bool {
		return level.Location == l && (level.IsActive || args.IncludeInactive)
	}}
	return levels.list(f, args.searchArgs, "ID")
}

func (s *shop) addLocation(name string, address locationAddress) *location {
	l := &location{Name: name, Address: address, IsActive: true}
	s.register("Location", l)
	s.locations = append(s.locations, l)
	return l
}

func (s *shop) activeLocation(id string) *location {
	if l := find[*location](s, id); l != nil && l.IsActive {
		return l
	}
	return nil
}

type locationInput struct {
	Name    string
	Address locationAddress
}

func (m *mutationRoot) locationAdd(args struct{ Input locationInput }) outcome {
	switch {
	case isBlank(args.Input.Name):
		return refused(problem("BLANK", "Add a location name", "input", "name"))
	case slices.ContainsFunc(m.locations, func(l *location) bool { return l.Name == args.Input.Name }):
		return refused(problem("TAKEN", "You already have a location with this name", "input", "name"))
	}
	l := m.addLocation(args.Input.Name, args.Input.Address)
	return accepted(l.ID, payload{"location": l})
}

type locationArgs struct{ LocationID, DestinationLocationID string }

func (m *mutationRoot) locationActivate(args locationArgs) outcome {
	l := find[*location](m.shop, args.LocationID)
	if l == nil {
		return refused(problem("LOCATION_NOT_FOUND", "Location not found.", "locationId"))
	}
	l.IsActive = true
	return accepted(l.ID, payload{"location": l})
}

func (m *mutationRoot) locationDeactivate(args locationArgs) outcome {
	l, destination := find[*location](m.shop, args.LocationID), m.activeLocation(args.DestinationLocationID)
	if l == nil {
		return refused(problem("LOCATION_NOT_FOUND", "Location not found.", "locationId"))
	}
	fail := func(code, message, field string) outcome {
		return outcome{payload: payload{"location": l}, userErrors: []userError{problem(code, message, field)}}
	}
	stocked := m.stockedLevels(l)
	switch {
	case args.DestinationLocationID == l.ID:
		return fail("DESTINATION_LOCATION_IS_THE_SAME_LOCATION", "The destination must be another location.", "destinationLocationId")
	case args.DestinationLocationID != "" && destination == nil:
		return fail("DESTINATION_LOCATION_NOT_FOUND_OR_INACTIVE", "The destination must be an active location.", "destinationLocationId")
	case !slices.ContainsFunc(m.locations, func(other *location) bool { return other != l && other.IsActive }):
		return fail("CANNOT_DISABLE_ONLINE_ORDER_FULFILLMENT", "At least one location must fulfill online orders.", "locationId")
	case len(stocked) > 0 && destination == nil:
		return fail("HAS_ACTIVE_INVENTORY_ERROR", "The location holds stock, so it needs a destination.", "locationId")
	}
	for _, level := range stocked {
		target := m.levelFor(level.Item, destination)
		m.activate(target)
		for _, name := range storedNames {
			quantity := level.quantity(name)
			m.adjust(target, name, quantity)
			m.adjust(level, name, -quantity)
		}
	}
	l.IsActive = false
	return accepted(l.ID, payload{"location": l})
}

// stockedLevels returns the levels at a location that have something on hand.
func (s *shop) stockedLevels(at *location) []*inventoryLevel {
	return filter(s.levels.rows, func(level *inventoryLevel) bool {
		return level.Location == at && level.quantity(onHand) != 0
	})
}
