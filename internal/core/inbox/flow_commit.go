package inbox

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/target"
)

// commitTurns stores a batch of turns: each one's results, its claims and its write, together. So no write is made
// before the results that it rests on are on disk. Each flow's row is stored first, so that it does not overwrite a wake-up from the later stages.
func (in *Inbox) commitTurns(tx *db.Tx, batch []*turn) error {
	var targets []string
	for _, t := range batch {
		targets = append(targets, t.router.targets...)
		for _, w := range t.writes {
			targets = append(targets, w.write.Target) // The route may have left this target since.
		}
	}
	if err := target.Lock(tx, targets...); err != nil {
		return err
	}
	if err := markOutdatedTurns(tx.Reader, batch); err != nil {
		return err
	}
	batch = filter(batch, func(t *turn) bool { return !t.isOutdated })
	for _, store := range []func(*db.Tx, []*turn) error{
		saveFlowProgress, in.storeRetries, saveResults, in.storeTurnWrites, letReplayedStepsPass, saveClaims, in.wakeFlowsAwaitingResults, in.endFlows,
	} {
		if err := store(tx, batch); err != nil {
			return err
		}
	}
	return nil
}

// markOutdatedTurns finds the turns whose flow has changed since it was loaded, or whose claims have. Those flows stay due.
func markOutdatedTurns(r db.Reader, batch []*turn) error {
	type flowVersion struct{ id, version int64 }
	versions, err := db.All(r.QueryEach(`SELECT id, version FROM flows WHERE id = $1`, db.RowsOf(batch, func(t *turn) []any { return []any{t.flow.id} })),
		func(v *flowVersion) []any { return []any{&v.id, &v.version} })
	if err != nil {
		return fmt.Errorf("read the versions of flows: %w", err)
	}
	isCurrent := map[flowVersion]bool{}
	for _, v := range versions {
		isCurrent[v] = true
	}
	var keys []flow.ClaimKey
	for _, t := range batch {
		keys = slices.AppendSeq(keys, maps.Keys(t.action.Claims.Seen))
	}
	holders, err := loadHolders(r, keys...)
	if err != nil {
		return err
	}
	changing := map[flow.ClaimKey]bool{} // by the turns before this one in the batch
	for _, t := range batch {
		version := flowVersion{t.flow.id, t.flow.version}
		t.isOutdated, t.newWriteID, t.doubtIsSettled = !isCurrent[version], 0, false
		for key, seen := range t.action.Claims.Seen {
			t.isOutdated = t.isOutdated || changing[key] || holders[key] != seen
		}
		if !t.isOutdated {
			isCurrent[version], changing[t.action.Claims.OfWrite] = false, true
			maps.Copy(changing, t.action.Claims.Taken)
		}
	}
	return nil
}

// storeTurnWrites stores each action's write or dead letter, unless a retry has reused the flow's old one for that.
func (in *Inbox) storeTurnWrites(tx *db.Tx, batch []*turn) (err error) {
	out := in.parts.Outbox
	writing := filter(batch, func(t *turn) bool { return t.action.Kind == flow.Write && t.newWriteID == 0 })
	drafts := make([]*outbox.Draft, len(writing))
	for i, t := range writing {
		drafts[i] = t.draft
	}
	ids, err := out.EnsureAll(tx, drafts)
	if err != nil {
		return err
	}
	for i, t := range writing {
		t.newWriteID = ids[i]
	}

	var links []stepWrite
	var firstRequests []firstRequest
	for _, t := range batch {
		a := t.action
		if t.cancelID != 0 {
			err = out.CancelDead(tx, t.cancelID, outbox.Decision{Actor: t.route.Origin(), Note: replacedByNewerState})
		} else if a.Kind == flow.Fail && t.newWriteID == 0 {
			t.newWriteID, err = out.StoreUnrendered(tx, t.submission(), a.Reason)
		}
		if err != nil {
			return err
		}
		if t.newWriteID != 0 {
			links = append(links, stepWrite{flowID: t.flow.id, writeID: t.newWriteID, Place: a.Place, claim: a.Claims.OfWrite.Digest, isUnrendered: a.Kind == flow.Fail})
		}
		if a.Kind == flow.Write && !t.resendsItsWrite() {
			firstRequests = append(firstRequests, firstRequest{event: &t.event.Event, route: t.route, createdAt: t.flow.createdAt, writeID: t.newWriteID})
		}
	}
	if err := saveStepWrites(tx, links...); err != nil {
		return err
	}
	for _, t := range filter(batch, func(t *turn) bool { return t.action.Kind == flow.Write && t.action.Doubt != "" && !t.doubtIsSettled }) {
		if err := out.MarkInDoubt(tx, t.newWriteID, t.facts().Failure("", errors.New(t.action.Doubt))); err != nil {
			return err
		}
	}
	if err := in.markWritesFromBeforeARestore(tx, firstRequests); err != nil {
		return err
	}
	return in.wakeIfWritesHaveEnded(tx, writing)
}

