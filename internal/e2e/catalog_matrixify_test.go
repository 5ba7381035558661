package e2e

import (
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
)

// Columns that change what the rest of a row means.

const trays = `Handle,Title,Tags,Variant SKU,Variant Price
oak-tray,Oak tray,"kitchen, oak, sale",TRAY-1,18.00
ash-tray,Ash tray,"kitchen, ash, sale",TRAY-2,16.00
`

func (r *rig) tagsOf(handle string) string { return r.product(handle).Get("tags").Raw }

func TestCatalogObeysTheTagsCommand(t *testing.T) {
	const head = "Handle,Title,Tags,Tags Command,Variant Price\n"
	runBothWays(t, setup{}, func(r *rig, way string) {
		r.syncProducts(trays, way)
		const edits = head + "oak-tray,,\"gift, OAK\",MERGE,\nash-tray,,Sale,delete,\nelm-tray,Elm tray,sale,DELETE,14\n"
		held := r.syncProducts(edits, way, `"max_change":"0"`)
		r.owner().do(`tagsAdd(id: %s, tags: ["theirs"]) { node { id } }`, r.product("oak-tray").Get("id").Raw)
		r.resumeRows(held).counted(api.Counts{Created: 1, Updated: 2})
		equal(r, "the tags", r.tagsOf("oak-tray")+r.tagsOf("ash-tray")+r.tagsOf("elm-tray"), `["gift","kitchen","oak","sale","theirs"]["ash","kitchen"][]`)
		r.changesNothing(3, edits, way)

		r.syncProducts(head+"oak-tray,,,REPLACE,\nash-tray,,new,,\nelm-tray,,elm,REPLACE,\n", way).counted(api.Counts{Updated: 3})
		equal(r, "the tags", r.tagsOf("oak-tray")+r.tagsOf("ash-tray")+r.tagsOf("elm-tray"), `[]["ash","kitchen","new"]["elm"]`)
	})
}

func TestCatalogRefusesARowWhoseCommandItDoesNotObey(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(trays)
		before := len(r.sent(`"mutation`))
		for _, c := range []struct{ handle, heading, cell, cause string }{
			{"elm-tray", "Command", "DELETE", "never deletes a product"},
			{"oak-tray", "Command", "REPLACE", "never deletes a product"},
			{"oak-tray", "Command", "NEW", "already has it"},
			{"elm-tray", "Command", "UPDATE", "has no such product"},
			{"oak-tray", "Command", "MERG", "write one of MERGE, NEW"},
			{"oak-tray", "Tags Command", "ADD", "write one of MERGE, DELETE"},
			{"oak-tray", "Variant Command", "DELETE", "only with --prune"},
			{"oak-tray", "Variant Command", "REPLACE", "only with --prune"},
			{"elm-tray", "Variant Command", "UPDATE", "has no such variant"},
			{"oak-tray", "Image Command", "DELETE", "only with --prune"},
			{"oak-tray", "Image Command", "REPLACE", "only with --prune"},
			{"oak-tray", "Variant Generate From Options", "TRUE", "does not generate variants"},
			{"oak-tray", "Variant Inventory Adjust", "-2", "does not adjust stock"},
			{"oak-tray", "ID", "7.50123E+12", "has lost digits"},
			{"oak-tray", "Variant Image", "https://example.com/a.jpg;https://example.com/b.jpg", "several images"},
		} {
			result := r.syncProducts("Handle,Title,Price," + c.heading + "\n" + c.handle + ",Changed,1," + c.cell + "\n")
			contains(r, c.heading+" "+c.cell, result.counted(api.Counts{Refused: 1}).reasons(), c.cause)
		}
		r.syncProducts("Handle,Title,Price,Command\noak-tray,Changed,1,IGNORE\nelm-tray,Elm,1,ignore\n").counted(api.Counts{Skipped: 2})
		equal(r, "mutations", len(r.sent(`"mutation`)), before)

		r.syncProducts("Handle,Title,Price,Command,Variant Command,Variant Inventory Adjust\noak-tray,Changed,1,UPDATE,UPDATE,0\nelm-tray,Elm,1,NEW,MERGE,\n").
			counted(api.Counts{Created: 1, Updated: 1})
	})
}

