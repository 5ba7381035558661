package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

const consenting = `"yes":true`

func (c client) startUndo(id string, options ...string) response {
	c.t.Helper()
	return c.post("/api/v1/runs/"+id+"/undo", "{"+strings.Join(options, ",")+"}", "Content-Type", "application/json")
}

// undo reverses a run, a second after whatever came before, as the shop's times have no finer grain.
func (r *rig) undo(done rowsRun, options ...string) rowsRun {
	r.Helper()
	time.Sleep(time.Second)
	return r.awaitRows(r.startUndo(done.ID, options...))
}

// editVariant changes one of a product's variants as a person would.
func (r *rig) editVariant(handle string, index int, members string) {
	r.Helper()
	p := r.product(handle)
	r.owner().do(`productVariantsBulkUpdate(productId: %s, variants: [{id: %s, %s}]) { product { id } }`, p.Get("id").Raw, p.Get(fmt.Sprintf("variants.nodes.%d.id", index)).Raw, members)
}

func (r *rig) prices(handle string) string { return each(r.product(handle), "variants", "price") }

// allPrices returns every variant's prices, by SKU.
func (r *rig) allPrices() map[string]string {
	r.Helper()
	prices := map[string]string{}
	for after := "null"; ; {
		page := askShop(r, r.sim, `{ productVariants(first: 250, after: `+after+`) { nodes { id sku price compareAtPrice } pageInfo { hasNextPage endCursor } } }`).Get("productVariants")
		for _, node := range page.Get("nodes").Array() {
			prices[node.Get("sku").Str] = node.Raw
		}
		if !page.Get("pageInfo.hasNextPage").Bool() {
			return prices
		}
		after = page.Get("pageInfo.endCursor").Raw
	}
}

var undonePrices = flag.Int("undone-prices", 240, "prices in TestASyncOfPricesAndItsUndoLeaveTheShopAsItWas, two to a product")

func TestASyncOfPricesAndItsUndoLeaveTheShopAsItWas(t *testing.T) {
	testenv.Long(t)
	products := *undonePrices / 2
	run(t, setup{}, func(r *rig) {
		file := []string{"SKU,Price,Compare-at price"}
		for i := range products {
			r.owner().do(`productSet(input: {title: "P", handle: "p-%[1]d", productOptions: [{name: "Size", values: [{name: "S"}, {name: "M"}]}], variants: [
				{optionValues: [{optionName: "Size", name: "S"}], sku: "S-%[1]d", price: "%[1]d.25"},
				{optionValues: [{optionName: "Size", name: "M"}], sku: "M-%[1]d", price: "%[1]d.75", compareAtPrice: "9999"}]}) { product { id } }`, i)
			file = append(file, fmt.Sprintf("S-%[1]d,1,2\nM-%[1]d,1,2", i))
		}
		before := r.allPrices()
		wrong := r.syncProducts(strings.Join(file, "\n")).counted(api.Counts{Updated: products})
		r.editVariant("p-7", 1, `price: "44.00"`)

		started := r.startUndo(wrong.ID, consenting)
		time.Sleep(3 * time.Second)
		r.restart()
		undone := r.awaitRows(started).counted(api.Counts{Updated: products - 1, Conflicts: 1})
		equal(r, "what is left alone", undone.reasons(), `p-7 (16-17): since the run, Price of M has changed from "1.00" to "44.00", so it is left alone`)

		after := r.allPrices()
		equal(r, "variants", len(after), 2*products)
		equal(r, "the edited variant", gjson.Get(after["M-7"], "[price,compareAtPrice]").Raw, `["44.00","9999.00"]`)
		delete(before, "M-7")
		for sku, was := range before {
			equal(r, sku, after[sku], was)
		}
	})
}

