package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
)

// destination is what is known of a resource's way to one target.
type destination struct {
	Name      string
	Condition target.Condition
	// Writes has, oldest first, at least the first and the last write of each purpose and state.
	Writes []purposedWrite
	// UnderWay is the oldest work of a route that has not led to a write yet, and Idle the latest that ended without one.
	UnderWay, Idle statusLine
}

// purposedWrite is a write with what it was for. A later write with the same purpose makes up for a cancelled one.
type purposedWrite struct {
	*outbox.Write
	Purpose string
	Wait    string // why it has not been sent, if it is queued
}

// loadDestinations returns the targets that a timeline's resource goes to, by name. It goes by all that is stored, and
// not only by the entries that the timeline shows.
func (d *Dashboard) loadDestinations(ctx context.Context, s *timelineView) (destinations []*destination, err error) {
	byName := map[string]*destination{}
	named := func(name string) *destination {
		if byName[name] == nil {
			byName[name] = &destination{Name: name}
		}
		return byName[name]
	}
	for _, entry := range s.Entries {
		if entry.Event == nil {
			continue
		}
		for _, delivery := range entry.Event.Deliveries {
			if route := d.Config().Routes[delivery.Route]; route != nil {
				named(route.To).addDelivery(delivery)
			}
		}
	}
	writes, err := d.loadPurposedWrites(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, w := range writes {
		to := named(w.Target)
		to.Writes = append(to.Writes, w)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if err := d.explainWaits(ctx, byName[name]); err != nil {
			return nil, err
		}
		destinations = append(destinations, byName[name])
	}
	return destinations, nil
}

// loadPurposedWrites returns, oldest first, the writes of a timeline and those older ones that bear on how it stands.
func (d *Dashboard) loadPurposedWrites(ctx context.Context, s *timelineView) ([]purposedWrite, error) {
	ids, err := d.Reports.FirstAndLastAbout(ctx, s.Target, s.Resource)
	if err != nil {
		return nil, err
	}
	orderKeys := map[resourceRef]bool{s.resourceRef: true}
	for _, entry := range s.Entries {
		if entry.Event != nil {
			orderKeys[resourceRef{entry.Event.Target, entry.Event.OrderKey}] = true
		} else if entry.Write != nil {
			ids = append(ids, entry.Write.ID)
		}
	}
	// Only the first and the last write of each range get its purpose. A cancelled write between them is left out below,
	// as the last one says whether anything has made up for it.
	purposes := map[int64]string{}
	for key := range orderKeys {
		ranges, err := d.Inbox.WriteRanges(ctx, key.Target, key.Resource)
		if err != nil {
			return nil, err
		}
		for _, r := range ranges {
			purposes[r.OldestID], purposes[r.NewestID] = r.Route+" "+r.Resource, r.Route+" "+r.Resource
		}
	}
	loaded, err := outbox.LoadAll(d.DB.Read(ctx), slices.AppendSeq(ids, maps.Keys(purposes)))
	var writes []purposedWrite
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		w := loaded[id]
		isInsideRange := isRouted(w) && len(purposes) > 0 && purposes[id] == ""
		if !isInsideRange || w.State != outbox.Cancelled {
			writes = append(writes, purposedWrite{Write: w, Purpose: cmp.Or(purposes[id], w.Operation)})
		}
	}
	return writes, err
}

// explainWaits loads a destination's condition, and gives each of its queued writes the reason that it waits.
func (d *Dashboard) explainWaits(ctx context.Context, to *destination) (err error) {
	to.Condition, err = d.Targets.Condition(ctx, to.Name)
	if err != nil {
		return err
	}
	for i, w := range to.Writes {
		if w.State != outbox.Queued {
			continue
		}
		ahead, err := d.Reports.WriteAhead(ctx, w.ID)
		if err != nil {
			return err
		}
		to.Writes[i].Wait = to.whyQueued(w.Write, ahead, time.Now())
	}
	return nil
}

// obstacle says why nothing goes to the destination at present. It is empty if requests are flowing.
func (to *destination) obstacle() string {
	switch reason := sentence(to.Condition.Reason); to.Condition.Health {
	case target.Paused:
		return "Nothing goes to " + to.Name + " until an operator resumes it. " + reason
	case target.Down:
		return "Waybill keeps trying, and goes on when " + to.Name + " answers. " + reason
	case target.Held:
		return "Waybill was asked to slow down, and goes on by itself. " + reason
	case target.Idle, target.Removed:
		return "Nothing goes to " + to.Name + ", as " + to.Condition.Reason + "."
	}
	return ""
}

func jobIsRunning(w *outbox.Write) string {
	return w.Target + " has accepted it, and is finishing it in the background. Waybill keeps checking until that ends."
}

// whyQueued says why a write has not been sent. ahead is the write that it is behind, or 0.
func (to *destination) whyQueued(w *outbox.Write, ahead int64, now time.Time) string {
	switch obstacle := to.obstacle(); {
	case obstacle != "" && w.IsFollowingJob():
		return w.Target + " has accepted it, so it may have taken effect. Waybill cannot check its job for now. " + obstacle
	case obstacle != "":
		return obstacle
	case w.IsFollowingJob():
		return jobIsRunning(w)
	case ahead != 0:
		return fmt.Sprintf("It is waiting for write %d, which must go first.", ahead)
	case w.DueAt.After(now) && w.Reason != "":
		return "It will be tried again at " + outbox.Deadline(w.DueAt) + ". " + sentence(w.Reason)
	case w.DueAt.After(now):
		return "It is held back until " + outbox.Deadline(w.DueAt) + ", so that it cannot clash with an earlier attempt."
	case w.Reason != "":
		return sentence(w.Reason)
	}
	return "It is waiting for its turn."
}
