package inbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
)

// Retrying a flow's dead letter is a turn that starts from no results. So every read is made afresh
// under today's config, while the writes that are done stand. What that turn comes to decides what becomes of the dead letter.

// flowRetry is a retry of a flow's dead letter, asked for by a person or made by planAfresh.
type flowRetry struct {
	outbox.Retry
	stepWrite
	// keepsRequest means that the write may have taken effect, and so is sent again only as it is.
	keepsRequest bool
	// found is the write's record, if its step has now found that.
	found json.RawMessage
	// isAutomatic means that no person asked for it. See planAfresh.
	isAutomatic bool
}

// maxNewPlans is how often a flow may plan a refused write afresh before it needs a person.
const maxNewPlans = 3

// deservesNewPlan reports whether a write has just been refused, perhaps only because a fulfilment order was split, moved or held since it was read.
func (t *turn) deservesNewPlan(w *stepWrite) bool {
	const attemptsOfARefusal = 2 // the write and its find
	plans := len(filter(t.writes, func(w stepWrite) bool { return w.isReplaced })) + w.write.Attempts/attemptsOfARefusal
	hasJustFailed := w.write.State == outbox.Failed && !w.isUnrendered && t.flow.state == FlowRunning
	return hasJustFailed && t.route != nil && t.route.Flow.PlansAfresh(w.Step) && plans <= maxNewPlans
}

// planAfresh retries a refused write by itself, unless the step now fails or comes to the same request. The refusal then stands.
func (t *turn) planAfresh(ctx context.Context, w stepWrite) error {
	refused, err := t.router.inbox.parts.Outbox.Get(ctx, w.writeID)
	if err != nil {
		return err
	}
	decision := outbox.Decision{Actor: t.route.Origin(), Note: "the order has changed since it was read"}
	t.retry = &flowRetry{Retry: outbox.Retry{Decision: decision}, stepWrite: w, isAutomatic: true}
	if err := t.runSteps(ctx); err != nil {
		return err
	}
	isSame := t.action.Kind == flow.Write && bytes.Equal(t.action.Request.Body, refused.Request.Body)
	switch {
	case t.progress.state == FlowRunning && t.action.Kind == "": // A read must wait, so the next turn tries this again.
		t.retry = nil
	case isSame || t.action.Kind == flow.Fail:
		t.retry, t.action = nil, flow.Action{}
		t.stopAt(&w)
	}
	return nil
}

func (in *Inbox) retryFlow(ctx context.Context, made flowWrite, retry outbox.Retry, render bool) error {
	e, err := loadEvent(in.db.Read(ctx), made.eventID)
	if err != nil {
		return err
	}
	rt, err := in.routerOf(e.Target)
	if err != nil {
		return err
	}
	for {
		turns, err := rt.loadTurns(in.db.Read(ctx), []int64{made.flowID})
		if err != nil {
			return err
		}
		var dead *stepWrite
		if len(turns) > 0 {
			dead = turns[0].unfinishedWrite()
		}
		if dead == nil || dead.writeID != made.writeID || !dead.write.State.Dead() {
			_, err := in.parts.Outbox.Retry(ctx, made.writeID, retry) // It says why such a write cannot be retried.
			return err
		}
		t, keepsRequest := turns[0], dead.write.MayHaveTakenEffect() && !render
		if hasFind := dead.claim != ""; !hasFind && (retry.Body != nil || keepsRequest) {
			return in.resendStepWrite(ctx, *dead, retry)
		}
		t.retry = &flowRetry{Retry: retry, stepWrite: *dead, keepsRequest: keepsRequest}
		if err := t.decideRetry(ctx); err != nil {
			return err
		}
		if err := in.turns.Store(ctx, t); err != nil || !t.isOutdated {
			return err
		}
	}
}

// resendStepWrite retries a write that has no find as the outbox would any other: as it is, or with a person's body.
func (in *Inbox) resendStepWrite(ctx context.Context, w stepWrite, retry outbox.Retry) error {
	return in.db.Write(ctx, func(tx *db.Tx) error {
		if err := target.Lock(tx, w.write.Target); err != nil {
			return err
		}
		if err := in.parts.Outbox.RetryIn(tx, w.writeID, retry); err != nil {
			return err
		}
		return in.wakeFlows(tx, []int64{w.flowID})
	})
}

