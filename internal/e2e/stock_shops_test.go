package e2e

import (
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/sim"
)

// installFulfilmentService adds a location that belongs to another app. The simulator does that by routing an order to it.
func (o owner) installFulfilmentService(name string) {
	o.Helper()
	if _, err := o.sim.PlaceRoutedOrder(sim.OrderLine{Quantity: 1, Location: name, ThirdParty: true}); err != nil {
		o.Fatal(err)
	}
}

func TestStockIsSetAtAFulfilmentServicesLocation(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelve("vase", 20, "S1")
		r.owner().installFulfilmentService("3PL")
		r.syncStock("sku,location,available\nS1,3PL,7\n", `"activate":true`).gives("created")
		r.syncStock("sku,Main warehouse,3PL\nS1,20,8\n", `"quantity":"available"`).gives("unchanged updated")

		// A file that names no location still means the shop's only own one.
		r.syncStock(counts(30)).gives("updated")
		contains(r, "at the shop's own location", r.owner().levels("available", 1), "30")
		contains(r, "at the service's", r.owner().levels("available", 2), "8")
		r.syncProducts(tees).counted(api.Counts{Created: 2})
		equal(r, "the first quantities of new variants", each(r.product("tee"), "variants", "inventoryQuantity"), "5 6 7")
	})
}

func TestStockAtAFulfilmentServicesLocationIsReconciled(t *testing.T) {
	stock := route("stock", "latest", "inventory_levels/update", `method = "PUT"`, `path = "/api/v1/stock/{.inventory_item_id}-{.location_id}"`, `transform = "{available}"`)
	run(t, setup{more: stock + noReconciling}, func(r *rig) {
		r.owner().shelve("vase", 20, "S1")
		r.owner().installFulfilmentService("3PL")
		r.owner().do(`inventoryActivate(inventoryItemId: %q, locationId: %q, available: 7) { inventoryLevel { id } }`, itemID(1), locationID(2))
		time.Sleep(time.Hour)
		r.reconcile("inventory", "")
		r.settle()
		equal(r, "writes of the service's quantity", len(r.sent("PUT /api/v1/stock/1-2", `"available":7`)), 1)
	})
}

func TestStockSetsEveryListingOfASharedSKUOnRequest(t *testing.T) {
	const shared = `"shared_skus":true`
	run(t, setup{}, func(r *rig) {
		r.owner().shelve("mug", 20, "S1", "S2")
		r.owner().shelve("gift-mug", 20, "S1")
		r.syncStock(counts(30, 20)).gives("refused unchanged").says(1, "2 variants have the SKU", "--shared-skus")

		result := r.syncStock(counts(30, 31), shared).gives("updated updated updated")
		equal(r, "the changes", result.changes(), "S1 at Main warehouse, in mug / 1: available: 20 → 30\n"+
			"S1 at Main warehouse, in gift-mug / 1: available: 20 → 30\nS2 at Main warehouse: available: 20 → 31")
		equal(r, "the line of both listings", result.rows[1].Lines, result.rows[0].Lines)

		// Each listing has its own baseline, so a sale stands until the source has counted it, and then reaches the other listing.
		r.owner().sellItem(3, 2)
		r.syncStock(counts(30, 31), shared).gives("unchanged unchanged unchanged")
		r.expectAvailable("30 31 28")
		r.syncStock(counts(28, 31), shared).gives("updated unchanged unchanged")
		r.expectAvailable("28 31 28")

		// A listing that another row names by its handle would get two quantities.
		r.syncStock("handle,sku,available\n,S1,5\ngift-mug,S1,6\n", shared).gives("updated refused refused")

		r.owner().shelve("caps", 1, "Cap", "CAP")
		r.syncStock("sku,available\ncap,5\n", shared).gives("refused").says(1, "2 variants")
	})
}
