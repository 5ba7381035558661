package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

const reloadPath = "/api/v1/reload"

// spareTarget writes a second keyed ERP, which has the collections of the first.
func spareTarget(token string, lines ...string) string {
	return fmt.Sprintf("\n[targets.spare]\nkind = \"mercemur\"\nurl = \"http://%s\"\nheaders = { Authorization = \"Bearer %s\" }\n%s\n",
		simAddress, token, strings.Join(lines, "\n"))
}

// reload takes up other routes with no restart, and returns the changes as the command prints them.
func (r *rig) reload(more string) string {
	r.Helper()
	r.setup.more = more
	var changes []string
	for _, change := range decode[api.Reload](r, r.post(reloadPath, "")).Changes {
		changes = append(changes, config.Change(change).String())
	}
	return strings.Join(changes, "; ")
}

// refusesReload checks that a config is refused for a reason, and then puts the earlier one back in its place.
func (r *rig) refusesReload(more, reason string) {
	r.Helper()
	before := r.setup.more
	r.setup.more = more
	reply := r.post(reloadPath, "")
	r.setup.more = before
	equal(r, "the status of a reload of "+more, reply.status, http.StatusBadRequest)
	contains(r, "its reason", reply.get("detail").Str, reason)
}

func TestAReloadChangesTheMappingAndMendsADeadLetter(t *testing.T) {
	broken := strings.Replace(ordersRoute, ".total_price", `(.total_price | error)`, 1)
	run(t, setup{more: broken + noReconciling}, func(r *rig) {
		r.hear("orders/create", orderBody(1, "paid"))
		dead := r.onlyDeadLetter()

		equal(r, "the changes", r.reload(ordersRoute+paymentsRoute+noReconciling), "changed routes.orders (transform); added routes.payments")
		equal(r, "the changes of a second reload", r.reload(ordersRoute+paymentsRoute+noReconciling+"# a comment"), "")
		r.decideOn(dead, "retry", "{}")
		r.hear("orders/paid", orderBody(1, "paid"))
		equal(r, "orders", len(r.applied("POST /api/v1/orders\n")), 1)
		equal(r, "payments", len(r.applied("/payments")), 1)

		equal(r, "the changes", r.reload(noReconciling), "removed routes.orders; removed routes.payments")
		equal(r, "an order with no route", r.hear("orders/create", orderBody(2, "paid")).Outcome, "no_route")
		contains(r, "a test of the removed route", r.post("/api/v1/routes/orders/test", `{"body":"{}"}`).body, "there is no route")
	})
}

func TestABadConfigChangesNothing(t *testing.T) {
	testenv.Long(t)
	good := ordersRoute + noReconciling
	run(t, setup{more: good}, func(r *rig) {
		r.hear("orders/create", orderBody(1, "paid"))
		expect(r, r.post(keyless, order("first")), 201, "done")
		fingerprint := r.get("/api/v1/status").get("config").Str
		// Each has a good change beside its mistake.
		changed := spareTarget(targetToken) + strings.Replace(good, "{ref:", "{is_new: true, ref:", 1)
		for more, reason := range map[string]string{
			changed + "[oops":         "line ",
			changed + "[alerts]\nx=1": "unknown key alerts.x",
			changed + route("a", "once", "orders/paid", `path = "/x"`, `transform = "{ref: $order}"`):                                 "variable not defined: $order",
			changed + route("a", "once", "orders/paid", `path = "/x"`, `compare = { path = "/{$parent}", id = "id" }`):                "variable not defined: $parent",
			changed + depotTarget(depotPoll(`id = "$since"`)):                                                                         "targets.depot.polls.parcels",
			changed + "[[targets.erp.replies]]\nwhen = '$state'\nverdict = 'done'":                                                    "targets.erp",
			changed + depotTarget(`renamed_from = "legacy"`):                                                                          "needs a restart",
			changed + depotTarget("client_id = 'a'\nclient_secret = 'c'", `token_url = "https://localhost/t"`, `refresh_token = "b"`): "WAYBILL_ENCRYPTION_KEY",
			strings.Replace(changed, "routes.orders", "routes.sales", 1):                                                              `add renamed_from = "orders"`,
		} {
			r.refusesReload(more, reason)
		}
		r.setup.shopCredentials = "access_token = 'other'\nhosts = ['not a host']"
		r.refusesReload(changed, "targets.shop.hosts")
		r.setup.shopCredentials = ""

		equal(r, "the fingerprint", r.get("/api/v1/status").get("config").Str, fingerprint)
		equal(r, "the new target", r.post("/t/spare/api/v1/orders", order(9)).status, http.StatusNotFound)
		r.hear("orders/create", orderBody(2, "paid"))
		equal(r, "orders", len(r.applied("POST /api/v1/orders\n")), 2)
		equal(r, "orders under the refused mapping", len(r.applied("is_new")), 0)
		equal(r, "the changes of the good config", r.reload(good), "")
		r.restart() // Nor has any of them left something in the database that the old config does not suit.
	})
}

