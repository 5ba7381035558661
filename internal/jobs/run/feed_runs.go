package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/target"
)

// This file queues, looks up and trims the runs of a feed, which are syncs whose origin names the feed.

const feedOriginPrefix = "feed:"

// neededByFeed is the SQL condition for a feed's latest run in each state. Retention keeps those, since they say which
// file the feed last ran, and how long the last good one was.
const neededByFeed = `id IN (SELECT MAX(id) FROM runs WHERE origin LIKE '` + feedOriginPrefix + `%' GROUP BY origin, state)`

// FeedOrigin returns the origin of a feed's runs. Its dry runs have the origin of whoever asked for them.
func FeedOrigin(feed string) string { return feedOriginPrefix + feed }

// IsFromFeed reports whether a feed made the run.
func (r *Run) IsFromFeed() bool { return strings.HasPrefix(r.Origin, feedOriginPrefix) }

// ErrFeedMovedOn means that another node has started a run of the feed since this one looked.
var ErrFeedMovedOn = errors.New("another node has started a run of the feed")

// QueueSync is Queue for a sync, which a feed may have asked for. Any node can run a feed by hand, so a feed's run is
// stored only if the run that it follows has ended, and is still the feed's last.
func (r *Runner) QueueSync(ctx context.Context, run Run, file *api.FeedFile, input any) (int64, error) {
	if file == nil || !run.IsFromFeed() {
		return r.Queue(ctx, run, input)
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := target.Lock(tx, run.Target); err != nil {
			return err
		}
		last, err := FeedRuns{Series: run.Series(), Feed: file.Feed}.Last(tx.Reader)
		if err != nil {
			return err
		}
		if last != nil && (last.ID != file.Follows || last.State == Running) {
			return ErrFeedMovedOn
		}
		return r.Create(tx, &run, input)
	})
	return run.ID, err
}

// FeedFile returns what the feed that made a run knew of its file. It is zero for a nil run, and for any other run.
func (r *Run) FeedFile() api.FeedFile {
	var options api.SyncOptions
	if r == nil || json.Unmarshal(r.Input, &options) != nil || options.Feed == nil {
		return api.FeedFile{}
	}
	return *options.Feed
}

// FeedRuns is the runs that one feed has made in a series. Its lookups return nil if no run matches.
type FeedRuns struct {
	Series
	Feed string
}

func (f FeedRuns) latest(r db.Reader, condition string, args ...any) (*Run, error) {
	return f.latestWhere(r, `origin = $5 AND `+condition, func(*Run) bool { return true }, append([]any{FeedOrigin(f.Feed)}, args...)...)
}

// Last returns the feed's latest run.
func (f FeedRuns) Last(r db.Reader) (*Run, error) { return f.latest(r, `state <> 'expired'`) }

// LastStopped returns the feed's latest run that is not running.
func (f FeedRuns) LastStopped(r db.Reader) (*Run, error) {
	return f.latest(r, `state NOT IN ('running', 'expired')`)
}

// LastApplied returns the feed's latest run that is done.
func (f FeedRuns) LastApplied(r db.Reader) (*Run, error) { return f.latest(r, `state = 'done'`) }

// LastAppliedWith returns the feed's latest run that is done, and whose file has the given digest.
func (f FeedRuns) LastAppliedWith(r db.Reader, digest string) (*Run, error) {
	return f.latest(r, `state = 'done' AND input LIKE $6`, `%"digest":"`+digest+`"%`)
}

// CountLastingConflicts counts the rows that have been in conflict in each of the feed's finished runs, from the last
// one that began before a time, up to the given one.
func (f FeedRuns) CountLastingConflicts(r db.Reader, last *Run, since time.Time) (rows int, err error) {
	first, err := f.latest(r, `state = 'done' AND created_at <= $6 AND id < $7`, since, last.ID)
	if err != nil || first == nil {
		return 0, err
	}
	err = r.Query(`
		WITH finished AS (SELECT id FROM runs WHERE id BETWEEN $1 AND $2 AND origin = $3 AND state = 'done')
		SELECT COUNT(*) FROM run_rows this WHERE run_id = $2 AND result = $4 AND subject <> '' AND NOT EXISTS (
			SELECT 1 FROM finished WHERE NOT EXISTS (SELECT 1 FROM run_rows WHERE subject = this.subject AND run_id = finished.id AND result = $4))`,
		first.ID, last.ID, FeedOrigin(f.Feed), Conflict).Scan(&rows)
	if err != nil {
		return 0, fmt.Errorf("count the lasting conflicts of run %d: %w", last.ID, err)
	}
	return rows, nil
}

// TrimFeedRuns frees the space of a feed's runs that have ids above afterID, except for the newest few, whose number is keptWhole.
// A trimmed run keeps its counts, and the rows that it changed or tried to. If it was held or had failed, it is
// cancelled. TrimFeedRuns returns the id that the next call should start after.
func (r *Runner) TrimFeedRuns(ctx context.Context, feed string, afterID int64, keptWhole int) (int64, error) {
	origin := FeedOrigin(feed)
	runs, err := db.All(r.db.Read(ctx).Query(selectRuns+`WHERE id > $1 AND origin = $2 ORDER BY id`, afterID, origin), (*Run).columns)
	if err != nil {
		return afterID, fmt.Errorf("list the runs of feed %s: %w", feed, err)
	}
	for _, run := range runs[:max(len(runs)-keptWhole, 0)] {
		if run.State == Running {
			break
		}
		if err := r.trim(ctx, &run); err != nil {
			return afterID, fmt.Errorf("trim run %d: %w", run.ID, err)
		}
		afterID = run.ID
	}
	return afterID, nil
}

func (r *Runner) trim(ctx context.Context, run *Run) error {
	if run.State != Done && run.State != expired {
		actor := run.Origin + ", which has newer runs"
		if run.State == Cancelled {
			actor = strings.TrimPrefix(run.Reason, "cancelled by ") // Cancel finishes what a crash may have interrupted.
		}
		if err := r.Cancel(ctx, run.ID, outbox.Attribution{Actor: actor}); err != nil {
			return err
		}
		err := r.db.Write(ctx, func(tx *db.Tx) error {
			var tally string
			if err := tx.Query(`SELECT tally FROM runs WHERE id = $1`, run.ID).Scan(&tally); err != nil || tally != "" {
				return err
			}
			return storeTally(tx, run.ID)
		})
		if err != nil {
			return err
		}
	}
	err := r.db.Drain(ctx, "run_rows", "run_id, number", pruneBatchRows, "run_id = $1 AND result IN ('unchanged', 'skipped', 'refused')", run.ID)
	if err != nil {
		return err
	}
	var options api.SyncOptions
	if err := json.Unmarshal(run.Input, &options); err != nil {
		return err
	}
	file, _ := strconv.ParseInt(options.FileID, 10, 64) // an id that is not a number removes no file
	return r.removeFile(ctx, file)
}

// DiscardFile removes a stored file that no run was given.
func (r *Runner) DiscardFile(ctx context.Context, file *File) error {
	return r.removeFile(ctx, file.ID)
}
