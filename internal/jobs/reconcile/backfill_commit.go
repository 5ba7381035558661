package reconcile

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/jobs/run"
)

// family is one of the shop's records and those that belong to it, with the choices for them. It is carried out in one
// transaction, so that no follow-up is set off by its parent's adoption before it has been adopted itself.
type family struct {
	resource, name string
	items          []*item
}

// commitFamilies returns the commit of an iteration: it stores the families' rows and, unless this is a plan, carries out their choices.
// lastEvent is the id of the newest event from before the families were read from the shop.
func (b *backfill) commitFamilies(families []family, lastEvent int64) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		if err := b.Inbox.Lock(tx, b.job.Target); err != nil {
			return err
		}
		var rows []run.Row
		for _, f := range families {
			isCurrent, err := b.carryOut(tx, f, lastEvent)
			if err != nil {
				return fmt.Errorf("backfill %s: %w", f.name, err)
			}
			if !isCurrent {
				b.Queue = append(b.Queue, f.resource)
				continue
			}
			rows = append(rows, b.count(f)...)
		}
		return run.SaveRows(tx, b.runID, rows)
	}
}

// carryOut does what was chosen for a family. It does nothing and returns false if a webhook or a person has changed where a route stands with it.
func (b *backfill) carryOut(tx *db.Tx, f family, lastEvent int64) (isCurrent bool, err error) {
	if !b.Applies {
		return true, nil
	}
	// An order may have been paid since it was read. Its route has then skipped that as too old, and would wait for it for ever.
	if slices.ContainsFunc(f.items, (*item).isNewlyAwaited) {
		if hasNews, err := inbox.HasEventAfter(tx.Reader, b.job.Target, f.resource, lastEvent); err != nil || hasNews {
			return false, err
		}
	}
	for _, it := range f.items {
		now, err := inbox.StandingOf(tx.Reader, it.route, it.record.Resource)
		if err != nil || !now.Agrees(it.standing.State) || now.AwaitsParent != it.standing.AwaitsParent {
			return false, err
		}
	}
	var sent []*item
	for _, it := range f.items {
		switch {
		case it.choice == toAdopt:
			err = b.Inbox.AdoptFound(tx, it.route, it.record.Resource, it.sighting.remembered, it.sighting.reservations)
		case it.choice == toSend && !it.standing.AwaitsParent: // One that awaits its parent has its event already.
			sent = append(sent, it)
			err = inbox.Admit(tx, it.route, it.record, false)
		case it.choice == toAwait && it.route.Deliver == route.Once:
			err = inbox.Admit(tx, it.route, it.record, it.topic != "")
		}
		if err != nil {
			return false, err
		}
	}
	return true, b.storeEvents(tx, sent)
}

// storeEvents stores one event for each resource of some items, as a repair for those items' routes.
func (b *backfill) storeEvents(tx *db.Tx, items []*item) error {
	for len(items) > 0 {
		record := items[0].record
		var needs []route.Need
		var others []*item
		for _, it := range items {
			if it.record.Resource == record.Resource {
				needs = append(needs, route.Need{Route: it.route.Name, Topic: it.topic})
			} else {
				others = append(others, it)
			}
		}
		gap := inbox.Gap{Record: record, Target: b.job.Target}
		if _, err := b.Inbox.Repair(tx, b.runID, gap, needs, b.bodies[record.Resource].body); err != nil {
			return fmt.Errorf("store the event of %s: %w", record.Resource, err)
		}
		if err := b.Inbox.Acknowledge(tx, gap, nil); err != nil {
			return err
		}
		items = others
	}
	return nil
}

// count adds a family's items to the run's counts, and returns their rows.
func (b *backfill) count(f family) (rows []run.Row) {
	for _, it := range f.items {
		b.AwaitsAny = b.AwaitsAny || it.isNewlyAwaited()
		if it.topic == "" && it.route.ParentRoute != nil && (it.choice == toAwait || it.choice == toIgnore) {
			continue // An order that has not been cancelled needs no row of a follow-up to say so.
		}
		counts := &b.Counts[slices.IndexFunc(b.Counts, func(c api.BackfilledRoute) bool { return c.Route == it.route.Name })]
		b.After++
		row := run.Row{Number: b.After, Name: f.name, Subject: it.record.Resource, Reason: it.describe()}
		switch it.choice {
		case toSend:
			row.Result = run.Created
			counts.Sent++
		case toAdopt:
			row.Result = run.Adopted
			counts.Adopted++
		case isKnown:
			row.Result = run.Unchanged
			counts.Known++
		case toAwait, toIgnore:
			row.Result = run.Skipped
			counts.Skipped++
		case toLeave:
			row.Result = run.Refused
			counts.Left++
		}
		row.Pending = !b.Applies && (it.choice == toSend || it.choice == toAdopt)
		rows = append(rows, row)
	}
	return rows
}

// isNewlyAwaited reports whether the backfill is to change a route so that it takes the item once that falls due.
func (it *item) isNewlyAwaited() bool {
	return it.choice == toAwait && it.route.Deliver == route.Once && !it.standing.IsBackfilled
}

// describe returns the reason of an item's row, which starts with its route.
func (it *item) describe() string {
	switch {
	case it.choice == toAdopt && it.sighting.remembered != nil:
		return fmt.Sprintf("%s: %s, as %.255s", it.route.Name, it.reason, it.sighting.remembered)
	case it.choice == isKnown && !it.standing.Arrived && it.standing.ChosenEvent > 0:
		return fmt.Sprintf("%s: it has not arrived yet; see `waybill events show %d`", it.route.Name, it.standing.ChosenEvent)
	case it.reason == "":
		return it.route.Name
	}
	return it.route.Name + ": " + it.reason
}