func TestARemovedTargetKeepsItsQueueUntilAReloadBringsItBack(t *testing.T) {
	spare := spareTarget(targetToken, "concurrency = 1")
	run(t, setup{sim: sim.Options{Latency: 2 * time.Second}}, func(r *rig) {
		equal(r, "the changes", r.reload(spare), "added targets.spare")
		for i := range 4 {
			r.enqueue(http.MethodPost, "/t/spare/api/v1/orders", order(i))
		}
		r.settle()

		r.setup.more = ""
		equal(r, "writes left, after the one in flight", r.post(reloadPath, "").get("unsent.spare").Int(), 3)
		time.Sleep(time.Minute)
		equal(r, "its health", r.target("spare").Health, "removed")
		equal(r, "a new write", r.post("/t/spare/api/v1/orders", order(9)).status, http.StatusNotFound)
		equal(r, "requests", len(r.sent("POST /api/v1/orders")), 1)
		r.refusesReload(strings.Replace(spare, "spare", "other", 1), `add renamed_from = "spare"`)

		r.reload(spare)
		time.Sleep(time.Minute)
		equal(r, "done", r.target("spare").Writes.Done, 4)
		equal(r, "requests", len(r.sent("POST /api/v1/orders")), 4)
	})
}

func TestAReloadTakesUpNewSecrets(t *testing.T) {
	const caller = "\n[callers.robot]\ntoken = 'robot-token'\ntargets = ['spare']\n"
	run(t, setup{more: spareTarget("expired-token")}, func(r *rig) {
		id := r.enqueue(http.MethodPost, "/t/spare/api/v1/orders", order(1))
		r.settle()
		r.reload(spareTarget("expired-token", "timeout = '20s'", "concurrency = 2"))
		r.settle()
		equal(r, "requests, while the token is the same", len(r.sent("POST /api/v1/orders")), 1)
		equal(r, "its health", r.target("spare").Health, "paused")

		asRobot := []string{"Authorization", "Bearer robot-token"}
		equal(r, "an unknown caller", r.get("/t/spare/api/v1/orders", asRobot...).status, http.StatusUnauthorized)
		r.reload(spareTarget(targetToken) + caller)
		equal(r, "the write", r.await(id).State, "done")
		equal(r, "the new caller", r.get("/t/spare/api/v1/orders", asRobot...).status, http.StatusOK)
		equal(r, "its reload", r.post(reloadPath, "", asRobot...).status, http.StatusForbidden)
		r.reload(spareTarget(targetToken))
		equal(r, "the removed caller", r.get("/t/spare/api/v1/orders", asRobot...).status, http.StatusUnauthorized)

		r.reload(depotTarget(depotWebhooks("standard")) + parcelsRoute("once"))
		expect(r, r.depotSigns("a", parcelAt(1, "a", time.Now())), 200, "")
		r.reload(strings.Replace(r.setup.more, depotSecret, "whsec_b3RoZXI=", 1))
		equal(r, "a webhook under the old secret", r.depotSigns("b", parcelAt(2, "a", time.Now())).status, http.StatusUnauthorized)
		r.wantParcels("1a")
		for _, secret := range []string{"expired-token", targetToken, "robot-token", depotSecret} {
			equal(r, "log lines with "+secret, len(r.logged(secret)), 0)
		}
	})
}

func TestAReloadStartsAndStopsPollsReconciliationsAndAlerts(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		depot, chat := r.openDepot(), r.openChannel()
		r.reload(depotTarget(depotPoll(`every = "1m"`)) + parcelsRoute("once") + ordersRoute + "[reconcile.orders]\nevery = '7m'\n" + withAlerts)
		r.settle()
		depot.put(parcelAt(1, "a", time.Now()))
		r.owner().sell("5.00") // No webhook is subscribed to.
		r.answerNext(answer(422, `{"error":"no such order"}`))
		r.post(erpOrders, order("bad"))
		chat.hears(6*time.Minute, "Dead letters on erp")
		r.wantParcels("1a")
		chat.hears(2*time.Minute, "Reconciliation orders is finding drift")
		equal(r, "orders that reconciliation repaired", len(r.applied(`"total":"5.00"`)), 1)

		r.reload("")
		polls, requests := len(depot.requests()), len(r.sent())
		chat.hears(time.Hour)
		equal(r, "polls since", len(depot.requests())-polls, 0)
		equal(r, "other requests since", len(r.sent())-requests, 0)
		equal(r, "a webhook of the removed source", r.depotSigns("a", "{}").status, http.StatusNotFound)
	})
}

