package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/server"
	"github.com/waybill/waybill/internal/lib/memnet"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/sim"
)

func TestMain(m *testing.M) {
	// Each collection of garbage marks all of Shopify's schemas, so the tests have fewer. A benchmark keeps the usual pace, as it measures memory.
	if !slices.ContainsFunc(os.Args, func(argument string) bool { return strings.HasPrefix(argument, "-test.bench") }) {
		debug.SetGCPercent(300)
	}
	testenv.Main(m)
}

const (
	waybillAddress = "localhost:8470"
	simAddress     = "localhost:8480"

	operatorToken  = "operator-token-1"
	warehouseToken = "warehouse-token-2"
	targetToken    = "shpat_target-secret-3"
	webhookSecret  = "webhook-secret-4"
	shopDomain     = "acme.myshopify.com"
)

// The three targets are one simulator: a shop, an ERP with keys, and one without.
const configTemplate = `
token = "` + operatorToken + `"

[callers.warehouse]
token   = "` + warehouseToken + `"
targets = ["erp"]

[targets.shop]
kind         = "shopify"
url          = "http://%[1]s"
%[6]s
domain       = "` + shopDomain + `"
webhook_secrets = ["` + webhookSecret + `", "the-old-secret"]
%[2]s

[targets.erp]
kind    = "mercemur"
url     = "http://%[1]s"
%[7]s
%[3]s

[targets.legacy]
kind    = "rest"
url     = "http://%[1]s/legacy/v1"
headers = { Authorization = "Bearer ` + targetToken + `" }
%[4]s

%[5]s
`

// setup is what a test changes: the simulator, and lines of TOML.
type setup struct {
	sim                          sim.Options
	top, shop, erp, legacy, more string
	// These replace the fixed tokens.
	shopCredentials, erpCredentials string
	encryptionKey                   string
}

func (s setup) simOptions() sim.Options {
	s.sim.Token, s.sim.WebhookSecret, s.sim.Domain = targetToken, webhookSecret, shopDomain
	return s.sim
}

func (s setup) config(address string) string {
	return "\n" + s.top + fmt.Sprintf(configTemplate, address, s.shop, s.erp, s.legacy, s.more,
		cmp.Or(s.shopCredentials, `access_token = "`+targetToken+`"`),
		cmp.Or(s.erpCredentials, `headers = { Authorization = "Bearer `+targetToken+`" }`))
}

// rig is a whole Waybill and its targets, on a network in memory.
type rig struct {
	*testing.T
	client
	setup    setup
	database string
	network  memnet.Network
	sim      *sim.Sim
	upstream *http.Server
	engine   *engine.Engine
	server   *http.Server

	mu       sync.Mutex
	log      bytes.Buffer
	received []sim.Request
	script   []http.HandlerFunc
	erpDown  bool

	// beforeLog is called with each message by the goroutine that logs it, so a test can hold that goroutine there.
	beforeLog atomic.Pointer[func(message string)]
}

// run runs a test in virtual time, once on SQLite and once on PostgreSQL.
func run(t *testing.T, s setup, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	testenv.EachMigratedDatabase(t, func(t *testing.T, database string) { runOn(t, database, s, test) })
}

// runOnSQLite is run for a test of what only SQLite has, such as a file to move or to fill.
func runOnSQLite(t *testing.T, s setup, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	runOn(t, testenv.MigratedSQLite(t), s, test)
}

func runOn(t *testing.T, database string, s setup, test func(r *rig)) {
	t.Helper()
	var r *rig
	synctest.Test(t, func(t *testing.T) {
		r = &rig{T: t, setup: s, database: database}
		s.sim.Dial = r.network.Dial
		r.sim = sim.New(s.simOptions())
		transport := &http.Transport{DialContext: r.network.Dial, DisableKeepAlives: true}
		r.client = client{t: t, base: "http://" + waybillAddress, transport: transport}
		r.connectTargets()
		defer func() {
			r.crash()
			r.sim.Close()
			r.disconnectTargets()
			time.Sleep(time.Second) // net/http lingers over a connection that it refused to read to the end
		}()
		r.start()
		test(r)
	})
	checkDocuments(t, r.received)
}

func (r *rig) connectTargets() {
	upstream, listener := &http.Server{Handler: http.HandlerFunc(r.serveTargets)}, r.network.Listen(simAddress)
	r.upstream = upstream
	go func() { _ = upstream.Serve(listener) }()
}

