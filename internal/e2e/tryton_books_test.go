package e2e

// checkTheBooks checks the sales so far, and again after a clerk has given one of them another order's reference.
func (r *trytonRig) checkTheBooks() {
	check := func() booksRun {
		waybill := r.waybill.Load()
		return waybill.awaitBooks(waybill.startBooks("tryton", "{}"))
	}
	// One of the simulator's situations is an order of last year.
	orders := int(askShop(r, r.shop, `{ ordersCount(query: "-source_identifier:OLD-1001") { count } }`).Get("ordersCount.count").Int())
	check().finds(orders)

	sale := r.clerk.salesOf("#1002")[0].Get("id").Raw
	r.clerk.call("sale.sale.write", `[%s],{"reference":"#1003"}`, sale)
	check().finds(orders-2, "#1002 orders missing", "#1003 orders doubled")
	r.clerk.call("sale.sale.write", `[%s],{"reference":"#1002"}`, sale)
}
