package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// patience is how long anybody waits for a node's reply at first. It is under the shop's limit for a webhook.
const patience = 4 * time.Second

type request struct {
	method, path, body string
	header             http.Header
	// timeouts adds to its patience. On a busy machine, a request that always gave up as soon would never be answered.
	timeouts int
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes one request of a node. A status other than 2xx comes with an error.
func (w *world) send(n *node, r *request) (reply, error) {
	ctx, cancel := context.WithTimeout(w.ctx, patience*time.Duration(1+r.timeouts))
	defer func() {
		if ctx.Err() != nil {
			r.timeouts++
		}
		cancel()
	}()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, "http://"+n.address+r.path, strings.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	outgoing.GetBody = nil // or net/http would resend it unseen
	outgoing.Header.Set("Authorization", "Bearer the-operators-token")
	outgoing.Header.Set("Content-Type", "application/json")
	maps.Copy(outgoing.Header, r.header)
	response, err := w.client.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return reply{response.StatusCode, response.Header, string(body)}, err
}

// api asks any node, until one answers.
func (w *world) api(method, path, body string) (result gjson.Result) {
	r := &request{method: method, path: "/api/v1" + path, body: body}
	w.until(method+" "+path, func() error {
		reply, err := w.send(w.nodes[rand.IntN(len(w.nodes))], r)
		result = gjson.Parse(reply.body)
		return err
	})
	return result
}

// supervise looks after the targets while the calls are made.
func (w *world) supervise() {
	for pass := 1; w.calling() && w.sleep(2*time.Second); pass++ {
		if left := w.backlog(); pass%15 == 0 {
			w.Logf("%s: %d calls made, %d writes and events waiting, %d throttles", clock(time.Now()), w.answered.Load(), left, w.sim.Stats().Throttled)
		}
	}
}

// backlog counts the work that is left. It also does the one thing that an operator is asked to:
// resume a target that was paused because token after token was refused.
func (w *world) backlog() (left int64) {
	for _, target := range w.api(http.MethodGet, "/status", "").Get("targets").Array() {
		if target.Get("health").Str == "paused" {
			w.Logf("resuming %s: %s", target.Get("name").Str, target.Get("reason").Str)
			w.api(http.MethodPost, "/targets/"+target.Get("name").Str+"/resume", "{}")
			w.count("resumed by hand")
		}
		for _, count := range []string{"writes.queued", "writes.sending", "events.pending", "events.flows"} {
			left += target.Get(count).Int()
		}
	}
	// The status also counts each flow that has stopped at a dead letter, for which no work is left.
	for _, route := range []string{"sales", "shipments"} {
		left -= int64(len(list[Write](w, "/writes", "state=dead", "origin=route:"+route)))
	}
	return max(0, left)
}

// await is until for what may lie behind a backlog: it waits for as long as that shrinks.
func (w *world) await(what string, look func() error) {
	least, deadline := int64(-1), time.Time{}
	for err := look(); err != nil && w.sleep(500*time.Millisecond); err = look() {
		if left := w.backlog(); least < 0 || left < least {
			least, deadline = left, time.Now().Add(stallLimit)
		} else if time.Now().After(deadline) {
			w.giveUp("%s: %v", what, err)
		}
	}
}

func (w *world) drain() {
	w.await("draining", func() error {
		if w.backlog() > 0 {
			return fmt.Errorf("%s\n%s", w.api(http.MethodGet, "/status", ""), w.api(http.MethodGet, "/writes?state=queued,sending&limit=3", ""))
		}
		if runs := w.api(http.MethodGet, "/runs?state=running", "").Get(`items.#(state=="running")`); runs.Exists() {
			return fmt.Errorf("%s", runs)
		}
		return nil
	})
}

// comeToRest lets the work end, and has the webhooks that never came made up for.
func (w *world) comeToRest() {
	w.drain()
	w.deaf.Store(true)
	w.sleep(settle) // for the requests still on their way, and the shop's clock
	polled := w.polls.Load()
	w.feedWholeFile()
	w.until("polling the warehouse", func() error {
		if w.polls.Load() < polled+2 { // The first has ended once the second has begun.
			return errors.New("it is not polled")
		}
		return nil
	})
	for _, name := range []string{"orders", "customers"} {
		// The first may only finish a run that a fault interrupted, whose window closed earlier.
		for range 2 {
			if run := w.finish(w.api(http.MethodPost, "/reconcile/"+name, "{}")); run.Get("state").Str != "done" {
				w.giveUp("a reconciliation failed with no fault to blame: %s", run)
			}
		}
	}
	w.drain()
	for _, n := range w.nodes {
		n.mustBeRunning()
	}
}

func (w *world) collect() (h History) {
	w.note(func(noted *History) { h = *noted })
	// The schedule goes on starting reconciliations and polls, which may store events. Work that never ends fails the wait.
	w.await("listing what is stored", func() error {
		h.Events = list[Event](w, "/events")
		for _, event := range h.Events {
			if event.Outcome == "pending" {
				shown := w.api(http.MethodGet, "/events/"+event.ID, "")
				w.Logf("%s: an event is pending after the work had ended: %.600s", clock(time.Now()), shown)
				return fmt.Errorf("%s", shown)
			}
		}
		h.Writes = list[Write](w, "/writes")
		for _, write := range h.Writes {
			if !write.ended() {
				return fmt.Errorf("%v", write)
			}
		}
		h.Runs = list[Run](w, "/runs")
		for _, run := range h.Runs {
			if run.State == "running" {
				return fmt.Errorf("%+v", run)
			}
		}
		return nil
	})
	h.Ledger, h.Throttled = w.sim.Ledger(), w.sim.Stats().Throttled
	h.Shipments, h.Fulfilments = w.sim.Shipments(), w.fulfilments(h.Orders)
	return h
}

func list[T any](w *world, path string, filters ...string) (all []T) {
	for after := "0"; after != "" && w.ctx.Err() == nil; {
		page := w.api(http.MethodGet, path+"?"+strings.Join(append(filters, "limit=1000", "after="+after), "&"), "")
		var items []T
		if err := json.Unmarshal([]byte(page.Get("items").Raw), &items); err != nil {
			w.giveUp("%s: %v", path, err)
		}
		all, after = append(all, items...), page.Get("next").Str
	}
	return all
}
