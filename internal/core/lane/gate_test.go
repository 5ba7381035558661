package lane

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTryAdmitLeavesNoTicketWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, first := NewGate(Settings{Concurrency: 1}, func() {}), &Ticket{Priority: High}
		if !g.TryAdmit(first) {
			t.Fatal("an idle lane did not admit a ticket")
		}
		if g.TryAdmit(&Ticket{Priority: High}) {
			t.Fatal("a full lane admitted a ticket")
		}
		g.Settle(first, Result{})
		if !g.TryAdmit(&Ticket{Priority: High}) {
			t.Error("the ticket that was turned away has taken the free place")
		}
	})
}

func TestTryAdmitKeepsTheTrialOfAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Settings{Concurrency: 1}, func() {})
		g.lane.health = health{down: true, probeDistrusted: true, nextProbe: time.Now().Add(time.Minute)}
		if g.TryAdmit(&Ticket{Priority: High}) || !g.lane.health.probeDistrusted {
			t.Error("a ticket that may never be sent has used up the trial")
		}
	})
}
