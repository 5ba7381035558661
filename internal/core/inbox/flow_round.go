package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// flowRound is one round of a flow, which takes it on until it needs a write, a wait or a person. It is loaded and decided
// outside any transaction, since it reads from targets. The commit (flow_commit.go) checks that its facts still hold.
type flowRound struct {
	router  *router
	route   *route.Route // nil if the config no longer has the flow's route, or that has no steps now
	flow    storedFlow
	event   *Event
	results map[flow.Place]flow.Result
	writes  []stepWrite
	// isBehind means that an older flow of its queue is open, and isSuperseded that its route has taken newer state.
	isBehind, isSuperseded bool
	// retry is set if a person has asked for the flow's dead letter to be retried.
	retry *flowRetry

	// Deciding sets these.
	progress flowProgress
	action   flow.Action
	draft    *outbox.Draft // for the action Write
	cancelID int64         // a dead letter that newer state has made needless

	// Each try of the commit sets these. If a fact has changed, the round is outdated and nothing is stored.
	isOutdated bool
	newWriteID int64
	// doubtIsSettled means that a person has looked at the target, and found the write that they retry to be needed.
	doubtIsSettled bool
}

// loadRounds gathers the facts for some of the source's flows. It leaves out any that has ended.
func (rt *router) loadRounds(r db.Reader, flowIDs []int64) ([]*flowRound, error) {
	flows, err := loadFlows(r, flowIDs) // The versions are read first, so any later change makes the round outdated.
	if err != nil {
		return nil, err
	}
	var rounds []*flowRound
	byID := map[int64]*flowRound{}
	for _, f := range slicesx.Filter(flows, func(f storedFlow) bool { return !f.state.hasEnded() }) {
		round := &flowRound{router: rt, flow: f, results: map[flow.Place]flow.Result{}}
		if candidate := rt.routeWithID(f.routeID); candidate != nil && candidate.Flow != nil {
			round.route = candidate
		}
		rounds, byID[f.id] = append(rounds, round), round
	}
	results, err := loadResults(r, flowIDs...)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if round := byID[result.flowID]; round != nil {
			round.results[result.Place] = result.Result
		}
	}
	if err := loadRoundEvents(r, rounds); err != nil {
		return nil, err
	}
	return rounds, errors.Join(loadRoundWrites(r, flowIDs, byID), compareWithOtherFlows(r, rounds))
}

func loadRoundEvents(r db.Reader, rounds []*flowRound) error {
	events, err := db.All(r.QueryEach(selectEvents+`WHERE id = $1`, db.RowsOf(rounds, func(round *flowRound) []any { return []any{round.flow.eventID} })), (*Event).columns)
	if err != nil {
		return fmt.Errorf("read the events of flows: %w", err)
	}
	var withoutInput []*Event
	for _, round := range rounds {
		i := slices.IndexFunc(events, func(e Event) bool { return e.ID == round.flow.eventID })
		if i < 0 {
			return fmt.Errorf("read event %d: %w", round.flow.eventID, db.ErrNoRows)
		}
		round.event = new(events[i])
		if round.flow.input == nil {
			withoutInput = append(withoutInput, round.event)
		}
	}
	return loadMessages(r, withoutInput)
}

func loadRoundWrites(r db.Reader, flowIDs []int64, byID map[int64]*flowRound) error {
	stepWrites, err := loadStepWrites(r, flowIDs...)
	if err != nil {
		return err
	}
	writeIDs := make([]int64, len(stepWrites))
	for i, w := range stepWrites {
		writeIDs[i] = w.writeID
	}
	writes, err := outbox.LoadAll(r, writeIDs)
	for _, w := range stepWrites {
		round := byID[w.flowID]
		w.write = writes[w.writeID]
		if round == nil || w.write == nil {
			continue
		}
		if round.route != nil {
			w.Step = round.route.Flow.CurrentName(w.Step)
		}
		round.writes = append(round.writes, w)
	}
	return err
}

