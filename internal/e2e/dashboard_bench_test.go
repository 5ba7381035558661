package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/server"
	"github.com/waybill/waybill/internal/testenv"
)

// weekOfWork fills a database by SQL, as the front door would take an hour. Even writes carry an
// order's webhook to the ERP, and odd ones set one of 500 stock levels at a tenant. One in a hundred
// is a dead letter, and the last two in a hundred are queued. There are 20 syncs of 10,000 rows a million.
const weekOfWork = `
INSERT INTO writes (id, target, key, key_minted, fingerprint, origin, traceparent, priority, order_key, blocking, accepted_at,
                    operation, subject, safety, demand, queue, batch, state, reason, cause, attempts, waiter, expires_at, ended_at)
WITH RECURSIVE numbers(n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < WRITES)
SELECT n, CASE WHEN n % 2 = 0 THEN 'erp' ELSE 'tenant-' || (n / 2 % TENANTS) END, 'key-' || n, FALSE, 'digest', 'caller:warehouse', '', 'normal', '', FALSE, START + n * GAP,
       'POST /api/v1/orders', CASE WHEN n % 2 = 0 THEN 'gid://shopify/Order/' || n ELSE '/stock/' || (n / 2 % 500) END, 'keyed', '{}', 'rest//normal', '',
       CASE WHEN n % 100 = 0 THEN 'failed' WHEN n > WRITES * 0.98 THEN 'queued' ELSE 'done' END,
       CASE WHEN n % 100 = 0 THEN 'HTTP 422' ELSE '' END, CASE WHEN n % 100 = 0 THEN 'cause ' || (n / 100 % 30) ELSE '' END, 1, '', 0, START + n * GAP
FROM numbers;
INSERT INTO requests (write_id, request, body, plan) SELECT id, '{}', 'BODY', '{}' FROM writes;
INSERT INTO responses (write_id, status, header, body) SELECT id, 201, '{}', 'BODY' FROM writes;
INSERT INTO attempts (write_id, number, is_check, fence, started_at, ended_at, verdict, request_id) SELECT id, 1, FALSE, 1, accepted_at, ended_at, 'done', 'request-' || id FROM writes;
INSERT INTO turns (write_id, target, order_key, open) SELECT id, target, subject, state = 'queued' FROM writes;
INSERT INTO write_terms (write_id, term) SELECT id, '' || id FROM writes UNION ALL SELECT id, 'mug-' || (id / 2 % 500) FROM writes;

INSERT INTO events (id, target, source, topic, webhook_id, event_id, run_id, received_at, kind, resource, order_key, customer, changed_at, created_at, deleted, whole, forced, outcome, due_at)
SELECT id, 'shop', 'webhook', 'orders/create', 'hook-' || id, '', 0, accepted_at, 'Order', subject, subject, '', accepted_at, accepted_at, FALSE, TRUE, FALSE, 'routed', 0
FROM writes WHERE id % 2 = 0;
INSERT INTO payloads (event_id, header, body) SELECT id, '{}', 'BODY' FROM events;
INSERT INTO deliveries (event_id, route, topic, result, write_id) SELECT id, 'orders', topic, 'routed', id FROM events;
INSERT INTO event_terms (event_id, term) SELECT id, '' || id FROM events UNION ALL SELECT id, webhook_id FROM events UNION ALL SELECT id, 'mug-' || (id / 2 % 500) FROM events;

INSERT INTO runs (id, target, kind, name, origin, state, input, created_at) SELECT id, 'shop', 'sync', 'stock', 'operator', 'done', '{}', accepted_at FROM writes WHERE id <= 20;
INSERT INTO run_rows (run_id, number, name, term, lines, subject, result, pending, deletions, reason, writes, changes, work)
SELECT r.id, w.id, 'MUG-' || w.id, 'mug-' || w.id, '2', 'gid://shopify/InventoryItem/' || w.id || '?location_id=1', 'unchanged', FALSE, 0, '', 'null', 'null', 'null'
FROM runs r CROSS JOIN writes w WHERE w.id <= WRITES / 100;

INSERT INTO samples (target, minute, bucket, available, size, rate, spent, unexplained, requests, readings, throttles, done, failed, in_doubt)
SELECT target, accepted_at / 60000000 * 60000000, 'rest', 20, 40, 2, COUNT(*), 0, COUNT(*), COUNT(*), 0, COUNT(*), 0, 0 FROM writes GROUP BY 1, 2 ORDER BY 2, 1;
INSERT INTO tallies (hour, target, measure, origin, label, count)
SELECT accepted_at / 3600000000 * 3600000000, target, 'accepted', 'caller:warehouse', '', COUNT(*) FROM writes GROUP BY 1, 2`

