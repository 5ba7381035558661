// Package bulk uses Shopify's bulk operations: it sends batched writes as the
// lines of one operation, and exports what a query selects.
//
// A line is an ordinary write. So it has the same safety classes, retries and
// dead letters, and the runs that make lines need know nothing of operations.
package bulk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const headerTimeout = time.Minute

// Parts is what bulk operations, and the syncs that use them, are built on.
type Parts struct {
	DB      *db.DB
	Targets *target.Registry
	Outbox  *outbox.Outbox
	Runner  *run.Runner
	Log     *slog.Logger
	// Shop returns a client for a target's low-priority reads, or refuses a target that is not a shop.
	Shop func(target string) (shopify.Client, error)
}

// Service sends batched writes as bulk jobs, and carries out bulk mutations and bulk queries as runs.
type Service struct {
	Parts
	// storage is the client for the host that holds a job's files. It sends no credentials, since that host is not the
	// shop.
	storage   *http.Client
	createdAt time.Time

	dispatcher loop.Loop
	running    sync.WaitGroup

	mu         sync.Mutex
	activeJobs map[int64]bool // by job
	growing    map[[2]string]batchGrowth
}

// New returns a service that does nothing until Start.
func New(parts Parts, dial target.Dialer) *Service {
	transport := &http.Transport{DialContext: dial, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ResponseHeaderTimeout: headerTimeout}
	s := &Service{Parts: parts, storage: &http.Client{Transport: transport}, createdAt: time.Now(), activeJobs: map[int64]bool{}}
	s.Runner.HandleNamed(RunKind, mutateRun, s.advanceMutation)
	s.Runner.HandleNamed(RunKind, queryRun, s.advanceQuery)
	return s
}

// Start begins sending batches, and resumes the jobs that a restart interrupted.
func (s *Service) Start() {
	s.dispatcher.Start(context.Background(), loop.Service{
		Pass: s.dispatch, Retry: time.Second,
		Failed: func(err error) { s.Log.Error("could not start a bulk job", "error", err) },
	})
}

// Wake has the service look for batches and jobs, as when one may be ready or this process has taken a target over.
func (s *Service) Wake() { s.dispatcher.Wake() }

// Stop leaves the operations running at the shop, for the next Start to find.
func (s *Service) Stop() {
	s.dispatcher.Stop()
	s.running.Wait()
}

// AsLine makes a write a line of a bulk job. Writes with one document share a job.
func AsLine(d *outbox.Draft) {
	request := d.Plan().Request
	digest := sha256.Sum256([]byte(request.Path + gjson.GetBytes(request.Body, "query").Str))
	d.InBatch(fmt.Sprintf("%x", digest[:8]))
}

// cancelIfDead cancels one of the service's own writes if it is a dead letter. The job's lines, or the run, report
// the failure instead.
func (s *Service) cancelIfDead(ctx context.Context, w *outbox.Write) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := target.Lock(tx, w.Target); err != nil {
			return err
		}
		return s.Outbox.CancelDead(tx, w.ID, outbox.Attribution{Actor: origin, Note: w.Reason})
	})
}

// mutationPayload returns the result of a done write's only mutation. It is empty if a person resolved the write.
func (s *Service) mutationPayload(ctx context.Context, w *outbox.Write) (gjson.Result, error) {
	reply, err := s.Outbox.Reply(ctx, w.ID)
	if err != nil || reply == nil {
		return gjson.Result{}, err
	}
	return gjson.GetBytes(reply.Body, "data.*"), nil
}
