package e2e

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// linkedTees is as Shopify exports a linked option: its values, and the metafield's, are the handles of entries.
const linkedTees = `Handle,Title,Product Category,Option1 Name,Option1 Value,Option1 Linked To,Option2 Name,Option2 Value,Option2 Linked To,Variant SKU,Variant Price,Color (product.metafields.shopify.color-pattern),Fabric (product.metafields.shopify.fabric)
tee,Tee,aa-1-13-8,Size,S,,Color,green,product.metafields.shopify.color-pattern,S-G,10,green; navy,cotton; linen
tee,,,,S,,,navy,,S-N,10,,
`

// defineEntries gives T-shirts a metafield in Shopify's namespace, with entries that are each a handle, a colon and a name.
func (o owner) defineEntries(key string, entries ...string) {
	o.Helper()
	definition := o.do(`metaobjectDefinitionCreate(definition: {type: "shopify--%s", displayNameKey: "label",
		fieldDefinitions: [{key: "label", type: "single_line_text_field"}]}) { metaobjectDefinition { id } }`, key)
	o.do(`metafieldDefinitionCreate(definition: {name: %q, namespace: "shopify", key: %[1]q, type: "list.metaobject_reference", ownerType: PRODUCT,
		validations: [{name: "metaobject_definition_id", value: %q}], constraints: {key: "category", values: ["aa-1-13-8"]}}) { createdDefinition { id } }`, key, definition)
	for _, entry := range entries {
		handle, name, _ := strings.Cut(entry, ":")
		o.do(`metaobjectCreate(metaobject: {type: "shopify--%s", handle: %q, fields: [{key: "label", value: %q}]}) { metaobject { id } }`, key, handle, name)
	}
}

// defineColours makes the entries 1 to 5 colours, and 6 and 7 fabrics.
func (o owner) defineColours() {
	o.Helper()
	o.defineEntries("color-pattern", "green:Green", "navy:Dark Blue", "red:Red", "sand:Beige", "stone:Beige")
	o.defineEntries("fabric", "cotton:Cotton", "linen:Linen")
}

