package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

var forwardAll = route("all", "every", "orders/* products/* themes/*", `to = "legacy"`, `path = "/hooks"`)

func TestAWebhookThatIsNotTheShopsIsRefused(t *testing.T) {
	const body = `{"id":1}`
	run(t, setup{more: forwardAll}, func(r *rig) {
		for name, c := range map[string]struct {
			headers []string
			status  int
		}{
			"another secret":    {[]string{"X-Shopify-Hmac-Sha256", signature(body, "guess")}, 401},
			"another body":      {[]string{"X-Shopify-Hmac-Sha256", signature(body+" ", webhookSecret)}, 401},
			"no signature":      {[]string{"X-Shopify-Hmac-Sha256", ""}, 401},
			"only a token":      {[]string{"X-Shopify-Hmac-Sha256", "", "Authorization", "Bearer " + operatorToken}, 401},
			"another shop":      {[]string{"X-Shopify-Shop-Domain", "other.myshopify.com"}, 401},
			"no topic":          {[]string{"X-Shopify-Topic", ""}, 400},
			"no id":             {[]string{"X-Shopify-Webhook-Id", ""}, 400},
			"an id past limits": {[]string{"X-Shopify-Webhook-Id", strings.Repeat("x", 256)}, 400},
		} {
			equal(r, name, r.deliver("orders/create", body, c.headers...).status, c.status)
		}
		equal(r, "not a shop", r.post("/webhooks/erp", body, webhookHeaders("orders/create", body)...).status, 404)
		equal(r, "GET", r.get(webhookPath).status, 405)
		equal(r, "too large", r.deliver("orders/create", strings.Repeat(" ", 16<<20+1)).status, 413)
		equal(r, "stored", len(r.events("")), 0)
		equal(r, "the secret in the log", len(r.logged(webhookSecret)), 0)
	})
}

func TestFieldTheSignatureCoversTheRawBytesUnderAnySecret(t *testing.T) {
	const body = `{ "id":788032119674292922, "t":"a\/b \u0026 â"}`
	run(t, setup{more: forwardAll}, func(r *rig) {
		r.sim.FailNext("/hooks", sim.ErrorBefore)
		e := r.hear("orders/create", body, "X-Shopify-Hmac-Sha256", signature(body, "the-old-secret"), "X-Shopify-Shop-Domain", "ACME.myshopify.com", "Cf-Ray", "1")
		w := r.await(e.Deliveries[0].WriteID)
		ended(r, w, "done", "unknown done")
		equal(r, "stored", e.Webhook.Body, body)
		equal(r, "write", w.Safety+" "+w.Origin+" "+w.Subject, "repeatable route:all gid://shopify/Order/788032119674292922")
		for _, forwarded := range r.sent("/hooks") {
			equal(r, "bytes", string(forwarded.Body), body)
			equal(r, "signature", forwarded.Header.Get("X-Shopify-Hmac-Sha256"), signature(body, "the-old-secret"))
			equal(r, "id and topic", forwarded.Header.Get("X-Shopify-Webhook-Id")+forwarded.Header.Get("X-Shopify-Topic"), e.WebhookID+"orders/create")
			equal(r, "a proxy's header", forwarded.Header.Get("Cf-Ray"), "")
		}
	})
}

func TestFieldDuplicatesSomeSimultaneous(t *testing.T) {
	run(t, setup{more: forwardAll}, func(r *rig) {
		var copies sync.WaitGroup
		for range 10 {
			copies.Go(func() { expect(r, r.deliver("orders/create", `{"id":1}`, "X-Shopify-Webhook-Id", "same"), 200, "") })
			copies.Go(func() { expect(r, r.deliver("orders/create", `{"id":2}`, "X-Shopify-Event-Id", "action"), 200, "") })
		}
		copies.Wait()
		r.restart()
		repeat := r.hear("orders/create", `{"id":1}`, "X-Shopify-Webhook-Id", "same")
		equal(r, "after a restart", repeat.Outcome+" "+r.event(repeat.DuplicateOf).WebhookID, "duplicate same")
		equal(r, "duplicates", len(r.events("outcome=duplicate")), 19)
		equal(r, "forwarded", len(r.applied("/hooks")), 2)

		// One action raises several topics, and can concern several resources.
		equal(r, "another topic", r.hear("orders/paid", `{"id":2}`, "X-Shopify-Event-Id", "action").Outcome, "routed")
		equal(r, "another body", r.hear("orders/create", `{"id":3}`, "X-Shopify-Event-Id", "action").Outcome, "routed")
		equal(r, "the same body, with no event id", r.hear("orders/create", `{"id":1}`).Outcome, "routed")
	})
}

