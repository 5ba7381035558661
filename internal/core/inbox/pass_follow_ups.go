package inbox

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// A dead letter holds up the later work of its order key. A follow-up is often a dead letter because its parent's record is
// wrong or missing, so the replay or the correction that mends that record goes ahead of it.

// followUpsOf returns the routes that wait for a route, directly or through others.
func (rt *router) followUpsOf(parent *route.Route) []*route.Route {
	return slicesx.Filter(rt.routes, func(r *route.Route) bool {
		for r = r.ParentRoute; r != nil && r.ID != parent.ID; {
			r = r.ParentRoute
		}
		return r != nil
	})
}

// passFollowUps lets a route's writes under one order key go ahead of its follow-ups' dead letters.
func (rt *router) passFollowUps(tx *db.Tx, parent *route.Route, destination, orderKey string) error {
	var origins []string
	for _, r := range rt.followUpsOf(parent) {
		origins = append(origins, r.Origin())
	}
	if len(origins) == 0 {
		return nil
	}
	return rt.inbox.parts.Outbox.PassDeadLetter(tx, destination, orderKey, parent.Origin(), origins)
}

// letReplaysPass calls passFollowUps for each of some changes that has made the write of a replay.
func letReplaysPass(tx *db.Tx, changes []*change) error {
	for _, c := range slicesx.Filter(changes, func(c *change) bool { return c.draft != nil && c.facts.Event.Via == route.Replay }) {
		if err := c.routing.router.passFollowUps(tx, c.route, c.route.To, c.facts.Event.OrderKey); err != nil {
			return err
		}
	}
	return nil
}

// letReplayedStepsPass is letReplaysPass for the rounds of flows.
func letReplayedStepsPass(tx *db.Tx, rounds []*flowRound) error {
	for _, round := range slicesx.Filter(rounds, func(round *flowRound) bool { return round.action.Kind == flow.Write && round.event.Via == route.Replay }) {
		if err := round.router.passFollowUps(tx, round.route, round.action.Target, round.event.OrderKey); err != nil {
			return err
		}
	}
	return nil
}

// letWaitingReplaysPass calls passFollowUps for the replays and corrections that are queued behind a write, if that has just become a dead letter.
func (in *Inbox) letWaitingReplaysPass(tx *db.Tx, ended *outbox.Write) error {
	if !ended.State.Dead() {
		return nil
	}
	behind, err := outbox.WritesBehind(tx.Reader, ended.ID)
	if err != nil {
		return err
	}
	makers, err := makersOfWrites(tx.Reader, behind...)
	if err != nil {
		return err
	}
	for _, id := range behind {
		parent := in.byID.Get(makers[id].Route)
		if parent == nil {
			continue
		}
		var orderKey string
		err := tx.Query(`SELECT order_key FROM events WHERE id = $1 AND (source = 'replay' OR EXISTS (SELECT 1 FROM corrections WHERE write_id = $2))`,
			makers[id].eventID, id).Scan(&orderKey)
		if err := db.Optional(err); err != nil {
			return fmt.Errorf("read the event of write %d: %w", id, err)
		}
		if rt := in.routers.Get(parent.From); orderKey != "" && rt != nil {
			if err := rt.passFollowUps(tx, parent, ended.Target, orderKey); err != nil {
				return err
			}
		}
	}
	return nil
}

// passesEarlierFlows reports whether a round is that of a replay, and all the open flows ahead of it are its route's follow-ups.
// It does not wait for those, since one that is running now may stop later. Their writes still go one at a time.
func (round *flowRound) passesEarlierFlows(r db.Reader) (bool, error) {
	if round.route == nil || round.event.Via != route.Replay {
		return false, nil
	}
	q := round.flow.queue
	ahead, err := db.Column[string](r.Query(`SELECT route FROM flows WHERE order_key = $1 AND target = $2 AND destination = $3 AND ended_at = 0 AND id < $4`,
		q.orderKey, q.source, q.destination, round.flow.id))
	if err != nil {
		return false, fmt.Errorf("find the flows ahead of a replay: %w", err)
	}
	for _, followUp := range round.router.followUpsOf(round.route) {
		ahead = slices.DeleteFunc(ahead, func(id string) bool { return id == followUp.ID })
	}
	return len(ahead) == 0, nil
}

// wakeReplayedFlows wakes the replays in the queues of some flows that have ended, as they need not be first to go on.
func (in *Inbox) wakeReplayedFlows(tx *db.Tx, ended []*flowRound) error {
	ids, err := db.Column[int64](tx.QueryEach(`
		SELECT f.id FROM flows f JOIN events e ON e.id = f.event_id
		WHERE f.order_key = $1 AND f.target = $2 AND f.destination = $3 AND f.ended_at = 0 AND e.source = 'replay'`,
		db.RowsOf(slicesx.Filter(ended, func(round *flowRound) bool {
			return round.route != nil && len(round.router.followUpsOf(round.route)) > 0
		}),
			func(round *flowRound) []any {
				return []any{round.flow.queue.orderKey, round.flow.queue.source, round.flow.queue.destination}
			})))
	if err != nil {
		return fmt.Errorf("find the replays that wait for flows: %w", err)
	}
	return in.wakeFlows(tx, ids)
}
