package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// An entry is a metaobject that a metafield can refer to, such as one colour of shopify.color-pattern. Shopify's
// exports name an entry by its handle, people by its display name, and the API by its id.

const (
	entryType = "metaobject_reference"
	// maxEntries bounds the entries of one metafield that are held in memory.
	maxEntries = 10_000

	validationsQuery = `query($owner: MetafieldOwnerType!, $namespace: String!, $key: String!) {
		metafieldDefinitions(first: 1, ownerType: $owner, namespace: $namespace, key: $key) { nodes { validations { name value } } } }`
	entriesQuery = `query($id: ID!, $after: String) {
		metaobjectDefinition(id: $id) { metaobjects(first: 250, after: $after) { nodes { id handle displayName } ` + shopify.PageFields + ` } } }`
)

var (
	errTooManyEntries = fmt.Errorf("it has over %d entries, which is more than a sync looks through", maxEntries)
	errNoCategory     = errors.New("the product has no category, which Shopify's own metafields need; give it one")
)

type entry struct{ id, handle, name string }

// entryList holds the entries that one metafield can refer to.
type entryList struct {
	byIDOrHandle map[string]entry
	byName       map[string][]entry // by folded name
	unavailable  error              // why the entries could not be read, if they could not
}

func newEntryList() *entryList {
	return &entryList{byIDOrHandle: map[string]entry{}, byName: map[string][]entry{}}
}

func (l *entryList) add(e entry) {
	l.byIDOrHandle[e.id], l.byIDOrHandle[e.handle] = e, e
	l.byName[fold(e.name)] = append(l.byName[fold(e.name)], e)
}

// find returns the entry that a file's text names. An id or a handle wins over a name, and among names the values that
// an option has already win over the other entries.
func (l *entryList) find(text string, own option) (valueDetail, error) {
	e, isExact := l.byIDOrHandle[text]
	if value, isOwn := own.valueCalled(text); isOwn && !isExact {
		return value, nil
	}
	switch named := l.byName[fold(text)]; {
	case l.unavailable != nil:
		return valueDetail{}, l.unavailable
	case isExact:
	case len(named) > 1:
		return valueDetail{}, fmt.Errorf("the shop has %d entries named %q; write the handle of one, such as %s", len(named), named[0].name, named[0].handle)
	case len(named) == 1:
		e = named[0]
	default:
		e = l.byIDOrHandle[asHandle(text)]
	}
	if e.id == "" {
		return valueDetail{}, fmt.Errorf("the shop has no entry %q; add it under Content, Metaobjects in Shopify's admin", english.Clip(text, 60))
	}
	return valueDetail{Name: e.name, Entry: e.id}, nil
}

// valueCalled returns the linked value that a text names, as far as that can be told without the list of entries.
func (o option) valueCalled(text string) (valueDetail, bool) {
	if o.Metafield == "" {
		return valueDetail{}, false
	}
	if value, found := o.find(func(v valueDetail) bool { return v.Name == text || v.Entry == text }); found {
		return value, true
	}
	return o.find(func(v valueDetail) bool { return fold(v.Name) == fold(text) || asHandle(v.Name) == text })
}

// entriesOf returns a metafield's entries, and reads them from the shop the first time that an iteration needs them.
func (j *job) entriesOf(ctx context.Context, owner string, m metafield) (*entryList, error) {
	key := definitionKey(owner, m)
	if j.entryLists == nil {
		j.entryLists = map[string]*entryList{}
	}
	if j.entryLists[key] == nil {
		list, err := j.readEntries(ctx, owner, m)
		if err != nil {
			return nil, fmt.Errorf("read the entries of the metafield %s: %w", m.name(), err)
		}
		j.entryLists[key] = list
	}
	return j.entryLists[key], nil
}

func (j *job) readEntries(ctx context.Context, owner string, m metafield) (*entryList, error) {
	data, err := j.shop.Query(ctx, validationsQuery, shopify.Variables{"owner": shopify.JSON(owner), "namespace": shopify.JSON(m.Namespace), "key": shopify.JSON(m.Key)})
	if err != nil {
		return nil, err
	}
	definition := data.Get(`metafieldDefinitions.nodes.0.validations.#(name=="metaobject_definition_id").value`).Str
	if definition == "" {
		return &entryList{unavailable: errors.New("the shop has no such metafield with entries; add it to one product in Shopify's admin")}, nil
	}
	list, count := newEntryList(), 0
	err = j.shop.Each(ctx, entriesQuery, "metaobjectDefinition.metaobjects", "", shopify.Variables{"id": shopify.JSON(definition)}, func(node gjson.Result) error {
		list.add(entry{id: node.Get("id").Str, handle: node.Get("handle").Str, name: node.Get("displayName").Str})
		count++
		if count > maxEntries {
			return errTooManyEntries
		}
		return nil
	})
	switch {
	case isDenial(err):
		return &entryList{unavailable: errors.New("reading its entries needs the read_metaobject_definitions and read_metaobjects scopes; give them to the app")}, nil
	case errors.Is(err, errTooManyEntries):
		return &entryList{unavailable: errTooManyEntries}, nil
	}
	return list, err
}