// compareWithOtherFlows finds which flows are behind an older one, and which have been superseded by a newer one.
func compareWithOtherFlows(r db.Reader, rounds []*flowRound) error {
	var queues []flowQueue
	var latest []stateKey
	var fulfilling db.Rows
	for _, round := range rounds {
		queues = append(queues, round.flow.queue)
		switch f := round.flow; {
		case round.route == nil:
		case round.route.Deliver == route.Latest:
			latest = append(latest, round.stateKey())
		case round.route.Deliver == route.Once && round.route.Fulfil != "":
			fulfilling = append(fulfilling, []any{f.id, f.queue.orderKey, f.queue.source, f.queue.destination, f.routeID, round.event.Resource})
		}
	}
	first, err := firstFlows(r, queues)
	if err != nil {
		return err
	}
	// A once route that only fulfils lets a corrected shipment replace its dead letter too.
	updated, err := db.Column[int64](r.QueryEach(`
		SELECT CAST($1 AS BIGINT) FROM flows f JOIN events e ON e.id = f.event_id
		WHERE f.order_key = $2 AND f.target = $3 AND f.destination = $4 AND f.ended_at = 0 AND f.id > $1 AND f.route = $5 AND e.resource = $6 LIMIT 1`, fulfilling))
	if err != nil {
		return fmt.Errorf("look for newer states of shipments: %w", err)
	}
	states, err := loadStates(r, latest...)
	if err != nil {
		return err
	}
	for _, round := range rounds {
		passes, err := round.passesEarlierFlows(r)
		if err != nil {
			return err
		}
		round.isBehind = !passes && !slices.Contains(first, round.flow.id)
		round.isSuperseded = states[round.stateKey()].ChosenEvent > round.event.ID || slices.Contains(updated, round.flow.id)
	}
	return nil
}

func (round *flowRound) stateKey() stateKey {
	return stateKey{round.flow.routeID, round.event.Resource}
}

// unfinishedWrite returns the flow's write that is not done, or nil. A flow has at most one, beside those that a retry replaced.
func (round *flowRound) unfinishedWrite() *stepWrite {
	for i, w := range round.writes {
		if !w.isReplaced && w.write.State != outbox.Done {
			return &round.writes[i]
		}
	}
	return nil
}

func (round *flowRound) setState(state FlowState, detail string) {
	round.progress.state, round.progress.detail = state, provider.ClipReason(detail)
}

// decide works out what is to be stored of the round. Unless it says otherwise, the flow then waits to be woken.
func (round *flowRound) decide(ctx context.Context) error {
	round.progress = flowProgress{stepTarget: round.flow.stepTarget, dueAt: whenWoken}
	w := round.unfinishedWrite()
	switch {
	case w == nil && round.isBehind:
		round.setState(FlowWaiting, "an earlier event of "+round.event.OrderKey+" is still going through its steps")
	case w == nil || round.retry != nil:
		return round.runSteps(ctx)
	case w.write.State == outbox.Cancelled:
		round.setState(FlowCancelled, fmt.Sprintf("write %d was cancelled, so no later step ran", w.writeID))
	case round.deservesNewPlan(w):
		return round.planAfresh(ctx, *w)
	case w.write.State.Dead():
		round.stopAt(w)
	default:
		round.setState(FlowRunning, "")
	}
	return nil
}

// stopAt leaves the flow at a dead letter, or has that cancelled if newer state replaces it.
func (round *flowRound) stopAt(w *stepWrite) {
	round.setState(FlowStopped, fmt.Sprintf("write %d needs a person", w.writeID))
	// A create that is in doubt stays, since the newer flow would otherwise make the record again.
	if round.isSuperseded && (w.write.State == outbox.Failed || w.write.Safety == provider.Repeatable) {
		round.cancelID = w.writeID
	}
}

func (round *flowRound) facts() flow.Facts {
	facts := flow.Facts{
		Now: time.Now(), Route: round.router.inbox.nameOf(round.flow.routeID), Resource: flow.Resource{Source: round.event.Target, ID: round.event.Resource},
		OrderKey: round.event.OrderKey, IsUpdate: round.flow.IsUpdate, IsForced: round.event.Forced, About: round.flow.about,
		Input: round.flow.input, Results: round.results, Done: map[flow.Place]flow.DoneWrite{},
	}
	if facts.Input == nil {
		facts.Input = round.event.Message.Body
	}
	for _, w := range round.writes {
		if !w.isReplaced && w.write.State == outbox.Done {
			facts.Done[w.Place] = flow.DoneWrite{ID: w.writeID, IsUnrendered: w.isUnrendered, FoundID: w.foundID}
		}
	}
	if round.retry != nil {
		facts.RetriedID = round.retry.writeID
	}
	return facts
}

var errRouteHasNoSteps = errors.New("the route has left the config, or has no steps now; put it back and retry, or cancel this to give up its remaining steps")