// wakeIfWritesHaveEnded wakes the flows whose new writes have ended already. That happens when a flow has the same cause as
// an earlier one, as a repeated repair has. It then has the same keys, and so is given the earlier flow's writes.
func (in *Inbox) wakeIfWritesHaveEnded(tx *db.Tx, writing []*turn) error {
	var writeIDs, flowIDs []int64
	for _, t := range writing {
		if t.route.Deliver != route.Once {
			writeIDs = append(writeIDs, t.newWriteID)
		}
	}
	writes, err := outbox.LoadAll(tx.Reader, writeIDs)
	if err != nil {
		return err
	}
	for _, t := range writing {
		if w := writes[t.newWriteID]; w != nil && w.State.Ended() {
			flowIDs = append(flowIDs, t.flow.id)
		}
	}
	return in.wakeFlows(tx, flowIDs)
}

// wakeFlowsAwaitingResults wakes the flows that wait to share the result of a write.
func (in *Inbox) wakeFlowsAwaitingResults(tx *db.Tx, batch []*turn) error {
	var writeIDs []int64
	for _, t := range batch {
		for _, result := range t.action.Results {
			if result.WriteID != 0 && result.IsFinal() {
				writeIDs = append(writeIDs, result.WriteID)
			}
		}
	}
	return in.wakeFlowsAwaiting(tx, writeIDs)
}

// endFlows does all that follows from the end of a flow: its resource has arrived, the next flow may run, and erasure is no longer put off.
func (in *Inbox) endFlows(tx *db.Tx, batch []*turn) error {
	ended := filter(batch, func(t *turn) bool { return t.progress.state.hasEnded() })
	if err := in.saveFlowArrivals(tx, filter(ended, func(t *turn) bool { return t.progress.state == FlowDone && (!t.flow.IsUpdate || t.route.Fulfil != "") })); err != nil {
		return err
	}
	queues, eventIDs := make([]flowQueue, len(ended)), make([]int64, len(ended))
	for i, t := range ended {
		queues[i], eventIDs[i] = t.flow.queue, t.event.ID
	}
	if err := in.wakeFirstFlows(tx, queues); err != nil {
		return err
	}
	if err := in.wakeReplayedFlows(tx, ended); err != nil {
		return err
	}
	toBeErased, err := db.Column[int64](tx.QueryEach(`SELECT id FROM events WHERE id = $1 AND erase`, db.Values(eventIDs)))
	if err != nil || len(toBeErased) == 0 {
		return err
	}
	return in.erase(tx, slices.Compact(slices.Sorted(slices.Values(toBeErased)))...)
}

func (in *Inbox) saveFlowArrivals(tx *db.Tx, done []*turn) error {
	keys := make([]stateKey, len(done))
	for i, t := range done {
		keys[i] = t.stateKey()
	}
	states, err := loadStates(tx.Reader, keys...)
	if err != nil {
		return err
	}
	arrivals := make([]arrival, len(done))
	for i, t := range done {
		state := states[t.stateKey()]
		if state.ClaimedBy == 0 {
			state.ClaimedBy = t.event.ID
		}
		// A route that has find and no steps has one write, which reconciliation may compare with the destination.
		if t.route.Find != nil && len(t.writes) > 0 && state.ClaimedBy == t.event.ID {
			state.WriteID = t.writes[len(t.writes)-1].writeID
		}
		state.Arrive(t.action.Remembered)
		arrivals[i] = arrival{route: t.route, resource: t.event.Resource, state: state}
	}
	return in.saveArrivals(tx, arrivals...)
}
