package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/server"
	"github.com/waybill/waybill/internal/jobs/poll"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/lib/loop"
)

const gatewayAddress = "localhost:8470"

// The check holds here because each customer gets one credit and starts with none.
const gatewayConfig = `
token = "` + Token + `"

[targets.shop]
kind         = "shopify"
url          = "http://%[1]s"
access_token = "sim"
retry        = { attempts = %[2]d, base = "%[3]s" }
settle       = "%[4]s"
%[5]s

domain          = "sim.myshopify.com"
webhook_secrets = ["sim"]

[targets.shop.checks.storeCreditAccountCredit]
query     = "query($id: ID!) { customer(id: $id) { storeCreditAccounts(first: 1) { nodes { balance { amount } } } } }"
variables = "{id}"
found     = ".data.customer.storeCreditAccounts.nodes[0] | select(.) | {userErrors: []}"

[targets.erp]
kind    = "mercemur"
url     = "http://%[1]s"
headers = { Authorization = "Bearer sim" }
retry   = { attempts = %[2]d, base = "%[3]s" }
`

// gateway is a whole Waybill, with its database in a temporary folder.
type gateway struct {
	*simulation
	dir    string
	engine *engine.Engine
	server *http.Server
}

func newGateway(ctx context.Context, w *simulation) (sender, error) {
	return startWaybill(ctx, w, "", "")
}

// startWaybill adds keys to the shop's table of gatewayConfig, and more tables to its end.
func startWaybill(ctx context.Context, w *simulation, shopKeys, more string) (*gateway, error) {
	cfg, err := config.Parse(append(fmt.Appendf(nil, gatewayConfig, simAddress, attempts, firstWait, settle, shopKeys), more...))
	if err != nil {
		return nil, err
	}
	g := &gateway{simulation: w}
	g.dir, err = os.MkdirTemp("", "waybill-demo")
	if err != nil {
		return nil, err
	}
	cfg.Database = filepath.Join(g.dir, "waybill.db")
	g.engine, err = engine.Open(ctx, cfg, engine.Options{Dial: w.network.Dial})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(g.dir))
	}
	g.server = w.serve(gatewayAddress, server.New(g.engine))
	if err := g.engine.Start(ctx, engine.Serving); err != nil {
		return nil, errors.Join(err, g.close())
	}
	return g, nil
}

// send makes one request, and leaves the rest to Waybill.
func (g *gateway) send(ctx context.Context, j job) callerResult {
	r, _ := g.post(ctx, "http://"+gatewayAddress+api.GatewayPrefix+j.target+j.path, Token, j.key, j.body)
	switch outbox.State(r.header.Get(api.HeaderState)) {
	case outbox.Done:
		return toldDone
	case outbox.InDoubt:
		return toldInDoubt
	}
	return toldFailed
}

func (g *gateway) close() error {
	return errors.Join(g.server.Close(), g.engine.Close(context.Background()), os.RemoveAll(g.dir))
}

func newRouter(ctx context.Context, w *simulation) (receiver, error) {
	return startWaybill(ctx, w, "", orderRoutes+shortGrace)
}

func newRoundTripRouter(ctx context.Context, w *simulation) (shipper, error) {
	return startWaybill(ctx, w, longestRequestSetting, roundTripConfig+shortGrace)
}

// catchUp runs the reconciliation that would come by itself, and waits for its repairs.
func (g *gateway) catchUp(ctx context.Context) (int, error) {
	id, err := g.engine.Reconciler.Request(ctx, "orders", "demo", reconcile.Options{})
	if err != nil {
		return 0, err
	}
	if _, err := g.engine.Runner.Wait(ctx, id); err != nil {
		return 0, err
	}
	if err := g.awaitIdle(ctx, "shop"); err != nil {
		return 0, err
	}
	tally, err := g.engine.Reconciler.Tally(ctx, id)
	return tally.Repaired, err
}

// finishShipments waits for a poll that has seen the last shipment, and for the fulfilments.
func (g *gateway) finishShipments(ctx context.Context) error {
	// The first poll to end may have begun before the last shipment, so this waits for two.
	for last, ended := time.Now(), 0; ended < 2; {
		loop.Sleep(ctx, pollInterval)
		polls, err := poll.Statuses(g.engine.DB.Read(ctx), g.engine.Config())
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if polls[0].SucceededAt.After(last) {
			last = polls[0].SucceededAt
			ended++
		}
	}
	return g.awaitIdle(ctx, "wms")
}

// awaitIdle waits until a source has no events or flows to go on with, and no write is under way.
func (g *gateway) awaitIdle(ctx context.Context, source string) error {
	// Work passes between the inbox and the outbox, so both must be seen idle twice running.
	for idle := 0; idle < 2; idle++ {
		backlog, err := g.engine.Inbox.Backlog(ctx, source)
		open, listErr := g.engine.Reports.List(ctx, report.Filter{States: []outbox.State{outbox.Queued, outbox.Sending}}, 0, 1)
		loop.Sleep(ctx, pollInterval)
		if err := errors.Join(err, listErr, ctx.Err()); err != nil {
			return err
		}
		if backlog.Pending+backlog.Flows+len(open) > 0 {
			idle = -1
		}
	}
	return nil
}