func (round *flowRound) runSteps(ctx context.Context) (err error) {
	facts := round.facts()
	if round.route == nil {
		round.action = flow.Action{Kind: flow.Fail, Reason: facts.Failure("", errRouteHasNoSteps)}
		round.followAction(facts)
		return nil
	}
	facts.Variables = round.route.Variables(round.flow.Context)
	reads := &lookups{ctx: ctx, router: round.router, sourceIsGone: round.event.SourceIsGone}
	if round.retry == nil || round.retry.isAutomatic {
		reads.onlyTarget, reads.tries = round.flow.stepTarget, new(round.flow.tries)
	}
	round.action, err = round.route.Flow.Run(facts, reads)

	later, mustWait := errors.AsType[*target.RetryLaterError](err)
	switch {
	case errors.Is(err, errSourceIsGone), round.action.Kind == flow.Write && round.action.Target == round.router.name && round.event.SourceIsGone:
		round.action.Kind = ""
		round.setState(FlowCancelled, errSourceIsGone.Error())
	case errors.Is(err, errOtherTarget):
		round.progress = flowProgress{state: FlowRunning, stepTarget: round.action.Target, dueAt: atOnce}
	case mustWait:
		round.progress.dueAt, round.progress.tries = time.Now().Add(later.Wait), *reads.tries
		round.setState(FlowRunning, fmt.Sprintf("the read of step %s will be tried again: %s", round.action.Step, later.Reason))
	case err != nil:
		return err
	default:
		round.followAction(facts)
	}
	return nil
}

// followAction sets the flow's progress by the action of its steps, and prepares any write.
func (round *flowRound) followAction(facts flow.Facts) {
	a := &round.action
	if a.Kind == flow.Write {
		var err error
		if round.draft, err = round.router.inbox.parts.Outbox.Prepare(round.submission()); err != nil {
			a.Kind, a.Reason, a.Results[len(a.Results)-1].Outcome = flow.Fail, facts.Failure(a.Step, err), flow.Failed
		}
	}
	round.progress.stepTarget = cmp.Or(a.Target, round.flow.stepTarget)
	switch {
	case a.Kind == flow.Write:
		round.setState(FlowRunning, "")
	case a.Kind == flow.Wait:
		round.progress.dueAt, round.progress.awaitedID = a.Until, a.AwaitedID
		round.setState(FlowWaiting, a.Reason)
	case a.Kind == flow.Finish:
		round.setState(FlowDone, "")
	case round.isSuperseded && round.retry == nil:
		a.Kind = ""
		round.setState(FlowCancelled, replacedByNewerState)
	default:
		round.setState(FlowStopped, a.Reason)
	}
}

// submission returns the action's write, or its dead letter.
func (round *flowRound) submission() outbox.Submission {
	a := round.action
	s := outbox.Submission{
		Target: a.Target, Request: a.Request, Key: round.writeKey(), OrderKey: round.event.OrderKey, Blocking: true,
		Origin: route.OriginOf(round.router.inbox.nameOf(round.flow.routeID)),
	}
	if a.Kind == flow.Fail {
		s.Request, s.Key = provider.Request{Subject: round.event.Resource}, outbox.OwnKey("flow", strconv.FormatInt(round.flow.id, 10), strconv.Itoa(len(round.writes)))
	}
	if a.Kind == flow.Write && a.IsShared || round.route == nil {
		s.OrderKey = outbox.Unordered
	}
	if s.Target == "" && round.route != nil {
		s.Target = round.route.To
	}
	s.Target = cmp.Or(s.Target, round.router.name)
	return s
}

// writeKey is derived from the flow's cause and the place, so that a restored database arrives at the same one. An item's key
// may be personal, and a write's key is never erased, so it is hashed. A target may replay its refusal under the key of a replaced write.
func (round *flowRound) writeKey() string {
	parts := append(slices.Clone(round.flow.cause), round.action.Step)
	if round.action.Item != "" {
		parts = append(parts, fmt.Sprintf("%.12x", sha256.Sum256([]byte(round.action.Item))))
	}
	if replaced := slicesx.Filter(round.writes, func(w stepWrite) bool { return w.isReplaced && !w.isUnrendered && w.Place == round.action.Place }); replaced != nil {
		parts = append(parts, strconv.Itoa(len(replaced)))
	}
	return outbox.OwnKey(parts...)
}
