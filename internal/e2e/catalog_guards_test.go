package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/sim"
)

// The ways in which a sync could double, delete or overwrite something unseen.

func TestCatalogSeesWhatASpreadsheetHasDoneToAFile(t *testing.T) {
	const head, byKey = "Key,Title,SKU,Barcode,Price\n", `"id_column":"Key"`
	run(t, setup{}, func(r *rig) {
		r.syncProducts(head+"0017,Vase,V,012345678905,1\n0018,Bowl,,,1\n", byKey).counted(api.Counts{Created: 2})
		r.owner().list("Jug")
		copies := r.syncProducts(head+"17,Urn,V,,1\n18,Bowl,,,1\n19,Jug,,,1\n", byKey).counted(api.Counts{Refused: 3})
		contains(r, "the reasons", copies.reasons(), "vase, whose key is 0017", "bowl, whose key is 0018", "jug, whose key is not set")
		r.syncProducts(head+"0017,Vase,V,,1\n20,Vase,V,,1\n21,Bowl,,,1\n", byKey).counted(api.Counts{Created: 2, Unchanged: 1})

		const shortened = "Handle,Barcode,Price\nvase,12345678905,2\n"
		contains(r, "the reason", r.syncProducts(shortened).counted(api.Counts{Conflicts: 1}).reasons(), "leading zeros")
		equal(r, "the variant", each(r.product("vase"), "variants", "[barcode,price]"), `["012345678905","2.00"]`)
		r.syncProducts(shortened, `"rewrite":true`).counted(api.Counts{Updated: 1})

		for file, cause := range map[string]string{
			"Handle,Title\nvase,#N/A\n":                                               "row 2, Title: #N/A is a spreadsheet's error",
			"Handle,Title\n4.00638E+12,Pot\n":                                         "has lost digits",
			"Handle,Grams\nvase,1" + strings.Repeat("0", 306):                         "too large",
			"Handle;Price\nvase;1.299\n":                                              "could be thousands",
			`{"identifier":{"handle":"vase"},"input":{"handle":"urn","title":"Urn"}}`: "one handle in its identifier",
		} {
			contains(r, "the reason", r.syncProducts(file).counted(api.Counts{Refused: 1}).reasons(), cause)
		}
		r.syncProducts(`{"identifier":{"customId":{"namespace":"erp","key":"no","value":"7"}},"input":{"title":"Urn"}}`, byKey).counted(api.Counts{Refused: 1})
		r.changesNothing(1, "Handle;Price;Lookup\nvase;2.00;#N/A\n")
	})
}

func TestCatalogReadsAWorkbooksNumbersAsTheyAreMeant(t *testing.T) {
	book := excelize.NewFile()
	_ = book.SetSheetRow("Sheet1", "A1", &[]string{"Handle", "Title", "Option1 Name", "Option1 Value", "SKU", "Barcode", "Price", "Vendor", "product.metafields.custom.day", "Type"})
	_ = book.SetSheetRow("Sheet1", "A2", &[]any{"shoe", "1.10", "Size", 0, 0, 0, 0, "12E3", time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC), true})
	for cell, stored := range map[string]string{"D2": "8.0", "E2": "17", "F2": "4.006381333931E12", "G2": "19.989999999999998"} {
		_ = book.SetCellDefault("Sheet1", cell, stored)
	}
	for cell, format := range map[string]string{"E2": "0000", "G2": "0 €", "I2": "mm/dd/yy"} {
		style, _ := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		_ = book.SetCellStyle("Sheet1", cell, cell, style)
	}
	workbook, _ := book.WriteToBuffer()
	run(t, setup{}, func(r *rig) {
		r.syncProducts("Handle,Title,Option1 Name,Option1 Value,SKU,Barcode,Price,Vendor,product.metafields.custom.day,Type\nshoe,1.10,Size,8,0017,4006381333931,19.99,12E3,2027-02-01,TRUE\n")
		equal(r, "the plan", r.syncProducts(workbook.String(), dryRun).counted(api.Counts{Unchanged: 1}).changes(), "")
	})
}

