package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/testenv"
)

func TestSearchReadsWhatPeoplePaste(t *testing.T) {
	run(t, setup{more: ordersRoute}, func(r *rig) {
		for id, name := range []string{"#1042", "EU2001", "UK-3001", "DE 4001"} {
			r.hear("orders/create", buyersOrder(id+41, name))
		}
		ada := r.signIn("Ada")
		for name, queries := range map[string][]string{
			"#1042": {
				"# 1042", "order#1042", "#1042?", "Order no. 1042", "“1042”", "\u200e＃1042", "Where is my order #1042, please?",
				"https://admin.shopify.com/store/acme/orders/41?orderListBeta=true", "acme.myshopify.com/admin/orders/41",
				"buyer41@EXAMPLE.com", "Test Buyer <buyer41@example.com>", "mailto:buyer41@example.com",
			},
			"EU2001": {"EU 2001", "order eu-2001"}, "UK-3001": {"UK 3001", "#UK3001"}, "DE 4001": {"DE 4001", "de4001"},
		} {
			for _, query := range queries {
				equal(r, query, ada.search(query).heading(), "Order "+name)
			}
		}
		ada.search("#1043").says("Nothing stored has that", "spelled as in the shop").omits("waybill ").omits("never have come")
		ada.search("MUG-9").omits("reconciliation")
	})
}

func TestAnEmailAddressIsIndexedAsADigestUntilItIsErased(t *testing.T) {
	run(t, setup{more: route("orders", "once", "orders/create", `path = "/api/v1/orders"`, `transform = "{ref: .id, email}"`)}, func(r *rig) {
		indexed := func() string {
			terms, err := db.Column[string](r.engine.DB.Read(r.Context()).Query(`
				SELECT term FROM event_terms UNION SELECT term FROM write_terms
				UNION SELECT terms FROM unindexed_event_terms UNION SELECT terms FROM unindexed_write_terms`))
			must(r.T, err)
			return strings.Join(terms, " ")
		}
		r.hear("orders/create", buyersOrder(42, "#1042"))
		ada := r.signIn("Ada")
		equal(r, "found", ada.search("buyer42@example.com").heading(), "Order #1042")
		equal(r, "a digest is indexed", strings.Contains(indexed(), "@"), true)
		equal(r, "the address is indexed", strings.Contains(indexed(), "example"), false)

		r.hear("customers/redact", `{"customer":{"id":42,"email":"buyer42@example.com"},"orders_to_redact":[42]}`)
		ada.search("buyer42@example.com").says("Nothing stored has that")
		equal(r, "a digest is left", strings.Contains(indexed(), "@"), false)
	})
}

func TestEventsAndWritesAreFilteredByTheirMenus(t *testing.T) {
	run(t, setup{more: ordersRoute}, func(r *rig) {
		r.hear("orders/create", buyersOrder(41, "#1041"))
		r.hear("orders/paid", buyersOrder(42, "#1042"))
		r.hear("orders/create", buyersOrder(43, "#1043"))
		r.post(keyless, order(1))
		ada := r.signIn("Ada")
		ada.open("/events").says("Topic All orders/create orders/paid Target All shop")
		ada.open("/events?topic=orders/create&target=").says("#1043", "#1041").omits("#1042").follow("No route").says("No events here")
		ada.open("/events?target=shop").says("#1043", "#1042", "#1041").follow("No route").says("#1042").omits("#1041")
		ada.open("/events?target=shop&topic=orders/create&from=3").says("#1041").omits("#1043")
		ada.open("/events?target=erp").says("No events here")
		ada.open("/writes?target=legacy").says("Target All erp legacy shop", "POST /orders").omits("#1041")
	})
}

func TestAListLeadsBackToItsPreviousPage(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	waybill := openBusy(t, t.TempDir()+"/waybill.db", 400, 2)
	for address, previous := range map[string]string{
		"/writes?from=351&via=0":                 "/writes?from=0",
		"/events?from=202&target=shop&via=0.302": "/events?from=302&amp;target=shop&amp;via=0",
	} {
		fetchPage(t, waybill, address, fmt.Sprintf(`href=%q rel="prev"`, previous))
	}
	fetchPage(t, waybill, "/events?from=302&target=shop&via=0", `href="/events?from=202&amp;target=shop&amp;via=0.302" rel="next"`)
}
