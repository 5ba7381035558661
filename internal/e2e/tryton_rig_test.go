package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// trytonClerk is someone who works in Tryton itself, and not through the relay.
type trytonClerk struct {
	client
	session string
}

func signInToTryton(t *testing.T, tryton client) trytonClerk {
	t.Helper()
	tryton.t = t
	login := tryton.post("/erp/", fmt.Sprintf(`{"id":1,"method":"common.db.login","params":[%q,{"password":%q}]}`, testenv.TrytonLogin, testenv.TrytonPassword))
	session := fmt.Sprintf("%s:%s:%s", testenv.TrytonLogin, login.get("result.0"), login.get("result.1"))
	return trytonClerk{tryton, "Session " + base64.StdEncoding.EncodeToString([]byte(session))}
}

func (c trytonClerk) call(method, params string, args ...any) gjson.Result {
	c.t.Helper()
	body := fmt.Sprintf(`{"id":1,"method":"model.%s","params":[%s,{"company":1}]}`, method, fmt.Sprintf(params, args...))
	reply := c.post("/erp/", body, "Authorization", c.session)
	if !reply.get("result").Exists() {
		c.t.Fatalf("%s: HTTP %d %s", body, reply.status, reply.body)
	}
	return reply.get("result")
}

// salesOf returns the sales that have an order's name as their reference.
func (c trytonClerk) salesOf(name string) []gjson.Result {
	c.t.Helper()
	return c.call("sale.sale.search_read", `[["reference","=",%q]],0,null,null,
		["number","state","total_amount","tax_amount","party.contact_mechanisms.value","party.code","shipment_address.country.code"]`, name).Array()
}

// states lists the states of an order's sales, so a doubled sale shows twice.
func (c trytonClerk) states(name string) string {
	c.t.Helper()
	var all []string
	for _, sale := range c.salesOf(name) {
		all = append(all, sale.Get("state").Str)
	}
	return strings.Join(all, " ")
}

// putAway hides an earlier test's sales and customers, since each test's shop starts again at #1001.
func (c trytonClerk) putAway() {
	c.t.Helper()
	c.call("sale.sale.write", `%s,{"reference":null}`, c.call("sale.sale.search", `[],0,null,null`).Raw)
	for _, id := range c.customers() {
		c.call("party.party.write", `[%s],{"active":false,"code":"old-%[1]s"}`, id)
	}
}

// customers returns the ids of the active parties, except the company's own.
func (c trytonClerk) customers() []gjson.Result {
	c.t.Helper()
	return c.call("party.party.search", `[["id",">",1]],0,null,null`).Array()
}

// trytonRig is the real binary on examples/tryton, between a simulated shop and a relay to Tryton.
type trytonRig struct {
	*testing.T
	dir, database string
	shop          *sim.Sim
	clerk         trytonClerk
	relay         *lossyRelay
	waybill       atomic.Pointer[process]
	kills         int
}

func startTrytonRig(t *testing.T, database string, tryton client, killEvery int) *trytonRig {
	r := &trytonRig{T: t, dir: t.TempDir(), database: database, clerk: signInToTryton(t, tryton), relay: startRelay(t, tryton, killEvery)}
	r.clerk.putAway()
	r.shop = sim.New(sim.Options{Plan: sim.Enterprise, Domain: shopDomain, ClientSecret: webhookSecret, WebhookSecret: webhookSecret})
	shop := httptest.NewServer(r.shop)
	t.Cleanup(shop.Close)

	// Waybill has a new port after each kill, and the shop needs one address.
	front := httptest.NewServer(&httputil.ReverseProxy{Transport: tryton.transport, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(r.waybill.Load().base, "http://")})
	}})
	t.Cleanup(front.Close)
	t.Cleanup(r.shop.Close)
	r.shop.Subscribe(front.URL+webhookPath, "orders/create", "orders/cancelled")

	r.installRecipe(shop.URL)
	r.waybill.Store(startServing(t, r.dir)())
	return r
}

const slowPoll = `every = "1h"`

// installRecipe copies the recipe. It changes only where Waybill listens and stores, the shop's domain, and lengths of time.
func (r *trytonRig) installRecipe(shopURL string) {
	recipe := filepath.Join(testenv.Root(), "examples", "tryton")
	config := strings.NewReplacer(
		"[targets.shop]\n", fmt.Sprintf("[targets.shop]\ndomain = %q\n", shopDomain),
		`longest_request = "10m"`, "settle = \"500ms\"\nretry = { base = \"20ms\" }\nlongest_request = \"500ms\"",
		`every      = "1m"`, slowPoll,
		`every     = "5m"`, unscheduledFeed,
	).Replace(readFile(r, filepath.Join(recipe, "waybill.toml")))
	writeFile(r.T, filepath.Join(r.dir, "waybill.toml"), "listen = \"127.0.0.1:0\"\n"+databaseLine(r.database)+config)
	writeFile(r.T, filepath.Join(r.dir, "mapping.jq"), readFile(r, filepath.Join(recipe, "mapping.jq")))

	var variables strings.Builder
	for name, value := range map[string]string{
		"WAYBILL_TOKEN": operatorToken, "SHOPIFY_URL": shopURL, "SHOPIFY_CLIENT_ID": "sim", "SHOPIFY_CLIENT_SECRET": webhookSecret,
		"TRYTON_URL": r.relay.url, "TRYTON_DATABASE": testenv.TrytonDatabase, "TRYTON_USER": testenv.TrytonLogin, "TRYTON_PASSWORD": testenv.TrytonPassword,
	} {
		fmt.Fprintf(&variables, "%s='%s'\n", name, value)
	}
	writeFile(r.T, filepath.Join(r.dir, "waybill.env"), variables.String())
}

