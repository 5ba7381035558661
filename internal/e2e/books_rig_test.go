package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/sim"
)

const erpBooks = `
[books.erp]
shop     = "shop"
target   = "legacy"
orders   = { path = "/orders?limit=250",   items = ".data[]", order = ".ref", amount = ".total" }
payments = { path = "/payments?limit=250", items = ".data[]", order = ".ref", amount = ".amount" }
refunds  = { path = "/refunds?limit=250",  items = ".data[]", order = ".ref", amount = ".amount" }
`

// booksRun is a check of the books that has ended.
type booksRun struct {
	api.Run
	tb          testing.TB
	differences []api.Difference
}

func (c client) runBooks(options string) booksRun {
	c.t.Helper()
	return c.awaitBooks(c.startBooks("erp", options))
}

func (c client) startBooks(name, options string) (id string) {
	c.t.Helper()
	started := c.post("/api/v1/books/"+name, options)
	if started.status != http.StatusAccepted {
		c.t.Fatalf("HTTP %d %s", started.status, started.body)
	}
	return started.get("id").Str
}

func (c client) awaitBooks(id string) booksRun {
	c.t.Helper()
	r := api.Run{ID: id, State: "running"}
	for r.State == "running" {
		r = decode[api.Run](c.t, c.get("/api/v1/runs/"+r.ID+"?wait=60"))
	}
	return booksRun{r, c.t, listAll[api.Difference](c, "/api/v1/runs/"+r.ID+"/differences", "")}
}

func namesOfDifferences(differences []api.Difference) string {
	var names []string
	for _, d := range differences {
		names = append(names, d.Order+" "+d.Kind+" "+d.Result)
	}
	return strings.Join(slices.Sorted(slices.Values(names)), ", ")
}

// finds expects the check to be done, with just these differences. It must pass if there are none.
func (b booksRun) finds(matched int, differences ...string) booksRun {
	b.tb.Helper()
	equal(b.tb, "state", b.State+b.Reason, "done")
	equal(b.tb, "differences", namesOfDifferences(b.differences), strings.Join(slices.Sorted(slices.Values(differences)), ", "))
	equal(b.tb, "matched", b.Books.Matched, matched)
	equal(b.tb, "passed", b.Books.Passed, len(differences) == 0)
	return b
}

func (b booksRun) fails(parts ...string) {
	b.tb.Helper()
	equal(b.tb, "state", b.State, "failed")
	equal(b.tb, "passed", b.Books.Passed, false)
	contains(b.tb, "reason", b.Reason, parts...)
}

// changeERP changes the ERP behind Waybill's back.
func (o owner) changeERP(method, path, body string) {
	o.Helper()
	request, reply := httptest.NewRequestWithContext(o.Context(), method, "/legacy/v1/"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+targetToken)
	o.sim.ServeHTTP(reply, request)
	if reply.Code >= http.StatusMultipleChoices {
		o.Fatalf("%s %s: HTTP %d %s", method, path, reply.Code, reply.Body)
	}
}

// book keys a record into the ERP's orders, payments or refunds.
func (o owner) book(kind, ref, amount string) {
	o.Helper()
	field := "amount"
	if kind == "orders" {
		field = "total"
	}
	o.changeERP(http.MethodPost, kind, fmt.Sprintf(`{"ref":%q,%q:%q}`, ref, field, amount))
}

// placeAndCopy places an order, and returns its name and id with the amounts that a faultless integration would book, by kind.
func (o owner) placeAndCopy(situation string) (name, id string, amounts map[string][]string) {
	o.Helper()
	id, err := o.sim.PlaceOrder(sim.Order{Situation: situation})
	if err != nil {
		o.Fatal(err)
	}
	placed := askShop(o, o.sim, fmt.Sprintf(`{ order(id: %q) { name currentTotalPriceSet { shopMoney { amount } }
		transactions { kind status amountSet { shopMoney { amount } } } } }`, id)).Get("order")
	amounts = map[string][]string{"orders": {placed.Get("currentTotalPriceSet.shopMoney.amount").Str}}
	for _, t := range placed.Get(`transactions.#(status=="SUCCESS")#`).Array() {
		switch amount := t.Get("amountSet.shopMoney.amount").Str; t.Get("kind").Str {
		case "SALE", "CAPTURE":
			amounts["payments"] = append(amounts["payments"], amount)
		case "CHANGE":
			amounts["payments"] = append(amounts["payments"], "-"+amount)
		case "REFUND":
			amounts["refunds"] = append(amounts["refunds"], amount)
		}
	}
	return placed.Get("name").Str, id, amounts
}

// keepBooks places n orders, going round the simulator's situations, and books each in the ERP by its name or its id. If
// plantEvery is not 0, one order in so many gets a fault, going round every kind and result. It returns how many orders
// should match, and the differences.
func (o owner) keepBooks(n, plantEvery int) (matched int, planted []string) {
	o.Helper()
	situations, kinds := sim.Situations(), []string{"orders", "payments", "refunds"}
	for i := range n {
		situation, kind, fault := situations[i%len(situations)], "", ""
		if plantEvery > 0 && i%plantEvery == 0 {
			kind, fault = kinds[len(planted)%3], []string{"missing", "doubled", "differs", "unexpected"}[len(planted)%4]
			situation = "partial_refund"
		}
		if fault == "unexpected" {
			situation = "b2b" // It has no payment and no refund.
		}
		name, id, amounts := o.placeAndCopy(situation)
		ref := []string{name, number(id), id}[i%3]
		switch {
		case situation == "test":
			continue
		case situation == "imported": // It is of last year.
		case fault == "":
			matched++
		case fault == "missing":
			amounts[kind] = amounts[kind][1:]
		case fault == "doubled":
			amounts[kind] = append(amounts[kind], amounts[kind][0])
		case fault == "differs":
			amounts[kind][0] = decimal.RequireFromString(amounts[kind][0]).Add(decimal.New(1, -2)).String()
		case kind == "orders":
			matched, name = matched+1, fmt.Sprint("=SO-", i)
			o.book(kind, name, "5.00")
		default:
			amounts[kind] = []string{"5.00"}
		}
		if fault != "" {
			planted = append(planted, name+" "+kind+" "+fault)
		}
		for _, kind := range kinds {
			for _, amount := range amounts[kind] {
				o.book(kind, ref, amount)
			}
		}
	}
	return matched, planted
}
