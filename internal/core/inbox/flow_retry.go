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
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Retrying a flow's dead letter is a round that starts from no results. So every read is made afresh
// under today's config, while the writes that are done stand. What that round comes to decides what becomes of the dead letter.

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
func (round *flowRound) deservesNewPlan(w *stepWrite) bool {
	const attemptsOfARefusal = 2 // the write and its find
	plans := len(slicesx.Filter(round.writes, func(w stepWrite) bool { return w.isReplaced })) + w.write.Attempts/attemptsOfARefusal
	hasJustFailed := w.write.State == outbox.Failed && !w.isUnrendered && round.flow.state == FlowRunning
	return hasJustFailed && round.route != nil && round.route.Flow.PlansAfresh(w.Step) && plans <= maxNewPlans
}

// planAfresh retries a refused write by itself, unless the step now fails or comes to the same request. The refusal then stands.
func (round *flowRound) planAfresh(ctx context.Context, w stepWrite) error {
	refused, err := round.router.inbox.parts.Outbox.Get(ctx, w.writeID)
	if err != nil {
		return err
	}
	who := outbox.Attribution{Actor: round.route.Origin(), Note: "the order has changed since it was read"}
	round.retry = &flowRetry{Retry: outbox.Retry{Attribution: who}, stepWrite: w, isAutomatic: true}
	if err := round.runSteps(ctx); err != nil {
		return err
	}
	isSame := round.action.Kind == flow.Write && bytes.Equal(round.action.Request.Body, refused.Request.Body)
	switch {
	case round.progress.state == FlowRunning && round.action.Kind == "": // A read must wait, so the next round tries this again.
		round.retry = nil
	case isSame || round.action.Kind == flow.Fail:
		round.retry, round.action = nil, flow.Action{}
		round.stopAt(&w)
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
		rounds, err := rt.loadRounds(in.db.Read(ctx), []int64{made.flowID})
		if err != nil {
			return err
		}
		var dead *stepWrite
		if len(rounds) > 0 {
			dead = rounds[0].unfinishedWrite()
		}
		if dead == nil || dead.writeID != made.writeID || !dead.write.State.Dead() {
			_, err := in.parts.Outbox.Retry(ctx, made.writeID, retry) // It says why such a write cannot be retried.
			return err
		}
		round, keepsRequest := rounds[0], dead.write.MayHaveTakenEffect() && !render
		if hasFind := dead.reservation != ""; !hasFind && (retry.Body != nil || keepsRequest) {
			return in.resendStepWrite(ctx, *dead, retry)
		}
		round.retry = &flowRetry{Retry: retry, stepWrite: *dead, keepsRequest: keepsRequest}
		if err := round.decideRetry(ctx); err != nil {
			return err
		}
		if err := in.rounds.Store(ctx, round); err != nil || !round.isOutdated {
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

// decideRetry decides a retry's round. It returns ErrConflict if the dead letter must stay as it is.
func (round *flowRound) decideRetry(ctx context.Context) error {
	if err := round.fetchInputAgain(ctx); err != nil {
		return err
	}
	if round.route != nil {
		round.results = round.route.Flow.KeptOnRetry(round.facts())
	}
	if err := round.decide(ctx); err != nil {
		return err
	}
	r, a := round.retry, &round.action
	for place, kept := range round.results { // The commit deletes these with the others, so they are stored again.
		if round.route != nil && !slices.ContainsFunc(a.Results, func(result flow.Result) bool { return result.Place == place }) {
			a.Results = append(a.Results, kept)
		}
	}
	found := slices.IndexFunc(a.Results, func(result flow.Result) bool { return result.Place == r.Place && result.Outcome == flow.Found })
	switch {
	case r.isUnrendered, round.resendsItsWrite():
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
func (round *flowRound) fetchInputAgain(ctx context.Context) error {
	if round.route == nil || round.route.Fetch == "" || round.flow.Deleted || round.event.SourceIsGone {
		return nil
	}
	fetched, err := round.router.source.Fetch(ctx, round.event.Identity, round.route.Fetch, nil)
	if fetched.Body != nil {
		round.flow.input = fetched.Body
	}
	return err
}

// resendsItsWrite reports whether a retry has led to the same write as before.
func (round *flowRound) resendsItsWrite() bool {
	r, a := round.retry, round.action
	return r != nil && !r.isUnrendered && a.Kind == flow.Write && a.Place == r.Place && a.Target == r.write.Target
}

// storeRetries forgets the reads of each flow that is retried, and deals with its dead letter.
func (in *Inbox) storeRetries(tx *db.Tx, batch []*flowRound) error {
	for _, round := range slicesx.Filter(batch, func(round *flowRound) bool { return round.retry != nil }) {
		if err := tx.Exec(`DELETE FROM step_results WHERE flow_id = $1 AND write_id = 0 AND NOT $2`, round.flow.id, round.retry.isAutomatic); err != nil {
			return fmt.Errorf("forget the reads of a flow: %w", err)
		}
		if err := tx.Exec(`UPDATE flows SET input = $2 WHERE id = $1`, round.flow.id, round.flow.input); err != nil {
			return fmt.Errorf("store the input of a flow: %w", err)
		}
		if err := in.reuseOrEndDeadLetter(tx, round); err != nil {
			return err
		}
		in.wakeFlowRunner(tx, round.event.Target)
	}
	return nil
}

// reuseOrEndDeadLetter makes a retried dead letter the round's write or failure where it can, so that a person follows one id.
func (in *Inbox) reuseOrEndDeadLetter(tx *db.Tx, round *flowRound) error {
	out, r, a := in.parts.Outbox, round.retry, round.action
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
		return out.ResolveIn(tx, w, outbox.Resolution{Attribution: retry.Attribution, Applied: true, FoundID: gjson.ParseBytes(r.found).Str})
	case r.isUnrendered && a.Kind == flow.Fail:
		round.newWriteID = w.ID
		return out.FailUnrendered(tx, w.ID, a.Reason)
	case round.resendsItsWrite(), r.isUnrendered && a.Kind == flow.Write && a.Target == w.Target:
		if r.isUnrendered && a.IsShared { // It is about to leave its order key, and the writes behind it there must go on.
			if err := out.DropOrderKeys(tx, w.ID); err != nil {
				return err
			}
		}
		if round.doubtIsSettled, err = outbox.WasJustResolved(tx.Reader, w.ID); err != nil {
			return err
		}
		round.doubtIsSettled = round.doubtIsSettled || retry.Force
		if !r.keepsRequest {
			retry.Draft = round.draft
		}
		round.newWriteID = w.ID
		return out.RetryIn(tx, w.ID, retry)
	}
	replaced := r.stepWrite
	replaced.isReplaced = true
	if err := saveStepWrites(tx, replaced); err != nil {
		return err
	}
	return out.CancelDead(tx, w.ID, outbox.Attribution{Actor: retry.Actor, Note: "it was retried, and its steps went on without it"})
}