func TestAnUndoPutsBackEveryKindOfValue(t *testing.T) {
	testenv.Long(t)
	long := strings.Repeat("Soft cotton. ", 200)
	first := `Handle,Description,SEO title,SEO description,Collection,Published,Option1 Value,Variant Image,Grams,Weight unit,product.metafields.custom.care,product.metafields.custom.fit
tee,` + long + `,Tee,Soft,Summer,true,S,https://example.com/front.jpg,250,kg,Cold,Slim
`
	const wrong = `ID,Command,Handle,Title,Description,Category,Status,SEO title,Collection,Published,Tags,Tags Command,Option1 Value,SKU,Price,Barcode,Grams,Variant Image,Image Src,Image Alt Text,product.metafields.custom.care,product.metafields.custom.fit,product.metafields.custom.new,variant.metafields.custom.bin
TEE,UPDATE,shirt,Shirt,<b>New,aa-1-13-8,draft,Shirt,Winter,false,sale,MERGE,Small,TEE-S,1,0123,900,https://example.com/back.jpg,https://example.com/front.jpg,Wrong,Hot,,Yes,B1
TEE,UPDATE,shirt,,,,,,,,,,M,TEE-M,,,,https://example.com/new.jpg,https://example.com/back.jpg,,,,,
TEE,UPDATE,shirt,,,,,,,,,,L,TEE-L,,,,https://example.com/front.jpg,,,,,,
TEE,UPDATE,shirt,,,,,,,,,,XL,TEE-XL,13,,,,,,,,,
`
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(strings.Replace(tees, ",Front", ",", 1), way)
		r.syncProducts(first, way).counted(api.Counts{Updated: 1})
		before := r.product("tee").Raw
		done := r.syncProducts(strings.ReplaceAll(wrong, "TEE,", r.product("tee").Get("id").Str+","), way, pruning).counted(api.Counts{Updated: 1})
		changed := r.product("shirt").Raw

		plan := r.undo(done, dryRun).counted(api.Counts{Updated: 1})
		contains(r, "the plan", plan.changes(), "Price of Small: 1.00 → 10.00", "Barcode of Small: 0123 → (none)", "delete variant XL", "add to collection Summer")
		contains(r, "the notes", plan.notes(), `the collection "Winter", which run 3 made, stays`)
		held := r.undo(done)
		equal(r, "without consent", held.State+" "+r.product("shirt").Raw, "held "+changed)
		equal(r, "the undo of a run that stands", r.get("/api/v1/runs/"+done.ID).get("undone_by").Str, "")

		r.resumeRows(held).counted(api.Counts{Updated: 1})
		// The value that was renamed and renamed back is a new one to the shop, which lists it last.
		equal(r, "the product", r.product("tee").Raw, strings.Replace(before, `["S","M","L"]`, `["M","L","S"]`, 1))
		equal(r, "the undo of the run", r.get("/api/v1/runs/"+done.ID).get("undone_by").Str, held.ID)
		r.undo(done).counted(api.Counts{Unchanged: 1})
	})
}

func TestAnUndoSaysWhatItCannotBringBack(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(tees)
		done := r.syncProducts("Handle,Option1 Name,Option1 Value,Price,Image Src\ntee,Size,S,1,https://example.com/back.jpg\nmug,Colour,Red,2,\n", pruning)
		contains(r, "the reasons", r.undo(done, consenting).counted(api.Counts{Conflicts: 2}).reasons(),
			"deleted variant M, which cannot be brought back", "deleted image https://example.com/front.jpg", `replaced the options "Title"`)
		equal(r, "prices", r.prices("tee")+" "+r.prices("mug"), "10.00 8.50")
	})
}

func TestAnUndoSendsALinkedOptionItsEntries(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(linkedTees)
		r.owner().defineColours()
		linked := r.syncProducts(linkedTees).gives("updated")
		done := r.syncProducts("Handle,Option1 Value,Option2 Value,SKU,Price,Image Src\ntee,S,red,S-G,10,https://photos.invalid/a.jpg\ntee,M,sand,M-S,11,\n")
		r.undo(done, consenting).gives("updated")
		equal(r, "variants and images", each(r.product("tee"), "variants", "title")+each(r.product("tee"), "media", "id"), "S / Green S / Dark Blue")
		r.undo(linked, consenting).gives("conflict").says(1, "linked the option Color")
	})
}

func TestAnUndoDeletesNoProductAndNoVariantThatHasSold(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		created := r.syncProducts(tees)
		added := r.syncProducts("Handle,Option1 Value,Price,Inventory quantity,Inventory tracker\ntee,XL,13,5,shopify\ntee,XXL,14,5,shopify\ntee,XS,9,5,shopify\n")
		r.owner().sellItem(5, 1)
		held := r.undo(added)
		equal(r, "the plan", held.changes(), "tee: delete variant XXL\ntee: delete variant XS")
		r.owner().sellItem(6, 1)
		r.resumeRows(held).gives("conflict").says(1, "since the plan, variant XXL has been sold")
		r.undo(added, consenting).gives("conflict").says(1, "since the run, variant XL has been sold")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S M L XL XXL")

		contains(r, "the notes", r.undo(created, consenting).gives("conflict updated").says(1, "the product has been edited").notes(), "left as drafts")
		equal(r, "their status", r.product("tee").Get("status").Str+" "+r.product("mug").Get("status").Str, "ACTIVE DRAFT")
		r.undo(created, consenting).gives("conflict unchanged")
	})
}

