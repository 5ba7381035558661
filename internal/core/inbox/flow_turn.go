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
)

// turn takes one flow as far as it can go without a write, a wait or a person. It is loaded and decided
// outside any transaction, since it reads from targets. The commit (flow_commit.go) checks that its facts still hold.
type turn struct {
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

	// Each try of the commit sets these. If a fact has changed, the turn is outdated and nothing is stored.
	isOutdated bool
	newWriteID int64
	// doubtIsSettled means that a person has looked at the target, and found the write that they retry to be needed.
	doubtIsSettled bool
}

// loadTurns gathers the facts for some of the source's flows. It leaves out any that has ended.
func (rt *router) loadTurns(r db.Reader, flowIDs []int64) ([]*turn, error) {
	flows, err := loadFlows(r, flowIDs) // The versions are read first, so any later change makes the turn outdated.
	if err != nil {
		return nil, err
	}
	var turns []*turn
	byID := map[int64]*turn{}
	for _, f := range filter(flows, func(f storedFlow) bool { return !f.state.hasEnded() }) {
		t := &turn{router: rt, flow: f, results: map[flow.Place]flow.Result{}}
		if candidate := rt.routeWithID(f.routeID); candidate != nil && candidate.Flow != nil {
			t.route = candidate
		}
		turns, byID[f.id] = append(turns, t), t
	}
	results, err := loadResults(r, flowIDs...)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if t := byID[result.flowID]; t != nil {
			t.results[result.Place] = result.Result
		}
	}
	if err := loadTurnEvents(r, turns); err != nil {
		return nil, err
	}
	return turns, errors.Join(loadTurnWrites(r, flowIDs, byID), compareWithOtherFlows(r, turns))
}

func loadTurnEvents(r db.Reader, turns []*turn) error {
	events, err := db.All(r.QueryEach(selectEvents+`WHERE id = $1`, db.RowsOf(turns, func(t *turn) []any { return []any{t.flow.eventID} })), (*Event).columns)
	if err != nil {
		return fmt.Errorf("read the events of flows: %w", err)
	}
	var withoutInput []*Event
	for _, t := range turns {
		i := slices.IndexFunc(events, func(e Event) bool { return e.ID == t.flow.eventID })
		if i < 0 {
			return fmt.Errorf("read event %d: %w", t.flow.eventID, db.ErrNoRows)
		}
		t.event = new(events[i])
		if t.flow.input == nil {
			withoutInput = append(withoutInput, t.event)
		}
	}
	return loadMessages(r, withoutInput)
}

func loadTurnWrites(r db.Reader, flowIDs []int64, byID map[int64]*turn) error {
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
		t := byID[w.flowID]
		if w.write = writes[w.writeID]; t == nil || w.write == nil {
			continue
		}
		if t.route != nil {
			w.Step = t.route.Flow.CurrentName(w.Step)
		}
		t.writes = append(t.writes, w)
	}
	return err
}

