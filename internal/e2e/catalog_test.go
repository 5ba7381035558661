package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

func TestCatalogSamplesWithThousandsOfRowsArriveWhole(t *testing.T) {
	testenv.Long(t)
	folder := testenv.Samples(t, "products")
	t.Parallel()
	for name, want := range map[string]census{
		"partners-apparel": {20, 22, 20}, "partners-home-and-garden": {20, 21, 21}, "partners-jewelery": {20, 23, 41},
		"partners2017-apparel": {25, 96, 55}, "partners2017-bicycles": {284, 1121, 1034}, "packt-export-2021": {20, 21, 21},
		"hirachu-export-2026": {1, 1, 1}, "hirachu-import-2026": {12, 12, 0}, "template-53col": {2, 15, 1},
	} {
		file := readFile(t, filepath.Join(folder, name+".csv"))
		t.Run(name, func(t *testing.T) {
			runBothWays(t, setup{}, func(r *rig, way string) {
				r.sim.SetQuirks(sim.Quirks{TidyHTML: true, RecreateVariants: true})
				r.syncProducts(file, way).counted(api.Counts{Created: want.products})
				equal(r, "the shop", takeCensus(r, r.sim), want)
				equal(r, "used bulk", len(r.sent("bulkOperationRunMutation")) > 0, way == byBulk)
				r.changesNothing(want.products, file, way)
			})
		})
	}
}

func TestCatalogAppliesEveryKindOfColumn(t *testing.T) {
	const file = `Title,URL handle,Description,Product category,Published on online store,Status,SKU,Barcode,Option1 name,Option1 value,Price,Inventory tracker,Inventory quantity,Weight value (grams),Weight unit for display,Product image URL,Image position,Variant image URL,SEO title,Collection,Care (product.metafields.custom.care),Sizes (product.metafields.custom.sizes),Bin (variant.metafields.custom.bin),Google Shopping / Gender,Price / Canada
Hat,Sun Hat,<p>Wide</p>,Apparel & Accessories > Clothing Accessories > Hats,TRUE,Draft,'007,'0123,Colour,Red,20,shopify,4,453.59237,lb,https://example.com/b.jpg,2,https://example.com/b.jpg,Best hat,Summer,Hand wash,54; 56,A1,unisex,
,Sun Hat,,,,,008,,,Blue,21.5,,-2,,,https://example.com/a.jpg,1,,,Sale,,,,,
`
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.owner().do(`metafieldDefinitionCreate(definition: {name: "Sizes", namespace: "custom", key: "sizes", type: "list.number_integer", ownerType: PRODUCT}) { createdDefinition { id } }`)
		r.owner().do(`collectionCreate(input: {title: "SALE"}) { collection { id } }`)
		notes := strings.Join(r.syncProducts(file, way).counted(api.Counts{Created: 1}).Sync.Notes, "\n")
		contains(r, "the notes", notes, "not applied: Google Shopping / Gender", "would not be applied: Price / Canada", `"Summer" is new`)

		hat := r.product("sun-hat")
		equal(r, "the product", hat.Get("[status,publishedOnPublication,seo.title,category.fullName]").Raw,
			`["DRAFT",true,"Best hat",`+hat.Get("category.fullName").Raw+`]`)
		contains(r, "the category", hat.Get("category.fullName").Str, "Hats")
		equal(r, "collections", each(hat, "collections", "title"), "SALE Summer")
		equal(r, "metafields", each(hat, "metafields", "value"), "Hand wash [54,56]")
		equal(r, "variants", each(hat, "variants", "[sku,barcode,price,inventoryQuantity,inventoryItem.tracked]"), `["007","0123","20.00",4,true] ["008",null,"21.50",-2,false]`)
		equal(r, "weight", hat.Get("variants.nodes.0.inventoryItem.measurement.weight").Raw, `{"value":1,"unit":"POUNDS"}`)
		equal(r, "the variant's picture", hat.Get("variants.nodes.0.media.nodes.0.id").Str, hat.Get("media.nodes.1.id").Str)
		equal(r, "the variant's metafield", hat.Get("variants.nodes.0.metafields.nodes.0.value").Str, "A1")
		r.changesNothing(1, file, way)

		const next = `Handle,Published,Status,SEO Description,Option1 Value,Variant Image,Variant Inventory Qty,Collection,product.metafields.custom.sizes,Price
sun-hat,false,active,Shade,Blue,https://example.com/c.jpg,99,Winter,58,
sun-hat,,,,Green,https://example.com/a.jpg,8,,,22
`
		r.syncProducts(next, way).counted(api.Counts{Updated: 1})
		hat = r.product("sun-hat")
		equal(r, "the product", hat.Get("[status,publishedOnPublication,seo.title,seo.description]").Raw, `["ACTIVE",false,"Best hat","Shade"]`)
		equal(r, "collections", each(hat, "collections", "title"), "SALE Summer Winter")
		equal(r, "metafields", each(hat, "metafields", "value"), "Hand wash [58]")
		equal(r, "quantities, which seed only a new variant", each(hat, "variants", "inventoryQuantity"), "4 -2 8")
		media := strings.Fields(each(hat, "media", "id"))
		equal(r, "pictures", each(hat, "variants", "media.nodes.0.id"), media[1]+" "+media[2]+" "+media[0])
		r.changesNothing(1, next, way)
	})
}

