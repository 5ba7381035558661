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
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// commitRounds stores a batch of rounds: each one's results, its reservations and its write, together. So no write
// is made before the results that it rests on are on disk.
//
// Each flow's row is stored first, so that it does not overwrite a wake-up from the later stages.
func (in *Inbox) commitRounds(tx *db.Tx, batch []*flowRound) error {
	var targets []string
	for _, round := range batch {
		targets = append(targets, round.router.targets...)
		for _, w := range round.writes {
			targets = append(targets, w.write.Target) // The route may have left this target since.
		}
	}
	if err := target.Lock(tx, targets...); err != nil {
		return err
	}
	if err := markOutdatedRounds(tx.Reader, batch); err != nil {
		return err
	}
	batch = slicesx.Filter(batch, func(round *flowRound) bool { return !round.isOutdated })
	for _, store := range []func(*db.Tx, []*flowRound) error{
		saveFlowProgress, in.storeRetries, saveResults, in.storeRoundWrites, letReplayedStepsPass, takeReservations, in.wakeFlowsAwaitingResults, in.endFlows,
	} {
		if err := store(tx, batch); err != nil {
			return err
		}
	}
	return nil
}

// markOutdatedRounds finds the rounds whose flow has changed since it was loaded, or whose reservations have. Those flows stay due.
func markOutdatedRounds(r db.Reader, batch []*flowRound) error {
	type flowVersion struct{ id, version int64 }
	versions, err := db.All(r.QueryEach(`SELECT id, version FROM flows WHERE id = $1`, db.RowsOf(batch, func(round *flowRound) []any { return []any{round.flow.id} })),
		func(v *flowVersion) []any { return []any{&v.id, &v.version} })
	if err != nil {
		return fmt.Errorf("read the versions of flows: %w", err)
	}
	isCurrent := map[flowVersion]bool{}
	for _, v := range versions {
		isCurrent[v] = true
	}
	var keys []flow.ReservationKey
	for _, round := range batch {
		keys = slices.AppendSeq(keys, maps.Keys(round.action.Reservations.Seen))
	}
	holders, err := loadHolders(r, keys...)
	if err != nil {
		return err
	}
	changing := map[flow.ReservationKey]bool{} // by the rounds before this one in the batch
	for _, round := range batch {
		version := flowVersion{round.flow.id, round.flow.version}
		round.isOutdated, round.newWriteID, round.doubtIsSettled = !isCurrent[version], 0, false
		for key, seen := range round.action.Reservations.Seen {
			round.isOutdated = round.isOutdated || changing[key] || holders[key] != seen
		}
		if !round.isOutdated {
			isCurrent[version], changing[round.action.Reservations.OfWrite] = false, true
			maps.Copy(changing, round.action.Reservations.Taken)
		}
	}
	return nil
}