// compareWithOtherFlows finds which flows are behind an older one, and which have been superseded by a newer one.
func compareWithOtherFlows(r db.Reader, turns []*turn) error {
	var queues []flowQueue
	var latest []stateKey
	var fulfilling db.Rows
	for _, t := range turns {
		queues = append(queues, t.flow.queue)
		switch f := t.flow; {
		case t.route == nil:
		case t.route.Deliver == route.Latest:
			latest = append(latest, t.stateKey())
		case t.route.Deliver == route.Once && t.route.Fulfil != "":
			fulfilling = append(fulfilling, []any{f.id, f.queue.orderKey, f.queue.source, f.queue.destination, f.routeID, t.event.Resource})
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
	for _, t := range turns {
		passes, err := t.passesEarlierFlows(r)
		if err != nil {
			return err
		}
		t.isBehind = !passes && !slices.Contains(first, t.flow.id)
		t.isSuperseded = states[t.stateKey()].ClaimedBy > t.event.ID || slices.Contains(updated, t.flow.id)
	}
	return nil
}

func (t *turn) stateKey() stateKey { return stateKey{t.flow.routeID, t.event.Resource} }

// unfinishedWrite returns the flow's write that is not done, or nil. A flow has at most one, beside those that a retry replaced.
func (t *turn) unfinishedWrite() *stepWrite {
	for i, w := range t.writes {
		if !w.isReplaced && w.write.State != outbox.Done {
			return &t.writes[i]
		}
	}
	return nil
}

func (t *turn) setState(state FlowState, detail string) {
	t.progress.state, t.progress.detail = state, provider.ClipReason(detail)
}

// decide works out what is to be stored of the turn. Unless it says otherwise, the flow then waits to be woken.
func (t *turn) decide(ctx context.Context) error {
	t.progress = flowProgress{stepTarget: t.flow.stepTarget, dueAt: whenWoken}
	w := t.unfinishedWrite()
	switch {
	case w == nil && t.isBehind:
		t.setState(FlowWaiting, "an earlier event of "+t.event.OrderKey+" is still going through its steps")
	case w == nil || t.retry != nil:
		return t.runSteps(ctx)
	case w.write.State == outbox.Cancelled:
		t.setState(FlowCancelled, fmt.Sprintf("write %d was cancelled, so no later step ran", w.writeID))
	case t.deservesNewPlan(w):
		return t.planAfresh(ctx, *w)
	case w.write.State.Dead():
		t.stopAt(w)
	default:
		t.setState(FlowRunning, "")
	}
	return nil
}

// stopAt leaves the flow at a dead letter, or has that cancelled if newer state replaces it.
func (t *turn) stopAt(w *stepWrite) {
	t.setState(FlowStopped, fmt.Sprintf("write %d needs a person", w.writeID))
	// A create that is in doubt stays, since the newer flow would otherwise make the record again.
	if t.isSuperseded && (w.write.State == outbox.Failed || w.write.Safety == provider.Repeatable) {
		t.cancelID = w.writeID
	}
}

func (t *turn) facts() flow.Facts {
	facts := flow.Facts{
		Now: time.Now(), Route: t.router.inbox.nameOf(t.flow.routeID), Resource: flow.Resource{Source: t.event.Target, ID: t.event.Resource},
		OrderKey: t.event.OrderKey, IsUpdate: t.flow.IsUpdate, IsForced: t.event.Forced, About: t.flow.about,
		Input: t.flow.input, Results: t.results, Done: map[flow.Place]flow.DoneWrite{},
	}
	if facts.Input == nil {
		facts.Input = t.event.Message.Body
	}
	for _, w := range t.writes {
		if !w.isReplaced && w.write.State == outbox.Done {
			facts.Done[w.Place] = flow.DoneWrite{ID: w.writeID, IsUnrendered: w.isUnrendered, FoundID: w.foundID}
		}
	}
	if t.retry != nil {
		facts.RetriedID = t.retry.writeID
	}
	return facts
}

var errRouteHasNoSteps = errors.New("the route has left the config, or has no steps now; put it back and retry, or cancel this to give up its remaining steps")

func (t *turn) runSteps(ctx context.Context) (err error) {
	facts := t.facts()
	if t.route == nil {
		t.action = flow.Action{Kind: flow.Fail, Reason: facts.Failure("", errRouteHasNoSteps)}
		t.followAction(facts)
		return nil
	}
	facts.Variables = t.route.Variables(t.flow.Context)
	reads := &lookups{ctx: ctx, router: t.router, sourceIsGone: t.event.SourceIsGone}
	if t.retry == nil || t.retry.isAutomatic {
		reads.onlyTarget, reads.tries = t.flow.stepTarget, new(t.flow.tries)
	}
	t.action, err = t.route.Flow.Run(facts, reads)

	later, mustWait := errors.AsType[*target.RetryLaterError](err)
	switch {
	case errors.Is(err, errSourceIsGone), t.action.Kind == flow.Write && t.action.Target == t.router.name && t.event.SourceIsGone:
		t.action.Kind = ""
		t.setState(FlowCancelled, errSourceIsGone.Error())
	case errors.Is(err, errOtherTarget):
		t.progress = flowProgress{state: FlowRunning, stepTarget: t.action.Target, dueAt: atOnce}
	case mustWait:
		t.progress.dueAt, t.progress.tries = time.Now().Add(later.Wait), *reads.tries
		t.setState(FlowRunning, fmt.Sprintf("the read of step %s will be tried again: %s", t.action.Step, later.Reason))
	case err != nil:
		return err
	default:
		t.followAction(facts)
	}
	return nil
}

// followAction sets the flow's progress by the action of its steps, and prepares any write.
func (t *turn) followAction(facts flow.Facts) {
	a := &t.action
	if a.Kind == flow.Write {
		var err error
		if t.draft, err = t.router.inbox.parts.Outbox.Prepare(t.submission()); err != nil {
			a.Kind, a.Reason, a.Results[len(a.Results)-1].Outcome = flow.Fail, facts.Failure(a.Step, err), flow.Failed
		}
	}
	t.progress.stepTarget = cmp.Or(a.Target, t.flow.stepTarget)
	switch {
	case a.Kind == flow.Write:
		t.setState(FlowRunning, "")
	case a.Kind == flow.Wait:
		t.progress.dueAt, t.progress.awaitedID = a.Until, a.AwaitedID
		t.setState(FlowWaiting, a.Reason)
	case a.Kind == flow.Finish:
		t.setState(FlowDone, "")
	case t.isSuperseded && t.retry == nil:
		a.Kind = ""
		t.setState(FlowCancelled, replacedByNewerState)
	default:
		t.setState(FlowStopped, a.Reason)
	}
}

// submission returns the action's write, or its dead letter.
func (t *turn) submission() outbox.Submission {
	a := t.action
	s := outbox.Submission{
		Target: a.Target, Request: a.Request, Key: t.writeKey(), OrderKey: t.event.OrderKey, Blocking: true,
		Origin: route.OriginOf(t.router.inbox.nameOf(t.flow.routeID)),
	}
	if a.Kind == flow.Fail {
		s.Request, s.Key = provider.Request{Subject: t.event.Resource}, outbox.OwnKey("flow", strconv.FormatInt(t.flow.id, 10), strconv.Itoa(len(t.writes)))
	}
	if a.Kind == flow.Write && a.IsShared || t.route == nil {
		s.OrderKey = outbox.Unordered
	}
	if s.Target == "" && t.route != nil {
		s.Target = t.route.To
	}
	s.Target = cmp.Or(s.Target, t.router.name)
	return s
}

// writeKey is derived from the flow's cause and the place, so that a restored database arrives at the same one. An item's key
// may be personal, and a write's key is never erased, so it is hashed. A target may replay its refusal under the key of a replaced write.
func (t *turn) writeKey() string {
	parts := append(slices.Clone(t.flow.cause), t.action.Step)
	if t.action.Item != "" {
		parts = append(parts, fmt.Sprintf("%.12x", sha256.Sum256([]byte(t.action.Item))))
	}
	if replaced := filter(t.writes, func(w stepWrite) bool { return w.isReplaced && !w.isUnrendered && w.Place == t.action.Place }); replaced != nil {
		parts = append(parts, strconv.Itoa(len(replaced)))
	}
	return outbox.OwnKey(parts...)
}
