package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// familiesAtOnce keeps an iteration short, as each order may cost several reads of two targets that limit their rates.
const familiesAtOnce = 25

// The stages of a backfill, after its first. A held run is in stageApproved, which begins the second pass.
const (
	stageExamine  = "examining"
	stageApproved = "approved"
)

// backfillCheckpoint is where a backfill has got to. Position.After is the number of its last row.
type backfillCheckpoint struct {
	run.Position
	Applies  bool              `json:"applies,omitempty"` // false in the pass that only plans
	Listings []shopify.Listing `json:"listings,omitempty"`
	Queue    []string          `json:"queue,omitempty"` // the resources that have been listed, and not yet examined
	Copies   listCopies        `json:"copies,omitzero"`

	Counts     []api.BackfilledRoute `json:"counts,omitempty"`
	Incomplete bool                  `json:"incomplete,omitempty"`
	// AwaitsAny means that the pass has something for a route to take later. That is a change, even if nothing is sent now.
	AwaitsAny bool `json:"awaits_any,omitempty"`
}

// backfill holds a backfill's decoded input and checkpoint for the length of one iteration.
type backfill struct {
	*examiner
	backfillInput
	*backfillCheckpoint
	routes  []*route.Route
	leftOut []string
	// emptyCounts names the routes as the config has them now, and how each is checked.
	emptyCounts []api.BackfilledRoute
}

func (r *Reconciler) advanceBackfill(ctx context.Context, current *run.Run) (progress run.Progress, err error) {
	scope, err := r.scopeOf(current.Name)
	if err != nil {
		return progress, err
	}
	b := &backfill{backfillCheckpoint: &backfillCheckpoint{}, routes: scope.routes, leftOut: scope.leftOut, emptyCounts: scope.emptyCounts()}
	if err := current.Decode(&b.backfillInput, b.backfillCheckpoint); err != nil {
		return progress, err
	}
	isAlike := func(a, b api.BackfilledRoute) bool { return a.Route == b.Route && a.CheckedBy == b.CheckedBy }
	if b.Stage != run.FirstStage && !slices.EqualFunc(b.Counts, b.emptyCounts, isAlike) {
		return progress, errors.New("the routes, or how they check their destination, have changed since this backfill began; start a new one")
	}
	b.examiner = r.newExaminer(scope.job, current.ID, &b.Copies)
	stages := run.Stages{run.FirstStage: b.beginPass, stageApproved: b.beginPass, stageExamine: b.examineSome}
	return advanceWithCopies(ctx, current, b.examiner, stages, b.Stage, b.backfillCheckpoint)
}

// beginPass starts from the beginning of the period, with no rows and no copy of any list.
func (b *backfill) beginPass(ctx context.Context) (progress run.Progress, err error) {
	applies := !b.DryRun && (b.Yes || b.Stage == stageApproved)
	*b.backfillCheckpoint = backfillCheckpoint{Applies: applies, Counts: b.emptyCounts, Queue: b.Resources, Copies: listCopies{Begun: b.Copies.Begun}}
	b.Enter(stageExamine)
	if err := b.Runner.ClearRows(ctx, b.runID); err != nil {
		return progress, fmt.Errorf("remove the plan's rows: %w", err)
	}
	if err := b.noteLimits(ctx); err != nil || len(b.Resources) > 0 {
		return progress, err
	}
	// What was made since a time has also changed since then. In order of id, a record that changes meanwhile keeps its place.
	b.Listings, err = b.job.client.Listings(ctx, b.job.kind, b.Since, time.Time{})
	if err != nil {
		return progress, fmt.Errorf("plan the listing of the shop: %w", err)
	}
	for i := range b.Listings {
		b.Listings[i].ByID = true
	}
	return progress, nil
}

