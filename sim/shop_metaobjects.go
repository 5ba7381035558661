package sim

import (
	"cmp"
	"slices"
)

// metaobjectDefinition is a type of metaobject, such as the colours behind the metafield shopify.color-pattern.
type metaobjectDefinition struct {
	record
	Type string

	displayNameKey string
	entries        []*metaobject
}

// metaobject is one entry of a definition. Of its fields, only the one that names it is kept.
type metaobject struct {
	record
	Type, Handle, DisplayName string

	definition *metaobjectDefinition
}

func (q *queryRoot) MetaobjectDefinition(args idArgs) *metaobjectDefinition {
	return find[*metaobjectDefinition](q.shop, args.ID)
}

func (d *metaobjectDefinition) Metaobjects(args pageArgs) (*connection[*metaobject], error) {
	return paginate(d.entries, args)
}

type metaobjectDefinitionInput struct{ Type, DisplayNameKey string }

func (m *mutationRoot) metaobjectDefinitionCreate(args struct{ Definition metaobjectDefinitionInput }) outcome {
	if m.metaobjectTypes[args.Definition.Type] != nil {
		return refused(problem("TAKEN", "Type has already been taken", "definition", "type"))
	}
	d := &metaobjectDefinition{Type: args.Definition.Type, displayNameKey: args.Definition.DisplayNameKey}
	m.register("MetaobjectDefinition", d)
	m.metaobjectTypes[d.Type] = d
	return accepted(d.ID, payload{"metaobjectDefinition": d})
}

type metaobjectInput struct {
	Type, Handle string
	Fields       []struct{ Key, Value string }
}

// metaobjectCreate adds a number to a handle that is taken, so a repeat makes a second entry.
func (m *mutationRoot) metaobjectCreate(args struct{ Metaobject metaobjectInput }) outcome {
	in, d := args.Metaobject, m.metaobjectTypes[args.Metaobject.Type]
	if d == nil {
		return refused(problem("UNDEFINED_OBJECT_TYPE", "No metaobject definition exists for this type", "metaobject", "type"))
	}
	entry := &metaobject{Type: d.Type, definition: d}
	m.register("Metaobject", entry)
	for _, field := range in.Fields {
		if field.Key == d.displayNameKey {
			entry.DisplayName = field.Value
		}
	}
	entry.Handle = handleFor(cmp.Or(in.Handle, entry.DisplayName, d.Type))
	for slices.ContainsFunc(d.entries, func(other *metaobject) bool { return other.Handle == entry.Handle }) {
		entry.Handle += "-" + entry.LegacyResourceID()
	}
	entry.DisplayName = cmp.Or(entry.DisplayName, entry.Handle)
	d.entries = append(d.entries, entry)
	return accepted(entry.ID, payload{"metaobject": entry})
}

// entryOf returns the metaobject with an id, or nil if it is not one that a metafield's definition allows.
func (s *shop) entryOf(d *metafieldDefinition, id string) *metaobject {
	entry := find[*metaobject](s, id)
	if entry == nil || !slices.Contains(d.Validations, validation{"metaobject_definition_id", entry.definition.ID}) {
		return nil
	}
	return entry
}
