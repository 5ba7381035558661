package main

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

// River's own benchmark command uses these, in place of defaults that cap its rate.
const (
	riverFetchCooldown = 2 * time.Millisecond
	riverPollInterval  = 20 * time.Millisecond
	riverWorkers       = 2000
)

// riverConnections is as many as Waybill opens. With pgx's default of four, fewer commits share a sync.
const riverConnections = 20

// startRiver starts an application that stands where Waybill would. With no
// destination it has no workers, and only inserts.
func startRiver(ctx context.Context, d *database, destination string) (*process, error) {
	return startRole(ctx, roleRiver, string(d.engine), d.location, destination)
}

func serveRiver(e engine, location, destination string) error {
	if e == postgres {
		pool, err := pgxpool.New(context.Background(), fmt.Sprintf("%s&pool_max_conns=%d", location, riverConnections))
		if err != nil {
			return err
		}
		return serveRiverOn(riverpgxv5.New(pool), destination)
	}
	pool, err := sql.Open("sqlite", "file:"+location+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return err
	}
	pool.SetMaxOpenConns(1) // as the driver's documentation advises
	return serveRiverOn(riversqlite.New(pool), destination)
}

func serveRiverOn[Tx any](driver riverdriver.Driver[Tx], destination string) error {
	ctx := context.Background()
	config := &river.Config{Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: config.Logger})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	if destination != "" {
		config.FetchCooldown, config.FetchPollInterval = riverFetchCooldown, riverPollInterval
		// One queue serves all targets. With a queue for each, River is about half as fast.
		config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}}
		config.Workers = river.NewWorkers()
		river.AddWorker(config.Workers, &postWorker{
			destination: destination,
			client:      &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: riverWorkers}},
		})
	}
	client, err := river.NewClient(driver, config)
	if err == nil && destination != "" {
		err = client.Start(ctx)
	}
	if err != nil {
		return err
	}
	app := riverApp[Tx]{client}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /t/{target}/{path...}", app.takeWrite)
	routes.HandleFunc("POST /webhooks/{target}", app.takeWebhook)
	return serve(routes)
}

// postJob is a request to send. It is not a unique job, and its reply is not
// kept, so River does somewhat less for each than Waybill does.
type postJob struct {
	Target string `json:"target"`
	Path   string `json:"path"`
	Key    string `json:"key"`
	Body   string `json:"body"`
}

func (postJob) Kind() string { return "post" }

type riverApp[Tx any] struct{ client *river.Client[Tx] }

func (a riverApp[Tx]) takeWrite(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	job := postJob{Target: r.PathValue("target"), Path: "/" + r.PathValue("path"), Key: r.Header.Get("Idempotency-Key"), Body: string(body)}
	inserted, err := a.client.Insert(r.Context(), job, nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if r.Header.Get("Prefer") == "" {
		a.awaitJob(w, r, inserted.Job)
		return
	}
	w.WriteHeader(http.StatusAccepted)
	fmt.Fprintf(w, `{"id":%d}`, inserted.Job.ID)
}

// awaitJob polls, as no work times River's answer to a waiting caller.
func (a riverApp[Tx]) awaitJob(w http.ResponseWriter, r *http.Request, job *rivertype.JobRow) {
	for job.FinalizedAt == nil {
		time.Sleep(100 * time.Millisecond)
		var err error
		if job, err = a.client.JobGet(r.Context(), job.ID); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	tell(w, job.State == rivertype.JobStateCompleted)
}

func (a riverApp[Tx]) takeWebhook(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || !hmac.Equal([]byte(r.Header.Get(signatureHeader)), []byte(sign(body))) {
		http.Error(w, "the signature does not match", http.StatusUnauthorized)
		return
	}
	job := postJob{Target: r.PathValue("target"), Path: r.Header.Get("X-Shopify-Topic"), Key: r.Header.Get("X-Shopify-Webhook-Id"), Body: string(body)}
	if _, err := a.client.Insert(r.Context(), job, nil); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

type postWorker struct {
	river.WorkerDefaults[postJob]
	destination string
	client      *http.Client
}

func (p *postWorker) Work(ctx context.Context, job *river.Job[postJob]) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.destination+job.Args.Path, strings.NewReader(job.Args.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if job.Args.Path == graphQLPath {
		request.Header.Set(shopTokenHeader, shopSecret)
	} else {
		request.Header.Set("Idempotency-Key", job.Args.Key)
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return refusalIn(reply)
}

// NextRetry doubles the wait, as Waybill does. River's own waits, of 1, 16 and
// 81 seconds, would only make a run longer. It keeps its 25 attempts.
func (*postWorker) NextRetry(job *river.Job[postJob]) time.Time {
	return time.Now().Add(time.Second << (job.Attempt - 1))
}
