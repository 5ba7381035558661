package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// Changes that an undo or a held plan must keep, and that comparing one value does not show.

// orderVariant places an order for one of a product's variants, and leaves its stock as it is.
func (r *rig) orderVariant(handle string, index int) {
	r.Helper()
	id := r.product(handle).Get("variants.nodes").Array()[index].Get("id").Raw
	r.owner().do(`orderCreate(order: {lineItems: [{variantId: %s, quantity: 1}]}) { order { id } }`, id)
}

func (r *rig) setAvailable(item, from, to int) {
	r.Helper()
	r.owner().do(`inventorySetQuantities(input: {name: "available", reason: "correction", quantities: [
		{inventoryItemId: %q, locationId: %q, changeFromQuantity: %d, quantity: %d}]}) @idempotent(key: "%d-%s") { inventoryAdjustmentGroup { id } }`,
		itemID(item), locationID(1), from, to, item, time.Now())
}

func TestAnUndoDoesNotRestockWhatWasPutBackByHandAndSoldOut(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		putBackAndSellOut := func(item int) {
			time.Sleep(time.Minute)
			r.setAvailable(item, 0, 3)
			r.owner().sellItem(item, 3)
		}
		r.owner().shelveMany(4, 3)
		wrong := r.syncStock(counts(0, 0, 0, 0))
		putBackAndSellOut(1)
		putBackAndSellOut(2)
		r.undo(r.syncStock("sku,available\nS2,9\nS4,9\n"), consenting).gives("updated updated")

		held := r.undo(wrong)
		equal(r, "the plan", held.changes(), "S3 at Main warehouse: available: 0 → 3\nS4 at Main warehouse: available: 0 → 3")
		putBackAndSellOut(3)
		r.resumeRows(held).gives("conflict conflict conflict updated").says(1, "has 0 again", "delta makes it 3")
		r.expectAvailable("0 0 0 3")
		r.undo(wrong, consenting, `"on_conflict":"delta"`).gives("updated updated updated unchanged")
	})
}

const moreSizes = "Handle,Option1 Value,Price,Inventory tracker\ntee,XL,13,\ntee,XXL,14,\ntee,XS,9,\n"

func TestAnUndoKeepsAnUntrackedVariantThatHasSold(t *testing.T) {
	testenv.Long(t)
	run(t, setup{sim: sim.Options{SearchLag: time.Hour}}, func(r *rig) {
		r.syncProducts(tees)
		added := r.syncProducts(moreSizes)
		r.orderVariant("tee", 3)
		held := r.undo(added)
		equal(r, "the plan", held.changes(), "tee: delete variant XXL\ntee: delete variant XS")
		r.orderVariant("tee", 4)
		r.resumeRows(held).gives("conflict").says(1, "variant XL has been ordered", "variant XXL has been ordered")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S M L XL XXL")
	})
}

func TestAnUndoThatCannotReadOrdersDeletesOnlyTrackedVariants(t *testing.T) {
	testenv.Long(t)
	run(t, setup{sim: sim.Options{Scopes: []string{"write_products", "write_inventory", "read_locations"}}}, func(r *rig) {
		r.syncProducts("Handle,Title,Option1 Name,Option1 Value,Price\ntee,Tee,Size,S,10\n")
		added := r.syncProducts(strings.ReplaceAll(moreSizes, "14,", "14,shopify"))
		r.undo(added, consenting).gives("conflict").says(1, "variant XL may have sold", "read_orders")
		equal(r, "variants", each(r.product("tee"), "variants", "title"), "S XL XS")
	})
}

func TestAnUndoKeepsAnImageThatAVariantHasBeenGiven(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.syncProducts("Handle,Title,Option1 Name,Option1 Value,Price\ntee,Tee,Size,S,10\ntee,,,M,10\n")
		added := r.syncProducts("Handle,Image Src\ntee,https://example.com/a.jpg\ntee,https://example.com/b.jpg\ntee,https://example.com/c.jpg\n")
		images := r.product("tee").Get("media.nodes.#.id").Array()
		r.editVariant("tee", 0, "mediaId: "+images[0].Raw)
		held := r.undo(added)
		r.editVariant("tee", 1, "mediaId: "+images[1].Raw)
		r.resumeRows(held).gives("conflict").says(1, "a.jpg is the picture of variant S", "b.jpg is the picture of variant M")
		equal(r, "images", each(r.product("tee"), "media", "id"), images[0].Str+" "+images[1].Str)
	})
}

