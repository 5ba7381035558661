package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
)

func TestACorrectionDoesNotUndoALaterUpdate(t *testing.T) {
	testenv.Long(t)
	update := func(name, topic, transform string) string {
		return route(name, "latest", topic, `to = "legacy"`, `after = "orders"`, `method = "PATCH"`, `path = "/orders/{$parent}"`, `transform = '`+transform+`'`)
	}
	updates := update("totals", "orders/updated", `{total: "25.00"}`) + update("states", "orders/cancelled", `{state: "cancelled"}`)
	run(t, setup{more: updates + mappedOrders(wrongTotal)}, func(r *rig) {
		for i, topic := range []string{"orders/updated", "orders/cancelled"} {
			r.hear("orders/create", orderBody(i+1, "paid"))
			r.hear(topic, orderBody(i+1, "paid"))
		}
		whole := strings.Replace(mappedOrders(rightTotal), "correct = {", `correct = { method = "PUT",`, 1)
		contains(r, "a PUT, which would drop the state", r.diff("orders", whole, false), `2 changed .total "10.10">"19.90" leave (write 4`)

		r.reconfigure(updates + mappedOrders(rightTotal))
		contains(r, "the replay", summed(r.replayAll("orders", correcting)), `1 changed .total "10.10">"19.90" leave (write 2`)
		equal(r, "totals", r.atERP("orders", "total"), `["25.00","19.90"]`)
	})
}

func TestACorrectionByRPCIsNotHeldUpByAPayment(t *testing.T) {
	testenv.Long(t)
	routes := func(total string) string {
		call := func(name, deliver, topic, body string, lines ...string) string {
			return route(name, deliver, topic, append(lines, `to = "legacy"`, `path = "/calls"`, `transform = '`+body+`'`)...)
		}
		return call("orders", "once", "orders/create", `{call: "create", total: `+total+`}`, `remember = ".id"`,
			`correct = { method = "POST", path = "/calls", transform = '{call: "update", order: $id, total}' }`) +
			call("payments", "once", "orders/paid", `{call: "pay", order: $parent}`, `after = "orders"`) +
			call("totals", "latest", "orders/updated", `{call: "update", order: $parent, total: 9}`, `after = "orders"`) + noReconciling
	}
	run(t, setup{more: routes("1")}, func(r *rig) {
		for i, topic := range []string{"orders/paid", "orders/updated"} {
			r.hear("orders/create", orderBody(i+1, "paid"))
			r.hear(topic, orderBody(i+1, "paid"))
		}
		contains(r, "the plan", r.diff("orders", routes("2"), false), "1 changed .total 1>2 correct", "2 changed .total 1>2 leave (write 4, of route:totals")
	})
}

func TestACorrectionDoesNotUseAnIDAtAnotherAddress(t *testing.T) {
	testenv.Long(t)
	run(t, setup{more: mappedOrders(wrongTotal)}, func(r *rig) {
		r.keyIn("invoices", `{"total":"5.00"}`)
		r.hear("orders/create", orderBody(1, "paid"))
		contains(r, "another company", r.diff("orders", mappedOrders(rightTotal, `headers = { Company = "2" }`), false), "leave (its address or headers")
		r.reconfigure(strings.ReplaceAll(mappedOrders(rightTotal), `"/orders`, `"/invoices`))
		contains(r, "another list", summed(r.replayAll("orders", correcting)), "leave (its address or headers")
		equal(r, "the invoice that has the order's id", r.atERP("invoices", "total"), `["5.00"]`)
	})
}

func TestACorrectionLeavesWhatAPersonHasEntered(t *testing.T) {
	testenv.Long(t)
	sale := func(total string) string {
		return flowOf("once", strings.Replace(bareSale, "{po: .name}", "{po: .name, total: "+total+"}", 1)+`correct = { path = "/sales/{$id}" }`+"\n")
	}
	run(t, setup{more: sale("1")}, func(r *rig) {
		// The first sale is refused and then keyed in, so its retry finds it.
		r.answerNext(answer(200, `{"data":[]}`), answer(422, `{}`))
		r.hear("orders/create", orderOf(1, "ada@example.com"))
		r.keyIn("sales", `{"po":"#1","total":7}`)
		r.decideOn(r.onlyDeadLetter(), "retry", "{}")
		r.hear("orders/create", orderOf(2, "ada@example.com"))

		// The second sale's correction is refused, and a person edits it.
		r.reconfigure(sale("2"))
		r.answerNext(answer(422, `{}`))
		r.replayAll("orders", api.RouteReplay{EventRange: api.EventRange{Resource: "2"}, Correct: true})
		r.decideOn(r.onlyDeadLetter(), "retry", `{"body":"{\"total\":8}"}`)

		r.reconfigure(sale("3"))
		contains(r, "the replay", summed(r.replayAll("orders", correcting)), "write 1 was resolved", "a person edited write 3")
		equal(r, "totals", r.atERP("sales", "total"), `[7,8]`)
	})
}

func TestACorrectionNeedsAnID(t *testing.T) {
	testenv.Long(t)
	sale := func(total string) string {
		return flowOf("once", step("sale", `path = "/sales"`, `transform = "{total: `+total+`}"`, `result = '.number // ""'`,
			`correct = { method = "POST", path = "/sales", transform = ". + {number: $id}" }`))
	}
	runOnSQLite(t, setup{more: sale("1")}, func(r *rig) {
		r.hear("orders/create", orderOf(1, "ada@example.com"))
		r.reconfigure(sale("2"))
		contains(r, "the replay", summed(r.replayAll("orders", correcting)), "has no stored id")
		equal(r, "sales", r.atERP("sales", "total"), `[1]`)
	})
}

func TestRetentionDoesNotForgetThatAnEventWasReplayed(t *testing.T) {
	testenv.Long(t)
	// Compare keeps the order's event past its retention.
	orders := mappedOrders(rightTotal, `compare = { path = "/orders", id = "ref", fields = ["total"] }`)
	run(t, setup{top: keepTwoDays, more: orders}, func(r *rig) {
		r.hear("orders/create", orderBody(1, "paid"))
		r.reconfigure(route("log", "every", "orders/create", `to = "legacy"`, `path = "/log"`, `transform = "{ref: .id}"`) + orders)
		r.replayAll("log", api.RouteReplay{Changed: true})
		time.Sleep(3 * 24 * time.Hour)
		equal(r, "a repeat", summed(r.replayAll("log", api.RouteReplay{Changed: true})), "1 same none")
		equal(r, "the log", r.atERP("log", "ref"), `[1]`)
	})
}

func TestAReplayDoesNotOvertakeAStateThatIsStillToBeRouted(t *testing.T) {
	testenv.Long(t)
	depot := depotTarget(depotWebhooks("standard"))
	run(t, setup{more: depot + parcelsRoute("latest")}, func(r *rig) {
		at := time.Now() // The states have one time, so only their order tells which is newer.
		r.depotSigns("a", parcelAt(1, "a", at))
		r.settle()
		r.engine.Inbox.Stop()
		r.depotSigns("b", parcelAt(1, "b", at))
		r.replayAll("parcels", api.RouteReplay{})
		r.restart()
		r.settle()
		r.wantParcels("1a 1b")
	})
}
