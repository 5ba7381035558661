package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/health"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// maxOfOneType is how many items of one type the overview shows unasked, so that one type cannot bury the others.
	maxOfOneType = 3
	// maxTargetsOfOneType is how many targets have their first item of a type shown, even past maxOfOneType.
	maxTargetsOfOneType = 10
	// maxNamed is how many orders or shops an item links to.
	maxNamed = 5
	// maxExamined is the most dead letters that are opened to see whether each is an order.
	maxExamined = 20
)

// attention is the list that opens the overview.
type attention struct {
	Items  []attentionItem
	Hidden int
}

// attentionItem is one thing that needs a person, in words, with the next step.
type attentionItem struct {
	Tone, Headline string
	Reason         string // as the target or the run gave it
	Next           string
	Action         namedLink
	Examples       []namedLink // some of the orders or shops that it affects
	HasMore        bool        // it affects more than Examples lists
}

type namedLink struct{ Label, Link string }

func (d *Dashboard) loadAttention(v *pageRequest) (a attention, err error) {
	concerns, err := d.Monitor.Concerns(v.Context())
	if err != nil {
		return a, err
	}
	if v.FormValue("attention") != "all" {
		shown := chooseShown(concerns)
		concerns, a.Hidden = shown, len(concerns)-len(shown)
	}
	for _, c := range concerns {
		item := describeConcern(c)
		if c.Type == health.DeadLetters {
			// The write may have been removed since the concerns were found. The general words then stand.
			if err := d.describeDeadLetters(v.Context(), c, &item); err != nil && !errors.Is(err, usererr.ErrNotFound) {
				return a, err
			}
		}
		a.Items = append(a.Items, item)
	}
	return a, nil
}

// chooseShown returns the concerns that the overview shows unasked. Within a type, each target's first concern comes
// before any target's second, so that one target cannot bury another.
func chooseShown(concerns []health.Concern) []health.Concern {
	var shown, repeats []health.Concern
	targets, counts := map[health.ConcernType][]string{}, map[health.ConcernType]int{}
	for _, c := range concerns {
		switch {
		case slices.Contains(targets[c.Type], firstTarget(c)):
			repeats = append(repeats, c)
		case counts[c.Type] < maxTargetsOfOneType:
			shown, targets[c.Type] = append(shown, c), append(targets[c.Type], firstTarget(c))
			counts[c.Type]++
		}
	}
	for _, c := range repeats {
		if counts[c.Type] < maxOfOneType {
			shown = append(shown, c)
			counts[c.Type]++
		}
	}
	slices.SortStableFunc(shown, func(a, b health.Concern) int { return int(a.Type - b.Type) })
	return shown
}

// describeDeadLetters makes an item say what its dead letters are, as far as the oldest of them show that.
func (d *Dashboard) describeDeadLetters(ctx context.Context, c health.Concern, item *attentionItem) error {
	oldest, err := outbox.Load(d.DB.Read(ctx), c.WriteID)
	if err != nil || len(c.Targets) > 1 {
		return err
	}
	group := deadLetterGroup{DeadLetterGroup: report.DeadLetterGroup{
		GroupKey: report.GroupKey{Target: oldest.Target, Operation: oldest.Operation, Cause: c.Reason, State: oldest.State},
	}}
	limit := maxNamed
	if c.Count <= maxExamined {
		limit = maxExamined
	}
	members, err := d.Reports.DeadLettersIn(ctx, group.GroupKey, 0, limit)
	if err != nil {
		return err
	}
	newOrders, err := d.nameExamples(ctx, members, item)
	if err != nil {
		return err
	}
	attempts, err := d.Outbox.Attempts(ctx, oldest.ID)
	wasRefused := len(attempts) > 0 && attempts[len(attempts)-1].Verdict == provider.Refused
	noun := "change"
	if newOrders == c.Count {
		noun = "order"
	}
	item.Headline = deadLettersHeadline(c, noun, wasRefused)
	item.HasMore = item.HasMore || len(members) < c.Count
	switch {
	case c.Count == 1:
		item.Reason, item.Action = oldest.Reason, namedLink{"See the " + noun, fmt.Sprint("/writes/", oldest.ID)}
	case len(members) == c.Count:
		item.Action = namedLink{"See the " + english.Count(c.Count, noun), group.Link("")}
	}
	return err
}

// nameExamples links an item to the resources of some writes. It returns how many different new orders they carry.
func (d *Dashboard) nameExamples(ctx context.Context, writes []outbox.Write, item *attentionItem) (int, error) {
	var resources []resourceRef
	newOrders := map[resourceRef]bool{}
	for _, w := range writes {
		e, err := d.Inbox.EventOfWrite(ctx, w.ID)
		if err != nil {
			return 0, err
		}
		at := resourceOf(&w, e)
		if e != nil && e.Topic == "orders/create" {
			newOrders[at] = true
		}
		if at.Resource != "" && !slices.Contains(resources, at) {
			resources = append(resources, at)
		}
	}
	item.HasMore = len(resources) > maxNamed
	for _, at := range resources[:min(len(resources), maxNamed)] {
		title, err := d.titleOf(ctx, at)
		if err != nil {
			return 0, err
		}
		item.Examples = append(item.Examples, namedLink{title, at.Link()})
	}
	return len(newOrders), nil
}
