package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

func deleteProduct(n int) string {
	return mutation(fmt.Sprintf(`gone: productDelete(input: {id: "gid://shopify/Product/%d"}) { id: deletedProductId userErrors { message } }`, n))
}

func TestADeleteWhoseReplyIsLostNeedsNoPerson(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.stock(4)
		for i, c := range []struct {
			fault   sim.Fault
			history string
		}{
			{sim.LostReply, "unknown refused check:done"},
			{sim.ErrorAfter, "unknown refused check:done"},
			{sim.ErrorBefore, "unknown done"},
		} {
			r.sim.FailNext("productDelete", c.fault)
			reply := r.post(shopPath, deleteProduct(i+1))
			expect(r, reply, 200, "done")
			equal(r, "the payload", reply.get("data.gone").Raw, fmt.Sprintf(`{"id":"gid://shopify/Product/%d","userErrors":[]}`, i+1))
			ended(r, r.write(reply.id()), "done", c.history)
		}
		equal(r, "deletions", len(r.applied("productDelete")), 3)

		// With no attempt in doubt, "not found" is a plain refusal.
		ended(r, r.await(r.enqueue("POST", shopPath, deleteProduct(1))), "failed", "refused")
	})
}

func TestAConfirmedDeleteGivesTheCallerTheRecordThatRemains(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		product := r.owner().do(`productSet(input: {title: "Tee", productOptions: [{name: "Size", values: [{name: "S"}, {name: "M"}]}], variants: [
			{optionValues: [{optionName: "Size", name: "S"}]}, {optionValues: [{optionName: "Size", name: "M"}]}]}) { product { id } }`)
		r.sim.FailNext("productVariantsBulkDelete", sim.LostReply)
		reply := r.post(shopPath, mutation(fmt.Sprintf(
			`m: productVariantsBulkDelete(productId: %q, variantsIds: ["gid://shopify/ProductVariant/1"]) { product { variants(first: 5) { nodes { title } } } }`, product)))
		expect(r, reply, 200, "done")
		equal(r, "the payload", reply.get("data.m").Raw, `{"product":{"variants":{"nodes":[{"title":"M"}]}}}`)
	})
}

func TestARefusedDeleteIsNotDoneUnlessItsRecordIsGone(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.stock(2)
		r.answerNext(hangUp, data(`"gone":{"id":null,"userErrors":[{"message":"It is part of a bundle."}]}`))
		w := r.await(r.enqueue("POST", shopPath, deleteProduct(1)))
		ended(r, w, "in_doubt", "unknown refused check:absent")
		contains(r, "reason", w.Reason, "It is part of a bundle.; its check found that gid://shopify/Product/1 is still there")

		// A person's retry sends it again, with no need for force.
		equal(r, "a retry", r.decide(w.ID, "retry", "").status, http.StatusOK)
		ended(r, r.await(w.ID), "done", "unknown refused check:absent done")

		// A record that the app may not see looks gone, so a refusal for a scope is not followed by a read.
		r.answerNext(hangUp, answer(200, `{"data":{"gone":null},"errors":[{"message":"Access denied","path":["gone"],"extensions":{"code":"ACCESS_DENIED"}}]}`))
		ended(r, r.await(r.enqueue("POST", shopPath, deleteProduct(2))), "in_doubt", "unknown refused")
	})
}

func TestALookAlikePaymentIsNeverTakenForTheWrites(t *testing.T) {
	testenv.Long(t)
	const (
		pay    = `orderMarkAsPaid(input: {id: %q}) { order { id } }`
		cancel = `orderCancel(orderId: %q, reason: CUSTOMER, restock: false) { job { id } }`
	)
	run(t, setup{}, func(r *rig) {
		for _, c := range []struct {
			name, field string
			fault       sim.Fault
			staffActs   bool
			reason      string
		}{
			{"it ran", pay, sim.LostReply, false, "(SALE of 5.0 USD through manual"},
			{"staff marked it paid instead", pay, sim.ErrorBefore, true, "(SALE of 5.0 USD through manual"},
			{"it never ran", pay, sim.ErrorBefore, false, "has no payment"},
			{"staff cancelled it instead", cancel, sim.ErrorBefore, true, "for the reason CUSTOMER, by this write or by someone else"},
			{"the cancellation never ran", cancel, sim.ErrorBefore, false, "is not cancelled"},
		} {
			order := r.owner().sell("5.00")
			r.sim.FailNext(order, c.fault)
			id := r.enqueue("POST", shopPath, mutation(fmt.Sprintf(c.field, order)))
			r.settle()
			if c.staffActs {
				r.owner().do(c.field, order)
			}
			w := r.await(id)
			ended(r, w, "in_doubt", "unknown check:absent")
			contains(r, c.name, w.Reason, "is not safe to send again", c.reason)
			equal(r, "a retry without force", r.decide(id, "retry", "").status, http.StatusConflict)
		}
		equal(r, "writes applied", len(r.applied()), 1)
	})
}
