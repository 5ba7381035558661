package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
)

const needsFetch = "an Event's body cannot be made again; add fetch to the route"

// repairGap queues a gap's findings and the repairs that are possible. A recent gap is repaired but is not a
// finding, since its webhook may still be on the way.
func (rc *reconciliation) repairGap(ctx context.Context, gap inbox.Gap, isRecent bool) error {
	if len(gap.Needs) == 0 && (!gap.HasNoEvent || isRecent || gap.ChangedAt.Before(rc.state.firstRanAt.Truncate(time.Second))) {
		return nil
	}
	work, err := rc.planRepair(ctx, gap)
	if err != nil {
		return err
	}
	switch {
	case len(gap.Needs) > 0 && !slices.ContainsFunc(gap.Needs, func(need route.Need) bool { return !need.IsPrecaution }):
		// Nothing is known to have been missed, so there is no finding.
	case isRecent:
		rc.Early++
		work.lost = nil // the webhook may still come
	default:
		rc.addGapFindings(gap, work)
	}
	if rc.DryRun {
		return nil
	}
	rc.onCommit(func(tx *db.Tx) (err error) {
		if len(work.repairable) > 0 {
			work.eventID, err = rc.Inbox.Repair(tx, rc.runID, gap, work.repairable, work.body)
			if err != nil {
				return fmt.Errorf("store the repair of %s: %w", gap.Resource, err)
			}
		}
		if dealtWith := slices.Concat(work.repairable, work.lost); len(dealtWith) > 0 || len(gap.Needs) == 0 {
			return rc.Inbox.Acknowledge(tx, gap, dealtWith)
		}
		return nil
	})
	return nil
}

// repairPlan sorts a gap's needs by what can be done for them.
type repairPlan struct {
	repairable, lost []route.Need
	open             []Finding
	body             []byte
	eventID          int64 // set at the commit
}

func (rc *reconciliation) planRepair(ctx context.Context, gap inbox.Gap) (*repairPlan, error) {
	work := &repairPlan{}
	obstacle := ""
	if slices.ContainsFunc(gap.Needs, func(n route.Need) bool { return n.NeedsBody && !n.IsLost && !n.NeedsFetch }) && !rc.DryRun {
		read, err := rc.examiner.bodyOf(ctx, gap.Identity)
		if err != nil {
			return nil, err
		}
		work.body, obstacle = read.body, read.obstacle
	}
	for _, need := range gap.Needs {
		switch {
		case need.IsLost:
			work.lost = append(work.lost, need)
		case need.NeedsBody && need.NeedsFetch:
			work.open = append(work.open, Finding{Route: need.Route, Detail: needsFetch})
		case need.NeedsBody && obstacle != "":
			work.open = append(work.open, Finding{Route: need.Route, Detail: obstacle})
		default:
			work.repairable = append(work.repairable, need)
		}
	}
	return work, nil
}

func (rc *reconciliation) addGapFindings(gap inbox.Gap, work *repairPlan) {
	kind := NotDelivered
	switch {
	case gap.Deleted:
		kind = Deleted
	case gap.HasOlderEvents:
		kind = Behind
	case gap.HasNoEvent:
		kind = NeverHeard
	}
	for _, f := range work.open {
		f.Kind, f.Resource, f.orderKey, f.Status = kind, gap.Resource, gap.OrderKey, Open
		rc.addFinding(f, nil)
	}
	for _, need := range work.lost {
		rc.addFinding(Finding{Kind: kind, Resource: gap.Resource, Route: need.Route, Status: Reported,
			Detail: "a webhook of " + need.Topic + " was missed, and an every route cannot be repaired"}, nil)
	}
	if len(work.repairable) > 0 {
		f := Finding{Kind: kind, Resource: gap.Resource, Status: Repaired, Detail: "missed by"}
		for _, need := range work.repairable {
			f.Detail += " " + need.Route + " (" + need.Topic + ")"
		}
		rc.addFinding(f, &work.eventID)
	}
	if len(gap.Needs) == 0 {
		rc.addFinding(Finding{Kind: kind, Resource: gap.Resource, Status: Reported, Detail: "no route takes this change"}, nil)
	}
}