func TestARetryWithANewWebhookIDIsADuplicateWhateverItsBodyNames(t *testing.T) {
	webhooks := []struct{ name, topic, body string }{
		{"a whole record", "orders/create", `{"id":1}`},
		{"a deletion", "orders/delete", `{"id":2}`},
		{"a reference to a record", "orders/edited", `{"order_edit":{"id":9,"order_id":3}}`},
		{"no record", "locales/update", `{"locale":"nl"}`},
	}
	run(t, setup{}, func(r *rig) {
		for _, w := range webhooks {
			first := r.hear(w.topic, w.body, "X-Shopify-Event-Id", w.name)
			retry := r.hear(w.topic, w.body, "X-Shopify-Event-Id", w.name)
			equal(r, w.name, retry.Outcome+" of "+retry.DuplicateOf, "duplicate of "+first.ID)
		}
	})
}

func TestFieldAWebhookIsAcknowledgedOnlyOnceStored(t *testing.T) {
	run(t, setup{more: forwardAll}, func(r *rig) {
		body := fmt.Sprintf(`{"id":1,"note":%q}`, strings.Repeat("x", 100_000))
		r.fillDisk()
		equal(r, "on a full disk", r.deliver("orders/create", body, "X-Shopify-Webhook-Id", "w").status, 503)
		r.makeRoom()
		equal(r, "its retry is no duplicate", r.hear("orders/create", body, "X-Shopify-Webhook-Id", "w").Outcome, "routed")
	})
}

func TestWhatAWebhookIsAbout(t *testing.T) {
	const triggered = "2026-12-01T15:00:00.123456Z"
	cases := []struct{ topic, body, resource, at string }{
		{"products/update", `{"id":788032119674292922,"updated_at":"2026-12-01T09:00:00-05:00"}`, "Product/788032119674292922", "2026-12-01T14:00:00Z"},
		{"customers/update", `{"id":2,"updated_at":"2026-12-01T23:00:00.000+09:00"}`, "Customer/2", "2026-12-01T14:00:00Z"},
		{"products/delete", `{"id":4}`, "Product/4", triggered},
		{"refunds/create", `{"id":5,"order_id":1,"created_at":"2026-12-01T14:00:00Z"}`, "Refund/5", "2026-12-01T14:00:00Z"},
		{"fulfillments/update", `{"id":6,"order_id":1,"updated_at":"2026-12-01T14:00:00Z"}`, "Fulfillment/6", "2026-12-01T14:00:00Z"},
		{"orders/edited", `{"order_edit":{"id":9,"order_id":1}}`, "Order/1", triggered},
		{"inventory_levels/update", `{"inventory_item_id":7,"location_id":3,"updated_at":"2026-12-01T14:00:00Z",
			"admin_graphql_api_id":"gid://shopify/InventoryLevel/55?inventory_item_id=7"}`, "InventoryItem/7?location_id=3", "2026-12-01T14:00:00Z"},
		{"inventory_levels/disconnect", `{"inventory_item_id":7,"location_id":3}`, "InventoryItem/7?location_id=3", triggered},
		{"draft_orders/delete", `{"id":8}`, "DraftOrder/8", triggered},
		{"companies/create", `{"id":8,"updated_at":"soon"}`, "Company/8", triggered},
		{"customers/data_request", `{"shop_id":1,"customer":{"id":2}}`, "Customer/2", triggered},
		{"things/of_tomorrow", `<not-json/>`, "webhook:id-11", triggered},
	}
	run(t, setup{}, func(r *rig) {
		for i, c := range cases {
			e := r.hear(c.topic, c.body, "X-Shopify-Triggered-At", triggered, "X-Shopify-Webhook-Id", fmt.Sprint("id-", i))
			equal(r, c.topic, strings.TrimPrefix(e.Resource, "gid://shopify/")+" "+e.ChangedAt.Format(time.RFC3339Nano), c.resource+" "+c.at)
			equal(r, c.topic, e.Outcome, "no_route")
		}
		equal(r, "an order's events, with its refund and fulfilment", len(r.events("resource=1")), 3)
	})
}

