package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// BenchmarkCatalogSync has the real binary fill an empty shop, and then run the
// same file again. The shop's bulk operations take no time beyond their start.
func BenchmarkCatalogSync(b *testing.B) {
	for _, products := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(products), func(b *testing.B) {
			for b.Loop() {
				dir, shop := syncFolder(b, setup{sim: sim.Options{BulkRate: 1e6}}, manyProducts(products, "5"))
				measureSync(b, dir, "first", api.Counts{Created: products})
				measureSync(b, dir, "again", api.Counts{Unchanged: products})
				variants := askShop(b, shop, `{ productVariantsCount(limit: null) { count } }`).Get("productVariantsCount.count").Int()
				equal(b, "variants", int(variants), 2*products)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func measureSync(b *testing.B, dir, name string, want api.Counts) {
	b.Helper()
	measureCommand(b, dir, name, want, "sync", "products", "products.csv", "--target", "shop", "--json")
}

// measureCommand runs a command that prints a sync's counts as JSON, and reports its time and its peak memory.
func measureCommand(b *testing.B, dir, name string, want api.Counts, words ...string) {
	b.Helper()
	var output strings.Builder
	command := exec.CommandContext(b.Context(), testenv.Binary(b), words...)
	command.Dir, command.Stdout, command.Stderr = dir, &output, os.Stderr
	began := time.Now()
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	peak := awaitPeakMB(command.Process.Pid)
	var counts api.Counts
	if err := command.Wait(); err != nil || json.Unmarshal([]byte(output.String()), &counts) != nil || counts != want {
		b.Fatalf("%v: %s", err, &output)
	}
	b.ReportMetric(time.Since(began).Seconds(), name+"-s")
	b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), name+"-cpu-s")
	b.ReportMetric(peak, name+"-MB")
}

// awaitPeakMB watches a process until it ends, and returns the most memory that it had resident.
// The peak that wait reports would include this process's own, from before the exec.
func awaitPeakMB(pid int) (peak float64) {
	for latest := peakMB(pid); latest > 0; latest = peakMB(pid) {
		peak = latest
		time.Sleep(20 * time.Millisecond)
	}
	return peak
}

// peakMB returns the most memory that a process has had resident, or 0 if it has ended.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, _ = fmt.Sscan(peak, &kB)
	return kB * 1024 / 1e6
}
