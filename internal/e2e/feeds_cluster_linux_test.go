package e2e

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

func TestBinaryNodesRunEachFileOfAFeedOnce(t *testing.T) {
	t.Parallel()
	drop := dropFolder{t, t.TempDir()}
	feed := fmt.Sprintf("[feeds.stock]\nfolder = %q\nevery = \"200ms\"\nsettle = \"50ms\"\n", drop.path)
	// The latency keeps one node asking for the shop's locations while the other reads the same file.
	n := prepareNodes(t, setup{sim: sim.Options{Latency: 100 * time.Millisecond}, more: feed}).start(2)
	merchant := owner{t, n.sim}
	merchant.shelveMany(1, 10)
	awaitFile := func(number int) {
		n.until("the file is applied", func() bool {
			return merchant.levels("available", 1) == fmt.Sprint(number) && n.ask(`SELECT COUNT(*)::text FROM runs WHERE state = 'running'`) == "0"
		})
		equal(t, "runs", n.all[0].countRuns(), number)
	}

	for number := 1; number <= 2; number++ {
		drop.save("stock.csv", counts(number))
		var asking sync.WaitGroup
		for _, p := range n.all {
			asking.Go(func() { equal(t, "the status of a run by hand", p.askFeed("stock", "").status, 200) })
		}
		asking.Wait()
		awaitFile(number)
	}

	shopsOwner, _ := n.roles("shop")
	must(t, shopsOwner.command.Process.Signal(syscall.SIGTERM))
	n.forget(shopsOwner)
	n.awaitSpread()
	drop.save("stock.csv", counts(3))
	awaitFile(3)
}
