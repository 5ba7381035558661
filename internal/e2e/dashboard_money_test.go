package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// buyersOrder is a webhook of an order whose name does not follow from its id.
func buyersOrder(id int, name string) string {
	return fmt.Sprintf(`{"id":%d,"name":%q,"created_at":%q,"updated_at":%[3]q,"financial_status":"paid","total_price":"19.90","currency":"EUR",
		"email":"Buyer%[1]d@example.com","customer":{"id":%[1]d,"first_name":"Test","last_name":"Buyer"}}`, id, name, stamp(time.Now()))
}

// doubtPaidOrder leaves write 1, of order #1042, in doubt, with the order's payment waiting for it.
func (r *rig) doubtPaidOrder() {
	r.sim.FailNext("/legacy/v1/orders", sim.LostReply)
	r.hear("orders/create", buyersOrder(42, "#1042"))
	r.hear("orders/paid", buyersOrder(42, "#1042"))
	time.Sleep(defaultSettle)
}

func TestResolveSaysWhatIsAtStakeAndDoesNotVouchForTheAnswer(t *testing.T) {
	run(t, setup{more: legacyOrders() + legacyPayments()}, func(r *rig) {
		r.doubtPaidOrder()
		ada := r.signIn("Ada")
		for _, list := range []string{"/writes", "/events", "/dead-letters", "/targets/legacy"} {
			ada.open(list).says("Order #1042").omits("Order 42")
		}
		ada.open("/writes/1/cancel").says("Cancel write 1 for Order #1042", "Other writes depend on this one", "a payment", "(payments)")

		form := ada.open("/dead-letters").follow("Resolve").says("Resolve write 1 for Order #1042", "This write sends Order #1042 to legacy.",
			"Test Buyer, Buyer42@example.com", "19.90 EUR", "Order placed", "Last sent", "Open Order #1042 in Shopify's admin", "Search legacy for Order #1042", "paid twice")
		contains(r, "link", form.body, `href="https://admin.shopify.com/store/`+strings.TrimSuffix(shopDomain, ".myshopify.com")+`/orders/42"`)

		form.submit("applied", "no").says("Ada (dashboard) said that it did not take effect", "Waybill cannot check").omits("This is safe").omits("it is safe").
			follow("Retry").says("If the answer was wrong, sending again does it twice").omits("This is safe").omits("it is safe")
		ada.open("/dead-letters").omits("This is safe").omits("it is safe").says("Resolve as not applied: write 1 for Order #1042")
	})
}

func TestARefundAndACallersWriteAreDescribedWithTheirAmounts(t *testing.T) {
	run(t, setup{more: legacyOrders() + legacyRefunds}, func(r *rig) {
		r.hear("orders/create", buyersOrder(42, "#1042"))
		r.answerNext(hangUp)
		r.hear("refunds/create", fmt.Sprintf(`{"id":7,"order_id":42,"created_at":%q,"transactions":[{"amount":"5.00","currency":"EUR"}]}`, stamp(time.Now())))
		r.answerNext(hangUp)
		r.post(keyless, `{"total":"12.50"}`)
		ada := r.signIn("Ada")
		ada.open("/writes/2/resolve").says("sends a refund of Order #1042 to legacy", "Amount 5.00 EUR", "Order total 19.90 EUR")
		ada.open("/writes/3/resolve").says("adds a record at /orders in legacy", "Amount 12.50")
	})
}

func TestItTookEffectNeedsTheIdThatAPaymentUses(t *testing.T) {
	run(t, setup{more: legacyOrders() + legacyPayments()}, func(r *rig) {
		r.doubtPaidOrder()
		ada := r.signIn("Ada")
		ada.open("/dead-letters").follow("1").follow("Resolve").says("Required if it took effect")
		refused := ada.open("/writes/1/resolve").submit("applied", "yes", "id", " ", "note", "seen").says("Give the id that the record has in legacy")
		contains(r, "the form", refused.body, `value="yes" required checked`, `value="seen"`)
		refused.submit("applied", "yes", "id", "SO-7").says("Write 1 done")
		r.settle()
		equal(r, "payments", len(r.sent("/payments", `"order":"SO-7"`)), 1)
	})
}