func (r *rig) disconnectTargets() {
	synctest.Wait()
	_ = r.upstream.Close()
}

func (r *rig) loadConfig() (*config.Config, error) {
	cfg, err := config.Parse([]byte(r.setup.config(simAddress)))
	if err != nil {
		return nil, err
	}
	cfg.Database, cfg.EncryptionKey = r.database, r.setup.encryptionKey
	return cfg, nil
}

func (r *rig) open() (*engine.Engine, error) {
	cfg, err := r.loadConfig()
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(logWriter{r}, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: r.callBeforeLog}))
	return engine.Open(r.Context(), cfg, engine.Options{Dial: r.network.Dial, Log: log, Load: r.loadConfig})
}

func (r *rig) start() {
	r.Helper()
	var err error
	if r.engine, err = r.open(); err != nil {
		r.Fatal(err)
	}
	if err := r.engine.Start(r.Context(), engine.Serving); err != nil {
		r.Fatal(err)
	}
	front, listener := server.New(r.engine), r.network.Listen(waybillAddress)
	r.server = front
	go func() { _ = front.Serve(listener) }()
}

// crash takes the database away first, so that nothing in flight is recorded.
func (r *rig) crash() {
	synctest.Wait()
	if r.engine == nil {
		return
	}
	if err := r.engine.DB.Close(); err != nil {
		r.Error(err)
	}
	_ = r.server.Close()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	r.engine.Stop(now)
	r.engine = nil
}

func (r *rig) restart() {
	r.Helper()
	r.crash()
	r.start()
}

// reconfigure restarts with other routes.
func (r *rig) reconfigure(more string) {
	r.Helper()
	r.setup.more = more
	r.restart()
}

func (r *rig) callBeforeLog(_ []string, attribute slog.Attr) slog.Attr {
	if before := r.beforeLog.Load(); before != nil && attribute.Key == slog.MessageKey {
		(*before)(attribute.Value.String())
	}
	return attribute
}

type logWriter struct{ *rig }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// logged returns the log lines that contain all the parts.
func (r *rig) logged(parts ...string) (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range strings.Lines(r.log.String()) {
		if containsAll(line, parts) {
			lines = append(lines, line)
		}
	}
	return lines
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func isProbe(request sim.Request) bool {
	return request.Path == "/" || request.Path == "/legacy/v1/" || string(request.Body) == `{"query":"{ shop { id } }"}`
}

// serveTargets is the simulator, with any scripted replies in front of it.
func (r *rig) serveTargets(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	request := sim.Request{At: time.Now(), Method: req.Method, Path: req.RequestURI, Header: req.Header.Clone(), Body: body}

	handler := r.sim.ServeHTTP
	r.mu.Lock()
	r.received = append(r.received, request)
	if r.erpDown && !strings.HasPrefix(request.Path, "/admin/") {
		handler = answer(http.StatusServiceUnavailable, "")
	} else if len(r.script) > 0 && !isProbe(request) {
		handler, r.script = r.script[0], r.script[1:]
	}
	r.mu.Unlock()
	handler(w, req)
}

// answerNext scripts the replies to the next requests, probes aside.
func (r *rig) answerNext(replies ...http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = append(r.script, replies...)
}

// setERPDown begins or ends an outage that leaves the shop working.
func (r *rig) setERPDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erpDown = down
}

func (r *rig) clearScript() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = nil
}

// answer is a scripted reply. Headers come as name, value, name, value.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasPrefix(body, "{") {
			w.Header().Set("Content-Type", "application/json")
		}
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func times(n int, reply http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{reply}, n)
}

// sent returns the requests that reached the targets and contain all the parts, probes aside.
func (r *rig) sent(parts ...string) (requests []sim.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.received {
		if !isProbe(request) && containsAll(request.Method+" "+request.Path+"\n"+string(request.Body), parts) {
			requests = append(requests, request)
		}
	}
	return requests
}

// applied returns the ledger's entries that contain all the parts.
func (r *rig) applied(parts ...string) []sim.Effect {
	return slices.DeleteFunc(r.sim.Ledger(), func(effect sim.Effect) bool {
		return !containsAll(effect.Operation+"\n"+string(effect.Input), parts)
	})
}

// stock gives the shop n products and n customers, numbered from 1.
func (r *rig) stock(n int) {
	r.Helper()
	stockShop(r.T, r.sim, n)
}