func TestAReloadGivesAddedTargetsTheirNewTemplate(t *testing.T) {
	testenv.Long(t)
	template := func(token string) string {
		return fmt.Sprintf("\n[templates.tenant]\nkind = 'mercemur'\nheaders = { Authorization = 'Bearer %s' }\n", token)
	}
	run(t, setup{more: template("expired-token"), encryptionKey: encryptionKey}, func(r *rig) {
		expect(r, r.do(http.MethodPut, "/api/v1/targets/tenant", `{"template":"tenant","url":"http://`+simAddress+`"}`), 200, "")
		id := r.enqueue(http.MethodPost, "/t/tenant/api/v1/orders", order(1))
		r.settle()
		r.refusesReload("", `there is no template "tenant"`)
		equal(r, "the changes", r.reload(template(targetToken)), "changed templates.tenant (headers)")
		equal(r, "the write", r.await(id).State, "done")
	})
}

func TestAReloadSaysWhatNeedsARestartAndTakesUpTheRest(t *testing.T) {
	run(t, setup{}, func(r *rig) {
		r.setup.top = "listen = ':9000'\nretention = '3d'"
		reply := r.post(reloadPath, "")
		equal(r, "what needs a restart", reply.get("needs_restart").Raw, `["listen"]`)
		equal(r, "the changes", reply.get("changes.#.section").Raw, `["retention"]`)
		equal(r, "the retention", r.engine.Config().Retention.Duration, 72*time.Hour)
		equal(r, "the status", r.get("/api/v1/status").get("needs_restart").Raw, `["listen"]`)
		r.setup.top = ""
		equal(r, "once it is put back", r.post(reloadPath, "").get("needs_restart").Exists(), false)
	})
}

func TestAReloadThatTheDatabaseInterruptsFinishesByItself(t *testing.T) {
	testenv.Long(t)
	run(t, setup{more: ordersRoute}, func(r *rig) {
		r.execute(`ALTER TABLE reconciliations RENAME TO away`)
		r.setup.more = strings.Replace(ordersRoute, "{ref:", "{is_new: true, ref:", 1)
		reply := r.post(reloadPath, "")
		equal(r, "the status", reply.status, http.StatusServiceUnavailable)
		contains(r, "the reason", reply.get("detail").Str, "goes on trying")
		r.hear("orders/create", orderBody(1, "paid"))

		r.execute(`ALTER TABLE away RENAME TO reconciliations`)
		time.Sleep(2 * time.Second)
		r.hear("orders/create", orderBody(2, "paid"))
		equal(r, "orders", len(r.applied("POST /api/v1/orders\n")), 2)
		equal(r, "orders under the new mapping", len(r.applied("is_new")), 1)
		equal(r, "the changes that are left", r.reload(r.setup.more), "")
	})
}

func TestReloadsKeepOneChainOfRotatingTokens(t *testing.T) {
	testenv.Long(t)
	run(t, rotating(setup{sim: sim.Options{Latency: time.Second}}), func(r *rig) {
		var ids []string
		for i := range 6 {
			r.sim.ExpireTokens()
			ids = append(ids, r.createProduct(i))
			time.Sleep(time.Duration(i) * 500 * time.Millisecond) // Each reload comes at another point of the renewal.
			r.setup.shop = fmt.Sprintf("timeout = '%ds'", 20+i)   // This is a setting of the renewals too.
			r.reload("")
			time.Sleep(time.Minute)
		}
		for _, id := range ids {
			equal(r, "write "+id, r.write(id).State, "done")
		}
		equal(r, "products", len(r.applied("productCreate")), len(ids))
		equal(r, "uses of the config's refresh token", len(r.sent(grantPath, firstRefreshToken)), 1)
	})
}

func TestAReconciliationGoesOnThroughAReloadThatRemovesOneOfItsRoutes(t *testing.T) {
	testenv.Long(t)
	const everyMinute = "[reconcile.orders]\nevery = '1m'\ngrace = '1s'\n"
	run(t, setup{sim: sim.Options{Latency: 2 * time.Second}, more: ordersRoute + paymentsRoute + everyMinute}, func(r *rig) {
		r.settle()
		merchant := r.owner()
		merchant.pay(merchant.sell("5.00"))
		time.Sleep(time.Minute)
		equal(r, "the run", r.get("/api/v1/runs/1").get("state").Str, "running")
		r.reload(ordersRoute + everyMinute)
		time.Sleep(30 * time.Minute)
		equal(r, "the run", r.get("/api/v1/runs/1").get("state").Str, "done")
		equal(r, "orders", len(r.applied("POST /api/v1/orders\n")), 1)
		equal(r, "payments", len(r.applied("/payments")), 0)

		r.reload(ordersRoute + paymentsRoute + everyMinute)
		time.Sleep(2 * time.Minute)
		equal(r, "payments, once their route is back", len(r.applied("/payments")), 1)
	})
}
