package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Fault is one way for a request to go wrong.
type Fault string

const (
	// LostReply runs the request and then cuts the connection. A download is cut halfway.
	LostReply Fault = "lost_reply"

	// ErrorBefore answers with a server error and runs nothing. The error is a 500, 502, 503 or
	// 504, or on the GraphQL endpoint sometimes a 200 holding INTERNAL_SERVER_ERROR.
	ErrorBefore Fault = "error_before"

	// ErrorAfter runs the request and then answers just as ErrorBefore does.
	ErrorAfter Fault = "error_after"

	// LateLanding answers 504 or cuts the connection at once, and runs the request LateBy later.
	LateLanding Fault = "late_landing"

	// Hang runs the request and then says nothing until the caller gives up.
	Hang Fault = "hang"

	// Slow keeps a write in progress for LateBy before it commits, whether or not the caller
	// waits. A repeat with the same key meets the in-progress error meanwhile.
	Slow Fault = "slow"
)

const defaultLateBy = 2 * time.Second

var defaultKinds = []Fault{LostReply, ErrorBefore, ErrorAfter, LateLanding}

func (f Fault) validate() error {
	if f == Hang || f == Slow || slices.Contains(defaultKinds, f) {
		return nil
	}
	return fmt.Errorf("unknown fault %q: use lost_reply, error_before, error_after, late_landing, hang or slow", f)
}

// Faults describes how the shop and the ERP misbehave. The zero value is healthy.
type Faults struct {
	// Rate is the share of requests, from 0 to 1, that get a fault.
	Rate float64

	// Kinds are the faults to draw from. The default is LostReply, ErrorBefore, ErrorAfter and
	// LateLanding.
	Kinds []Fault

	// LateBy is the delay of LateLanding and Slow. The default is two seconds.
	LateBy time.Duration

	// Outage answers every request with 503 and an HTML page.
	Outage bool

	// Revoked answers every request with 401, except those for the files of bulk operations.
	Revoked bool

	// Drain is the points a second that another process takes from the GraphQL bucket.
	Drain float64

	// WebhookDrop is the share of webhooks, from 0 to 1, that are never sent.
	WebhookDrop float64

	// WebhookRepeat is the share of the remaining webhooks, from 0 to 1, that are sent twice.
	WebhookRepeat float64

	// WebhookDelay makes each webhook wait a random time up to this long, which reorders them.
	WebhookDelay time.Duration

	// BulkLineMissing is the share of a bulk mutation's lines, from 0 to 1, that are left out of its
	// result. Half of them ran.
	BulkLineMissing float64

	// BulkLineBusy is the share of the remaining lines, from 0 to 1, that do not run and answer
	// TOO_MANY_PARALLEL_REQUESTS_FOR_THIS_PRODUCT.
	BulkLineBusy float64
}

func (f Faults) validate() error {
	if f.Rate < 0 || f.Rate > 1 {
		return errors.New("the fault rate must be between 0 and 1")
	}
	if min(f.WebhookDrop, f.WebhookRepeat) < 0 || max(f.WebhookDrop, f.WebhookRepeat) > 1 {
		return errors.New("the shares of webhooks dropped and repeated must be between 0 and 1")
	}
	if min(f.BulkLineBusy, f.BulkLineMissing) < 0 || max(f.BulkLineBusy, f.BulkLineMissing) > 1 {
		return errors.New("the shares of bulk lines busy and missing must be between 0 and 1")
	}
	if f.LateBy < 0 || f.WebhookDelay < 0 || f.Drain < 0 {
		return errors.New("the delays and the drain cannot be negative")
	}
	for _, kind := range f.Kinds {
		if err := kind.validate(); err != nil {
			return err
		}
	}
	return nil
}

// SetFaults replaces the faults for the requests that follow. It panics on an unknown kind or a
// number out of range.
func (s *Sim) SetFaults(f Faults) {
	panicOnMisuse(f.validate())
	f.Kinds = slices.Clone(f.Kinds)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chaos.Faults = f
	s.shop.points.setDrain(f.Drain)
}

// FailNext gives the faults, one each and in order, to the next requests whose text contains
// match. A request's text is its method, a space, its path with the query string, a newline and
// its body. Requests turned away by an outage or for their token do not count. FailNext panics on
// an unknown fault.
func (s *Sim) FailNext(match string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fault := range faults {
		panicOnMisuse(fault.validate())
		s.chaos.script = append(s.chaos.script, scriptedFault{match, fault})
	}
}

// chaos decides which requests go wrong.
type chaos struct {
	Faults
	script     []scriptedFault
	bulkScript []BulkFault
	random     *rand.Rand
}

type scriptedFault struct {
	match string
	fault Fault
}

// draw returns the fault for a request, or "" if it is spared.
func (ch *chaos) draw(c *call) Fault {
	if len(ch.script) > 0 {
		text := c.method + " " + c.url.RequestURI() + "\n" + string(c.body)
		for i, next := range ch.script {
			if strings.Contains(text, next.match) {
				ch.script = slices.Delete(ch.script, i, i+1)
				return next.fault
			}
		}
	}
	if ch.Rate == 0 || ch.random.Float64() >= ch.Rate {
		return ""
	}
	if len(ch.Kinds) == 0 {
		return pick(ch.random, defaultKinds...)
	}
	return pick(ch.random, ch.Kinds...)
}

func (ch *chaos) lateBy() time.Duration { return cmp.Or(ch.LateBy, defaultLateBy) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
