package e2e

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

// unscheduledFeed keeps the recipe's feed from running, so that it cannot be the first to meet a session that has ended.
const unscheduledFeed = "# The feed runs later."

// stockUp books a number of units of a product into the warehouse's storage.
func (c trytonClerk) stockUp(sku string, quantity int) {
	c.t.Helper()
	find := func(model, field, value string) string {
		return c.call(model+".search", `[[%q,"=",%q]],0,null,null`, field, value).Get("0").Raw
	}
	move := c.call("stock.move.create", `[{"product":%s,"uom":1,"quantity":%d,"from_location":%s,"to_location":%s,"company":1}]`,
		find("product.product", "code", sku), quantity, find("stock.location", "type", "lost_found"), find("stock.location", "code", "STO"))
	c.call("stock.move.do", "%s", move.Raw)
}

func (r *trytonRig) feedStock() {
	sku := "BOX-" + path.Base(r.Name())
	r.clerk.call("product.template.create", `[{"name":"Box","code":%q,"type":"goods","salable":true,"default_uom":1,"sale_uom":1,
		"list_price":"2","account_category":1,"products":[["create",[{}]]]}]`, sku)
	r.clerk.stockUp(sku, 40)
	owner{r, r.shop}.shelve("box", 3, sku)
	item := askShop(r, r.shop, `{ productVariants(first: 250) { nodes { sku inventoryItem { id } } } }`).
		Get(fmt.Sprintf(`productVariants.nodes.#(sku==%q).inventoryItem.id`, sku)).Str
	quantity := func(name string) int64 {
		return askShop(r, r.shop, fmt.Sprintf(`{ inventoryItem(id: %q) { inventoryLevel(locationId: %q) { quantities(names: [%q]) { quantity } } } }`,
			item, locationID(1), name)).Get("inventoryItem.inventoryLevel.quantities.0.quantity").Int()
	}
	awaitOnHand := func(before int64) int64 {
		r.await("a change to the box's quantity", func() bool {
			if feed := r.waybill.Load().feed("stock"); feed.Problem != "" {
				r.Fatal(feed.Problem)
			}
			return quantity("on_hand") != before
		})
		return quantity("on_hand")
	}

	file := filepath.Join(r.dir, "waybill.toml")
	writeFile(r.T, file, strings.Replace(readFile(r, file), unscheduledFeed, `every = "500ms"`, 1))
	r.killAndRestart()
	equal(r, "on hand after the first feed", awaitOnHand(3), 40)

	must(r.T, r.shop.Sell(item, locationID(1), 2))
	r.clerk.stockUp(sku, 25)
	equal(r, "on hand after a delivery", awaitOnHand(40), 65)
	equal(r, "available, with the sale kept", quantity("available"), 63)
}