func TestAnUnknownTopicIsRoutable(t *testing.T) {
	run(t, setup{more: forwardAll}, func(r *rig) {
		r.answerNext(answer(200, ``))
		equal(r, "outcome", results(r.hear("themes/publish", `<theme/>`, "Content-Type", "application/xml")), "routed: all routed")
		equal(r, "forwarded", string(r.sent()[0].Body), `<theme/>`)
	})
}

func TestTheNewerEventsAreAccepted(t *testing.T) {
	const body = `{"topic":"Product","action":"update","query_variables":{"variantsId":"gid://shopify/ProductVariant/9","productId":"gid://shopify/Product/1"}}`
	run(t, setup{more: route("titles", "latest", "product/update", `fetch = "id title"`, `method = "PUT"`, `path = "/api/v1/products/1"`)}, func(r *rig) {
		r.owner().list("Mug")
		reply := r.post(webhookPath, body, "Shopify-Topic", "Product", "Shopify-Action", "update", "Shopify-Shop-Domain", shopDomain,
			"Shopify-Webhook-Id", "w", "Shopify-Hmac-Sha256", signature(body, webhookSecret))
		r.settle()
		e := r.event(reply.get("id").Str)
		equal(r, "event", e.Topic+" "+e.Resource+" "+e.Outcome, "product/update gid://shopify/Product/1 routed")
		equal(r, "at the ERP", r.atERP("products", "title"), `["Mug"]`)

		r.owner().retitle("gid://shopify/Product/1", "Cup")
		time.Sleep(time.Hour)
		equal(r, "a missed one is repaired", r.atERP("products", "title"), `["Cup"]`)
	})
}

func TestPublicSampleWebhooksAreAttributed(t *testing.T) {
	const sampleOrder, sampleProduct = "Order/820982911946154508", "Product/788032119674292922"
	want := map[string]string{
		"app.uninstalled": "Shop/548380009", "bulk_operations.finish": "BulkOperation/147595010", "customers.update": "Customer/706405506930370084",
		"inventory_levels.update": "InventoryItem/271878346596884015?location_id=24826418", "refunds.create": "Refund/890088186047892319",
		"orders.create": sampleOrder, "orders.paid": sampleOrder, "orders.updated": sampleOrder,
		"products.create": sampleProduct, "products.update": sampleProduct, "products.delete": sampleProduct,
		// Whoever collected these rounded their ids, and they have no global id to go by.
		"captured-2024-10/inventory_levels.update":     "InventoryItem/271878346596884000?location_id=24826418",
		"captured-2024-10/inventory_levels.disconnect": "InventoryItem/271878346596884000?location_id=24826418",
		"captured-2024-10/orders.edited":               "Order/820982911946154500",
		"captured-2024-10/products.delete":             "Product/788032119674292900",
	}
	files, _ := filepath.Glob(filepath.Join(testenv.Samples(t, "webhooks"), "*", "*.json"))
	equal(t, "samples", len(files), 19)
	run(t, setup{}, func(r *rig) {
		for _, file := range files {
			name, body := strings.TrimSuffix(filepath.Base(file), ".json"), readFile(r, file)
			if wrapped := gjson.Get(body, "body"); wrapped.IsObject() {
				body = wrapped.Raw
			}
			resource, particular := want[filepath.Base(filepath.Dir(file))+"/"+name]
			if !particular {
				resource = want[name]
			}
			equal(r, file, r.hear(strings.Replace(name, ".", "/", 1), body).Resource, "gid://shopify/"+resource)
		}
	})
}

