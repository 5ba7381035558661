package run

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
)

const (
	// ChunkSize is how many rows an iteration changes at once. It is small enough that a webhook's commit never waits long
	// behind the iteration's.
	ChunkSize = 500

	spillBatchSize = 4 * ChunkSize
	maxSpillKey    = 255
)

// Spill holds a run's working data in the database, so that the run's memory does not grow with its file or its
// shop. Items are stored under keys, and several items may share a key.
type Spill[T any] struct {
	db   *db.DB
	run  int64
	name string
}

// NewSpill returns the run's spill with the given name, which holds whatever earlier iterations put there.
func NewSpill[T any](r *Runner, run *Run, name string) Spill[T] {
	return Spill[T]{db: r.db, run: run.ID, name: name}
}

func spillKey(key string) string {
	if len(key) > maxSpillKey {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) // an index entry has a size limit
	}
	return key
}

// Fill replaces the spill's items with those that produce puts, so the iteration that calls it can be repeated.
func (s Spill[T]) Fill(ctx context.Context, produce func(put func(key string, item T) error) error) error {
	_, err := s.FillAfter(ctx, 0, produce)
	return err
}

// FillAfter is like Fill, but leaves the first kept items in place. It returns how many items the spill then
// holds.
func (s Spill[T]) FillAfter(ctx context.Context, kept int, produce func(put func(key string, item T) error) error) (int, error) {
	var waiting db.Rows
	stored := kept
	flush := func() error {
		err := s.db.Write(ctx, func(tx *db.Tx) error {
			return tx.ExecEach(`INSERT INTO shelves (run_id, shelf, number, key, item) VALUES ($1, $2, $3, $4, $5)`, waiting)
		})
		if err != nil {
			return fmt.Errorf("store the run's working data %q: %w", s.name, err)
		}
		stored += len(waiting)
		waiting = nil
		return nil
	}
	if err := s.clearAfter(ctx, kept); err != nil {
		return 0, err
	}
	err := produce(func(key string, item T) error {
		encoded, err := json.Marshal(item)
		if err != nil {
			return fmt.Errorf("encode the run's working data %q: %w", s.name, err)
		}
		waiting = append(waiting, []any{s.run, s.name, stored + len(waiting) + 1, spillKey(key), string(encoded)})
		if len(waiting) < spillBatchSize {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return stored, err
}

// Clear empties the spill.
func (s Spill[T]) Clear(ctx context.Context) error { return s.clearAfter(ctx, 0) }

func (s Spill[T]) clearAfter(ctx context.Context, kept int) error {
	var last int
	err := s.db.Read(ctx).Query(`SELECT COALESCE(MAX(number), 0) FROM shelves WHERE run_id = $1 AND shelf = $2`, s.run, s.name).Scan(&last)
	for ; err == nil && last > kept; last -= spillBatchSize {
		err = s.db.Write(ctx, func(tx *db.Tx) error {
			return tx.Exec(`DELETE FROM shelves WHERE run_id = $1 AND shelf = $2 AND number > $3`, s.run, s.name, max(last-spillBatchSize, kept))
		})
	}
	if err != nil {
		return fmt.Errorf("clear the run's working data %q: %w", s.name, err)
	}
	return nil
}

// Get returns a key's items, in the order that they were put.
func (s Spill[T]) Get(ctx context.Context, key string) ([]T, error) {
	items, err := db.All(s.db.Read(ctx).Query(`SELECT item FROM shelves WHERE run_id = $1 AND shelf = $2 AND key = $3 ORDER BY number`, s.run, s.name, spillKey(key)),
		func(item *T) []any { return []any{db.JSON{Of: item}} })
	if err != nil {
		return nil, fmt.Errorf("read the run's working data %q: %w", s.name, err)
	}
	return items, nil
}

// Group holds the items of a spill that share one key.
type Group[T any] struct {
	Number int // the position of its first item in the spill, from 1
	Key    string
	Items  []T
}

// Groups returns up to limit groups whose numbers are above after, in order. It returns none at the end.
func (s Spill[T]) Groups(ctx context.Context, after, limit int) ([]Group[T], error) {
	groups, err := db.All(s.db.Read(ctx).Query(`
		SELECT number, key FROM shelves mine WHERE run_id = $1 AND shelf = $2 AND number > $3
		AND number = (SELECT MIN(number) FROM shelves WHERE run_id = $1 AND shelf = $2 AND key = mine.key)
		ORDER BY number LIMIT $4`, s.run, s.name, after, limit),
		func(g *Group[T]) []any { return []any{&g.Number, &g.Key} })
	if err != nil {
		return nil, fmt.Errorf("list the run's working data %q: %w", s.name, err)
	}
	keys := make([]string, len(groups))
	for i, group := range groups {
		keys[i] = group.Key
	}
	items, err := s.GetEach(ctx, keys)
	for i := range groups {
		groups[i].Items = items[groups[i].Key]
	}
	return groups, err
}

// Each visits every group, in order.
func (s Spill[T]) Each(ctx context.Context, visit func(Group[T]) error) error {
	for after := 0; ; {
		groups, err := s.Groups(ctx, after, ChunkSize)
		if err != nil || len(groups) == 0 {
			return err
		}
		for _, group := range groups {
			if err := visit(group); err != nil {
				return err
			}
			after = group.Number
		}
	}
}
