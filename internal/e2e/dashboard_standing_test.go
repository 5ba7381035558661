package e2e

import (
	"testing"
	"time"

	"github.com/waybill/waybill/internal/testenv"
)

const firstOrder = "/timeline?target=shop&resource=gid://shopify/Order/1"

func TestAnOrdersStandingGoesByAllOfItsEvents(t *testing.T) {
	testenv.Long(t)
	run(t, setup{more: orderFlow}, func(r *rig) {
		r.answerNext(answer(422, "closed for stocktaking"))
		r.hear("orders/create", namedOrder(1, "pending"))
		for range 52 {
			r.hear("orders/updated", namedOrder(1, "pending"))
		}
		ada := r.signIn("Ada")
		ada.open(firstOrder).says("Stuck: a write to erp failed", "stocktaking", "This is the latest part").omits("No write").follow("Deal with").follow("Retry").submit()
		r.settle()
		ada.open(firstOrder).says("Delivered to erp")
	})
}

func TestEachDestinationHasItsOwnLineWithTheRealReason(t *testing.T) {
	copies := route("copies", "once", "orders/create", `to = "legacy"`, `path = "/orders"`, `transform = "{ref: .id, total: .total_price}"`)
	run(t, setup{more: orderFlow + copies}, func(r *rig) {
		ada := r.signIn("Ada")
		ada.open("/targets/erp").submit()
		r.hear("orders/create", namedOrder(1, "paid"))
		r.hear("orders/paid", namedOrder(1, "paid"))
		timeline := ada.open(firstOrder).says("Held up: erp is paused", "Paused by Ada", "Delivered to legacy", "orders/create write queued", "orders/paid waiting", "has not delivered the order").omits("its turn")

		timeline.follow("Open write").follow("Cancel").submit()
		r.settle()
		ada.open(firstOrder).says("Not delivered to erp: its write was cancelled", "by Ada", "Delivered to legacy", "orders/create write cancelled")
	})
}

func TestAnEventShowsThatItsWriteFailed(t *testing.T) {
	run(t, setup{more: ordersRoute}, func(r *rig) {
		r.answerNext(answer(422, "no"))
		r.hear("orders/create", namedOrder(1, "paid"))
		ada := r.signIn("Ada")
		for _, address := range []string{"/events", "/events/1", firstOrder} {
			ada.open(address).says("write failed").omits("routed")
		}
		ada.open("/events?outcome=stale").says("No stored event matches").omits("public_url")
	})
}

func TestASearchResultShowsThatItsWriteFailed(t *testing.T) {
	run(t, setup{more: orderFlow}, func(r *rig) {
		r.answerNext(times(2, answer(422, "closed for stocktaking"))...)
		for id := 1; id <= 2; id++ {
			r.hear("orders/create", `{"email":"buyer@example.com",`+namedOrder(id, "pending")[1:])
		}
		r.signIn("Ada").search("buyer@example.com").says("Order #1002", "write failed", "Order #1001", "write failed").omits("routed")
	})
}

func TestARetryThatSendsNothingIsNotCountedAsQueued(t *testing.T) {
	run(t, setup{more: route("orders", "once", "orders/create", `path = "/api/v1/orders"`, `transform = 'error("no depot")'`)}, func(r *rig) {
		r.hear("orders/create", namedOrder(1, "paid"))
		r.signIn("Ada").open("/dead-letters").follow("Retry").submit().says("It still cannot be sent", "no depot").omits("queued again")
		r.hear("orders/create", namedOrder(2, "paid"))
		r.signIn("Ada").open("/dead-letters").follow("Retry all").submit().says("0 writes queued again", "for Order #1001", "still cannot be sent", "no depot")
	})
}

func TestABucketThatIsFullAfterARestartIsNotShownAsEmpty(t *testing.T) {
	run(t, setup{legacy: "rate = { per_second = 1, burst = 40 }"}, func(r *rig) {
		r.restart()
		r.post(keyless, order(1))
		r.signIn("Ada").open("/targets/legacy").says("97% at the least", "39 of 40 left now")
	})
}

func TestARESTSourceShowsItsBacklogOfEvents(t *testing.T) {
	run(t, setup{more: depotTarget(depotPoll(`every = "1h"`)) + parcelsRoute("once")}, func(r *rig) {
		time.Sleep(time.Second)
		ada := r.signIn("Ada")
		ada.open("/targets/depot").says("Events to route 0")
		ada.open("/targets/erp").omits("Events to route")
	})
}
