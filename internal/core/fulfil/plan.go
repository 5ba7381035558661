package fulfil

import (
	"cmp"
	"fmt"
	"slices"
)

// Facts is all that a decision rests on.
type Facts struct {
	Shipment
	Order *Order
	// LocationID is the shipment's location, or "" if it names none.
	LocationID string
	// Own holds the order's fulfilments that already belong to this shipment. Of the other live ones, Unreserved
	// belong to no shipment, and OfOthers to another shipment. Each list has the oldest first.
	Own, Unreserved, OfOthers []Fulfilment
	// HasUnknownFulfilment means that a write of this shipment is done, and which fulfilment it made is not known.
	HasUnknownFulfilment bool
}

// DecisionKind is what is to be done next about a shipment.
type DecisionKind string

// The kinds of decision.
const (
	Shipped DecisionKind = "shipped" // its own fulfilments hold all of its lines
	Adopt   DecisionKind = "adopt"   // take Fulfilment as its own, and plan again
	Wait    DecisionKind = "wait"    // the shop is not ready, for Reason
	Move    DecisionKind = "move"    // move Portions to its location, and plan again
	Create  DecisionKind = "create"  // fulfil Portions, and plan again
)

// Decision is the result of Plan.
type Decision struct {
	Kind       DecisionKind
	Fulfilment Fulfilment
	Portions   []Portion
	Reason     string
	// Doubt, on a Create, says why a person must decide whether the write is needed.
	Doubt string
}

// Plan returns the next thing to do for a shipment. It ships nothing until it could ship all, so that a bad line leaves the order untouched.
// An error means that the shipment cannot be fulfilled, and names the line.
func Plan(f Facts) (Decision, error) {
	wanted := newNeed(f.Order, f.Lines)
	for _, own := range f.Own {
		wanted, _ = wanted.subtract(own)
	}
	if len(wanted.lines) == 0 {
		return Decision{Kind: Shipped}, nil
	}
	adopted, err := f.findAdoptable(wanted)
	if err != nil {
		return Decision{}, err
	}
	if adopted != nil {
		return Decision{Kind: Adopt, Fulfilment: *adopted}, nil
	}
	if f.Order.IsCancelled {
		return Decision{}, fmt.Errorf("the order is cancelled, so %s cannot be fulfilled", wanted.lines[0])
	}

	lookAlike := f.findLookAlike(wanted)
	if err := wanted.checkRemaining(); err != nil {
		switch {
		case lookAlike == nil:
			return Decision{}, err
		case len(f.Numbers) == 0: // Nothing else can be this shipment.
			return Decision{Kind: Adopt, Fulfilment: *lookAlike}, nil
		}
		return Decision{}, fmt.Errorf("%w; %s has the same lines, and if it is this shipment, resolve this as applied with that id", err, lookAlike.ID)
	}
	decision := f.allocate(wanted)
	if decision.Kind == Create {
		decision.Doubt = cmp.Or(f.doubt(wanted), f.doubt(needOf(f.Order, decision.Portions)))
	}
	return decision, nil
}

// doubt says why some lines may have been fulfilled for this shipment already, or returns "".
func (f Facts) doubt(lines need) string {
	if lookAlike := f.findLookAlike(lines); lookAlike != nil {
		return fmt.Sprintf("it was not sent, since %s has the same lines, and no tracking number tells whether that is this shipment", lookAlike.ID)
	}
	for _, other := range f.OfOthers {
		if f.sharesNumberWith(other.Tracking) && lines.equals(other) {
			return fmt.Sprintf("it was not sent, since %s has the same lines and tracking number; the warehouse may have given one shipment two ids", other.ID)
		}
	}
	return ""
}

// findAdoptable returns a fulfilment that is surely part of the shipment, such as a fulfilment that a person entered with the shipment's tracking number.
func (f Facts) findAdoptable(wanted need) (*Fulfilment, error) {
	for _, candidate := range f.Unreserved {
		if !f.sharesNumberWith(candidate.Tracking) {
			continue
		}
		rest, fits := wanted.subtract(candidate)
		if fits {
			return &candidate, nil
		}
		if rest.total() < wanted.total() {
			return nil, fmt.Errorf("%s has this tracking number and some of these lines, but more than was shipped; "+
				"if it covers this shipment, resolve this as applied", candidate.ID)
		}
	}
	if !f.HasUnknownFulfilment {
		return nil, nil
	}
	for _, candidate := range slices.Backward(f.Unreserved) {
		if _, fits := wanted.subtract(candidate); fits && f.mayBe(candidate.Tracking) {
			return &candidate, nil
		}
	}
	return nil, fmt.Errorf("a write of it is done, but no fulfilment has %s; enter it in the shop and retry, or resolve this as applied", wanted.lines[0])
}

// findLookAlike returns a fulfilment that has exactly the wanted lines, and whose tracking does not rule it out, or nil.
func (f Facts) findLookAlike(wanted need) *Fulfilment {
	for _, candidate := range f.Unreserved {
		if wanted.equals(candidate) && f.mayBe(candidate.Tracking) {
			return &candidate
		}
	}
	return nil
}

// allocate chooses the portions to ship, and returns what to do about those of the first location.
func (f Facts) allocate(wanted need) Decision {
	location := cmp.Or(f.LocationID, f.locationThatHasAll(wanted))
	rank := func(p Portion) (rank int) {
		if p.LocationID != location {
			rank += 2
		}
		if p.Obstacle != "" {
			rank++
		}
		return rank
	}
	portions, rest := wanted.takeFrom(slices.SortedStableFunc(slices.Values(f.Order.Portions), func(a, b Portion) int { return rank(a) - rank(b) }))
	if len(rest.lines) > 0 {
		return Decision{Kind: Wait, Reason: fmt.Sprintf("no fulfilment order shows %s; the shop may not have made it yet, or the app may lack its scope", rest.lines[0])}
	}
	for _, p := range portions {
		if p.Obstacle != "" {
			return Decision{Kind: Wait, Reason: fmt.Sprintf("the fulfilment order of the SKU '%s' is %s", f.Order.line(p.LineItemID).SKU, p.Obstacle)}
		}
	}
	if i := slices.IndexFunc(portions, func(p Portion) bool { return p.LocationID != location }); i >= 0 && f.LocationID != "" {
		elsewhere := portions[i].FulfilmentOrderID
		return Decision{Kind: Move, Portions: slices.DeleteFunc(portions, func(p Portion) bool { return p.FulfilmentOrderID != elsewhere })}
	}
	first := portions[0].LocationID
	return Decision{Kind: Create, Portions: slices.DeleteFunc(portions, func(p Portion) bool { return p.LocationID != first })}
}

// locationThatHasAll returns the first location that is ready to ship all that is wanted, or "". One shipment most likely left one place.
func (f Facts) locationThatHasAll(wanted need) string {
	for _, candidate := range f.Order.Portions {
		there := slices.DeleteFunc(slices.Clone(f.Order.Portions), func(p Portion) bool { return p.LocationID != candidate.LocationID || p.Obstacle != "" })
		if _, rest := wanted.takeFrom(there); len(rest.lines) == 0 {
			return candidate.LocationID
		}
	}
	return ""
}
