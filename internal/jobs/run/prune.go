package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
)

// WritesInUse returns the ids of the given writes whose run is unfinished, and so may still read them.
func WritesInUse(r db.Reader, writes []*outbox.Write) (inUse []int64, err error) {
	origins, err := db.Column[string](r.Query(`SELECT 'run:' || id FROM runs WHERE state IN ('running', 'failed', 'held')`))
	for _, w := range writes {
		if slices.Contains(origins, w.Origin) {
			inUse = append(inUse, w.ID)
		}
	}
	return inUse, err
}

const (
	pruneBatchRows  = 500
	pruneBatchParts = 4
)

// Dependents describes the data that another package stores about runs.
type Dependents struct {
	// Keep is the SQL condition for a row of runs that must not be removed.
	Keep string
	// Remove deletes the package's data about one run.
	Remove func(ctx context.Context, run int64) error
}

// Prune removes the runs that ended before a cutoff, and the files that are past their retention.
//
// In each series, the newest run that went ahead is kept, because it is what stops an older
// plan from being resumed. Any held run after that one is kept too.
func (r *Runner) Prune(ctx context.Context, cutoff time.Time, dependents Dependents) (removed int, err error) {
	removed, err = r.pruneRuns(ctx, cutoff, dependents)
	if err != nil {
		err = fmt.Errorf("remove old runs: %w", err)
	}
	return removed, errors.Join(err, r.pruneFiles(ctx))
}

func (r *Runner) pruneRuns(ctx context.Context, cutoff time.Time, dependents Dependents) (removed int, err error) {
	all, err := AllSeries(r.db.Read(ctx))
	if err != nil {
		return 0, err
	}
	for _, s := range all {
		ids, err := s.prunableRuns(r.db.Read(ctx), cutoff, dependents.Keep)
		if err != nil {
			return removed, err
		}
		for _, id := range ids {
			if err := r.remove(ctx, id, cutoff, dependents); err != nil {
				return removed, err
			}
			removed++
		}
	}
	return removed, nil
}

func (s Series) prunableRuns(r db.Reader, cutoff time.Time, keep string) ([]int64, error) {
	newest, err := s.latestWhere(r, outdatesPlans, func(run *Run) bool { return run.State != Running && run.State != expired })
	if err != nil {
		return nil, err
	}
	if newest == nil {
		newest = &Run{}
	}
	return db.Column[int64](r.Query(`
		SELECT id FROM runs WHERE kind = $1 AND name = $2 AND target = $3 AND ended_at > 0 AND ended_at < $4
		AND id <> $5 AND (state <> 'held' OR id < $5) AND NOT (`+keep+`) AND NOT `+neededByFeed+` ORDER BY id`, s.Kind, s.Name, s.Target, cutoff, newest.ID))
}

// remove deletes a run and its data, in many transactions. The first marks the run expired, so that nobody can
// resume a plan that is half deleted.
func (r *Runner) remove(ctx context.Context, id int64, cutoff time.Time, dependents Dependents) error {
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Query(`UPDATE runs SET state = $2 WHERE id = $1 AND ended_at > 0 AND ended_at < $3 RETURNING id`, id, expired, cutoff).Scan(&id)
	})
	if err != nil {
		return db.Optional(err)
	}
	err = errors.Join(
		r.db.Drain(ctx, "run_rows", "run_id, number", pruneBatchRows, "run_id = $1", id),
		r.db.Drain(ctx, "shelves", "run_id, shelf, number", pruneBatchRows, "run_id = $1", id),
		dependents.Remove(ctx, id))
	if err != nil {
		return err
	}
	return r.db.Write(ctx, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM runs WHERE id = $1`, id) })
}

// pruneFiles removes old files, except those that a running run could have been given.
func (r *Runner) pruneFiles(ctx context.Context) error {
	const old = `created_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE state = 'running' AND created_at < files.created_at + $2)`
	cutoff, life := time.Now().Add(-fileRetention), fileRetention.Microseconds()
	ids, err := db.Column[int64](r.db.Read(ctx).Query(`SELECT id FROM files WHERE `+old, cutoff, life))
	if err != nil {
		return fmt.Errorf("list the old files: %w", err)
	}
	for _, id := range ids {
		if err := r.removeFile(ctx, id); err != nil {
			return fmt.Errorf("remove old file %d: %w", id, err)
		}
	}
	return nil
}

// removeFile deletes a few parts at a time, since SQLite holds in memory all that one statement deletes.
func (r *Runner) removeFile(ctx context.Context, id int64) error {
	if err := r.db.Write(ctx, func(tx *db.Tx) error { return tx.Exec(`UPDATE files SET size = -1 WHERE id = $1`, id) }); err != nil {
		return err
	}
	if err := r.db.Drain(ctx, "file_parts", "file_id, number", pruneBatchParts, "file_id = $1", id); err != nil {
		return err
	}
	return r.db.Write(ctx, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM files WHERE id = $1`, id) })
}
