package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

func unknownSKU(sku string) http.HandlerFunc {
	return answer(422, `{"error":"unknown SKU `+sku+`"}`)
}

func TestDeadLettersAreGroupedByCauseAndDecidedByGroup(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.answerNext(unknownSKU("A-1"), unknownSKU("B-22"), unknownSKU("'mug'"), answer(403, `{"error":"read only"}`), hangUp, answer(504, ""))
		for n := 1; n <= 4; n++ {
			r.post(erpOrders, order(n))
		}
		r.post(keyless, order(5))
		r.post(keyless, order(6))
		time.Sleep(defaultSettle)

		ada := r.signIn("Ada")
		all := ada.open("/dead-letters").says(
			"3 POST /api/v1/orders to erp failed", `unknown SKU …`, "Correct the request",
			"2 POST /orders to legacy in doubt", "Look in legacy", "A retry could apply this twice",
			"1 POST /api/v1/orders to erp failed", "lack a permission")
		form := all.follow("See all 3").says("A-1", "B-22", "'mug'").follow("Retry all").omits("twice.")

		// One that fails after the form was opened has not been seen, so it is left.
		time.Sleep(time.Second)
		r.answerNext(unknownSKU("C-3"))
		late := r.post(erpOrders, order(7))
		form.submit("note", "SKUs added").says("3 writes queued again", "1 write left unchanged", "Write "+late.id())
		r.settle()
		equal(r, "at the ERP", len(r.applied("/api/v1/orders")), 3)

		doubts := ada.open("/dead-letters?target=legacy").omits("to erp")
		doubts.follow("Retry all").says("could apply each write twice").submit().says("0 writes queued again", "2 writes left", "could apply it twice").omits("--force")
		doubts.follow("Resolve all").submit("applied", "no").says("2 writes resolved")
		ada.open("/dead-letters?target=legacy").omits("could apply this twice").says("Waybill cannot check").follow("Cancel all").submit().says("2 writes cancelled")
		equal(r, "sent to legacy", len(r.sent("/legacy/")), 2)
		ada.open("/dead-letters").says("Latest decisions", "Cancel: write 6 Ada (dashboard)", "Resolve as not applied: write 5", "Retry: write 3 SKUs added Ada")
	})
}

func TestARetryThatCouldApplyTwiceSaysSoAndActsOnce(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.sim.FailNext("/legacy/v1/orders", sim.LostReply, sim.LostReply)
		id := r.post(keyless, order(1)).id()
		form := r.signIn("Ada").open("/writes/"+id).says("may or may not", "A retry could apply this twice").
			follow("Retry").says("This could apply the write twice")
		equal(r, "without consent", form.submit().says("could apply it twice").status, 409)
		equal(r, "sent", len(r.sent()), 1)

		stale := form.follow("Go back").follow("Retry")
		form.submit("force", "on").says("Retry by force by Ada (dashboard)")
		ended(r, r.await(id), "in_doubt", "unknown unknown")
		form.submit("force", "on").says(repeatNotice)
		stale.submit("force", "on").says("has changed since the form was opened")
		time.Sleep(time.Minute)
		equal(r, "sent", len(r.sent()), 2)

		resolve := form.follow("Go back").follow("Resolve")
		stale = form.follow("Go back").follow("Resolve")
		resolve.submit().says("Say whether it took effect")
		resolve.submit("applied", "yes").says("Write "+id+" done", "Resolve as applied by Ada").omits("Retry…")
		stale.submit("applied", "no").says("is done now")
	})
}

func TestTheDashboardTellsSafeRetriesFromRiskyOnes(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		ada := r.signIn("Ada")
		r.answerNext(times(5, answer(500, ""))...)
		keyed := ada.open("/writes/"+r.post(erpOrders, order(1)).id()).says("in doubt", "safe to send again as it is").omits("twice")
		keyed.follow("Edit").says("This could apply the write twice")
		keyed.follow("Retry").says("This is safe").submit()
		ended(r, r.await("1"), "done", "unknown unknown unknown unknown unknown done")

		overtaken := r.do("PUT", erpOrders+"/9", `{"total":-1}`).id()
		later := r.do("PUT", erpOrders+"/9", `{"total":2}`).id()
		ada.open("/writes/" + overtaken).says("a retry could undo it").follow("Retry").says("This could undo write " + later)

		r.post("/api/v1/targets/erp/pause", "{}")
		ada.open("/writes/" + r.enqueue("POST", erpOrders, order(2))).follow("Cancel").submit().says("cancelled by Ada")
	})
}

func TestAnEditKeepsEveryDigitAndABadOneKeepsTheText(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		id := r.post(erpOrders, `{"ref":5501234567890123457,"total":-19.90,"note":"<é> & \"x\""}`).id()
		form := r.signIn("Ada").open("/writes/" + id).follow("Edit and retry")
		// A browser sends a line break as CRLF.
		shown := strings.ReplaceAll(elements(form.main, "textarea")[0].FirstChild.Data, "\n", "\r\n")

		form.submit("body", shown+" oops").says("JSON", "oops")
		equal(r, "too large", form.submit("body", strings.Repeat("x", 5<<20)).status, 400)
		form.submit("body", strings.Replace(shown, "-19", "19", 1)).says("Before the edit by Ada", "-19.90")
		ended(r, r.await(id), "done", "refused done")
		equal(r, "sent", string(r.sent()[1].Body), `{"ref":5501234567890123457,"total":19.90,"note":"<é> & \"x\""}`)
	})
}

func TestAMendedRouteMakesItsDeadLettersAgain(t *testing.T) {
	orders := func(transform string) string {
		return route("orders", "once", "orders/create", `path = "/api/v1/orders"`, fmt.Sprintf("transform = %q", transform))
	}
	run(t, setup{more: orders(`if .id == 1 then error("no depot") else {ref: .id, total: -1} end`)}, func(r *rig) {
		r.hear("orders/create", orderBody(1, "paid"))
		r.hear("orders/create", orderBody(2, "paid"))
		r.reconfigure(orders(`{ref: .id}`))
		ada := r.signIn("Ada")
		ada.search("gid://shopify/Order/1").follow("Deal with").says("no depot", "Mend the route").omits("Edit").follow("Retry").submit()
		r.settle()
		ada.search("gid://shopify/Order/2").follow("Deal with").follow("Retry").submit("render", "on")
		r.settle()
		equal(r, "at the ERP", r.atERP("orders", "ref"), "[1,2]")
	})
}