// busyPages is each page and each kind of search, with something that it must show.
var busyPages = []struct{ name, address, shows string }{
	{"overview", "/?period=24+h", "tenant-0"},
	{"target", "/targets/erp?period=24+h", "Latest writes"},
	{"search/order", "/search?q=1042", "Delivered to erp"},
	{"search/sku", "/search?q=MUG-7", "Results for"},
	{"search/key", "/search?q=key-1043", "Write 1043"},
	{"search/webhook", "/search?q=hook-1042", "Write 1042"},
	{"search/request", "/search?q=request-1042", "Write 1042"},
	{"search/nothing", "/search?q=nothing", "Nothing stored"},
	{"writes", "/writes", "queued"},
	{"writes/target", "/writes?target=tenant-1", "done"},
	{"writes/done", "/writes?state=done", "done"},
	{"writes/none", "/writes?state=cancelled", "No such writes"},
	{"write", "/writes/100", "What to do"},
	{"events", "/events", "orders/create"},
	{"events/none", "/events?outcome=stale", "No events"},
	{"events/topic", "/events?topic=orders/create", "Order #1042"},
	{"events/target", "/events?target=shop", "Order #1042"},
	{"events/target-none", "/events?target=shop&outcome=stale", "No events"},
	{"search/pasted", "/search?q=order+EU+2001", "Nothing stored"},
	{"resolve", "/writes/100/resolve", "Where to look"},
	{"event", "/events/1042", "Route orders"},
	{"dead-letters", "/dead-letters", "What to do"},
	{"group", "/dead-letters/group?target=erp&operation=POST+/api/v1/orders&cause=cause+1&state=failed", "oldest first"},
	{"retry-group", "/dead-letters/group/retry?target=erp&operation=POST+/api/v1/orders&cause=cause+1&state=failed", "only if that is safe"},
	{"files", "/files", "Upload a file"},
	{"books", "/books", "Books"},
	{"runs", "/runs", "Sync stock"},
	{"run", "/runs/20?result=refused", "Unchanged"},
	{"audit", "/audit", "dead letters"},
}

// openBusy returns a Waybill that has a week of work stored, and sends nothing.
func openBusy(tb testing.TB, database string, writes, tenants int) http.Handler {
	tb.Helper()
	return openFilled(tb, database, weekOfWork, writes, tenants)
}

// rollupBackfill returns the statements with which a migration sums the samples and tallies that are stored.
func rollupBackfill(tb testing.TB) string {
	tb.Helper()
	migration, err := os.ReadFile("../core/db/migrations/0011_audit_rollups.sql")
	if err != nil {
		tb.Fatal(err)
	}
	_, backfill, _ := strings.Cut(strings.TrimSuffix(string(migration), ";\n"), "-- Backfill.")
	return backfill
}

// openFilled returns a Waybill whose database is filled by a script such as weekOfWork.
func openFilled(tb testing.TB, database, fill string, writes, tenants int) http.Handler {
	tb.Helper()
	const week = 7 * 24 * time.Hour
	cfg, err := config.Parse([]byte(setup{more: ordersRoute + tenantTargets(tenants)}.config(simAddress)))
	if err != nil {
		tb.Fatal(err)
	}
	cfg.Database = database
	e, err := engine.Open(tb.Context(), cfg, engine.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = e.Close(tb.Context()) })

	script := strings.NewReplacer(
		"WRITES", fmt.Sprint(writes), "TENANTS", fmt.Sprint(tenants), "BODY", `{"name":"#1042","note":"`+strings.Repeat("x", 200)+`"}`,
		"START", fmt.Sprint(time.Now().Add(-week).UnixMicro()), "GAP", fmt.Sprint(week.Microseconds()/int64(writes)),
	).Replace(fill) + ";" + rollupBackfill(tb)
	for statement := range strings.SplitSeq(script, ";") {
		if err := e.DB.Write(tb.Context(), func(tx *db.Tx) error { return tx.Exec(statement) }); err != nil {
			tb.Fatal(err, statement)
		}
	}
	return server.New(e).Handler
}

// fetchPage follows a search to its timeline.
func fetchPage(tb testing.TB, waybill http.Handler, address, shows string) {
	tb.Helper()
	request, reply := httptest.NewRequestWithContext(tb.Context(), http.MethodGet, address, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+operatorToken)
	waybill.ServeHTTP(reply, request)
	if reply.Code == http.StatusSeeOther {
		fetchPage(tb, waybill, reply.Header().Get("Location"), shows)
	} else if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), shows) {
		tb.Errorf("%s: HTTP %d, and it should show %q", address, reply.Code, shows)
	}
}

func BenchmarkDashboard(b *testing.B) {
	for _, tenants := range []int{2, 1000} {
		b.Run(fmt.Sprint("tenants=", tenants), func(b *testing.B) {
			waybill := openBusy(b, filepath.Join(b.TempDir(), "waybill.db"), 1_000_000, tenants)
			for _, page := range busyPages {
				b.Run(page.name, func(b *testing.B) {
					var slowest time.Duration
					for b.Loop() {
						started := time.Now()
						fetchPage(b, waybill, page.address, page.shows)
						slowest = max(slowest, time.Since(started))
					}
					b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
				})
			}
		})
	}
}

// This also keeps the benchmark's SQL in step with the schema.
func TestEveryPageOpensOnThousandsOfWrites(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, database string) {
		waybill := openBusy(t, database, 2000, 2)
		for _, page := range busyPages {
			fetchPage(t, waybill, page.address, page.shows)
		}
	})
}
