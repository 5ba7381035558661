package demo

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/waybill/waybill/internal/lib/memnet"
	"github.com/waybill/waybill/sim"
)

const (
	simAddress  = "localhost:8480"
	graphQLPath = "/admin/api/2026-10/graphql.json"
)

// simulation is one simulator on a network of its own, in memory.
type simulation struct {
	sim       *sim.Sim
	network   *memnet.Network
	transport *http.Transport
	server    *http.Server
}

func newSimulation(seed uint64, plan sim.Plan) *simulation {
	w := &simulation{network: &memnet.Network{}}
	w.sim = sim.New(sim.Options{
		Plan: plan, Seed: seed, Latency: 20 * time.Millisecond, Dial: w.network.Dial,
		Warehouse: sim.WarehouseOptions{MaxParts: maxParts, ShipInterval: shipInterval},
	})
	w.transport = &http.Transport{DialContext: w.network.Dial, DisableKeepAlives: true}
	w.server = w.serve(simAddress, &http.Server{Handler: w.sim, ReadHeaderTimeout: time.Minute})
	return w
}

func (w *simulation) serve(address string, server *http.Server) *http.Server {
	listener := w.network.Listen(address)
	go func() { _ = server.Serve(listener) }()
	return server
}

func (w *simulation) close() {
	w.sim.Close()
	_ = w.server.Close()
}

func graphQL(document string) string {
	body, _ := sjson.Set("", "query", document)
	return body
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) succeeded() bool {
	return r.status < http.StatusMultipleChoices && !gjson.Get(r.body, "errors").Exists() && !gjson.Get(r.body, "data.*.userErrors.0").Exists()
}

func (w *simulation) post(ctx context.Context, url, token, key, body string, prefer ...string) (response, error) {
	return w.request(ctx, http.MethodPost, url, token, key, body, prefer...)
}

func (w *simulation) request(ctx context.Context, method, url, token, key, body string, prefer ...string) (response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("X-Shopify-Access-Token", token)
	request.Header["Prefer"] = prefer
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	reply, err := w.transport.RoundTrip(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return response{status: reply.StatusCode, header: reply.Header, body: string(text)}, err
}
