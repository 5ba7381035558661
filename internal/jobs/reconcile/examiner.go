package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// examiner finds out, for one iteration of a run, what a route would make of a record and whether its destination has that already.
type examiner struct {
	*Reconciler
	job    *job
	runID  int64
	copies *listCopies
	// toleratesUnreadableList means that a list which cannot be read holds back only what would be looked for in it.
	// Otherwise such a list fails the run.
	toleratesUnreadableList bool

	bodies map[string]readBody // by resource
	// owners holds the reservations of the records that this iteration has found, which are not stored yet.
	owners map[flow.ReservationKey]flow.Resource
}

func (r *Reconciler) newExaminer(j *job, runID int64, copies *listCopies) *examiner {
	return &examiner{Reconciler: r, job: j, runID: runID, copies: copies, bodies: map[string]readBody{}, owners: map[flow.ReservationKey]flow.Resource{}}
}

// readBody is a resource in the shape of a webhook's body or, if the shop does not give that, the obstacle.
type readBody struct {
	body     []byte
	obstacle string
}

// bodyOf reads a resource's body, once in an iteration.
func (x *examiner) bodyOf(ctx context.Context, id source.Identity) (read readBody, err error) {
	if read, wasRead := x.bodies[id.Resource]; wasRead {
		return read, nil
	}
	read.body, err = x.job.client.Body(ctx, id)
	switch failure, failed := errors.AsType[*shopify.ReadError](err); {
	case failed && failure.IsRefusal():
		read.obstacle = "the shop refuses to give its body through the REST Admin API (" + failure.Reason + "); add fetch to the route"
	case failed:
		read.obstacle = "the shop failed to give its body (" + failure.Reason + "); the next run asks again"
	case err != nil:
		return read, fmt.Errorf("read the body of %s: %w", id.Resource, err)
	case read.body == nil:
		read.obstacle = "the shop lists it, but its REST Admin API does not show it; add fetch to the route"
	}
	x.bodies[id.Resource] = read
	return read, nil
}

// try returns what a route would make of a record under a topic.
func (x *examiner) try(ctx context.Context, r *route.Route, record source.Record, topic string) (_ *inbox.Trial, err error) {
	var read readBody
	if r.Fetch == "" {
		read, err = x.bodyOf(ctx, record.Identity)
	}
	if err != nil || read.obstacle != "" {
		return &inbox.Trial{Passes: true, Problem: read.obstacle}, err
	}
	return x.Inbox.Try(ctx, r, record, topic, read.body)
}

// presence is whether a destination has a resource.
type presence int

const (
	unseen     presence = iota // the route has no way to look
	absent                     // it looked, and the resource is not there
	present                    // the resource is there, and can be adopted
	doubtful                   // something like it is there, and a person must look
	unreadable                 // the look failed
)

// sighting is what a route's find and compare say of a resource.
type sighting struct {
	presence
	remembered   json.RawMessage       // for present
	reservations []flow.ReservationKey // for present
	detail       string                // for present, how it was found; for doubtful, what to do; for unreadable, why
	// problem is the reason of the dead letter that sending the resource would make. Nothing else is known then.
	problem string
}

// checksOf returns the keys by which a route can see what its destination has: find, compare, both or neither.
func checksOf(r *route.Route) (keys []string) {
	if r.Flow != nil && r.Flow.CanFindExisting(r.From, r.To) {
		keys = append(keys, "find")
	}
	if r.Compare.Path != "" {
		keys = append(keys, "compare")
	}
	return keys
}

