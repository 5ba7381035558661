package sim

import (
	"slices"

	"github.com/waybill/waybill/sim/internal/graphql"
)

const idType = "id"

var errNoIDDefinition = graphql.Errorf("NOT_FOUND", "Metafield definition of type 'id' is required when using custom ids.")

type metafieldDefinition struct {
	record
	metafieldName
	Name, OwnerType string
	Type            struct{ Name string }
	Validations     []validation

	holders    map[string]metafieldOwner // by value; nil unless the type is id, whose values are unique
	categories []string                  // the codes of the only categories whose products may have it; nil for any
}

type validation struct{ Name, Value string }

// allowsCategory reports whether a product of a category, which may be nil, can have the metafield.
func (d *metafieldDefinition) allowsCategory(category *taxonomyCategory) bool {
	return d.categories == nil || category != nil && slices.Contains(d.categories, category.code)
}

// ownerTypeOf needs only the owner's type, so it takes a nil pointer too.
func ownerTypeOf(owner metafieldOwner) string {
	switch owner.(type) {
	case *customer:
		return "CUSTOMER"
	case *draftOrder:
		return "DRAFTORDER"
	case *order:
		return "ORDER"
	case *product:
		return "PRODUCT"
	default:
		return "PRODUCTVARIANT"
	}
}

func (s *shop) definition(ownerType string, name metafieldName) *metafieldDefinition {
	name = name.resolved()
	for _, d := range s.definitions {
		if d.OwnerType == ownerType && d.metafieldName == name {
			return d
		}
	}
	return nil
}

// holders returns the owner of each value of a unique metafield, or nil if it is not unique.
func (s *shop) holders(like metafieldOwner, name metafieldName) map[string]metafieldOwner {
	if d := s.definition(ownerTypeOf(like), name); d != nil {
		return d.holders
	}
	return nil
}

// customID names a record by the value of a metafield of type id.
type customID struct {
	metafieldName
	Value string
}

func findByCustomID[T metafieldOwner](s *shop, id customID) (found T, err error) {
	holders := s.holders(found, id.metafieldName)
	if holders == nil {
		return found, errNoIDDefinition
	}
	found, _ = holders[id.Value].(T)
	return found, nil
}

// repeatedIn reports whether a list has the id. As in real shops, an entry with a type is no match.
func (id customID) repeatedIn(entries []metafieldInput) bool {
	return slices.ContainsFunc(entries, func(in metafieldInput) bool {
		return in.resolved() == id.resolved() && in.Value == id.Value && in.Type == ""
	})
}

type definitionsArgs struct {
	pageArgs
	metafieldName
	OwnerType string
}

func (q *queryRoot) MetafieldDefinitions(args definitionsArgs) (*connection[*metafieldDefinition], error) {
	return byRank(q.shop.definitions, func(d *metafieldDefinition) bool {
		return d.OwnerType == args.OwnerType &&
			(args.Namespace == "" || d.Namespace == args.resolved().Namespace) && (args.Key == "" || d.Key == args.Key)
	}).page(args.pageArgs)
}

type definitionInput struct {
	metafieldName
	Name, OwnerType, Type string
	Validations           []validation
	Constraints           struct{ Values []string }
}

func (m *mutationRoot) metafieldDefinitionCreate(args struct{ Definition definitionInput }) outcome {
	in := args.Definition
	switch {
	case isBlank(in.Key):
		return refused(problem("BLANK", "Key can't be blank", "definition", "key"))
	case isBlank(in.Name):
		return refused(problem("BLANK", "Name can't be blank", "definition", "name"))
	case isBlank(in.Type):
		return refused(problem("BLANK", "Type can't be blank", "definition", "type"))
	case m.definition(in.OwnerType, in.metafieldName) != nil:
		return refused(problem("TAKEN", "Key is in use for this owner type and namespace.", "definition", "key"))
	}
	d := &metafieldDefinition{metafieldName: in.resolved(), Name: in.Name, OwnerType: in.OwnerType, Validations: in.Validations, categories: in.Constraints.Values}
	if d.Type.Name = in.Type; in.Type == idType && !m.indexHolders(d) {
		return refused(problem("INVALID", "The existing values are not unique.", "definition"))
	}
	m.register("MetafieldDefinition", d)
	m.definitions = append(m.definitions, d)
	return accepted(d.ID, payload{"createdDefinition": d})
}

// indexHolders takes in the values written before a definition, and reports whether they are unique.
func (s *shop) indexHolders(d *metafieldDefinition) bool {
	d.holders = map[string]metafieldOwner{}
	for _, n := range s.nodes {
		if f, ok := n.(*metafield); ok && f.metafieldName == d.metafieldName && ownerTypeOf(f.Owner) == d.OwnerType {
			if d.holders[f.Value] != nil {
				return false
			}
			d.holders[f.Value] = f.Owner
		}
	}
	return true
}