func TestCatalogFindsAProductAndAVariantByTheirIDColumns(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(trays)
		for range 60 { // in a larger shop, the products of a small file are read singly
			r.owner().list("Other")
		}
		oak := r.product("oak-tray")
		id, variantID := strings.TrimPrefix(oak.Get("id").Str, "gid://shopify/Product/"), oak.Get("variants.nodes.0.id").Str

		refused := r.syncProducts("ID,Handle,Title,Price\n" + id + ",pine-tray,Pine tray,5\n").counted(api.Counts{Refused: 1})
		contains(r, "an id that may be an ERP's", refused.reasons(), "product oak-tray", "--map 'ID='")
		refused = r.syncProducts("ID,Handle,Command,Title\n" + id + ",ash-tray,UPDATE,Changed\n").counted(api.Counts{Refused: 1})
		contains(r, "an id and a handle that disagree", refused.reasons(), "another product's")
		refused = r.syncProducts("Variant ID,SKU,Price\n" + variantID + ",TRAY-2,1\n").counted(api.Counts{Refused: 1})
		contains(r, "a variant id and a SKU that disagree", refused.reasons(), "Variant ID that the product with its SKU lacks")

		renamed := "ID,Handle,Command,Variant ID,Option1 Value,SKU\n" + id + ",oak-serving-tray,UPDATE," + variantID + ",Large,NEW-1\n"
		r.syncProducts(renamed).counted(api.Counts{Updated: 1})
		equal(r, "the product", r.product("oak-serving-tray").Get("id").Str, oak.Get("id").Str)
		equal(r, "its variants", each(r.product("oak-serving-tray"), "variants", "[id,title,sku]"), `["`+variantID+`","Large","NEW-1"]`)
		r.changesNothing(1, renamed)

		const otherShops = "ID,Handle,Command,Title,Variant ID,Price\n7501234567890,fir-tray,MERGE,Fir tray,4401234567890,5\n"
		r.syncProducts(otherShops).counted(api.Counts{Created: 1})
		r.changesNothing(1, otherShops)
		r.syncProducts("ID,Title,Price\n"+id+",Yew tray,5\n", `"id_column":"ID"`).counted(api.Counts{Created: 1})
	})
}

func TestCatalogReadsSeveralImagesFromACell(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.syncProducts(trays)
		const list = "Variant SKU,Image Src,Image Command,Image Type\nTRAY-1,https://example.com/a.jpg; https://example.com/b;v=2.jpg;,MERGE,IMAGE\n" +
			"TRAY-2,https://example.com/film.mp4,MERGE,VIDEO\n"
		result := r.syncProducts(list).counted(api.Counts{Updated: 1, Unchanged: 1})
		equal(r, "the changes", result.changes(), "oak-tray: add image https://example.com/a.jpg\noak-tray: add image https://example.com/b;v=2.jpg")
		contains(r, "the notes", strings.Join(result.Sync.Notes, "\n"), "a video or a model is not applied")
		r.changesNothing(2, list)

		r.syncProducts("Handle,Image Src,Image Command\noak-tray,https://example.com/a.jpg,REPLACE\n", pruning).counted(api.Counts{Updated: 1})
		equal(r, "images", takeCensus(r, r.sim).images, 1)
	})
}

func TestCatalogReadsAWeightInItsUnit(t *testing.T) {
	const head = "Handle,Title,Variant Price,Variant Weight,Variant Weight Unit,Variant Grams\n"
	run(t, setup{}, func(r *rig) {
		const file = head + "pan,Pan,49,2.4,kg,\npot,Pot,9,1.5,lb,680\n"
		r.syncProducts(file).counted(api.Counts{Created: 2})
		equal(r, "the weight", each(r.product("pan"), "variants", "inventoryItem.measurement.weight"), `{"value":2.4,"unit":"KILOGRAMS"}`)
		r.changesNothing(2, file)
		refused := r.syncProducts(head + "pan,,,3,,\npot,,,1,kg,500\n").counted(api.Counts{Refused: 2})
		contains(r, "the reasons", refused.reasons(), `"3" has no unit`, "as 500 g, and in Variant Weight as 1000 g")
	})
}

func TestCatalogAppliesTheFirstOfSeveralBarcodes(t *testing.T) {
	const file = "Title,URL handle,Variant Barcodes,Price\nTin mug,tin-mug,ean:4000000000006; upc:012345678905,9.00\n"
	run(t, setup{}, func(r *rig) {
		notes := r.syncProducts(file).counted(api.Counts{Created: 1}).Sync.Notes
		contains(r, "the notes", strings.Join(notes, "\n"), `"upc:012345678905" in row 2`)
		equal(r, "the barcode", each(r.product("tin-mug"), "variants", "barcode"), "4000000000006")
		r.changesNothing(1, file)
	})
}
