package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

// BenchmarkBooks has the real binary check 50,000 orders and write the workbook, with and without planted differences.
func BenchmarkBooks(b *testing.B) {
	for name, plantEvery := range map[string]int{"clean": 0, "planted": 53} {
		b.Run(name, func(b *testing.B) {
			dir, shop := syncFolder(b, setup{more: erpBooks, sim: sim.Options{BulkRate: 1e6, Plan: sim.Enterprise}}, "")
			matched, planted := owner{b, shop}.keepBooks(50_000, plantEvery)
			for b.Loop() {
				var output strings.Builder
				command := exec.CommandContext(b.Context(), testenv.Binary(b), "books", "erp", "--json", "--report", filepath.Join(dir, "close.xlsx"))
				command.Dir, command.Stdout = dir, &output
				if err := command.Start(); err != nil {
					b.Fatal(err)
				}
				peak := awaitPeakMB(command.Process.Pid)
				equal(b, "success", command.Wait() == nil, len(planted) == 0)
				var result struct {
					api.Books
					Differences []api.Difference `json:"differences"`
				}
				if err := json.Unmarshal([]byte(output.String()), &result); err != nil {
					b.Fatal(err)
				}
				equal(b, "matched", result.Matched, matched)
				equal(b, "differences", namesOfDifferences(result.Differences), strings.Join(slices.Sorted(slices.Values(planted)), ", "))
				b.ReportMetric(float64(len(planted)), "differences")
				b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "cpu-s")
				b.ReportMetric(peak, "MB")
			}
		})
	}
}
