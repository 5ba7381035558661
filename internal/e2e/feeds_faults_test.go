package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

func TestABadFileDoesNotMakeFrozenCountsNew(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 10)
		drop := r.addFeed("stock", `options = { source_lag = "10m" }`)
		export := func(file string) {
			drop.save("stock.csv", file)
			r.askFeed("stock", "")
			time.Sleep(15 * time.Minute)
		}
		export(counts(10))
		drop.save("stock.csv", counts(15))
		time.Sleep(time.Minute)
		r.owner().sellItem(1, 1)
		r.runFeed("stock").gives("conflict")
		export("")
		export(counts(15))
		export(counts(15))
		r.expectAvailable("9")
	})
}

func TestGuardsHoldABadFileThatIsPartlyHidden(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(6, 120)
		drop := r.addFeed("stock", "")
		feed := func(file string) rowsRun {
			drop.save("stock.csv", file)
			return r.runFeed("stock")
		}
		whole := sameCounts(6, 120)
		feed(whole)

		feed(strings.Replace(whole, "S", "X", 4)).isHeld("4 of the file's 6 rows are refused")

		feed(cutAfter(whole, "S6,120")).counted(api.Counts{Unchanged: 6})
		feed(cutAfter(whole, "S6,12")).isHeld("last row may be cut short")

		for item := 1; item <= 4; item++ {
			r.owner().sellItem(item, 1)
		}
		feed(sameCounts(6, 0)).isHeld("6 of the 6 quantities in stock would go to 0", "119 → 0")
		r.expectAvailable("119 119 119 119 120 120")
	})
}

func TestAGrowingFileIsNotReadThoughItsClockIsBehind(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(2, 10)
		drop := r.addFeed("stock", `every = "5s"`)
		file := counts(120, 130)
		for length := range file {
			drop.saveAt("stock.csv", file[:length+1], time.Now().Add(-10*time.Minute))
			time.Sleep(900 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		equal(r, "runs", r.countRuns(), 1)
		r.expectAvailable("120 130")
	})
}

func TestANightlyFeedWaitsForAFileThatARunByHandFoundGrowing(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 10)
		drop := r.addFeed("stock", `cron = "0 12 * * *"`)
		time.Sleep(time.Minute)
		refusal := make(chan response)
		drop.save("stock.csv", counts(7))
		go func() { refusal <- r.askFeed("stock", "") }()
		for range 80 {
			time.Sleep(900 * time.Millisecond)
			drop.save("stock.csv", counts(7))
		}
		contains(r, "the reply", (<-refusal).body, "still being written")
		time.Sleep(time.Minute)
		r.expectAvailable("7")
	})
}

func TestAHeldRunThatIsApprovedLateNeverOutlastsANewerFile(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(4, 0)
		drop := r.addFeed("products", `cron = "0 12 * * *"`)
		feed := func(price string) rowsRun {
			drop.save("prices.csv", priceList(4, price))
			return r.runFeed("products")
		}
		r.syncProducts(priceList(4, "10.00"))
		outdated := feed("90.00").isHeld()
		feed("11.00").counted(api.Counts{Updated: 1})
		contains(r, "approving after a good file", r.resumeRows(outdated).Reason, "has come after this plan was made")
		equal(r, "prices", r.distinctPrices(), "11.00")
		equal(r, "state", r.feed("products").State, "current")

		first := feed("30.00").isHeld()
		feed("31.00").isHeld()
		time.Sleep(time.Minute)
		r.resumeRows(first).counted(api.Counts{Updated: 1})
		time.Sleep(13 * time.Hour)
		equal(r, "prices after the next look", r.distinctPrices(), "31.00")
	})
}

func TestAFeedsAlertLastsThroughASlowRunOfABadFile(t *testing.T) {
	testenv.Long(t)
	run(t, setup{sim: sim.Options{Latency: time.Second}, more: withAlerts}, func(r *rig) {
		chat := r.openChannel()
		r.owner().shelveMany(4, 10)
		drop := r.addFeed("stock", "")
		drop.save("stock.csv", "")
		r.askFeed("stock", "")
		chat.hears(time.Minute, "The feed stock is failing")

		drop.save("stock.csv", "sku,available\nS1,0\nS2,0\nS3,0\nX4,0\n") // The unknown SKU makes the run ask again.
		r.askFeed("stock", "")
		r.answerNext(answer(http.StatusTooManyRequests, "", "Retry-After", "600"))
		chat.hears(8 * time.Minute)
		equal(r, "state", r.feed("stock").State, "running")
		chat.hears(10 * time.Minute)
		equal(r, "state", r.feed("stock").State, "held")
	})
}

func TestAFeedFailsAloudIfItsShopWillNotListLocations(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 10)
		drop := r.addFeed("stock", `every = "5m"`)
		time.Sleep(time.Minute)
		drop.save("stock.csv", "sku,location,available\nS1,Main warehouse,7\n")
		for range 20 {
			r.answerNext(answer(http.StatusOK, `{"errors":[{"message":"Access denied for locations field.","extensions":{"code":"ACCESS_DENIED"}}]}`))
		}
		time.Sleep(5 * time.Minute)
		contains(r, "the problem", r.feed("stock").Problem, "Access denied")
		r.clearScript()
		time.Sleep(15 * time.Minute)
		r.expectAvailable("7")
		equal(r, "state", r.feed("stock").State, "current")
	})
}

func TestDoctorLooksIntoAFeedsFolder(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		drop := r.addFeed("stock", "")
		contains(r, "an empty folder", r.doctor("shop"), "warn shop feed: feeds.stock finds no file")
		drop.save("stock.csv", counts(1))
		contains(r, "a file", r.doctor("shop"), `feeds.stock would take "stock.csv", saved at`)
		drop.saveAt("old.csv", counts(1), time.Now().Add(time.Hour))
		contains(r, "a wrong date", r.doctor("shop"), `"old.csv", which is dated in the future`)
		must(r.T, os.RemoveAll(drop.path))
		contains(r, "no folder", r.doctor("shop"), "fail shop feed: feeds.stock cannot read its folder")
	})
}
