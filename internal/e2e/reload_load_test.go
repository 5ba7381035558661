package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

var reloadLoad = flag.Int("reload-load", 3, "orders, parcels and writes that arrive during each reload of TestTwentyReloadsUnderLoadLoseAndDoubleNothing")

// versionedConfig differs from the version before in its mappings and targets. The first route gets a new name at
// version 10, and the spare target is away in every third.
func versionedConfig(version int) string {
	orders := route("orders", "once", "orders/create", `path = "/api/v1/orders"`, `remember = ".id"`, `fetch = "id name"`,
		fmt.Sprintf(`transform = "{order: .name, version: %d}"`, version))
	notes := route("notes", "once", "orders/create", `after = "orders"`, `path = "/api/v1/orders/{$parent}/notes"`, `transform = "{note: .name}"`)
	routes := orders + notes
	if version >= 10 {
		routes = strings.NewReplacer("[routes.orders]", "[routes.renamed]\nrenamed_from = 'orders'", `after = "orders"`, `after = "renamed"`).Replace(routes)
	}
	if version%3 != 2 {
		routes += spareTarget(targetToken, "concurrency = 1")
	}
	return routes + scaleFlow + parcelsRoute("once") + "[reconcile.orders]\nmanual = true\n" +
		depotTarget(fmt.Sprintf("timeout = '%ds'", 30+version), depotWebhooks("standard"), depotPoll(`every = "15s"`))
}

func TestTwentyReloadsUnderLoadLoseAndDoubleNothing(t *testing.T) {
	testenv.Long(t)
	const reloads = 20
	mistakes := []string{"[oops", route("bad", "once", "orders/paid", `path = "/x/{$nothing}"`), "[targets.other]\nkind = 'rest'\nurl = 'https://localhost'\nrenamed_from = 'legacy'"}
	// Reconciliation is off, so that it cannot repair what a reload lost. The latency keeps reads and writes in flight at each reload.
	run(t, setup{sim: sim.Options{Seed: 1, FirstID: 1 << 60, Latency: 400 * time.Millisecond}}, func(r *rig) {
		for item := 1; item <= scaleItems; item++ {
			direct(r, r.sim, http.MethodPut, fmt.Sprint("/legacy/v1/items/item-", item), fmt.Sprintf(`{"sku":"SKU-%d"}`, item))
		}
		r.subscribe("orders/create")
		depot, random := r.openDepot(), rand.New(rand.NewPCG(1, 2))
		r.reload(versionedConfig(0))
		var orders []scaleOrder
		var callers sync.WaitGroup
		version, spareWrites := 0, 0
		for round := range reloads {
			for range *reloadLoad {
				n := len(orders)
				if version%3 != 2 {
					r.enqueue(http.MethodPost, "/t/spare/api/v1/spares", order(n))
					spareWrites++
				}
				orders = append(orders, r.sellToOneOfTen(random, n))
				depot.put(parcelAt(2*n, "polled", time.Now()))
				callers.Go(func() { expect(r, r.depotSigns(fmt.Sprint(n), parcelAt(2*n+1, "told", time.Now())), 200, "") })
				callers.Go(func() {
					expect(r, r.deliver("products/update", productBody(fmt.Sprint(n), stamp(time.Now()))), 200, "")
				})
				callers.Go(func() { expect(r, r.post("/t/legacy/calls", order(n)), 201, "done") })
				callers.Go(func() { equal(r, "a read", r.get("/t/legacy/items/item-1").status, 200) })
			}
			if round%4 == 3 {
				r.refusesReload(versionedConfig(version+1)+mistakes[round/4%len(mistakes)], "")
			} else {
				version++
				r.setup.legacy = fmt.Sprintf("concurrency = %d", 8+version)
				contains(r, "the changes", r.reload(versionedConfig(version)), "changed targets.legacy (concurrency)")
			}
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		}
		callers.Wait()
		time.Sleep(time.Duration(*reloadLoad) * 20 * time.Second)

		equal(r, "writes that are not done", len(r.writes("")), len(r.writes("state=done")))
		r.checkEachOrderHasOneSale(orders)
		for operation, want := range map[string]int{
			"POST /api/v1/orders\n": len(orders), "/notes\n": len(orders), "POST /legacy/v1/calls\n": len(orders),
			"POST /legacy/v1/parcels\n": 2 * len(orders), "POST /api/v1/spares\n": spareWrites,
		} {
			distinct := map[string]bool{}
			for _, effect := range r.applied(operation) {
				record, _, _ := strings.Cut(string(effect.Input), `"version"`)
				distinct[record] = true
			}
			equal(r, "records of "+operation, len(distinct), want)
			equal(r, "requests of "+operation, len(r.sent(operation)), want) // A key would hide a second request from the ledger.
		}
		between(r, "orders under the last mapping", len(r.applied(fmt.Sprintf(`"version":%d}`, version))), 1, len(orders)-1)
		for _, line := range r.logged("level=ERROR") {
			contains(r, "an error in the log", line, "could not reload the config")
		}
	})
}
