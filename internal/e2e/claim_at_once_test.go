package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

// The lane has one place, so a ticket that was not given back would stop every later write.
func TestAWaitingCallerThatSendsNothingLeavesTheLaneFree(t *testing.T) {
	run(t, setup{legacy: "concurrency = 1"}, func(r *rig) {
		expect(r, r.post(keyless, order("first"), keyHeader, "k"), 201, "done")

		expect(r, r.post(keyless, order("first"), keyHeader, "k"), 201, "done")
		expect(r, r.post(keyless, order("after a repeat")), 201, "done")

		equal(r, "a reused key", r.post(keyless, order("other"), keyHeader, "k").status, http.StatusUnprocessableEntity)
		expect(r, r.post(keyless, order("after a refusal")), 201, "done")

		r.fillDisk()
		equal(r, "on a full disk", r.post(keyless, order(strings.Repeat("x", 100_000))).status, http.StatusServiceUnavailable)
		r.makeRoom()
		expect(r, r.post(keyless, order("after a failure")), 201, "done")
		equal(r, "applied", len(r.applied()), 4)
	})
}

func TestAWaitingCallerDoesNotPassAnEarlierWriteOfItsOrderKey(t *testing.T) {
	run(t, setup{sim: sim.Options{Latency: time.Second}, legacy: "concurrency = 2"}, func(r *rig) {
		first := r.enqueue(http.MethodPost, keyless, order("first"), "Waybill-Order", "sale")
		second := r.post(keyless, order("second"), "Waybill-Order", "sale")
		expect(r, second, 201, "done")
		firstEnded, secondBegan := r.write(first).EndedAt, r.write(second.id()).Attempts[0].StartedAt
		equal(r, "the second began before the first had ended", secondBegan.Before(firstEnded), false)
	})
}
