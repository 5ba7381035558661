package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	groupBatch = 500
	// namedInGroup is how many of a group's writes its form names.
	namedInGroup = 10
	// examinedInGroup is how many of a group's writes its Cancel form finds the dependents of.
	examinedInGroup = 50
)

func (d *Dashboard) confirmationOfGroup(v *pageRequest) (*confirmation, error) {
	verb := v.PathValue("verb")
	if verbs[verb] == "" || verb == "edit" || verb == giveID || verb == replace {
		return nil, usererr.New(usererr.ErrNotFound, "a group can be retried, resolved or cancelled")
	}
	g, err := d.requestedGroup(v)
	if err != nil {
		return nil, err
	}
	if g == nil {
		return nil, usererr.New(usererr.ErrConflict, "these dead letters have all been dealt with already, so nothing more was done; the latest decisions are listed under Dead letters")
	}
	return &confirmation{Verb: verb, Label: verbs[verb], Write: g.Newest, Group: g, Advice: g.Advice, Back: g.Link(""), Seen: micros(g.Last)}, nil
}

func (d *Dashboard) confirmGroup(v *pageRequest) (*page, error) {
	p, err := d.confirmationOfGroup(v)
	if err != nil {
		return nil, err
	}
	members, err := d.Reports.DeadLettersIn(v.Context(), p.Group.GroupKey, 0, examinedInGroup)
	if err == nil && p.Verb == "cancel" {
		p.Dependents, err = d.dependentsOfGroup(v.Context(), p.Group, members)
	}
	if err != nil {
		return nil, err
	}
	named, err := d.nameWrites(v.Context(), members[:min(len(members), namedInGroup)])
	for _, w := range named {
		name := cmp.Or(w.Title, fmt.Sprint("write ", w.ID))
		if w.Title == "" && !w.KeyMinted { // A caller's own key is often the name of its record.
			name += " (" + english.Shorten(maxTitle, w.Key) + ")"
		}
		if !slices.Contains(p.Names, name) {
			p.Names = append(p.Names, name)
		}
	}
	if others := p.Group.Count - len(named); others > 0 {
		p.Names = append(p.Names, "and "+english.Count(others, "more write"))
	}
	return p.page(http.StatusOK), err
}

// groupDependents is what cancelling a group would leave unsent.
type groupDependents struct {
	FollowUps []string // the routes that send nothing for some write's resource until that write is done
	Awaited   int      // how many of the writes have an event waiting for them now
	HasSteps  bool
	// Unexamined counts the writes that were not looked at, in a group that is too large.
	Unexamined int
}

func (d *Dashboard) dependentsOfGroup(ctx context.Context, group *deadLetterGroup, oldest []outbox.Write) (all groupDependents, err error) {
	all.Unexamined = max(group.Count-len(oldest), 0)
	for _, w := range oldest {
		one, err := d.Inbox.DependenciesOf(ctx, w.ID)
		if err != nil {
			return all, err
		}
		all.FollowUps, all.HasSteps = append(all.FollowUps, one.FollowUps...), all.HasSteps || one.HasSteps
		if len(one.Waiting) > 0 {
			all.Awaited++
		}
	}
	all.FollowUps = slices.Compact(slices.Sorted(slices.Values(all.FollowUps)))
	return all, nil
}

// groupResult is what came of a decision on a group.
type groupResult struct {
	Verb     string         `json:"verb"`
	Changed  int            `json:"changed"`
	Left     int            `json:"left"`
	Shown    int            `json:"shown"`    // how many the form said there were
	Refusals []refusedWrite `json:"refusals"` // the first of those left
}

// refusedWrite is why one write of a group was left as it was.
type refusedWrite struct {
	WriteID int64  `json:"write_id"`
	Title   string `json:"title,omitempty"` // of its resource
	Message string `json:"message"`
}

// Gone returns how many of the writes that the form counted had left the group before their turn.
func (r *groupResult) Gone() int { return max(r.Shown-r.Changed-r.Left, 0) }

func (r *groupResult) page() *page {
	return &page{template: "decided", Title: "Decision recorded", Section: "dead-letters", Data: r}
}

// decideGroup applies a decision to each write of a group, oldest first so that retries keep their order. A write that
// is refused does not stop the rest.
func (d *Dashboard) decideGroup(v *pageRequest) (*page, error) {
	p, err := d.confirmationOfGroup(v)
	if err != nil {
		return nil, err
	}
	v.PostForm.Del("id") // an id could fit only one write of the group
	result := &groupResult{Verb: p.Verb, Shown: int(v.number("count"))}
	for after := int64(0); ; {
		members, err := d.Reports.DeadLettersIn(v.Context(), p.Group.GroupKey, after, groupBatch)
		if err != nil {
			return nil, err
		}
		if len(members) == 0 {
			return result.page(), d.nameRefusals(v.Context(), result.Refusals)
		}
		for _, w := range members {
			after = w.ID
			if err := result.add(w.ID, d.decide(v, &w, nil)); err != nil {
				return nil, err
			}
		}
	}
}

func (d *Dashboard) nameRefusals(ctx context.Context, refusals []refusedWrite) (err error) {
	for i, refusal := range refusals {
		refusals[i].Title, err = d.titleOfWriteID(ctx, refusal.WriteID)
		if err != nil {
			return err
		}
	}
	return nil
}

// add counts the result of the decision on one write. It returns any error that is not a refusal.
func (r *groupResult) add(id int64, err error) error {
	refusal, refused := errors.AsType[*usererr.Error](err)
	if !refused {
		r.Changed++
		return err
	}
	r.Left++
	if r.Left <= pageSize {
		r.Refusals = append(r.Refusals, refusedWrite{WriteID: id, Message: refusalSentence(refusal)})
	}
	return nil
}