func TestAnUndoOfACancelledRunPutsBackWhatLanded(t *testing.T) {
	testenv.Long(t)
	const products = 12
	run(t, setup{sim: sim.Options{Latency: time.Second}}, func(r *rig) {
		r.syncProducts(manyProducts(products, "5"), byBulk)
		before := fmt.Sprint(r.allPrices())
		started := r.startRun("/sync/products", manyProducts(products, "0.05"), bySingle)
		for fmt.Sprint(r.allPrices()) == before {
			time.Sleep(500 * time.Millisecond)
		}
		id := started.get("id").Str
		contains(r, "the undo of a running run", r.startUndo(id).get("detail").Str, "waybill runs cancel "+id)
		r.post("/api/v1/runs/"+id+"/cancel", "")

		undone := r.awaitRows(r.startUndo(id, consenting))
		time.Sleep(time.Minute)
		between(r, "products put back", undone.Sync.Updated, 1, products)
		equal(r, "prices", fmt.Sprint(r.allPrices()), before)
	})
}

func TestAnUndoWaitsForABulkOperationThatOutlivesItsRun(t *testing.T) {
	run(t, setup{sim: sim.Options{BulkRate: 0.1}}, func(r *rig) {
		r.syncProducts(manyProducts(3, "5"), bySingle)
		before := fmt.Sprint(r.allPrices())
		id := r.startRun("/sync/products", manyProducts(3, "0.05"), byBulk).get("id").Str
		for len(r.sent("bulkOperationRunMutation")) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		equal(r, "rows in doubt", r.post("/api/v1/runs/"+id+"/cancel", "").get("sync.in_doubt").Int(), 3)
		r.awaitRows(r.startUndo(id, consenting)).counted(api.Counts{Updated: 3})
		equal(r, "prices", fmt.Sprint(r.allPrices()), before)
	})
}

func TestOnlyASyncThatWentAheadCanBeUndone(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		done := r.syncProducts(tees)
		for cause, id := range map[string]string{
			"itself an undo":  r.undo(done, consenting).ID,
			"a dry run":       r.syncProducts(tees, dryRun).ID,
			"it is held":      r.syncProducts("Handle,Title\ntee,T\n", `"max_change":"0"`).ID,
			"only for a sync": r.awaitRows(r.startRun("/bulk/mutate", `{"id":"gid://shopify/Product/1"}`, `"mutation":"mutation($id: ID!) { tagsAdd(id: $id, tags: [\"a\"]) { node { id } } }"`)).ID,
		} {
			reply := r.startUndo(id, consenting)
			equal(r, "the status for "+cause, reply.status, http.StatusConflict)
			contains(r, "the reason", reply.get("detail").Str, cause)
		}
		equal(r, "a run that does not exist", r.startUndo("99").status, http.StatusNotFound)
		equal(r, "a delta of prices", r.startUndo(done.ID, `"on_conflict":"delta"`).status, http.StatusBadRequest)
		equal(r, "a caller's undo", r.post("/api/v1/runs/1/undo", "", "Authorization", "Bearer "+warehouseToken).status, http.StatusForbidden)
	})
}

func TestAHeldCatalogPlanLeavesAloneWhatHasChangedSince(t *testing.T) {
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(manyProducts(5, "5"), way)
		held := r.syncProducts("Handle,Option1 Value,Price,SEO title\np-0,S,6,\np-1,S,6,\np-2,S,6,\np-3,S,6,\np-4,,,Best\n", way, `"max_change":"0"`)
		r.editVariant("p-0", 0, `price: "5.50"`)
		r.editVariant("p-1", 0, `price: "6"`)
		r.editVariant("p-2", 1, `price: "9"`)
		r.owner().delist(r.product("p-3").Get("id").Str)
		r.owner().do(`productUpdate(product: {id: %s, seo: {description: "Theirs"}}) { product { id } }`, r.product("p-4").Get("id").Raw)

		applied := r.resumeRows(held).gives("conflict unchanged updated conflict conflict").
			says(1, `Price of S has changed from "5.00" to "5.50"`).says(4, "deleted").says(5, "SEO description")
		equal(r, "the changes", applied.changes(), "p-2: Price of S: 5.00 → 6.00")
		r.undo(applied, consenting).gives("updated")
		equal(r, "prices", r.prices("p-0")+", "+r.prices("p-1")+", "+r.prices("p-2"), "5.50 5.00, 6.00 5.00, 5.00 9.00")
		equal(r, "the SEO description", r.product("p-4").Get("seo.description").Str, "Theirs")
	})
}