func TestCatalogPriceOnlyFileChangesThatPriceAndNothingElse(t *testing.T) {
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(tees, way).counted(api.Counts{Created: 2})
		old := "11.00"
		for i, file := range []string{"Handle,Option1 Value,Variant Price\ntee,M,%s\n", "SKU,Price\nTEE-M,%s\n", `{"handle":"tee","variants":[{"sku":"TEE-M","price":%s}]}`} {
			price, before, writes := fmt.Sprintf("2%d.50", i), r.product("tee").Raw, len(r.applied("product"))
			equal(r, "the plan", r.syncProducts(fmt.Sprintf(file, price), way).counted(api.Counts{Updated: 1}).changes(), "tee: Price of M: "+old+" → "+price)
			equal(r, "the product", r.product("tee").Raw, strings.Replace(before, old, price, 1))
			equal(r, "writes to products", len(r.applied("productVariantsBulkUpdate\n")), i+1)
			between(r, "entries in the ledger", len(r.applied("product"))-writes, 1, 2) // a bulk start quotes its mutation
			old = price
		}
	})
}

func TestCatalogDryRunAndLimit(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		plan := r.syncProducts(tees, dryRun).counted(api.Counts{Created: 2})
		equal(r, "a planned row", plan.rows[0].Outcome()+" "+plan.rows[0].Lines, "to create 2-4")
		equal(r, "writes", len(r.sim.Ledger()), 0)
		r.syncProducts(tees, `"limit":1`).counted(api.Counts{Created: 1, Skipped: 1})
		r.syncProducts(tees, byBulk).counted(api.Counts{Created: 1, Unchanged: 1})

		r.owner().retitle(r.product("mug").Get("id").Str, "Cup")
		equal(r, "the drift", r.syncProducts(tees, dryRun).changes(), "mug: Title: Cup → Mug")
	})
}

func TestCatalogPrunesOnlyWithConsent(t *testing.T) {
	const file = `Handle,Option1 Value,Image Src,Collection,Care (product.metafields.custom.care)
tee,S,https://example.com/back.jpg,,
`
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(tees, way)
		r.syncProducts("Handle,Collection,product.metafields.custom.care,product.metafields.reviews.stars\ntee,Summer,Cold,5\n", way)
		r.changesNothing(1, file, way)

		before := r.product("tee").Raw
		held := r.syncProducts(file, way, `"prune":true`)
		equal(r, "the state", held.State, "held")
		equal(r, "the plan", held.changes(), `tee: delete metafield custom.care Cold
tee: delete from collection Summer
tee: delete image https://example.com/front.jpg
tee: delete variant M
tee: delete variant L`)
		equal(r, "the product", r.product("tee").Raw, before)

		r.owner().do(`productVariantsBulkCreate(productId: %s, variants: [{optionValues: [{optionName: "Size", name: "XL"}]}]) { product { id } }`, r.product("tee").Get("id").Raw)
		r.resumeRows(held).counted(api.Counts{Updated: 1})
		tee := r.product("tee")
		equal(r, "variants, with one that the plan did not show", each(tee, "variants", "title"), "S XL")
		equal(r, "the rest", each(tee, "media", "alt")+"|"+each(tee, "metafields", "key")+"|"+each(tee, "collections", "title"), "Back|stars|")
		equal(r, "products", takeCensus(r, r.sim).products, 2)
	})
}

func TestCatalogReplacesOptionsOnlyToPrune(t *testing.T) {
	const file = "Handle,Option1 Name,Option1 Value,Option2 Name,Option2 Value,SKU,Price\nmug,Colour,Red,Size,Big,MUG,\nmug,,Blue,,Big,MUG-B,9\n"
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(tees, way)
		id := each(r.product("mug"), "variants", "id")
		contains(r, "the reason", r.syncProducts(file, way).counted(api.Counts{Refused: 1}).reasons(), `"Title" in the shop`, "--prune")
		r.syncProducts(file, way, pruning).counted(api.Counts{Updated: 1})
		equal(r, "variants", each(r.product("mug"), "variants", "title"), "Red / Big Blue / Big")
		equal(r, "the first", r.product("mug").Get("variants.nodes.0.[id,price]").Raw, `["`+id+`","8.50"]`)
		r.changesNothing(1, "Handle,Option1 Name,Option1 Value,Option2 Name,Option2 Value\nmug,size,Big,colour,Red\n", way)
	})
}

