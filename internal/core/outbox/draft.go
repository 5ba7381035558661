package outbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"

	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/term"
)

// Submission is a request for a target, with what its sender said about it.
type Submission struct {
	Target      string
	Request     provider.Request
	Key         string        // empty to have one made up
	OrderKey    string        // empty for the resources that the write names
	Priority    lane.Priority // empty for normal
	Origin      string
	Traceparent string
	// Waiting means that the sender holds its connection open for the reply.
	Waiting bool
	// Blocking makes a dead letter hold up the writes behind it until a person acts.
	Blocking bool
}

// Draft is a submission that has been found valid, and is not stored yet. All
// that is costly has been worked out, so that its transaction stays short.
type Draft struct {
	target      *target.Target
	write       Write
	request     provider.Request
	plan        provider.Plan
	fingerprint []byte
	terms       []string
	isAwaited   bool // its sender is waiting for the reply
}

// Prepare checks and plans a submission. It stores and sends nothing.
func (o *Outbox) Prepare(s Submission) (*Draft, error) {
	t, err := o.parts.Targets.Get(s.Target)
	if err != nil {
		return nil, err
	}
	settings, w := t.Settings(), s.newWrite()
	if w.Key == "" {
		w.Key, w.KeyMinted = uuid.NewString(), true
	}
	request := settings.WithoutCredentials(s.Request)
	plan, err := settings.Prepare(request, w.currentKey())
	if err != nil {
		return nil, err
	}
	if w.KeyMinted && plan.OwnKey != "" {
		if err := CheckKey(plan.OwnKey); err != nil {
			return nil, err
		}
		s.Key = plan.OwnKey
		return o.Prepare(s) // Any other keys in the request must derive from this one.
	}
	if w.KeyMinted && settings.RequireKey && plan.Safety != provider.Read {
		return nil, usererr.New(usererr.ErrInvalid, "target %s requires an Idempotency-Key header on every write; send one that names this change", s.Target)
	}
	if w.KeyMinted && s.Waiting {
		w.waiter, w.waiterNode = waiterPresent, o.db.Name()
	}
	d := newDraft(t, w, request, plan)
	d.isAwaited = s.Waiting
	return d, nil
}

func (s Submission) newWrite() Write {
	return Write{
		Target: s.Target, Key: s.Key, Origin: s.Origin, Traceparent: s.Traceparent,
		Priority: cmp.Or(s.Priority, lane.Normal), State: Queued, orderKey: s.OrderKey, blocking: s.Blocking,
	}
}

func newDraft(t *target.Target, w Write, request provider.Request, plan provider.Plan) *Draft {
	w.takePlan(plan)
	d := &Draft{target: t, write: w, request: request, plan: plan}
	if !d.IsRead() {
		d.fingerprint, d.terms = fingerprint(request), requestTerms(request, plan)
	}
	return d
}

// fingerprint tells a repeat of a request from another request under the same key.
func fingerprint(r provider.Request) []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %s\n", r.Method, r.Path)
	hash.Write(r.Body)
	return hash.Sum(nil)
}

func requestTerms(request provider.Request, plan provider.Plan) []string {
	return term.In(request.Body, append([]string{plan.FoundBy}, plan.Resources...)...)
}

// Plan returns what would be sent.
func (d *Draft) Plan() provider.Plan { return d.plan }

// IsRead reports whether the draft changes nothing. It is then sent with AsRead, and not stored.
func (d *Draft) IsRead() bool { return d.plan.Safety == provider.Read }

// AsRead returns the draft as the registry of targets takes it.
func (d *Draft) AsRead() target.Read {
	return target.Read{Target: d.write.Target, Request: d.request, Priority: d.write.Priority, Traceparent: d.write.Traceparent, Plan: &d.plan}
}
