package sim

import (
	"strings"
	"time"
)

// identifier is one way to name a customer or an order.
type identifier struct {
	ID, EmailAddress string
	CustomID         *customID
}

type identifierArgs struct{ Identifier identifier }

func (q *queryRoot) CustomerByIdentifier(args identifierArgs) (*customer, error) {
	if address := args.Identifier.EmailAddress; address != "" {
		return q.shop.emails[strings.ToLower(address)], nil
	}
	return lookUp[*customer](q.view, args.Identifier)
}

func (q *queryRoot) OrderByIdentifier(args identifierArgs) (*order, error) {
	return lookUp[*order](q.view, args.Identifier)
}

func (q *queryRoot) ProductByIdentifier(args struct{ Identifier productIdentifier }) (*product, error) {
	if id := args.Identifier.CustomID; id != nil {
		return lookUp[*product](q.view, identifier{CustomID: id})
	}
	return q.shop.identify(args.Identifier)
}

// lookUp returns the record with an id or a custom id, if the view can see it yet.
func lookUp[T interface {
	comparable
	node
	metafieldOwner
}](v *view, by identifier) (none T, err error) {
	if by.CustomID == nil {
		return findVisible[T](v, by.ID), nil
	}
	found, err := findByCustomID[T](v.shop, *by.CustomID)
	if found == none {
		return none, err
	}
	if v.shop.quirks.CustomIDsLag && !v.merchant && found.base().updatedAsOf(time.Now().Add(-v.shop.searchLag)).IsZero() {
		return none, nil
	}
	return findVisible[T](v, found.base().ID), nil
}

// withoutTakenIDs returns the metafields that a new record is to be given.
func (s *shop) withoutTakenIDs(like metafieldOwner, entries []metafieldInput) []metafieldInput {
	if !s.quirks.DropTakenCustomIDs {
		return entries
	}
	return filter(entries, func(in metafieldInput) bool { return s.holders(like, in.metafieldName)[in.Value] == nil })
}
