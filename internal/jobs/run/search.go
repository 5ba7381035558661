package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/lib/term"
)

// ListNewest returns up to limit runs, newest first. If before is not 0 they have ids below it, and if kind is not
// empty they are of that kind.
func (r *Runner) ListNewest(ctx context.Context, kind string, before int64, limit int) ([]Run, error) {
	var where db.Where
	where.Equal("kind", kind)
	runs, err := db.All(where.Newest(r.db.Read(ctx), selectRuns, before, limit), (*Run).columns)
	if err != nil {
		return nil, fmt.Errorf("list the newest runs: %w", err)
	}
	return runs, nil
}

// ListSyncsByHand is ListNewest for the syncs that no feed started.
func (r *Runner) ListSyncsByHand(ctx context.Context, before int64, limit int) ([]Run, error) {
	runs, err := db.All(r.db.Read(ctx).Query(selectRuns+`WHERE kind = $1 AND id < $2 AND origin NOT LIKE '`+feedOriginPrefix+`%' ORDER BY id DESC LIMIT $3`,
		SyncKind, cmp.Or(before, math.MaxInt64), limit), (*Run).columns)
	if err != nil {
		return nil, fmt.Errorf("list the newest syncs: %w", err)
	}
	return runs, nil
}

// RowInRun is a row that a search found, with the run that it belongs to.
type RowInRun struct {
	Row
	RunID           int64
	RunName, Target string
	At              time.Time
}

const selectRowsInRuns = `
	SELECT w.number, w.name, w.lines, w.subject, w.result, w.pending, w.reason, w.writes, w.changes, w.work, w.undo, r.id, r.name, r.target, r.created_at
	FROM run_rows w JOIN runs r ON r.id = w.run_id `

func (m *RowInRun) columns() []any {
	return append(m.Row.columns(), &m.RunID, &m.RunName, &m.Target, &m.At)
}

// RowsAbout returns up to limit of the newest rows that concern one of a shop's resources.
func (r *Runner) RowsAbout(ctx context.Context, target, resource string, limit int) ([]RowInRun, error) {
	rows, err := db.All(r.db.Read(ctx).Query(selectRowsInRuns+`WHERE w.subject IN ($1, $4) AND r.target = $2 ORDER BY w.run_id DESC LIMIT $3`,
		resource, target, limit, db.Shorten(resource)), (*RowInRun).columns)
	if err != nil {
		return nil, fmt.Errorf("find the rows about a resource: %w", err)
	}
	return rows, nil
}

// searchTerm returns the SKU or handle that starts a row's name, such as "MUG-1 at Depot" or "tee / Small".
func (row *Row) searchTerm() string {
	name, _, _ := strings.Cut(row.Name, " at ")
	name, _, _ = strings.Cut(name, " / ")
	return term.Of(name)
}

// SearchRows returns up to limit of the newest rows whose name starts with the SKU or handle in text.
func (r *Runner) SearchRows(ctx context.Context, text string, limit int) ([]RowInRun, error) {
	rows, err := db.All(r.db.Read(ctx).Query(selectRowsInRuns+`WHERE w.term = $1 AND w.term <> '' ORDER BY w.run_id DESC LIMIT $2`,
		term.Of(text), limit), (*RowInRun).columns)
	if err != nil {
		return nil, fmt.Errorf("search the rows of runs: %w", err)
	}
	return rows, nil
}
