package catalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/english"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// The owners of metafields.
const (
	ofProducts = "PRODUCT"
	ofVariants = "PRODUCTVARIANT"
)

const (
	// onlineStoreApp is the handle of the app behind the Online Store channel, whose name is in the shop's language.
	onlineStoreApp = "online_store"
	idType         = "id"

	definitionsQuery = `query($owner: MetafieldOwnerType!, $after: String) {
		metafieldDefinitions(first: 250, after: $after, ownerType: $owner) { nodes { namespace key type { name } } ` + shopify.PageFields + ` } }`
	collectionsQuery  = `query($after: String) { collections(first: 250, after: $after) { nodes { handle ` + collectionFields + ` } ` + shopify.PageFields + ` } }`
	publicationsQuery = `query($after: String) { publications(first: 250, after: $after) { nodes { id app { handle } } ` + shopify.PageFields + ` } }`
	categoriesQuery   = `query($name: String) { taxonomy { categories(first: 250, search: $name) { nodes { id fullName } } } }`
	collectionFields  = `id title ruleSet { appliedDisjunctively }`
)

// lookups maps the names that a file uses to the shop's ids and types.
type lookups struct {
	Location    string            `json:"location,omitempty"`
	Publication string            `json:"publication,omitempty"`
	Categories  map[string]string `json:"categories,omitempty"`
	Types       map[string]string `json:"types,omitempty"` // by definitionKey
	// Collections holds the collections that the file names, by collectionKey. A name that several collections share
	// has an entry with no ID.
	Collections map[string]collection `json:"collections,omitempty"`
	// Missing names the collections that the plan needs and the shop lacks.
	Missing []string `json:"missing,omitempty"`
}

func definitionKey(owner string, m metafield) string { return owner + " " + m.name() }
func collectionKey(name string) string               { return fold(name) }

func (j *job) collectionNamed(name string) collection {
	return j.Lookups.Collections[collectionKey(name)]
}

func (j *job) isKeyDefined() bool {
	return j.Lookups.Types[definitionKey(ofProducts, j.keyMetafield(""))] != ""
}

func (j *job) lookUp(ctx context.Context) error {
	j.Lookups = lookups{Categories: map[string]string{}, Types: map[string]string{}, Collections: map[string]collection{}}
	for _, look := range []func(context.Context) error{j.findLocation, j.findPublication, j.findDefinitions, j.findCollections, j.findCategories} {
		if err := look(ctx); err != nil {
			return err
		}
	}
	return nil
}

func isDenial(err error) bool {
	failure, isRead := errors.AsType[*shopify.ReadError](err)
	return isRead && strings.HasPrefix(failure.Reason, "ACCESS_DENIED")
}

// explainDenial turns ACCESS_DENIED into an error that names the column which needs the missing scopes. It returns
// any other error as it is.
func (j *job) explainDenial(err error, column, scopes string) error {
	if !isDenial(err) || j.Table == nil {
		return err
	}
	return fmt.Errorf("the column %s needs the %s scopes; give them to the app, or leave it out with --map '%[1]s='", j.Table.Headings[j.Table.Columns[column]], scopes)
}

func (j *job) findLocation(ctx context.Context) error {
	if !j.Scope.Quantities {
		return nil
	}
	all, err := j.shop.Locations(ctx)
	if err != nil {
		return j.explainDenial(err, inventory.Name, "read_locations and write_inventory")
	}
	location, err := shopify.FindLocation(all, j.Location)
	j.Lookups.Location = location.ID
	if err != nil && j.Location == "" {
		j.note("quantities are not applied: %v", err)
		return nil
	}
	return err
}

func (j *job) findPublication(ctx context.Context) error {
	if !j.Scope.Publishes {
		return nil
	}
	err := j.shop.Each(ctx, publicationsQuery, "publications", "", nil, func(node gjson.Result) error {
		if node.Get("app.handle").Str == onlineStoreApp {
			j.Lookups.Publication = node.Get("id").Str
		}
		return nil
	})
	if err != nil {
		return j.explainDenial(err, published.Name, "read_publications and write_publications")
	}
	if j.Lookups.Publication == "" {
		j.note("publication is not applied, as the shop has no Online Store channel")
	}
	return nil
}

func (j *job) findDefinitions(ctx context.Context) error {
	for owner, needed := range map[string]bool{ofProducts: j.readsMetafields(), ofVariants: j.Scope.VariantMetafields} {
		if !needed {
			continue
		}
		err := j.shop.Each(ctx, definitionsQuery, "metafieldDefinitions", "", shopify.Variables{"owner": shopify.JSON(owner)}, func(node gjson.Result) error {
			j.Lookups.Types[definitionKey(owner, metafieldOf(node))] = node.Get("type.name").Str
			return nil
		})
		if err != nil {
			return err
		}
	}
	key := j.keyMetafield("")
	if defined := j.Lookups.Types[definitionKey(ofProducts, key)]; j.IDColumn != "" && defined != "" && defined != idType {
		return fmt.Errorf("the metafield %s has the type %s, and a key needs the type id; name another with --id-metafield", key.name(), defined)
	}
	return nil
}

// findCollections looks up the collections that the file names. A name is tried as an id or a title, and then as a
// handle.
func (j *job) findCollections(ctx context.Context) error {
	if len(j.Scope.Collections) == 0 {
		return nil
	}
	named, byHandle := map[string]bool{}, map[string]collection{}
	for _, name := range j.Scope.Collections {
		named[collectionKey(name)] = true
	}
	err := j.shop.Each(ctx, collectionsQuery, "collections", "", nil, func(node gjson.Result) error {
		c := collectionOf(node)
		byHandle[node.Get("handle").Str] = c
		for _, key := range []string{collectionKey(c.ID), collectionKey(c.Title)} {
			if _, taken := j.Lookups.Collections[key]; taken {
				j.Lookups.Collections[key] = collection{Title: c.Title}
			} else if named[key] {
				j.Lookups.Collections[key] = c
			}
		}
		return nil
	})
	for key := range named {
		if _, found := j.Lookups.Collections[key]; !found && byHandle[asHandle(key)].ID != "" {
			j.Lookups.Collections[key] = byHandle[asHandle(key)]
		}
	}
	return err
}

const categoryPrefix = "gid://shopify/TaxonomyCategory/"

var categoryCode = regexp.MustCompile(`^[a-z]{2}(-\d+)*$`)

func (j *job) findCategories(ctx context.Context) error {
	plain := func(path string) string { return strings.ToLower(strings.Join(strings.Fields(path), "")) }
	for _, name := range j.Scope.Categories {
		if code := strings.TrimPrefix(name, categoryPrefix); categoryCode.MatchString(code) {
			j.Lookups.Categories[name] = categoryPrefix + code
			continue
		}
		leaf := strings.TrimSpace(name[strings.LastIndex(name, ">")+1:])
		data, err := j.shop.Query(ctx, categoriesQuery, shopify.Variables{"name": shopify.JSON(leaf)})
		if err != nil {
			return err
		}
		for _, node := range data.Get("taxonomy.categories.nodes").Array() {
			if plain(node.Get("fullName").Str) == plain(name) {
				j.Lookups.Categories[name] = node.Get("id").Str
			}
		}
		if j.Lookups.Categories[name] == "" {
			j.note("the category %q is not applied, as Shopify's taxonomy has no such path", english.Clip(name, 200))
		}
	}
	return nil
}
