package inbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/source"
)

// stateKey names where one route stands with one resource.
type stateKey struct{ routeID, resource string }

const stateColumns = `route, resource, seen_at, topics, claimed_by, claimed_at, changed_at, read_at, digest, write_id, arrived, remembered, is_filtered_out, is_backfilled`

// loadStates returns routes' states. One that is not stored is the zero State, as the map gives it.
func loadStates(r db.Reader, keys ...stateKey) (map[stateKey]route.State, error) {
	type row struct {
		stateKey
		route.State
	}
	rows, err := db.All(r.QueryEach(`SELECT `+stateColumns+` FROM route_states WHERE route = $1 AND resource = $2`,
		db.RowsOf(keys, func(k stateKey) []any { return []any{k.routeID, k.resource} })),
		func(s *row) []any {
			return []any{&s.routeID, &s.resource, &s.SeenAt, &s.Topics, &s.ClaimedBy, &s.ClaimedAt, &s.ChangedAt, &s.ReadAt, &s.Digest, &s.WriteID, &s.Arrived, &s.Remembered, &s.IsFilteredOut, &s.IsBackfilled}
		})
	if err != nil {
		return nil, fmt.Errorf("read routes' states: %w", err)
	}
	states := make(map[stateKey]route.State, len(rows))
	for _, s := range rows {
		states[s.stateKey] = s.State
	}
	return states, nil
}

func loadState(r db.Reader, key stateKey) (route.State, error) {
	states, err := loadStates(r, key)
	return states[key], err
}

// saveStates needs the lock of each route's destination.
func saveStates(tx *db.Tx, states map[stateKey]route.State) error {
	var rows db.Rows
	for k, s := range states {
		rows = append(rows, []any{k.routeID, k.resource, s.SeenAt, s.Topics, s.ClaimedBy, s.ClaimedAt, s.ChangedAt, s.ReadAt, s.Digest, s.WriteID, s.Arrived, s.Remembered, s.IsFilteredOut, s.IsBackfilled})
	}
	err := tx.ExecEach(`
		INSERT INTO route_states (`+stateColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (route, resource) DO UPDATE SET
			seen_at = excluded.seen_at, topics = excluded.topics, claimed_by = excluded.claimed_by, claimed_at = excluded.claimed_at,
			changed_at = excluded.changed_at, read_at = excluded.read_at, digest = excluded.digest, write_id = excluded.write_id,
			arrived = excluded.arrived, remembered = excluded.remembered, is_filtered_out = excluded.is_filtered_out,
			is_backfilled = excluded.is_backfilled`, rows)
	if err != nil {
		return fmt.Errorf("store routes' states: %w", err)
	}
	return nil
}

// resourceKey names one resource of one source.
type resourceKey struct{ target, kind, resource string }

func (e *Event) resourceKey() resourceKey { return resourceKey{e.Target, e.Kind, e.Resource} }

// loadResources returns what is known of resources. Of one that is not stored, that is the zero ResourceState.
func loadResources(r db.Reader, keys ...resourceKey) (map[resourceKey]route.ResourceState, error) {
	type row struct {
		resourceKey
		route.ResourceState
	}
	rows, err := db.All(r.QueryEach(`SELECT target, kind, resource, heard_at, topics, created_at, deleted FROM resources WHERE target = $1 AND kind = $2 AND resource = $3`,
		db.RowsOf(keys, func(k resourceKey) []any { return []any{k.target, k.kind, k.resource} })),
		func(s *row) []any {
			return []any{&s.target, &s.kind, &s.resource, &s.ChangedAt, &s.Topics, &s.CreatedAt, &s.Deleted}
		})
	if err != nil {
		return nil, fmt.Errorf("read what is known of resources: %w", err)
	}
	states := make(map[resourceKey]route.ResourceState, len(rows))
	for _, s := range rows {
		states[s.resourceKey] = s.ResourceState
	}
	return states, nil
}

// resourceUpdate is what an event or a listing has told of a resource. With no topics, that is only that it exists.
type resourceUpdate struct {
	router *router
	source.Identity
	topics []string
}

func (n resourceUpdate) key() resourceKey {
	return resourceKey{n.router.name, db.Shorten(n.Kind), db.Shorten(n.Resource)}
}

// updateResources updates what is known of resources. It takes no lock, so on PostgreSQL two processes can race. Each
// column then keeps the later news, except that a topic may be left out, which at worst misnames a finding.
func updateResources(tx *db.Tx, all ...resourceUpdate) error {
	canReturn := map[resourceKey]bool{}
	for _, n := range all {
		canReturn[n.key()] = n.router.source.Kind(n.Kind).CanReturn()
	}
	// Batches of webhooks lock rows in this order, so that they cannot deadlock. A reconciliation's step calls this once for each
	// record, and so can deadlock with a batch. PostgreSQL then rolls one of the two back, and it is tried again.
	keys := slices.SortedFunc(maps.Keys(canReturn), func(a, b resourceKey) int {
		return cmp.Or(cmp.Compare(a.target, b.target), cmp.Compare(a.kind, b.kind), cmp.Compare(a.resource, b.resource))
	})
	states, err := loadResources(tx.Reader, keys...)
	if err != nil {
		return err
	}
	for _, n := range all {
		states[n.key()] = states[n.key()].After(n.Identity, n.router.source.Kind(n.Kind), n.topics...)
	}
	var rows, returned db.Rows
	for _, k := range keys {
		s := states[k]
		rows = append(rows, []any{k.target, k.kind, k.resource, s.ChangedAt, s.Topics, s.CreatedAt, s.Deleted})
		if canReturn[k] && !s.Deleted {
			returned = append(returned, []any{k.target, k.kind, k.resource})
		}
	}
	err = tx.ExecEach(`
		INSERT INTO resources (target, kind, resource, heard_at, topics, created_at, deleted) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (target, kind, resource) DO UPDATE SET
			heard_at = CASE WHEN excluded.heard_at > resources.heard_at THEN excluded.heard_at ELSE resources.heard_at END,
			created_at = CASE WHEN resources.created_at = 0 THEN excluded.created_at ELSE resources.created_at END,
			topics = excluded.topics, deleted = excluded.deleted OR resources.deleted`, rows)
	if err == nil {
		err = tx.ExecEach(`UPDATE resources SET deleted = FALSE WHERE target = $1 AND kind = $2 AND resource = $3 AND deleted`, returned)
	}
	if err != nil {
		return fmt.Errorf("store what is known of resources: %w", err)
	}
	return nil
}