// entryNumbersOfTee lists the metafields of the product "tee", with each entry as its number.
func (r *rig) entryNumbersOfTee() string {
	r.Helper()
	return strings.NewReplacer("gid://shopify/Metaobject/", "", `"`, "", `\`, "").Replace(each(r.product("tee"), "metafields", "[key,value]"))
}

func TestCatalogAppliesLinkedOptionsAndTheirMetafields(t *testing.T) {
	testenv.Long(t)
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.owner().defineColours()
		equal(r, "notes", r.syncProducts(linkedTees, way).counted(api.Counts{Created: 1}).notes(), "")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S / Green S / Dark Blue")
		equal(r, "metafields", r.entryNumbersOfTee(), "[fabric,[6,7]] [color-pattern,[1,2]]")
		r.changesNothing(1, linkedTees, way, pruning)
		equal(r, "notes on a file in capitals", r.syncProducts(strings.NewReplacer("shopify.fabric", "SHOPIFY.FABRIC", "shopify.color", "Shopify.Color", "linen", "LINEN").Replace(linkedTees), way).
			counted(api.Counts{Unchanged: 1}).notes(), "")

		// An ERP's file knows nothing of the link, and has the names that people see.
		const head = "Handle,Option1 Value,Option2 Value,SKU,Price\n"
		r.sim.FailNext("productOptionUpdate", sim.LostReply)
		added := r.syncProducts(head+"tee,M,Dark Blue,M-N,11\ntee,M,RED,M-R,11\ntee,S,sand,S-G,10\n", way).counted(api.Counts{Updated: 1})
		equal(r, "the changes", added.changes(), "tee: add variant M / Dark Blue\ntee: add variant M / Red\ntee: variant: S / Green → S / Beige")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S / Beige S / Dark Blue M / Dark Blue M / Red")
		r.changesNothing(1, head+"tee,S,beige,S-G,10\n", way)

		// The metafield behind an option is the option's to change.
		r.syncProducts("Handle,product.metafields.shopify.color-pattern,product.metafields.shopify.fabric\ntee,green,Linen\n", way, pruning).counted(api.Counts{Updated: 1})
		equal(r, "metafields", r.entryNumbersOfTee(), "[fabric,[7]] [color-pattern,[2,3,4]]")
		r.changesNothing(1, "Handle,product.metafields.shopify.color-pattern\ntee,navy\n", way, pruning)

		const reshaped = "Handle,Option1 Name,Option1 Value,SKU,Price\ntee,Color,navy,S-N,10\ntee,,green,G,10\n"
		r.syncProducts(reshaped, way, pruning).counted(api.Counts{Updated: 1})
		equal(r, "metafields once the option stands alone", r.entryNumbersOfTee(), "[fabric,[7]] [color-pattern,[2,1]]")
		r.changesNothing(1, reshaped, way, pruning)
	})
}

func TestCatalogLinksAnOptionOnceTheShopHasItsEntries(t *testing.T) {
	testenv.Long(t)
	runBothWays(t, setup{}, func(r *rig, way string) {
		uncategorized := strings.Replace(linkedTees, "aa-1-13-8", "", 1)
		contains(r, "the notes", r.syncProducts(uncategorized, way).counted(api.Counts{Created: 1}).notes(), "is not linked to shopify.color-pattern", "shopify.fabric is not applied")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S / green S / navy")
		ids := each(r.product("tee"), "variants", "id")

		r.owner().defineColours()
		contains(r, "the notes", r.syncProducts(uncategorized, way).counted(api.Counts{Unchanged: 1}).notes(), "no category")

		file := linkedTees + "tee,,,,S,,,red,,S-R,10,,\n"
		contains(r, "the changes", r.syncProducts(file, way).counted(api.Counts{Updated: 1}).changes(), "link of Color", "add variant S / Red")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S / Green S / Dark Blue S / Red")
		contains(r, "their ids", each(r.product("tee"), "variants", "id"), ids)
		equal(r, "metafields", r.entryNumbersOfTee(), "[fabric,[6,7]] [color-pattern,[1,2,3]]")
		r.changesNothing(1, file, way)
	})
}

func TestCatalogRefusesAValueThatALinkedOptionCannotHave(t *testing.T) {
	const head = "Handle,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Option2 Linked To,Price\n"
	run(t, setup{}, func(r *rig) {
		r.owner().defineColours()
		r.syncProducts(linkedTees).counted(api.Counts{Created: 1})
		for rows, cause := range map[string]string{
			"tee,Size,S,Color,Pink,,1":                                 `no entry "Pink"`,
			"tee,Size,S,Color,Beige,,1":                                "write the handle of one, such as sand",
			"tee,Size,S,Color,navy,,1\ntee,,S,,Dark Blue,,2":           "rows 2 and 3 are both the variant S / Dark Blue",
			"tee,Size,S,Color,navy,product.metafields.shopify.fabric,": "linked to shopify.color-pattern in the shop",
			"tee,Size,S,Color,navy,colour,":                            "such as product.metafields.shopify.color-pattern",
		} {
			contains(r, "the reason for "+rows, r.syncProducts(head+rows+"\n").counted(api.Counts{Refused: 1}).reasons(), cause)
		}
		contains(r, "the notes", r.syncProducts("Handle,product.metafields.shopify.fabric\ntee,cotton; silk\n").counted(api.Counts{Unchanged: 1}).notes(), `no entry "silk"`)
	})
}

func TestCatalogReadsLinkedOptionsFromJSONL(t *testing.T) {
	const line = `{"handle":"tee","title":"Tee","category":"gid://shopify/TaxonomyCategory/aa-1-13-8",` +
		`"productOptions":[{"name":"Color","linkedMetafield":{"namespace":"shopify","key":"color-pattern","values":["gid://shopify/Metaobject/2"]}}],` +
		`"variants":[{"price":"9","optionValues":[{"optionName":"Color","linkedMetafieldValue":"gid://shopify/Metaobject/2"}]}]}` + "\n"
	run(t, setup{}, func(r *rig) {
		contains(r, "the reason", r.syncProducts(line).counted(api.Counts{Refused: 1}).reasons(), "shopify.color-pattern")
		r.owner().defineColours()
		equal(r, "notes", r.syncProducts(line).counted(api.Counts{Created: 1}).notes(), "")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "Dark Blue")
		r.changesNothing(1, line)
	})
}

func TestCatalogNamesTheScopesThatEntriesNeed(t *testing.T) {
	run(t, setup{sim: sim.Options{Scopes: []string{"write_products"}}}, func(r *rig) {
		r.owner().defineColours()
		r.owner().do(`productSet(input: {handle: "tee", title: "Tee", category: "gid://shopify/TaxonomyCategory/aa-1-13-8",
			productOptions: [{name: "Color", linkedMetafield: {namespace: "shopify", key: "color-pattern", values: [%q]}}],
			variants: [{optionValues: [{optionName: "Color", linkedMetafieldValue: %[1]q}]}]}) { product { id } }`, "gid://shopify/Metaobject/1")
		const head = "Handle,Option1 Value,Price\n"
		r.syncProducts(head + "tee,green,12\n").counted(api.Counts{Updated: 1})
		contains(r, "the reason", r.syncProducts(head+"tee,red,12\n").counted(api.Counts{Refused: 1}).reasons(), "read_metaobject_definitions and read_metaobjects")
	})
}