// noteLimits notes what the backfill cannot see.
func (b *backfill) noteLimits(ctx context.Context) error {
	for i, r := range b.routes {
		if b.Counts[i].CheckedBy != checkedByNothing || r.Deliver == route.Latest {
			continue
		}
		note := fmt.Sprintf("Route %s has no find or compare, so Waybill cannot see what %s already has. ", r.Name, r.To)
		switch {
		case r.ParentRoute == nil:
			note += fmt.Sprintf("Anything that is there would be doubled, unless it is first recorded with `waybill routes adopt %s`.", r.Name)
		case b.Unseen == "":
			note += "It sends the follow-ups of what Waybill sends, and leaves those of what was there before."
		default:
			note += fmt.Sprintf("As asked, it is to %s the follow-ups of what was there before.", b.Unseen)
		}
		b.Notes = append(b.Notes, note)
	}
	b.Notes = append(b.Notes, b.leftOut...)

	if !isHiddenWhenOld(b.job.kind) || len(b.Resources) > 0 || time.Since(b.Since) <= shopify.OrderWindow {
		return nil
	}
	seesAll, err := b.job.client.SeesAllOrders(ctx)
	if err != nil {
		return fmt.Errorf("read the app's scopes: %w", err)
	}
	if !seesAll {
		b.Incomplete = true
		b.Notes = append(b.Notes, fmt.Sprintf("The shop hides orders from before %s, which is 60 days ago, so this covers only a part of the period. "+
			"Grant the app read_all_orders, and run it again.", time.Now().Add(-shopify.OrderWindow).UTC().Format(time.DateOnly)))
	}
	return nil
}

// examineSome is the stage that goes through the period. An iteration lists a page, or deals with a few of the records that were listed.
func (b *backfill) examineSome(ctx context.Context) (progress run.Progress, err error) {
	switch {
	case len(b.Queue) == 0 && len(b.Listings) == 0:
		return b.endPass(ctx)
	case len(b.Queue) == 0:
		return progress, b.listPage(ctx)
	}
	resources := b.Queue[:min(len(b.Queue), familiesAtOnce)]
	b.Queue = b.Queue[len(resources):]
	lastEvent, err := inbox.LastEventID(b.DB.Read(ctx))
	if err != nil {
		return progress, err
	}
	records, err := b.job.client.Lookup(ctx, b.job.kind, b.job.detail, resources)
	if err != nil {
		return progress, fmt.Errorf("look up the listed records: %w", err)
	}
	var names map[string]string
	if b.job.kind == shopify.Order {
		names, err = b.job.client.Shown(ctx, resources)
		if err != nil {
			return progress, fmt.Errorf("read the orders' names: %w", err)
		}
	}
	var families []family
	for _, resource := range resources {
		items, err := b.examineFamily(ctx, slices.DeleteFunc(slices.Clone(records), func(r source.Record) bool { return r.OrderKey != resource }))
		if err != nil {
			return progress, fmt.Errorf("examine %s: %w", resource, err)
		}
		families = append(families, family{resource: resource, name: cmp.Or(names[resource], resource), items: items})
	}
	progress.Commit = b.commitFamilies(families, lastEvent)
	return progress, nil
}

func (b *backfill) listPage(ctx context.Context) error {
	records, rest, err := b.job.client.List(ctx, b.Listings[0], shopify.Detail{})
	if err != nil {
		return fmt.Errorf("list the shop's records: %w", err)
	}
	b.Listings = append(rest, b.Listings[1:]...)
	// An old order may have a refund that is in the period, so only a route of the listed kind can go by the listed times.
	goesByListed := b.routes[0].Kind().Name() == b.job.kind.Name()
	for _, record := range records {
		if err := checkIDs(record); err != nil {
			return err
		}
		if !goesByListed || b.isInPeriod(record) {
			b.Queue = append(b.Queue, record.Resource)
		}
	}
	return nil
}

// isInPeriod reports whether a record was made since the backfill's time. One that has no such time counts.
func (b *backfill) isInPeriod(record source.Record) bool {
	return record.CreatedAt.IsZero() || !record.CreatedAt.Before(b.Since.Truncate(time.Second))
}

// endPass finishes the run, or holds it if it has a plan that would change something.
func (b *backfill) endPass(ctx context.Context) (progress run.Progress, err error) {
	for _, r := range b.routes {
		if keyless := b.Copies.ByRoute[r.Name].Keyless; keyless > 0 {
			b.Notes = append(b.Notes, fmt.Sprintf("The list of route %s has %s with no %s. Waybill cannot match such a record, and would double it.",
				r.Name, english.Count(keyless, "record"), r.Compare.ID))
		}
	}
	for _, counts := range b.Counts {
		b.Planned += counts.Sent + counts.Adopted
	}
	progress.Finished = b.Applies || b.DryRun || b.Planned == 0 && !b.AwaitsAny
	if !progress.Finished {
		b.Stage, progress.Hold = stageApproved, "the plan needs consent"
	}
	// If this iteration is made again, it needs no copy, as there is nothing left to examine.
	return progress, b.removeSightings(ctx, b.runID)
}
