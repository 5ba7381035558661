package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
)

// GetEach is Get for several keys at once. A key with no items is left out.
func (s Spill[T]) GetEach(ctx context.Context, keys []string) (map[string][]T, error) {
	type entry struct {
		number int
		key    string
		item   T
	}
	asGiven := make(map[string]string, len(keys))
	for _, key := range keys {
		asGiven[spillKey(key)] = key
	}
	entries, err := db.All(s.db.Read(ctx).QueryEach(`SELECT number, key, item FROM shelves WHERE run_id = $1 AND shelf = $2 AND key = $3`, s.rowsOf(keys)),
		func(e *entry) []any { return []any{&e.number, &e.key, db.JSON{Of: &e.item}} })
	if err != nil {
		return nil, fmt.Errorf("read the run's working data %q: %w", s.name, err)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.number, b.number) })
	byKey := map[string][]T{}
	for _, e := range entries {
		byKey[asGiven[e.key]] = append(byKey[asGiven[e.key]], e.item)
	}
	return byKey, nil
}

// Remove deletes the items under some keys, in an iteration's own transaction.
func (s Spill[T]) Remove(tx *db.Tx, keys []string) error {
	if err := tx.ExecEach(`DELETE FROM shelves WHERE run_id = $1 AND shelf = $2 AND key = $3`, s.rowsOf(keys)); err != nil {
		return fmt.Errorf("remove some of the run's working data %q: %w", s.name, err)
	}
	return nil
}

// rowsOf returns a statement's arguments for each distinct key.
func (s Spill[T]) rowsOf(keys []string) db.Rows {
	return db.RowsOf(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) []any { return []any{s.run, s.name, spillKey(key)} })
}