func TestCatalogStopsAWildOrStalePlan(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(manyProducts(10, "5"))
		wild := r.syncProducts(manyProducts(10, "0.05"), `"max_change":"20%"`)
		contains(r, "the run", wild.State+" "+wild.Reason, "held", "10 of 10", "20%")

		r.syncProducts(manyProducts(10, "6"), `"max_change":"10"`).counted(api.Counts{Updated: 10})
		stale := r.resumeRows(wild)
		contains(r, "the run", stale.State+" "+stale.Reason, "failed", "run the file again")
		equal(r, "prices", each(r.product("p-3"), "variants", "price"), "6.00 6.00")

		const picture = "Handle,Image Src\np-1,https://example.com/new.jpg\n"
		first, second := r.syncProducts(picture, `"max_change":"0"`), r.syncProducts(picture, `"max_change":"0"`)
		time.Sleep(time.Second)
		r.resumeRows(first).counted(api.Counts{Updated: 1})
		equal(r, "the second of two held plans", r.resumeRows(second).State, "failed")
		equal(r, "images", takeCensus(r, r.sim).images, 11)

		nameless := r.syncProducts("Handle,Option1 Value\np-1,S\n,M\n", pruning)
		contains(r, "the run", nameless.State+" "+nameless.Reason, "failed", "row 3")
		equal(r, "variants", takeCensus(r, r.sim).variants, 20)
	})
}

func TestCatalogFollowsTheSourcesOwnKey(t *testing.T) {
	const options = `"id_column":"Item no","map":{"Name":"Title","Net":"Price"}`
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts("Item no;Name;Net;Shelf\n0017;Vase;12,50;A\n0018;Bowl;13,50;B\n", way, options).counted(api.Counts{Created: 2})
		equal(r, "the key", each(r.product("vase"), "metafields", "[namespace,key,type,value]"), `["waybill","source_id","id","0017"]`)

		id := r.product("vase").Get("id").Str
		const renamed = "Item no,Handle,Name,Net\n0017,urn,Urn,12.50\n"
		r.syncProducts(renamed, way, options).counted(api.Counts{Updated: 1})
		equal(r, "the renamed product", r.product("urn").Get("id").Str, id)
		r.changesNothing(1, renamed, way, options)

		refused := r.syncProducts("Item no,Handle,Name,Net\n0019,urn,Jar,1\n20,pot,Pot,1\n21,pot,Pan,1\n,pan,Pan,1\n", way, options).counted(api.Counts{Refused: 3})
		contains(r, "the reasons", refused.reasons(), `has the key "0017"`, "would all be one product", "it has no Item no")
		equal(r, "products", takeCensus(r, r.sim).products, 2)
	})
}

func TestCatalogReadsJSONLines(t *testing.T) {
	const file = `{"handle":"cap","title":"Cap","tags":["b","a"],"seo":{"title":"Caps"},"requiresSellingPlan":false,"productOptions":[{"name":"Size","values":[{"name":"S"},{"name":"M"}]}],"files":[{"originalSource":"https://example.com/cap.png","alt":"Cap"}],"metafields":[{"namespace":"custom","key":"spec","type":"json","value":"{\"a\": 1.0}"}],"variants":[{"optionValues":[{"optionName":"Size","name":"S"}],"price":9.9,"compareAtPrice":"12","sku":"CAP-S","inventoryItem":{"measurement":{"weight":{"value":1.5,"unit":"KILOGRAMS"}}},"inventoryQuantities":[{"locationId":"gid://shopify/Location/1","name":"available","quantity":3}]},{"optionValues":[{"optionName":"Size","name":"M"}],"price":"9.90"}]}

{"identifier":{"handle":"pin"},"input":{"title":"Pin","variants":[{"price":2}]}}
`
	runBothWays(t, setup{}, func(r *rig, way string) {
		notes := r.syncProducts(file, way).counted(api.Counts{Created: 2}).Sync.Notes
		equal(r, "the notes", strings.Join(notes, "\n"), "these members are not applied: requiresSellingPlan")
		equal(r, "the first variant", r.product("cap").Get("variants.nodes.0.[sku,price,inventoryQuantity,inventoryItem.measurement.weight.value]").Raw, `["CAP-S","9.90",3,1.5]`)
		r.changesNothing(2, file, way)

		bad := `{"handle":"cap","variants":[{"sku":"CAP-S","compareAtPrice":null}]}
{"handle":"pin","status":"GONE"}
{"title":"Nameless"}
{"handle":"hat",
{"id":"gid://shopify/Product/99","title":"Lost"}`
		result := r.syncProducts(bad, way).counted(api.Counts{Updated: 1, Refused: 4})
		contains(r, "the reasons", result.reasons(), `"GONE" is not one of active`, "row 3 has no handle", "line 4 is not a JSON object", "no product gid://shopify/Product/99")
		equal(r, "a null clears", each(r.product("cap"), "variants", "compareAtPrice"), " ")
	})
}

