package report

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
)

// FirstAndLastAbout returns the ids of the oldest and the newest of a target's writes about one subject, for each
// operation and state. They tell how the subject stands, however many writes it has.
func (r *Reports) FirstAndLastAbout(ctx context.Context, targetName, subject string) (ids []int64, err error) {
	pairs, err := db.All(r.db.Read(ctx).Query(`SELECT MIN(id), MAX(id) FROM writes WHERE subject = $2 AND target = $1 GROUP BY operation, state`, targetName, subject),
		func(pair *[2]int64) []any { return []any{&pair[0], &pair[1]} })
	if err != nil {
		return nil, fmt.Errorf("sum up the writes about %s: %w", subject, err)
	}
	for _, pair := range pairs {
		ids = append(ids, pair[:]...)
	}
	return ids, nil
}

// WriteAhead returns the write that a queued one waits for on an order key, or 0 if it waits for none.
func (r *Reports) WriteAhead(ctx context.Context, id int64) (ahead int64, err error) {
	err = r.db.Read(ctx).Query(`
		SELECT ahead.write_id FROM turns mine JOIN turns ahead ON ahead.id = (
			SELECT id FROM turns WHERE target = mine.target AND order_key = mine.order_key AND open = TRUE ORDER BY id LIMIT 1
		) WHERE mine.write_id = $1 AND ahead.id < mine.id AND ahead.write_id <> $1 LIMIT 1`, id).Scan(&ahead)
	if err := db.Optional(err); err != nil {
		return 0, fmt.Errorf("find the write ahead of write %d: %w", id, err)
	}
	return ahead, nil
}
