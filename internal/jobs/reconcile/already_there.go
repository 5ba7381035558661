package reconcile

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
)

// standInParent is the value of $parent for a parent that has not arrived.
var standInParent = json.RawMessage(`"PARENT"`)

// withholdListed takes out of a gap each need whose repair might make a second copy, because the destination has the record or
// cannot be asked. It takes out the needs of the follow-ups too, which may have been keyed in with it.
// withheld is the set of routes that are held back for the gap's order. This function adds to it.
func (rc *reconciliation) withholdListed(ctx context.Context, gap *inbox.Gap, routes []*route.Route, withheld map[string]bool) error {
	var kept []route.Need
	for _, need := range gap.Needs {
		i := slices.IndexFunc(routes, func(r *route.Route) bool { return r.Name == need.Route })
		if i < 0 {
			return fmt.Errorf("route %s has left the config", need.Route)
		}
		r := routes[i]
		if withheld[r.After] {
			withheld[r.Name] = true
			continue
		}
		if !mustLookFirst(r, *gap, routes) || need.NeedsBody && need.NeedsFetch {
			kept = append(kept, need)
			continue
		}
		s, err := rc.lookBeforeRepair(ctx, r, *gap, need)
		if err != nil {
			return err
		}
		// A find that has failed now may succeed once the repair is routed, and that would set the follow-ups off.
		if s.problem != "" && r.Flow != nil && mayHaveKeyedFollowUps(r, *gap, routes) {
			s = sighting{presence: unreadable, detail: s.problem}
		}
		if s.presence == unseen || s.presence == absent {
			kept = append(kept, need)
			continue
		}
		withheld[r.Name] = true
		f := Finding{Kind: AlreadyThere, Resource: gap.Resource, Route: r.Name, Status: Open, orderKey: gap.OrderKey, Detail: "it is not sent, as " + s.detail}
		switch s.presence {
		case present:
			f.Detail += fmt.Sprintf("; `waybill backfill %s --only %s` adopts it", r.Name, gap.OrderKey)
		case unreadable:
			f.Kind, f.Detail = NotDelivered, "it is not sent until a run can see whether the destination has it: "+s.detail
		}
		rc.addFinding(f, nil)
	}
	gap.Needs = kept
	return nil
}

// mustLookFirst reports whether a run must look at a route's destination before it repairs a gap. A route with compare
// always needs that. A route with only find looks for itself, but its follow-ups would then be sent, so it needs the
// look if they may have been keyed in too.
func mustLookFirst(r *route.Route, gap inbox.Gap, routes []*route.Route) bool {
	if r.Deliver != route.Once || gap.Deleted || !CanLook(r) {
		return false
	}
	return r.Compare.Path != "" || mayHaveKeyedFollowUps(r, gap, routes)
}

// mayHaveKeyedFollowUps reports whether a route has follow-ups, and a record is from before the route first ran.
func mayHaveKeyedFollowUps(r *route.Route, gap inbox.Gap, routes []*route.Route) bool {
	hasFollowUps := slices.ContainsFunc(routes, func(other *route.Route) bool { return other.After == r.Name })
	isOlderThanRoute := r.FirstRanAt.IsZero() || gap.CreatedAt.Before(r.FirstRanAt.Truncate(time.Second))
	return hasFollowUps && isOlderThanRoute
}

// lookBeforeRepair looks for a resource that a route is about to be given.
func (rc *reconciliation) lookBeforeRepair(ctx context.Context, r *route.Route, gap inbox.Gap, need route.Need) (s sighting, err error) {
	reader := rc.DB.Read(ctx)
	standing, err := inbox.StandingOf(reader, r, gap.Resource)
	if err != nil || standing.ChosenEvent != 0 {
		return s, err
	}
	// After a restore the listed record may be the route's own. Its write is then marked as possibly sent, which settles it.
	if mayBeOwn, err := rc.Inbox.MayHaveForgotten(ctx, r, gap.Record); err != nil || mayBeOwn {
		return s, err
	}
	trial, err := rc.examiner.try(ctx, r, gap.Record, need.Topic)
	if err != nil || !trial.Passes {
		return s, err
	}
	parent := standInParent
	if trial.Parent != "" {
		standing, err := inbox.StandingOf(reader, r.ParentRoute, trial.Parent)
		if err != nil {
			return s, err
		}
		if standing.Remembered != "" {
			parent = json.RawMessage(standing.Remembered)
		}
	}
	return rc.examiner.lookFor(ctx, r, gap.Resource, trial, parent)
}
