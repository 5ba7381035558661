package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/users"
	runs "github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/testenv"
)

func TestOnlyAnOperatorGivesABulkResultToARun(t *testing.T) {
	testenv.Long(t)
	runOnSQLite(t, setup{more: erpBooks}, func(r *rig) {
		r.owner().shelveMany(1, 5)
		export, _ := r.export("{ products { edges { node { id title } } } }")
		syncer, file := r.addUser("buying", users.Syncer), export.Sync.FileID
		request := fmt.Sprintf(`{"target":"shop","file_id":%q,"dry_run":true}`, file)
		for path, body := range map[string]string{
			"/sync/products": request, "/sync/stock": request, "/books/erp": fmt.Sprintf(`{"files":{"orders":{"file_id":%q}}}`, file),
		} {
			contains(r, path, syncer.call("POST", "/api/v1"+path, body, "Content-Type", "application/json").body, "only an operator may use")
		}
		syncer.browse().visit("POST", "/files/"+file+"?sync=products&target=shop", "").says("only an operator may use")
		equal(r, "syncs", r.countRuns(), 0)
		equal(r, "status for an operator", r.post("/api/v1/sync/products", request, "Content-Type", "application/json").status, http.StatusAccepted)
	})
}

func TestOnlyAnOperatorUploadsOnceTheStoredFilesAreAtTheirLimit(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		syncer := r.addUser("buying", users.Syncer)
		equal(r, "status while there is room", syncer.call("POST", "/api/v1/files", counts(1)).status, http.StatusCreated)
		r.execute(`UPDATE files SET size = $1`, int64(10<<30))
		contains(r, "the API's answer", syncer.call("POST", "/api/v1/files", counts(1)).body, "limit of 10 GiB")
		syncer.browse().upload("stock", counts(1)).says("limit of 10 GiB")
		r.upload(counts(1))
	})
}

func TestANewPlanFromAnOldUploadLeavesANewerCountAlone(t *testing.T) {
	testenv.Long(t)
	runOnSQLite(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 5)
		plan := r.signIn("Ada").upload("stock", counts(7)).says("dated by its upload").submit().settled()
		r.syncStock(counts(9))
		time.Sleep(time.Minute)
		plan.settled().follow("Make a new plan").submit().settled().says("older than the last").omits("9 → 7")
	})
}

func TestAHeadingOfTwoLinesCanBeMatched(t *testing.T) {
	testenv.Long(t)
	runOnSQLite(t, setup{}, func(r *rig) {
		r.owner().shelveMany(1, 5)
		columns := r.signIn("Ada").upload("stock", "SKU,\"Frei\nverfügbar\"\nS1,7\n")
		// A browser sends each line break in a field's name as CR LF.
		field := strings.ReplaceAll(attribute(elements(columns.main, "select")[1], "name"), "\n", "\r\n")
		columns.visitor.visit("POST", columns.address, url.Values{field: {"Available"}}.Encode()).settled().says("5 → 7")
	})
}

func TestARunKeepsTheNamesOfThoseWhoAskedForItAndCancelledIt(t *testing.T) {
	testenv.Long(t)
	runOnSQLite(t, setup{}, func(r *rig) {
		r.owner().shelveMany(4, 5)
		r.addFeed("stock", "").save("count.csv", sameCounts(4, 0))
		held := r.addUser("buying", users.Syncer).browse().open("/files").submit().settled().says("by feed:stock at the request of buying (dashboard)")
		held.follow("Discard").submit()
		equal(r, "after a second cancellation", r.post("/api/v1/runs/1/cancel", "").get("reason").Str, "cancelled by buying (dashboard)")

		r.signIn("feed:stock").upload("stock", counts(7)).submit().settled().says("by operator, as feed:stock (dashboard)")
	})
}

func TestARunThatIsResumedAsItIsCancelledStaysCancelled(t *testing.T) {
	testenv.Long(t)
	run(t, setup{}, func(r *rig) {
		ctx, runner := r.Context(), r.engine.Runner
		for range 20 {
			id, err := runner.Queue(ctx, runs.Run{Target: "shop", Kind: "unknown"}, struct{}{}) // It fails at its first iteration.
			must(r.T, err)
			_, err = runner.Wait(ctx, id)
			must(r.T, err)
			var resuming sync.WaitGroup
			resuming.Go(func() { _ = runner.Resume(ctx, id, "one") }) // It is refused if it comes second.
			err = runner.Cancel(ctx, id, outbox.Attribution{Actor: "another"})
			resuming.Wait()
			must(r.T, err)
			ended, err := runner.Get(ctx, id)
			must(r.T, err)
			equal(r, "the state", ended.State, runs.Cancelled)
		}
	})
}