// lookFor looks for a resource at a route's destination. parent is the value of $parent, if it has one.
func (x *examiner) lookFor(ctx context.Context, r *route.Route, resource string, trial *inbox.Trial, parent json.RawMessage) (s sighting, err error) {
	if trial.Problem != "" {
		return sighting{problem: trial.Problem}, nil
	}
	found, err := trial.Render(ctx, parent)
	switch d := x.job.destinationOf(r.Name); {
	case err != nil || found.Problem != "":
		return sighting{problem: found.Problem}, err
	case found.IsWhole:
		s = sighting{presence: present, remembered: found.Remembered, reservations: found.Reservations, detail: "its find shows it there"}
	case len(found.Found) > 0:
		s = sighting{presence: doubtful, detail: fmt.Sprintf("the destination has the record of step %s, and not that of %s; complete it there, or adopt it as it is",
			strings.Join(found.Found, " and "), strings.Join(found.Absent, " and "))}
	case d != nil:
		s, err = x.lookInList(ctx, d, resource, found.FirstBody)
	case len(checksOf(r)) > 0:
		s.presence = absent
	}
	if err != nil || s.presence != present {
		return s, err
	}
	return x.checkAdoptable(ctx, r, resource, s)
}

// lookInList looks for a resource in a route's compare list. body is what the route would send.
func (x *examiner) lookInList(ctx context.Context, d *destination, resource string, body []byte) (s sighting, err error) {
	list := x.copies.ByRoute[d.name]
	switch {
	case list.Settings != d.settingsDigest() || list.isStale():
		return s, copyNeededError{d}
	case list.Failure != "":
		return sighting{presence: unreadable, detail: list.Failure}, nil
	}
	key := d.key(body)
	if key == "" && list.Keyless > 0 && !list.HasKeys {
		return sighting{problem: fmt.Sprintf("neither what the route sends nor any listed record has %s; correct compare.id", d.Compare.ID)}, nil
	}
	key = cmp.Or(key, shopify.Number(resource))
	listed, err := x.listedLike(ctx, list, key)
	return d.judgeListed(key, listed), err
}

// judgeListed says what some of the destination's records, whose keys are like a resource's, mean for that resource.
func (d *destination) judgeListed(key string, listed []copiedRecord) sighting {
	switch {
	case len(listed) == 0:
		return sighting{presence: absent}
	case len(listed) > 1:
		return sighting{presence: doubtful, detail: fmt.Sprintf("the destination has %d records whose %s is like %s; remove the extra there", len(listed), d.Compare.ID, quoted(key))}
	case listed[0].key != key:
		return sighting{presence: doubtful, detail: fmt.Sprintf("the destination has a record whose %s is %s, where the route would send %s; correct it there, or adopt it",
			d.Compare.ID, quoted(listed[0].key), quoted(key))}
	}
	s := sighting{presence: present, reservations: []flow.ReservationKey{flow.ListedReservation(d.To, d.Compare.Path, key)}, detail: "the destination lists " + quoted(key)}
	if listed[0].remembered != "" {
		s.remembered = json.RawMessage(listed[0].remembered)
	}
	return s
}

func quoted(key string) string { return "'" + english.Shorten(maxID, key) + "'" }

// checkAdoptable turns a sighting into a doubt if its record is another resource's, or gives the follow-ups no id.
func (x *examiner) checkAdoptable(ctx context.Context, r *route.Route, resource string, s sighting) (sighting, error) {
	doubt := func(detail string) (sighting, error) {
		return sighting{presence: doubtful, detail: s.detail + ", but " + detail}, nil
	}
	own := flow.Resource{Source: r.From, ID: resource}
	for _, reservation := range s.reservations {
		stored, err := inbox.OwnerOf(x.DB.Read(ctx), reservation)
		if err != nil {
			return s, err
		}
		if owner := cmp.Or(stored, x.owners[reservation], own); owner != own {
			return doubt(fmt.Sprintf("that record belongs to %s of %s; have find or compare.id tell the two apart", owner.ID, owner.Source))
		}
	}
	routes, err := x.Inbox.RoutesOf(r.From)
	if err != nil {
		return s, err
	}
	needsID := func(followUp *route.Route) bool { return followUp.After == r.Name && followUp.UsesParent() }
	if s.remembered == nil && slices.ContainsFunc(routes, needsID) {
		return doubt("remember finds no id in it for the follow-ups; mend that or add compare.remember, or adopt it with its id")
	}
	for _, reservation := range s.reservations {
		x.owners[reservation] = own
	}
	return s, nil
}