// An export has every product before any variant, and here a line longer than a bufio.Scanner takes.
func TestFieldChildrenNeedNotFollowTheirParentAmongThousands(t *testing.T) {
	testenv.Long(t)
	run(t, setup{sim: sim.Options{Plan: sim.Plus}}, func(r *rig) {
		for i := range 2001 {
			r.owner().do(`productSet(input: {title: "Product %d", handle: "p-%[1]d"}) { product { id } }`, i)
		}
		r.owner().do(`productUpdate(product: {id: "gid://shopify/Product/2", descriptionHtml: %q}) { product { id } }`, strings.Repeat("x", 70_000))
		file := manyProducts(201, "5")
		r.syncProducts(file, pruning).counted(api.Counts{Updated: 201})
		equal(r, "exports, to plan and to read back", len(r.sent("bulkOperationRunQuery")), 4)
		before := len(r.sent("bulk-results"))
		r.sim.FailNext("bulk-results", sim.LostReply, sim.Slow, sim.LostReply) // each of the two downloads breaks off once
		r.syncProducts(file).counted(api.Counts{Unchanged: 201})
		equal(r, "downloads", len(r.sent("bulk-results"))-before, 4)
		r.changesNothing(201, file, bySingle)
		r.changesNothing(3, manyProducts(3, "5"))
		equal(r, "the shop", takeCensus(r, r.sim), census{2001, 2202, 201})
	})
}

func TestCatalogReadsListsLongerThanAPage(t *testing.T) {
	file := "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Price\n"
	for i := range 300 {
		file += fmt.Sprintf("wide,Wide,Row,%d,Seat,%d,5\n", i/20, i%20)
	}
	run(t, setup{}, func(r *rig) {
		r.stock(30)
		r.syncProducts(file).counted(api.Counts{Created: 1})
		r.syncProducts(strings.ReplaceAll(file, ",5\n", ",6\n")).counted(api.Counts{Updated: 1})
		equal(r, "calls of at most 250 variants", len(r.applied("productVariantsBulkUpdate")), 2)
		r.changesNothing(1, strings.ReplaceAll(file, ",5\n", ",6\n"))
	})
}

func TestCatalogSurvivesFaultsAndCrashes(t *testing.T) {
	testenv.Long(t)
	const products = 30
	runBothWays(t, setup{sim: sim.Options{Seed: 4, BulkRate: 5, MediaDelay: time.Minute}, shop: "retry = { attempts = 12 }"}, func(r *rig, way string) {
		r.sim.SetQuirks(sim.Quirks{RecreateVariants: true})
		r.sim.SetFaults(sim.Faults{Rate: 0.15, BulkLineBusy: 0.1, BulkLineMissing: 0.1})
		through := func(file string) rowsRun {
			started := r.startRun("/sync/products", file, way)
			for range 12 {
				time.Sleep(2500 * time.Millisecond)
				r.restart()
			}
			return r.awaitRows(started)
		}
		through(manyProducts(products, "5")).counted(api.Counts{Created: products})
		equal(r, "the shop", takeCensus(r, r.sim), census{products, 2 * products, products})
		equal(r, "creations", len(r.applied("productSet\n")), products)

		more := strings.NewReplacer(",M,M-", ",L,L-", ".jpg", "b.jpg").Replace(manyProducts(products, "6"))
		counts := through(more).Sync.Counts
		equal(r, "rows accounted for", counts.Updated+counts.InDoubt, products)
		shop := takeCensus(r, r.sim)
		equal(r, "variants", shop.variants, 3*products)
		between(r, "images, of which one that may have been added is not sent again", shop.images, 2*products-counts.InDoubt, 2*products)

		r.sim.SetFaults(sim.Faults{})
		r.syncProducts(more, way)
		equal(r, "the shop after another run", takeCensus(r, r.sim), census{products, 3 * products, 2 * products})
	})
}