func TestItTookEffectNeedsTheIdThatALaterStepUses(t *testing.T) {
	steps := route("orders", "once", "orders/create", `to = "legacy"`) +
		step("customer", `path = "/customers"`, `transform = "{email}"`, `result = ".id"`) + step("sale", `path = "/orders"`, `transform = "{customer: $customer}"`)
	run(t, setup{more: steps}, func(r *rig) {
		r.answerNext(hangUp)
		r.hear("orders/create", buyersOrder(42, "#1042"))
		ada := r.signIn("Ada")
		ada.open("/writes/1/cancel").says("the steps after it are never sent")
		ada.open("/writes/1/resolve").submit("applied", "yes").says("Give the id").submit("applied", "yes", "id", "C-1").says("Write 1 done")
		time.Sleep(defaultSettle)
		r.settle()
		equal(r, "orders", len(r.sent("/orders", `"customer":"C-1"`)), 1)
	})
}

func TestAStrandedPaymentIsFreedFromItsPage(t *testing.T) {
	run(t, setup{more: legacyOrders() + legacyPayments()}, func(r *rig) {
		r.doubtPaidOrder()
		expect(r, r.post("/api/v1/writes/1/resolve", `{"applied":true}`), 200, "")
		r.settle()
		ada := r.signIn("Ada")
		payment := ada.open("/writes/2").says("sends a payment of Order #1042", "does not know the id").omits("waybill routes")
		payment.follow("Retry").submit().says("It still cannot be sent")

		payment.follow("Give the id").says("Find Order #1042 in legacy").submit("id", "").says("Give the id that").submit("id", "SO-7").says("Give the id of its parent by Ada")
		r.settle()
		equal(r, "payments", len(r.sent("/payments", `"order":"SO-7"`)), 1)
	})
}

func TestErrorsAboutDifferentFieldsAreDifferentGroupsInWords(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		for n, field := range []string{"email", "zip", "zip", "currency"} {
			r.answerNext(answer(422, `{"error":{"message":"'`+field+`' is required","traceId":"a1"}}`))
			r.post(erpOrders, order(n+1))
		}
		ada := r.signIn("Ada")
		ada.open("/dead-letters").says("2 POST", "Entity: 'zip' is required", "'currency' is required", "'email' is required").omits("{")
		for _, address := range []string{"/", "/writes", "/writes/1/retry"} {
			ada.open(address).says("'email' is required").omits("{")
		}
	})
}

func TestAnEditIsNeitherLostNorSentEmpty(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		id := r.post(erpOrders, `{"ref":1,"total":-5}`).id()
		form := r.signIn("Ada").open("/writes/" + id + "/edit")
		form.submit("body", " \r\n").says("The body was empty", `"total": -5`)
		form.submit("body", "{\r\n\"ref\": 1,\r\n“total”: 5\r\n}").says("line 3", "curly", "“ total”: 5").omits("byte")
		equal(r, "sent", len(r.sent()), 1)

		r.signIn("Bob").open("/writes/" + id + "/cancel").submit()
		form.submit("body", `{"ref":1,"total":555}`).says("is cancelled now", "by Bob", "This is your edit", `"total":555`)
		equal(r, "sent", len(r.sent()), 1)
	})
}

func TestADoubleClickOnALargeGroupCountsEveryWriteOnce(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		const count = 120
		r.answerNext(times(count+1, unknownSKU("A-1"))...)
		for n := range count + 1 {
			r.post(erpOrders, order(n+1))
		}
		ada := r.signIn("Ada")
		form, colleagues := ada.open("/dead-letters").follow("Retry all"), r.signIn("Bob").open("/dead-letters").follow("Retry all")
		ada.open("/writes/1/cancel").submit()
		inParallel(2, 2, func(int) { form.submit().says("120 writes queued again", "1 other write had already been dealt with") })
		colleagues.submit().says("have all been dealt with already").omits("Conflict")
		time.Sleep(time.Minute)
		equal(r, "at the ERP", len(r.applied("/api/v1/orders")), count)
	})
}
