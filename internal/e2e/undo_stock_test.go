package e2e

import (
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

func TestAnUndoOfStockNeverUndoesASale(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(4, 20)
		wrong := r.syncStock(counts(15, 200, 25, 20)).gives("updated updated updated unchanged")
		r.owner().sellItem(2, 3)
		r.owner().sellItem(3, 5)

		equal(r, "the plan", r.undo(wrong, dryRun).changes(), "S1 at Main warehouse: available: 15 → 20")
		equal(r, "without consent", r.undo(wrong).State, "held")
		r.expectAvailable("15 197 20 20")
		r.undo(wrong, consenting).gives("updated conflict unchanged").says(2, "from 20 to 200", "now has 197", "makes it 17")
		r.expectAvailable("20 197 20 20")

		// The sale leaves the first item as the run set it.
		r.owner().sellItem(1, 5)
		for _, results := range []string{"unchanged updated unchanged", "unchanged unchanged unchanged"} {
			r.undo(wrong, consenting, `"on_conflict":"delta"`).gives(results)
			r.expectAvailable("15 17 20 20")
		}
	})
}

func TestAnUndoOfStockKeepsASaleMadeJustBeforeItsWrite(t *testing.T) {
	hooks := newStockHooks()
	run(t, hooks.setup(), func(r *rig) {
		r.owner().shelveMany(2, 20)
		wrong := r.syncStock(counts(5, 5))
		hooks <- func() { r.owner().sellItem(1, 1) }
		r.undo(wrong, consenting).gives("conflict updated")
		r.expectAvailable("4 20")
		r.expectNoDeadLetters()
	})
}

func TestTheNextCountIsWeighedAsIfAnUndoneOneHadNotCome(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(2, 20)
		r.syncStock(counts(20, 20))
		r.owner().sellItem(2, 2)
		wrong := r.syncStock(counts(0, 0), `"on_conflict":"overwrite"`)
		r.sim.FailNext(setStock, sim.LostReply)
		r.undo(wrong, consenting).gives("updated updated")
		r.syncStock(counts(1, 1), timeOption("as_of", time.Now().Add(-time.Hour))).gives("refused refused")
		r.syncStock(counts(30, 20)).gives("updated unchanged")
		r.expectAvailable("30 18")

		const move = "sku,current,available\nS1,30,35\n"
		r.undo(r.syncStock(move), consenting).gives("updated")
		r.syncStock(move).gives("updated")
	})
}

func TestStockRunsAreUndoneNewestFirst(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 20)
		first, second := r.syncStock(counts(10)), r.syncStock(counts(0))
		r.syncStock(counts(0)).gives("unchanged")
		r.undo(first, consenting).gives("conflict").says(1, "run "+second.ID+" has set it since")
		r.undo(second, consenting).gives("updated")
		r.undo(first, consenting).gives("updated")
		r.expectAvailable("20")

		r.owner().openLocation("Depot")
		stocked := r.syncStock("sku,location,available\nS1,Depot,7\n", `"activate":true`)
		contains(r, "the notes", r.undo(stocked, consenting).gives("updated").notes(), "stay stocked")
		equal(r, "at the depot", r.owner().levels("available", 2), "0")
	})
}

func TestAHeldStockPlanLeavesAloneWhatHasChangedSince(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"skip", "overwrite"} {
		t.Run(rule, func(t *testing.T) {
			run(t, setup{}, func(r *rig) {
				r.owner().shelveMany(2, 20)
				r.owner().openLocation("Depot")
				held := r.syncStock("sku,location,available\nS1,Main warehouse,30\nS2,Main warehouse,30\nS1,Depot,9\n", `"max_change":"0","activate":true,"on_conflict":"`+rule+`"`)
				r.owner().sellItem(1, 4)
				r.owner().do(`inventoryActivate(inventoryItemId: %q, locationId: %q, available: 7) { inventoryLevel { id } }`, itemID(1), locationID(2))
				r.resumeRows(held).gives("conflict updated conflict").says(1, "20", "16").says(3, "not stocked to 7")
				r.expectAvailable("16 30")
				equal(r, "at the depot", r.owner().levels("available", 2), "7 -")
			})
		})
	}
}