func TestCatalogDoesNotPruneForARowThatItCouldNotPlace(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(tees)
		for _, last := range []string{"te", ",M,NEW-M\n", "#REF!,M,TEE-M\n"} {
			result := r.syncProducts("Handle,Option1 Value,SKU\ntee,S,TEE-S\n"+last, pruning)
			contains(r, "the run that ends "+last, result.State+" "+result.Reason, "failed", "row 3")
		}
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S M L")
	})
}

func TestCatalogDeletesNothingWhoseReplacementFailed(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]string{"singly": bySingle, "in bulk": byBulk} {
		t.Run(name, func(t *testing.T) {
			hooks := make(chan func(), 1)
			overtake := func(request sim.Request) {
				if len(hooks) > 0 && strings.Contains(string(request.Body), "productVariantsBulkCreate") {
					(<-hooks)()
				}
			}
			run(t, setup{sim: sim.Options{Observe: overtake}}, func(r *rig) {
				r.syncProducts(tees, way)
				add := func(size string) {
					r.owner().do(`productVariantsBulkCreate(productId: %s, variants: [{optionValues: [{optionName: "Size", name: %q}]}]) { product { id } }`, r.product("tee").Get("id").Raw, size)
				}
				// Someone else makes the new variant: first while the plan is held, and then after its last look at the shop.
				held := r.syncProducts("Handle,Option1 Value,Image Src,Price\ntee,S,,\ntee,XL,,13\n", way, `"prune":true`)
				add("XL")
				r.resumeRows(held).counted(api.Counts{Conflicts: 1}).says(1, "variant XL has been added")
				hooks <- func() { add("XS") }
				r.syncProducts("Handle,Option1 Value,Image Src,Price\ntee,S,,\ntee,XS,,9\n", way, pruning).counted(api.Counts{Failed: 1})
				equal(r, "the product", each(r.product("tee"), "variants", "title")+"|"+each(r.product("tee"), "media", "alt"), "S M L XL XS|Front Back")
			})
		})
	}
}

func TestCatalogPruneKeepsASourcesKey(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts("No,Title,Price\n7,Vase,5\n", `"id_column":"No","id_metafield":"custom.item_no"`).counted(api.Counts{Created: 1})
		r.changesNothing(1, "Handle,product.metafields.custom.care\nvase,\n", pruning)
	})
}

func TestCatalogDoesNotReplaceAProductMadeWhileItsPlanWaited(t *testing.T) {
	runBothWays(t, setup{}, func(r *rig, way string) {
		held := r.syncProducts(tees, way, `"max_change":"1"`)
		r.owner().do(`productSet(input: {title: "Theirs", handle: "tee"}) { product { id } }`)
		contains(r, "the reason", r.resumeRows(held).counted(api.Counts{Created: 1, Conflicts: 1}).reasons(), "someone has made it")
		equal(r, "the title", r.product("tee").Get("title").Str, "Theirs")

		const reshaped = "Handle,Option1 Name,Option1 Value,Price\nmug,Colour,Red,9\n"
		held = r.syncProducts(reshaped, way, pruning, `"max_change":"0"`)
		r.owner().do(`productVariantsBulkCreate(productId: %s, strategy: PRESERVE_STANDALONE_VARIANT, variants: [{optionValues: [{optionName: "Title", name: "Big"}]}]) { product { id } }`, r.product("mug").Get("id").Raw)
		r.resumeRows(held).counted(api.Counts{Conflicts: 1})
		r.resumeRows(r.syncProducts(reshaped, way, `"prune":true`)).counted(api.Counts{Updated: 1})
		equal(r, "variants, once their deletion was shown", each(r.product("mug"), "variants", "title"), "Red")
	})
}

func TestCatalogWritesOnceWhatTheShopSpellsOtherwise(t *testing.T) {
	const file = "Handle,Title,Vendor,Price\ncrème,Cream,ACME,5\n"
	var shop *sim.Sim
	var readings atomic.Int32
	respell := func(request sim.Request) {
		if strings.Contains(string(request.Body), "productsCount") && readings.Add(1) == 2 {
			_, _ = shop.Merchant(`mutation { productUpdate(product: {id: "gid://shopify/Product/1", handle: "creme", vendor: "Acme"}) { product { id } } }`, nil)
		}
	}
	run(t, setup{sim: sim.Options{Observe: respell}}, func(r *rig) {
		shop = r.sim
		readings.Store(0)
		for _, others := range []int{0, 0, 60} {
			for range others {
				r.owner().list("Other")
			}
			contains(r, "the reason", r.syncProducts(file).counted(api.Counts{Conflicts: 1}).reasons(), `has "creme"`, `has "Acme"`)
			equal(r, "mutations", len(r.sent(`"mutation`)), 1)
		}
	})
}

