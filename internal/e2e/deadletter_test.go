package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

func (c client) decide(id, verb, body string) response {
	c.t.Helper()
	return c.post("/api/v1/writes/"+id+"/"+verb, body)
}

func TestARefusedWriteIsRetriedUnderANewKey(t *testing.T) {
	t.Parallel()
	for _, usesKey := range []bool{false, true} {
		t.Run(fmt.Sprint("a refusal uses its key: ", usesKey), func(t *testing.T) {
			run(t, setup{sim: sim.Options{Quirks: sim.Quirks{RefusalUsesKey: usesKey}}}, func(r *rig) {
				withKey := func(key string) string {
					return strings.Replace(adjustField(1, key), "}) {", "}) @idempotent(key: "+key+") {", 1)
				}
				bodies := []string{
					adjust(1, "minted"),
					mutation(strings.Replace(withKey("KEY"), "key: KEY", `key: "literal"`, 1)),
					graphQL("mutation($k: String!) { "+withKey("$k")+" }", `{"k":"variable"}`),
				}
				var ids []string
				for _, body := range bodies {
					reply := r.post(shopPath, body) // the item does not exist yet
					expect(r, reply, 200, "failed")
					ids = append(ids, reply.id())
				}
				payment := r.post(erpOrders+"/1/payments", order("p"), keyHeader, "payment")
				expect(r, payment, 404, "failed")

				r.stock(1)
				r.post(erpOrders, order(1))
				for _, id := range append(ids, payment.id()) {
					r.decide(id, "retry", "")
					ended(r, r.await(id), "done", "refused done")
				}
				equal(r, "applied", len(r.applied("inventoryAdjust")), 3)
				expect(r, r.post(erpOrders+"/1/payments", order("p"), keyHeader, "payment"), 201, "done")
			})
		})
	}
}

func TestARetryIsSentThoughItComesBeforeTheFailedAttemptHasReturned(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		isStored, isRetried := make(chan struct{}), make(chan struct{})
		r.beforeLog.Store(new(func(message string) {
			if message == "write is a dead letter" {
				close(isStored)
				<-isRetried
			}
		}))
		id := r.enqueue(http.MethodPost, erpOrders, `{"total":-1}`)
		<-isStored
		r.decide(id, "retry", `{"body":"{\"total\":1}"}`)
		time.Sleep(time.Second) // The feeder wakes, and finds that the write still has its ticket.
		close(isRetried)
		ended(r, r.await(id), "done", "refused done")
	})
}

func TestADeadLetterIsEditedAndRetried(t *testing.T) {
	run(t, setup{sim: sim.Options{Quirks: sim.Quirks{RefusalUsesKey: true}}}, func(r *rig) {
		id := r.post(erpOrders, `{"total":-1}`, keyHeader, "k").id()
		contains(r, "a bad edit", r.decide(id, "retry", `{"body":"{"}`).body, "not valid JSON")
		ended(r, r.write(id), "failed", "refused")

		r.decide(id, "retry", `{"body":"{\"total\":788032119674292922}","note":"sign was wrong"}`)
		w := r.await(id)
		ended(r, w, "done", "refused done")
		equal(r, "applied", string(r.applied()[0].Input), `{"total":788032119674292922}`)
		equal(r, "record", fmt.Sprint(len(w.Actions), w.Actions[0].Actor, w.Actions[0].Note, w.Actions[0].ReplacedBody),
			fmt.Sprint(1, "operator", "sign was wrong", `{"total":-1}`))
		// The caller's own retry still joins it.
		expect(r, r.post(erpOrders, `{"total":-1}`, keyHeader, "k"), 201, "done")
	})
}

func TestAKeyedWriteInDoubtIsRetriedUnderItsKeyWhileThatLasts(t *testing.T) {
	run(t, setup{erp: "retry = { attempts = 1 }"}, func(r *rig) {
		r.sim.FailNext("POST", sim.LostReply, sim.LostReply)
		soon, late := r.post(erpOrders, order("soon")).id(), r.post(erpOrders, order("late")).id()

		equal(r, "an edit needs a new key", r.decide(soon, "retry", `{"body":"{}"}`).status, 409)
		r.decide(soon, "retry", "")
		ended(r, r.await(soon), "done", "unknown done")

		time.Sleep(24 * time.Hour)
		contains(r, "once the key is gone", r.decide(late, "retry", "").body, "could apply it twice")
		equal(r, "applied", refs(r.applied()), "soon late")
	})
}

func TestAWriteInDoubtIsResolvedByAPerson(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.sim.FailNext("POST", sim.LostReply, sim.ErrorBefore, sim.ErrorBefore, sim.ErrorBefore)
		applied := r.post(keyless, order("applied"), keyHeader, "a").id()
		absent := r.post(keyless, order("absent")).id()
		forced := r.post(keyless, order("forced")).id()
		dropped := r.post(keyless, order("dropped"), keyHeader, "d").id()

		refusal := r.decide(applied, "retry", "")
		equal(r, "status", refusal.status, 409)
		contains(r, "detail", refusal.body, "could apply it twice", "--force")
		equal(r, "a finding is needed", r.decide(applied, "resolve", "{}").status, 400)
		equal(r, "state", r.decide(applied, "resolve", `{"applied":true}`).get("state").Str, "done")
		expect(r, r.post(keyless, order("applied"), keyHeader, "a"), 200, "done")
		equal(r, "a write that is done stays done", r.decide(applied, "retry", `{"force":true}`).status, 409)

		time.Sleep(defaultSettle)
		equal(r, "state", r.decide(absent, "resolve", `{"applied":false}`).get("state").Str, "failed")
		r.decide(absent, "retry", "")
		ended(r, r.await(absent), "done", "unknown done")

		r.decide(forced, "retry", `{"force":true}`)
		ended(r, r.await(forced), "done", "unknown done")

		contains(r, "reason", r.decide(dropped, "cancel", "").get("reason").Str, "may have taken effect")
		expect(r, r.post(keyless, order("dropped"), keyHeader, "d"), 409, "cancelled")
		equal(r, "applied", refs(r.applied()), "applied absent forced")
	})
}

