// Package route decides what a route makes of an event. It is pure: it reads no storage, sends nothing, and
// is given the time. The inbox gathers the facts, calls Decide, and carries out the action.
package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/source"
)

// How a route delivers.
const (
	Once   = "once"   // each resource, a single time
	Latest = "latest" // each resource's newest state
	Every  = "every"  // each event
)

// Route is one source's route, ready to decide.
type Route struct {
	*config.Route
	*Expressions
	Name   string
	Source source.Format
	// HasRESTSource means that the source is a source.Reporter, which cannot be read to break a tie.
	HasRESTSource bool
	// ParentRoute is the route that its after names, or nil.
	ParentRoute *Route
	// ParentTimeout is how long a follow-up waits for its parent.
	ParentTimeout time.Duration
	// GraphQL makes the request of a route that has a mutation.
	GraphQL flow.GraphQL

	// The rest come from storage.

	// ID is what its records are stored under. It is the route's first name, and survives a rename.
	ID string
	// SourceInKeys is the name of its source in the keys of its writes, if the source has been renamed since.
	SourceInKeys string
	FirstRanAt   time.Time // zero until it has run
}

// Origin returns what its writes give as their origin.
func (r *Route) Origin() string { return OriginOf(r.Name) }

// OriginOf returns the origin of the writes of the route that has a name.
func OriginOf(name string) string { return "route:" + name }

// Kind returns what the route delivers, going by its first topic.
func (r *Route) Kind() source.Kind { return r.Source.KindOf(r.Topics[0]) }

// forwardsRaw reports whether the route forwards webhooks as they came. A reported record is not a webhook, so its destination need not expect repeats.
func (r *Route) forwardsRaw() bool {
	return r.Transform == "" && r.Fetch == "" && r.Flow == nil && !r.HasRESTSource
}

// Since returns when a resource must have been made for a once route to take it
// without a create webhook or a backfill. The times in bodies have whole seconds.
func (r *Route) Since(now time.Time) time.Time {
	return cmp.Or(r.CreatedAfter, r.FirstRanAt, now).Truncate(time.Second)
}

// wasCreatedBeforeStart reports whether a resource was made before the route's created_after, or its first run.
// It is false for a follow-up whose parent was sent since then, as the destination cannot have had that follow-up earlier.
func (r *Route) wasCreatedBeforeStart(createdAt time.Time, parent State, now time.Time) bool {
	return !createdAt.IsZero() && createdAt.Before(r.Since(now)) && !r.OwnsParent(parent)
}

// Listens reports whether the route takes an event. A wildcard stands for the topics that carry a resource's
// state: for once and latest it leaves out those that would give the transform nothing to work on.
func (r *Route) Listens(topic string, id source.Identity) bool {
	family, _, _ := strings.Cut(topic, "/")
	switch {
	case slices.Contains(r.Topics, topic):
		return true
	case !slices.Contains(r.Topics, family+"/*"):
		return false
	case r.Deliver == Every:
		return true
	case id.Deleted:
		return r.Deliver == Latest
	}
	return id.Whole || r.Fetch != "" && !r.Source.IsPrivacyTopic(topic)
}

func isCreation(topic string) bool { return strings.HasSuffix(topic, "/create") }
