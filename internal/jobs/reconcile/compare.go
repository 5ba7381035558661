package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/lib/loop"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	routingPoll = 200 * time.Millisecond
	// maxID bounds the ids in a listing, which go into indexes. A webhook's have the same limit.
	maxID = 255
)

// compare compares the shop's records with what was received and delivered, and queues the findings and repairs.
func (rc *reconciliation) compare(ctx context.Context, records []source.Record) error {
	routes, err := rc.Inbox.RoutesOf(rc.Target)
	if err != nil {
		return err
	}
	// These two are of the preceding order, for the refunds and fulfilments that are listed after it.
	var order inbox.Gap
	withheld := map[string]bool{}
	for _, record := range records {
		if err := checkIDs(record); err != nil {
			return err
		}
		if record.OrderKey != order.Resource {
			order, withheld = inbox.Gap{}, map[string]bool{}
		}
		// A change after the window's end belongs to the next window.
		isRecent := record.ChangedAt.After(rc.Settled) && !record.Deleted
		if isRecent && rc.Scheduled {
			continue
		}
		gap, err := rc.examine(ctx, record, order)
		if record.Kind == shopify.Order.Name() {
			order = gap
		}
		if err == nil {
			err = rc.closeGap(ctx, gap, isRecent, routes, withheld)
		}
		if err != nil {
			return fmt.Errorf("compare %s: %w", record.Resource, err)
		}
		rc.onCommit(func(tx *db.Tx) error { return rc.recordListed(tx, record) })
	}
	return nil
}

func checkIDs(record source.Record) error {
	if max(len(record.Resource), len(record.OrderKey), len(record.Customer)) > maxID {
		return fmt.Errorf("the shop listed %.80q with an id of over %d bytes, which is not one of Shopify's; check the target's url", record.Resource, maxID)
	}
	return nil
}

// closeGap reports what the routes leave out of a gap by design, and repairs the rest unless the destination has it.
func (rc *reconciliation) closeGap(ctx context.Context, gap inbox.Gap, isRecent bool, routes []*route.Route, withheld map[string]bool) error {
	if err := rc.reportTooOld(ctx, gap, routes); err != nil {
		return err
	}
	hadNeeds := len(gap.Needs) > 0
	if err := rc.withholdListed(ctx, &gap, routes, withheld); err != nil || hadNeeds && len(gap.Needs) == 0 {
		return err
	}
	return rc.repairGap(ctx, gap, isRecent)
}

// examine returns a record's gap. It first waits for the resource's stored events to be routed, since until then
// it is unknown what they leave out.
func (rc *reconciliation) examine(ctx context.Context, record source.Record, order inbox.Gap) (inbox.Gap, error) {
	for {
		gap, err := rc.Inbox.Examine(ctx, rc.Target, record, order, rc.Full)
		if !errors.Is(err, inbox.ErrBusy) {
			return gap, err
		}
		if rc.DryRun { // routing may not be running
			return inbox.Gap{}, nil
		}
		if !loop.Sleep(ctx, routingPoll) {
			return gap, ctx.Err()
		}
	}
}

// recordListed records that the run has seen a record. It counts the record once, however many pages it appears
// on.
func (rc *reconciliation) recordListed(tx *db.Tx, record source.Record) error {
	isNew, err := saveListed(tx, rc.runID, "", listedRecord{key: record.Resource})
	if err != nil || !isNew || record.Deleted {
		return err
	}
	rc.Compared++
	if rc.DryRun {
		return nil
	}
	return rc.Inbox.RecordExistence(tx, rc.Target, record.Identity)
}

// recheck is the stage that looks again at the findings which earlier runs left open. Their records may lie
// outside this run's window.
func (rc *reconciliation) recheck(ctx context.Context) error {
	open, err := db.Column[string](rc.DB.Read(ctx).Query(`
		SELECT DISTINCT f.line FROM findings f JOIN runs r ON r.id = f.run_id
		WHERE f.run_id >= $1 AND f.run_id < $2 AND r.kind = $3 AND r.name = $4 AND f.status = 'open' AND f.line > $5
		ORDER BY f.line LIMIT $6`, rc.state.lastRunID, rc.runID, RunKind, rc.name, rc.After, shopify.PageSize))
	if err != nil {
		return fmt.Errorf("read the open findings: %w", err)
	}
	if len(open) == 0 {
		rc.enter(stageList)
		return nil
	}
	rc.After = open[len(open)-1]
	records, err := rc.client.Lookup(ctx, rc.kind, rc.detail, open)
	if err != nil {
		return fmt.Errorf("look up the records of the open findings: %w", err)
	}
	return rc.compare(ctx, records)
}
