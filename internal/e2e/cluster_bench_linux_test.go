package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/waybill/waybill/sim"
)

// BenchmarkNodesFeedOneShop has three nodes each take a third of a backlog for one shop.
func BenchmarkNodesFeedOneShop(b *testing.B) {
	const seconds = 40
	for name, plan := range map[string]sim.Plan{"standard": sim.Standard, "plus": sim.Plus} {
		b.Run(name, func(b *testing.B) {
			n := prepareNodes(b, setup{sim: sim.Options{Plan: plan, Latency: 100 * time.Millisecond}}).start(3)
			n.sim.SetBucket(0)
			n.all[0].post("/api/v1/targets/shop/pause", "")
			inParallel(int(plan.BucketSize+plan.RestoreRate*(seconds+20))/10, 12, func(i int) { n.all[i%3].enqueue(http.MethodPost, shopPath, newProduct(i)) })
			n.all[0].post("/api/v1/targets/shop/resume", "")
			n.until("the first burst is over", func() bool {
				budgets := n.all[0].target("shop").Budgets
				return len(budgets) > 0 && budgets[0].Available < plan.RestoreRate && n.sim.Stats().PointsSpent > plan.RestoreRate
			})

			calls := 0
			feedAndRead := func(period time.Duration) {
				for began := time.Now(); time.Since(began) < period; calls++ {
					n.all[calls%3].enqueue(http.MethodPost, shopPath, newProduct(-calls))
					n.all[calls%3].post(shopPath, readShop, "Waybill-Priority", "high")
				}
			}
			feedAndRead(5 * time.Second) // so that the bucket is as low at the window's start as at its end
			before, began := n.sim.Stats().PointsSpent, time.Now()
			feedAndRead(seconds * time.Second)
			b.ReportMetric(100*(n.sim.Stats().PointsSpent-before)/(plan.RestoreRate*time.Since(began).Seconds()), "%-of-budget")
			b.ReportMetric(float64(n.sim.Stats().Throttled), "throttles")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkTakeover times how long a target goes unserved once its node has had a signal.
func BenchmarkTakeover(b *testing.B) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM} {
		b.Run(signal.String(), func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				victim, other := prepareNodes(b, setup{}).start(2).roles("erp")
				began := time.Now()
				if signal == syscall.SIGSTOP {
					_ = victim.command.Process.Signal(signal)
				} else {
					_ = victim.signal(signal)
				}
				expect(b, other.post(erpOrders, order(1)), 201, "done")
				longest = max(longest, time.Since(began))
				victim.kill()
				other.kill()
			}
			b.ReportMetric(longest.Seconds(), "longest-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkIdleShops measures one node that owns 5,000 shops, each with routes, and then their move to another.
func BenchmarkIdleShops(b *testing.B) {
	const shops, watched = 5000, time.Minute
	var config strings.Builder
	for i := range shops {
		fmt.Fprintf(&config, "[targets.idle-%d]\nkind = \"shopify\"\nurl = \"http://127.0.0.1:9\"\ndomain = \"idle-%[1]d.myshopify.com\"\naccess_token = \"token-%[1]d\"\nwebhook_secrets = [\"secret\"]\n", i)
	}
	n := prepareNodes(b, setup{more: config.String() + strings.ReplaceAll(orderFlow, `from = "shop"`, `from = "idle-*"`)}).start(1)
	field := func(file string, after string, index int) (value float64) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.all[0].command.Process.Pid, file))
		_, rest, _ := strings.Cut(string(text), after)
		_, _ = fmt.Sscan(strings.Fields(rest)[index], &value)
		return value
	}
	ticks := func() float64 { return field("stat", ") ", 11) + field("stat", ") ", 12) } // hundredths of a second
	time.Sleep(10 * time.Second)
	before := ticks()
	time.Sleep(watched)
	b.ReportMetric((ticks()-before)/watched.Seconds(), "%-of-a-core")
	b.ReportMetric(field("status", "VmRSS:", 0)*1024/1e6, "MB")
	b.ReportMetric(field("status", "VmHWM:", 0)*1024/1e6, "peak-MB")

	n.start(1)
	n.until("they are even", func() bool {
		return n.ask(`SELECT (MAX(n) - MIN(n) < 2 AND COUNT(*) = 2) || '' FROM (SELECT COUNT(*) n FROM targets GROUP BY owner) shares`) == "true"
	})
	began := time.Now()
	n.all[0].kill()
	n.forget(n.all[0])
	n.awaitSpread()
	b.ReportMetric(time.Since(began).Seconds(), "s-to-move-half")
	b.ReportMetric(0, "ns/op")
}