func TestAnUndoOfWritesThatNeverLandedKeepsALaterRunsChanges(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.syncProducts(manyProducts(2, "5"), bySingle)
		titles := func() string { return r.product("p-0").Get("title").Str + ", " + r.product("p-1").Get("title").Str }
		want := "New, " + r.product("p-1").Get("title").Str
		held := r.syncProducts("ID,Command,Handle,Title\n"+r.product("p-0").Get("id").Str+",UPDATE,cap,New\n"+r.product("p-1").Get("id").Str+",UPDATE,hat,New\n", `"max_change":"0"`)
		r.owner().list("Cap")
		hat := r.owner().list("Hat")
		failed := r.resumeRows(held).gives("failed failed") // since both handles are taken
		r.syncProducts("Handle,Title\np-0,New\n").gives("updated")
		r.undo(failed, consenting).gives("unchanged unchanged")
		equal(r, "titles", titles(), want)

		// A failed write that someone has sent again is the run's own change.
		r.owner().delist(hat)
		r.post("/api/v1/writes/"+failed.rows[1].WriteIDs[0]+"/retry", "")
		r.undo(failed, consenting).gives("unchanged updated")
		equal(r, "titles", titles(), want)
	})
}

func TestAnUndoRenamesOneLinkedVariantAndRepricesAnother(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().defineColours()
		r.syncProducts(linkedTees).gives("created")
		done := r.syncProducts("Handle,Option1 Value,Option2 Value,SKU,Price\ntee,S,red,S-G,1\ntee,S,navy,S-N,2\ntee,M,sand,M-S,3\n").gives("updated")
		r.undo(done, consenting).gives("updated")
		equal(r, "variants", each(r.product("tee"), "variants", "title")+" "+r.prices("tee"), "S / Green S / Dark Blue 10.00 10.00")
		r.changesNothing(1, linkedTees)
	})
}

func TestAHeldPlanKeepsImagesAndPicturesThatChangedMeanwhile(t *testing.T) {
	testenv.Long(t)
	const file = `Handle,Title,Option1 Name,Option1 Value,Price,Variant Image
tee,Tee,Size,S,10,https://example.com/a.jpg
tee,,,M,10,https://example.com/b.jpg
mug,Mug,,,8,
`
	run(t, setup{}, func(r *rig) {
		r.syncProducts(file)
		images := r.product("tee").Get("media.nodes.#.id").Array()
		held := r.syncProducts(strings.Replace(file, ",8,", ",8,https://example.com/mug.jpg", 1)+"tee,,,L,10,https://example.com/a.jpg\n", `"max_change":"0"`)
		r.editVariant("tee", 1, "mediaId: "+images[0].Raw)
		r.owner().do(`productUpdate(product: {id: %s}, media: [{originalSource: "https://example.com/mug.jpg", mediaContentType: IMAGE}]) { product { id } }`, r.product("mug").Get("id").Raw)

		r.resumeRows(held).gives("updated conflict").says(2, "an image has been added")
		equal(r, "pictures", each(r.product("tee"), "variants", "media.nodes.0.id"), strings.TrimSpace(strings.Repeat(images[0].Str+" ", 3)))
		equal(r, "the mug's images", r.product("mug").Get("media.nodes.#").Int(), 1)
	})
}

func TestAHeldPlanDoesNotCreateAProductThatHasBeenMadeSince(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		byKey := r.syncProducts("Item,Title,Price\n7,Hat,5\n", `"max_change":"0","id_column":"Item"`)
		r.resumeRows(byKey).gives("created")
		held := r.syncProducts("Handle,SKU,Title,Price\ncap,CAP,Cap,5\nbag,BAG,Bag,5\n,BELT,Belt,5\n", `"max_change":"0"`)
		r.owner().list("Cap")
		r.resumeRows(held).gives("conflict created refused").says(1, "someone has made it")
	})
}