func TestCatalogFindsNoChangeInWhatACellCannotHold(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().do(`productSet(input: {title: "Old", descriptionHtml: "<p>a</p>\r\n<p>b</p>\n"}) { product { id } }`)
		r.changesNothing(1, "Handle,Body (HTML)\r\nold,\"<p>a</p>\r\n<p>b</p>\n\"\r\n")
		r.syncProducts("Handle,Image Src\nold,http://example.com/a.jpg\n").counted(api.Counts{Updated: 1})
		r.changesNothing(1, "Handle,Image Src\nold,https://example.com/a.jpg\n")
	})
}

func TestACancelledRunSendsNoMore(t *testing.T) {
	const products = 60
	run(t, setup{sim: sim.Options{Latency: time.Second}}, func(r *rig) {
		path := "/api/v1/runs/" + r.startRun("/sync/products", manyProducts(products, "5"), bySingle).get("id").Str
		for len(r.applied("productSet")) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		cancelled := r.awaitRows(r.post(path+"/cancel", ""))
		n := cancelled.Sync.Counts
		equal(r, "the run", fmt.Sprint(cancelled.State, cancelled.Sync.Pending, n.Created+n.InDoubt+n.Skipped), fmt.Sprint("cancelled", 0, products))
		between(r, "rows skipped", n.Skipped, 1, products)

		time.Sleep(time.Hour)
		r.restart()
		made := takeCensus(r, r.sim).products
		between(r, "products", made, n.Created, n.Created+n.InDoubt)
		equal(r, "resuming it", r.post(path+"/resume", "").status, http.StatusConflict)
		next := r.syncProducts(manyProducts(products, "5")).counted(api.Counts{Created: products - made, Updated: made})
		equal(r, "the shop", takeCensus(r, r.sim), census{products, 2 * products, products})
		equal(r, "cancelling a run that is done", r.post("/api/v1/runs/"+next.ID+"/cancel", "").status, http.StatusConflict)
	})
}

func TestCancellingARunThatWroteNothingLeavesTheOthersAlone(t *testing.T) {
	const products = 5
	run(t, setup{sim: sim.Options{Latency: time.Second}}, func(r *rig) {
		cancel := func(id string) {
			equal(r, "the state of run "+id, r.post("/api/v1/runs/"+id+"/cancel", "").get("state").Str, "cancelled")
		}
		held := r.syncProducts(manyProducts(products, "0.05"), `"max_change":"0"`)
		mended := r.startRun("/sync/products", manyProducts(products, "5"))
		queued := r.startRun("/sync/products", manyProducts(products, "5"))
		for len(r.applied("productSet")) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		cancel(held.ID)
		cancel(queued.get("id").Str)
		r.awaitRows(mended).counted(api.Counts{Created: products})
		equal(r, "published", r.product("p-1").Get("publishedOnPublication").Bool(), true)

		// One that has written does outdate a plan.
		held = r.syncProducts(manyProducts(products, "6"), `"max_change":"0"`)
		later := r.startRun("/sync/products", manyProducts(products, "7"))
		for len(r.applied("productVariantsBulkUpdate")) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		cancel(later.get("id").Str)
		contains(r, "the reason", r.resumeRows(held).Reason, "run the file again")
	})
}

func TestCatalogNamesTheColumnThatLacksAScope(t *testing.T) {
	run(t, setup{sim: sim.Options{Scopes: []string{"write_products"}}}, func(r *rig) {
		contains(r, "the reason", r.syncProducts(tees).Reason, "read_locations", "--map 'Variant Inventory Qty='")
		contains(r, "the reason", r.syncProducts(manyProducts(1, "5")).Reason, "read_publications", "--map 'Published='")
		r.syncProducts(tees, `"map":{"Variant Inventory Qty":""}`).counted(api.Counts{Created: 2})
	})
}