// shopOrder is an order as the shop has it now.
type shopOrder struct{ id, name, email, total, tax, tags string }

func (r *trytonRig) order(id string) shopOrder {
	r.Helper()
	data, err := r.shop.Merchant(fmt.Sprintf(`{ order(id: %q) { name email tags
		currentTotalPriceSet { shopMoney { amount } } currentTotalTaxSet { shopMoney { amount } } } }`, id), nil)
	if err != nil {
		r.Fatal(err)
	}
	o := gjson.GetBytes(data, "order")
	return shopOrder{id, o.Get("name").Str, o.Get("email").Str,
		o.Get("currentTotalPriceSet.shopMoney.amount").Str, o.Get("currentTotalTaxSet.shopMoney.amount").Str, o.Get("tags").Raw}
}

func (r *trytonRig) place(situation, email string) shopOrder {
	r.Helper()
	id, err := r.shop.PlaceOrder(sim.Order{Situation: situation, Email: email})
	if err != nil {
		r.Fatal(err)
	}
	return r.order(id)
}

func (r *trytonRig) deadLetters() []api.Write {
	r.Helper()
	return r.waybill.Load().writes("state=failed,in_doubt")
}

// await polls until a condition holds. Meanwhile it kills and restarts Waybill whenever the relay asks.
func (r *trytonRig) await(what string, holds func() bool) {
	r.Helper()
	// Orders go through their steps side by side, so even the first may end only with the last.
	patience := 2*time.Minute + time.Duration(*trytonOrders)*10*time.Second
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s; writes that are not done: %+v", what, r.waybill.Load().writes("state=queued,sending,failed,in_doubt"))
		}
		select {
		case <-r.relay.applied:
			r.killAndRestart()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (r *trytonRig) killAndRestart() {
	r.waybill.Load().kill()
	r.kills++
	endLeases(r.T, r.database)
	r.waybill.Store(startServing(r.T, r.dir)())
}

func (r *trytonRig) requireNoDeadLetter() {
	r.Helper()
	if dead := r.deadLetters(); len(dead) > 0 {
		r.Fatalf("a person is needed: %+v", dead)
	}
}

// awaitTag waits for an order's last step.
func (r *trytonRig) awaitTag(o shopOrder) {
	r.Helper()
	r.await("the tag of "+o.name, func() bool {
		r.requireNoDeadLetter()
		return r.order(o.id).tags != "[]"
	})
}

// awaitDeadLetter waits for a dead letter, which must be the only one.
func (r *trytonRig) awaitDeadLetter() api.Write {
	r.Helper()
	r.await("a dead letter", func() bool { return len(r.deadLetters()) > 0 })
	dead := r.deadLetters()
	equal(r, "dead letters", len(dead), 1)
	r.Log(dead[0].Reason)
	return dead[0]
}

// command runs the command line against the running server.
func (r *trytonRig) command(words ...string) {
	r.Helper()
	runIn(r.T, r.dir, []string{"WAYBILL_TOKEN=" + operatorToken}, append([]string{testenv.Binary(r), "--url", r.waybill.Load().base}, words...)...)
}

// checkSale checks that an order is one confirmed sale, for its buyer, with its total and tax, and is tagged with that sale's number.
func (r *trytonRig) checkSale(id string) {
	r.Helper()
	o := r.order(id)
	sales := r.clerk.salesOf(o.name)
	if len(sales) != 1 {
		r.Errorf("%s has %d sales", o.name, len(sales))
		return
	}
	sale := sales[0]
	equal(r, o.name+": state", sale.Get("state").Str, "processing")
	equal(r, o.name+": total", sale.Get("total_amount.decimal").Float(), gjson.Parse(o.total).Float())
	equal(r, o.name+": tax", sale.Get("tax_amount.decimal").Float(), gjson.Parse(o.tax).Float())
	equal(r, o.name+": buyer", strings.ToLower(sale.Get(`party\..contact_mechanisms\..0.value`).Str), o.email)
	equal(r, o.name+": tags", o.tags, fmt.Sprintf(`["tryton-%s"]`, sale.Get("number").Str))
}

func trytonClient(t *testing.T, base string) client {
	return client{t: t, base: base, transport: &http.Transport{DisableKeepAlives: true}}
}