func TestAForcedRetryThatIsRefusedStaysInDoubt(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.answerNext(hangUp, answer(422, `{}`))
		id := r.post(keyless, order(1)).id()
		r.decide(id, "retry", `{"force":true}`)
		ended(r, r.await(id), "in_doubt", "unknown refused")
	})
}

func TestCancellingCannotUndoAnAmbiguousAttempt(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.sim.FailNext("POST", sim.Hang)
		id := r.enqueue("POST", erpOrders, order(1))
		time.Sleep(time.Second)
		contains(r, "in flight", r.decide(id, "cancel", "").body, "is sending")
		time.Sleep(29500 * time.Millisecond)
		equal(r, "state", r.decide(id, "cancel", "").get("state").Str, "in_doubt")
		time.Sleep(time.Minute)
		equal(r, "sent", len(r.sent()), 1)
	})
}

func TestAnOvertakenDeadLetterNeedsForce(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.answerNext(answer(422, `{}`))
		old := r.do("PUT", erpOrders+"/7", order("old")).id()
		newer := r.do("PUT", erpOrders+"/7", order("new")).id()
		contains(r, "refusal", r.decide(old, "retry", "").body, "overtaken by write "+newer)

		r.post("/api/v1/targets/erp/pause", "")
		r.enqueue("PUT", erpOrders+"/7", order("queued"))
		r.decide(old, "retry", `{"force":true}`)
		r.post("/api/v1/targets/erp/resume", "")
		r.await(old)
		equal(r, "order", refs(r.applied()), "new queued old")
	})
}

func TestARetriedDeadLetterGetsItsPlaceBack(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.answerNext(answer(422, `{}`))
		old := r.do("PUT", erpOrders+"/7", order("old")).id()
		r.post("/api/v1/targets/erp/pause", "")
		newer := r.enqueue("PUT", erpOrders+"/7", order("new"))
		time.Sleep(time.Second)
		equal(r, "status", r.decide(old, "retry", "").status, 200)
		r.post("/api/v1/targets/erp/resume", "")
		r.await(newer)
		equal(r, "order", refs(r.applied()), "old new")
	})
}

func TestDeadLettersAreHandledByFilter(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.answerNext(answer(422, `{"e":"Unknown SKU"}`), answer(422, `{"e":"unknown sku"}`), answer(422, `{"e":"100% bad \u0000"}`+"\x00\xff"), hangUp)
		for i := range 5 {
			r.post(keyless, order(i+1))
		}
		batch := func(verb, body string) string {
			return r.post("/api/v1/writes/"+verb, body).get(`[changed,refused.#.id]`).Raw
		}
		equal(r, "no filter", r.post("/api/v1/writes/cancel", `{"filter":{}}`).status, 400)
		equal(r, "by reason", batch("retry", `{"filter":{"reason":"unknown SKU"}}`), `[["1","2"],[]]`)
		equal(r, "a wildcard is text", batch("cancel", `{"filter":{"reason":"%"}}`), `[["3"],[]]`)
		equal(r, "unsafe ones are left", batch("retry", `{"filter":{"target":"legacy"}}`), `[[],["4"]]`)
		equal(r, "resolve", batch("resolve", `{"filter":{"state":"in_doubt"},"applied":true}`), `[["4"],[]]`)
		r.await("1")
		r.await("2")

		equal(r, "dead letters left", len(r.writes("state=dead")), 0)
		page := r.get("/api/v1/writes?target=legacy&state=done&limit=3")
		equal(r, "first page", page.get("[items.#.id,next]").Raw, `[["1","2","4"],"4"]`)
		equal(r, "last page", r.get("/api/v1/writes?state=done&limit=3&after=4").get("[items.#.id,next]").Raw, `[["5"],null]`)
	})
}

func TestARefusalUnderAnotherKeySaysNothingOfTheFirst(t *testing.T) {
	t.Parallel()
	for name, retry := range map[string]string{"edited": `{"force":true,"body":"{}"}`, "expired": `{"force":true}`} {
		t.Run(name, func(t *testing.T) {
			run(t, setup{erp: "retry = { attempts = 1 }"}, func(r *rig) {
				r.answerNext(hangUp, answer(422, `{"error":"it exists"}`))
				id := r.post(erpOrders, order(1)).id()
				if name == "expired" {
					time.Sleep(25 * time.Hour)
				}
				r.decide(id, "retry", retry)
				ended(r, r.await(id), "in_doubt", "unknown refused")
				equal(r, "a plain retry", r.decide(id, "retry", "").status, 409)
			})
		})
	}
}