func TestARedactionIsRoutedAndThenErases(t *testing.T) {
	testenv.Long(t)
	const email = "ada@example.com"
	routes := route("orders", "once", "orders/create", `path = "/api/v1/orders"`, `transform = "{ref: .id, email, total}"`) +
		route("privacy", "every", "customers/redact shop/redact", `path = "/api/v1/redactions"`)
	personal := func(id int, more string) string { return fmt.Sprintf(`{"id":%d,"email":%q%s}`, id, email, more) }
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, database string) {
		runOn(t, database, setup{more: routes}, func(r *rig) {
			stored := func() (text string) {
				for _, e := range r.events("") {
					text += r.get("/api/v1/events/" + e.ID).body
				}
				for _, w := range r.writes("") {
					text += r.get("/api/v1/writes/" + w.ID).body
				}
				return text
			}
			r.hear("customers/update", personal(7, ""))
			first := r.hear("orders/create", personal(1, `,"customer":{"id":7}`))
			r.hear("refunds/create", personal(5, `,"order_id":1`))
			r.hear("orders/create", personal(2, "")) // a guest's, which the demand lists
			refused := r.hear("orders/create", personal(3, `,"customer":{"id":7},"total":-1`)).Deliveries[0].WriteID
			r.hear("orders/create", `{"id":4,"email":"grace@example.com","customer":{"id":8}}`)
			r.post(shopPath, mutation(`customerUpdate(input: {id: "gid://shopify/Customer/7", email: "`+email+`"}) { customer { id } }`))
			r.post("/api/v1/writes/cancel", `{"filter":{"target":"shop"}}`)

			r.hear("customers/redact", `{"customer":{"id":7,"email":"`+email+`"},"orders_to_redact":[2]}`)
			equal(r, "the demand was passed on whole", len(r.applied("/redactions", email)), 1)
			contains(r, "an order that is still owed", r.write(refused).Request.Body, email)
			r.decide(refused, "cancel", "")
			equal(r, "anything left of the person", strings.Contains(stored(), email), false)
			contains(r, "another person's", stored(), "grace@example.com")
			equal(r, "a replay", r.post("/api/v1/events/"+first.ID+"/replay", "").status, 409)
			equal(r, "the order is still known", results(r.hear("orders/create", `{"id":1}`)), "no_route: orders skipped")

			for id := range 120 { // more than one transaction's worth
				r.hear("customers/update", personal(100+id, ""))
			}
			r.hear("shop/redact", `{"shop_id":1,"shop_domain":"`+shopDomain+`"}`)
			equal(r, "both were passed on", len(r.applied("/redactions")), 2)
			equal(r, "anything left of the shop", strings.Contains(stored(), "example.com"), false)
			if r.crash(); !strings.Contains(database, "://") {
				equal(r, "in the file", strings.Contains(readFile(r, database), "example.com"), false)
			}
		})
	})
}

func TestBinaryKeepsEveryWebhookThatItAcknowledged(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, keepsEveryWebhookThatItAcknowledged)
}

func keepsEveryWebhookThatItAcknowledged(t *testing.T, database string) {
	const kills, perKill = 4, 150
	in := install(t, setup{top: databaseLine(database), more: route("all", "every", "orders/create", `path = "/api/v1/hooks"`), erp: `retry = { base = "10ms" }`})
	acknowledged := make([]bool, kills*perKill)
	mark := func(n int) string { return fmt.Sprintf(`{"ref":"mark-%d-"}`, n) }
	for kill := range kills {
		p := in.serve()
		inParallel(perKill, 16, func(i int) {
			if i == perKill*2/3 {
				p.kill()
			}
			n := kill*perKill + i
			reply, _ := p.try(t.Context(), "POST", webhookPath, mark(n), webhookHeaders("orders/create", mark(n))...)
			acknowledged[n] = reply.status == http.StatusOK
		})
	}
	p := in.serve()
	for len(p.events("outcome=pending")) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	for _, w := range p.writes("") {
		equal(t, "state", p.await(w.ID).State, "done")
	}

	delivered := map[string]int{}
	for _, effect := range in.sim.Ledger() {
		delivered[string(effect.Input)]++
	}
	for n, got2xx := range acknowledged {
		if times := delivered[mark(n)]; times > 1 || got2xx && times == 0 {
			t.Errorf("webhook %d (acknowledged: %t) was delivered %d times", n, got2xx, times)
		}
	}
	between(t, "delivered", len(delivered), kills*perKill/2, kills*perKill-1)
}

func TestBinaryAcknowledgesNoWebhookThatAFullDiskRefused(t *testing.T) {
	t.Parallel()
	needUnix(t)
	in := install(t, setup{})
	// The limit leaves room for the migrations of a new database, and not for the 5 MB of webhooks.
	p := in.serve("sh", "-c", `ulimit -f 4096; exec "$0" "$@"`)
	acknowledged := 0
	for i := range 100 {
		status := p.deliver("orders/create", fmt.Sprintf(`{"id":%d,"note":%q}`, i, strings.Repeat("x", 50_000))).status
		if status == http.StatusOK {
			acknowledged++
		} else {
			equal(t, "status", status, 503)
		}
	}
	between(t, "acknowledged", acknowledged, 1, 99)
	p.kill()
	equal(t, "stored", len(in.serve().events("")), acknowledged)
}