// decideRetry decides a retry's turn. It returns ErrConflict if the dead letter must stay as it is.
func (t *turn) decideRetry(ctx context.Context) error {
	if err := t.fetchInputAgain(ctx); err != nil {
		return err
	}
	if t.route != nil {
		t.results = t.route.Flow.KeptOnRetry(t.facts())
	}
	if err := t.decide(ctx); err != nil {
		return err
	}
	r, a := t.retry, &t.action
	for place, kept := range t.results { // The commit deletes these with the others, so they are stored again.
		if t.route != nil && !slices.ContainsFunc(a.Results, func(result flow.Result) bool { return result.Place == place }) {
			a.Results = append(a.Results, kept)
		}
	}
	found := slices.IndexFunc(a.Results, func(result flow.Result) bool { return result.Place == r.Place && result.Outcome == flow.Found })
	switch {
	case r.isUnrendered, t.resendsItsWrite():
	case found >= 0:
		r.found, a.Results[found].WriteID = json.RawMessage(cmp.Or(string(a.Results[found].Value), "null")), r.writeID
	case r.write.MayHaveTakenEffect():
		return usererr.New(usererr.ErrConflict, "write %d may have taken effect, and its steps cannot tell (%s); look at the target, and resolve it as applied or not applied",
			r.writeID, cmp.Or(a.Reason, "they no longer lead to it")).About(r.writeID)
	case a.Kind == flow.Fail, r.Body != nil:
		return usererr.New(usererr.ErrConflict, "write %d cannot be made again: %s", r.writeID, provider.ClipReason(cmp.Or(a.Reason, "its steps no longer lead to it"))).About(r.writeID)
	}
	return nil
}

// fetchInputAgain reads the input of a route with fetch afresh. If the source no longer has it, the old one stands.
func (t *turn) fetchInputAgain(ctx context.Context) error {
	if t.route == nil || t.route.Fetch == "" || t.flow.Deleted || t.event.SourceIsGone {
		return nil
	}
	fetched, err := t.router.source.Fetch(ctx, t.event.Identity, t.route.Fetch, nil)
	if fetched.Body != nil {
		t.flow.input = fetched.Body
	}
	return err
}

// resendsItsWrite reports whether a retry has led to the same write as before.
func (t *turn) resendsItsWrite() bool {
	r, a := t.retry, t.action
	return r != nil && !r.isUnrendered && a.Kind == flow.Write && a.Place == r.Place && a.Target == r.write.Target
}

// storeRetries forgets the reads of each flow that is retried, and deals with its dead letter.
func (in *Inbox) storeRetries(tx *db.Tx, batch []*turn) error {
	for _, t := range filter(batch, func(t *turn) bool { return t.retry != nil }) {
		if err := tx.Exec(`DELETE FROM step_results WHERE flow_id = $1 AND write_id = 0 AND NOT $2`, t.flow.id, t.retry.isAutomatic); err != nil {
			return fmt.Errorf("forget the reads of a flow: %w", err)
		}
		if err := tx.Exec(`UPDATE flows SET input = $2 WHERE id = $1`, t.flow.id, t.flow.input); err != nil {
			return fmt.Errorf("store the input of a flow: %w", err)
		}
		if err := in.reuseOrEndDeadLetter(tx, t); err != nil {
			return err
		}
		in.wakeFlowRunner(tx, t.event.Target)
	}
	return nil
}

// reuseOrEndDeadLetter makes a retried dead letter the turn's write or failure where it can, so that a person follows one id.
func (in *Inbox) reuseOrEndDeadLetter(tx *db.Tx, t *turn) error {
	out, r, a := in.parts.Outbox, t.retry, t.action
	w, err := outbox.Load(tx.Reader, r.writeID)
	if err != nil {
		return err
	}
	if err := r.Check(w); err != nil {
		return err
	}
	if !w.State.Dead() { // Another retry has already sent the write again.
		return outbox.RefuseRetry(w)
	}
	retry := r.Retry
	switch {
	case r.found != nil:
		retry.Note = "a retry's find found its record"
		return out.ResolveIn(tx, w, outbox.Resolution{Decision: retry.Decision, Applied: true, FoundID: gjson.ParseBytes(r.found).Str})
	case r.isUnrendered && a.Kind == flow.Fail:
		t.newWriteID = w.ID
		return out.FailUnrendered(tx, w.ID, a.Reason)
	case t.resendsItsWrite(), r.isUnrendered && a.Kind == flow.Write && a.Target == w.Target:
		if r.isUnrendered && a.IsShared { // It is about to leave its order key, and the writes behind it there must go on.
			if err := out.DropOrderKeys(tx, w.ID); err != nil {
				return err
			}
		}
		if t.doubtIsSettled, err = outbox.WasJustResolved(tx.Reader, w.ID); err != nil {
			return err
		}
		t.doubtIsSettled = t.doubtIsSettled || retry.Force
		if !r.keepsRequest {
			retry.Draft = t.draft
		}
		t.newWriteID = w.ID
		return out.RetryIn(tx, w.ID, retry)
	}
	replaced := r.stepWrite
	replaced.isReplaced = true
	if err := saveStepWrites(tx, replaced); err != nil {
		return err
	}
	return out.CancelDead(tx, w.ID, outbox.Decision{Actor: retry.Actor, Note: "it was retried, and its steps went on without it"})
}