// storeRoundWrites stores each action's write or dead letter, unless a retry has reused the flow's old one for that.
func (in *Inbox) storeRoundWrites(tx *db.Tx, batch []*flowRound) (err error) {
	out := in.parts.Outbox
	writing := slicesx.Filter(batch, func(round *flowRound) bool { return round.action.Kind == flow.Write && round.newWriteID == 0 })
	drafts := make([]*outbox.Draft, len(writing))
	for i, round := range writing {
		drafts[i] = round.draft
	}
	ids, err := out.EnsureAll(tx, drafts)
	if err != nil {
		return err
	}
	for i, round := range writing {
		round.newWriteID = ids[i]
	}

	var links []stepWrite
	var firstRequests []firstRequest
	for _, round := range batch {
		a := round.action
		if round.cancelID != 0 {
			err = out.CancelDead(tx, round.cancelID, outbox.Attribution{Actor: round.route.Origin(), Note: replacedByNewerState})
		} else if a.Kind == flow.Fail && round.newWriteID == 0 {
			round.newWriteID, err = out.StoreUnrendered(tx, round.submission(), a.Reason)
		}
		if err != nil {
			return err
		}
		if round.newWriteID != 0 {
			links = append(links, stepWrite{flowID: round.flow.id, writeID: round.newWriteID, Place: a.Place, reservation: a.Reservations.OfWrite.Digest, isUnrendered: a.Kind == flow.Fail})
		}
		if a.Kind == flow.Write && !round.resendsItsWrite() {
			firstRequests = append(firstRequests, firstRequest{event: &round.event.Event, route: round.route, createdAt: round.flow.createdAt, writeID: round.newWriteID})
		}
	}
	if err := saveStepWrites(tx, links...); err != nil {
		return err
	}
	for _, round := range slicesx.Filter(batch, func(round *flowRound) bool {
		return round.action.Kind == flow.Write && round.action.Doubt != "" && !round.doubtIsSettled
	}) {
		if err := out.MarkInDoubt(tx, round.newWriteID, round.facts().Failure("", errors.New(round.action.Doubt))); err != nil {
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
func (in *Inbox) wakeIfWritesHaveEnded(tx *db.Tx, writing []*flowRound) error {
	var writeIDs, flowIDs []int64
	for _, round := range writing {
		if round.route.Deliver != route.Once {
			writeIDs = append(writeIDs, round.newWriteID)
		}
	}
	writes, err := outbox.LoadAll(tx.Reader, writeIDs)
	if err != nil {
		return err
	}
	for _, round := range writing {
		if w := writes[round.newWriteID]; w != nil && w.State.Ended() {
			flowIDs = append(flowIDs, round.flow.id)
		}
	}
	return in.wakeFlows(tx, flowIDs)
}

// wakeFlowsAwaitingResults wakes the flows that wait to share the result of a write.
func (in *Inbox) wakeFlowsAwaitingResults(tx *db.Tx, batch []*flowRound) error {
	var writeIDs []int64
	for _, round := range batch {
		for _, result := range round.action.Results {
			if result.WriteID != 0 && result.IsFinal() {
				writeIDs = append(writeIDs, result.WriteID)
			}
		}
	}
	return in.wakeFlowsAwaiting(tx, writeIDs)
}

// endFlows does all that follows from the end of a flow: its resource has arrived, the next flow may run, and erasure is no longer put off.
func (in *Inbox) endFlows(tx *db.Tx, batch []*flowRound) error {
	ended := slicesx.Filter(batch, func(round *flowRound) bool { return round.progress.state.hasEnded() })
	if err := in.saveFlowArrivals(tx, slicesx.Filter(ended, func(round *flowRound) bool {
		return round.progress.state == FlowDone && (!round.flow.IsUpdate || round.route.Fulfil != "")
	})); err != nil {
		return err
	}
	queues, eventIDs := make([]flowQueue, len(ended)), make([]int64, len(ended))
	for i, round := range ended {
		queues[i], eventIDs[i] = round.flow.queue, round.event.ID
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

func (in *Inbox) saveFlowArrivals(tx *db.Tx, done []*flowRound) error {
	keys := make([]stateKey, len(done))
	for i, round := range done {
		keys[i] = round.stateKey()
	}
	states, err := loadStates(tx.Reader, keys...)
	if err != nil {
		return err
	}
	arrivals := make([]arrival, len(done))
	for i, round := range done {
		state := states[round.stateKey()]
		if state.ChosenEvent == 0 {
			state.ChosenEvent = round.event.ID
		}
		// A route that has find and no steps has one write, which reconciliation may compare with the destination.
		if round.route.Find != nil && len(round.writes) > 0 && state.ChosenEvent == round.event.ID {
			state.WriteID = round.writes[len(round.writes)-1].writeID
		}
		state.Arrive(round.action.Remembered)
		arrivals[i] = arrival{route: round.route, resource: round.event.Resource, state: state}
	}
	return in.saveArrivals(tx, arrivals...)
}
