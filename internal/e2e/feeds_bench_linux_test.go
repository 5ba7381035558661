package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/sim"
)

// BenchmarkStockFeed has the real binary run a feed of 100,000 rows: for the first time, with 100 changes, and
// unchanged. The shop has no rate limit, and its bulk operations take no time beyond their start.
func BenchmarkStockFeed(b *testing.B) {
	const rows, changes = 100_000, 100
	for b.Loop() {
		dir, shop := syncFolder(b, setup{
			sim:  sim.Options{Plan: sim.Plan{BucketSize: 1e9, RestoreRate: 1e9}, BulkRate: 1e6},
			more: "[feeds.stock]\nfolder = \"drop\"\n",
		}, "")
		owner{b, shop}.shelveMany(rows, 10)
		drop := dropFolder{b, filepath.Join(dir, "drop")}
		if err := os.Mkdir(drop.path, 0o700); err != nil {
			b.Fatal(err)
		}
		quantities := slices.Repeat([]int{10}, rows)
		measure := func(name string, want api.Counts) {
			drop.saveAt("stock.csv", counts(quantities...), time.Now().Add(-10*time.Second))
			before := shop.Stats().PointsSpent
			measureCommand(b, dir, name, want, "feeds", "run", "stock", "--json")
			b.ReportMetric(shop.Stats().PointsSpent-before, fmt.Sprint(name, "-points"))
		}

		measure("first", api.Counts{Unchanged: rows})
		for i := range changes {
			quantities[i*rows/changes]++
		}
		measure("changed", api.Counts{Updated: changes, Unchanged: rows - changes})
		measure("same", api.Counts{})
	}
	b.ReportMetric(0, "ns/op")
}
