package feed

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// longestRetry is the longest wait after a source fails, so that one failure does not cost a nightly feed a day.
	longestRetry = 5 * time.Minute
	// runsKeptWhole is how many of a feed's latest runs keep their file and their unchanged rows. Without trimming the
	// others, 100,000 rows every five minutes would store 29 million rows a day.
	runsKeptWhole = 12
	// repeatAge is how old a run must be before a return to its counts is taken for an old file, not for chance.
	repeatAge = time.Hour
)

// request says how a feed is to be checked.
type request struct {
	api.FeedOptions
	origin string        // of the person who asked, or "" for the schedule
	settle time.Duration // how long a folder's file must have stayed the same
}

// outcome is the run that a check leads to, or else why there is none.
type outcome struct {
	runID  int64
	reason string
}

// snapshot is what a source gave at one check: a file, or a listing's rows as one.
type snapshot struct {
	name    string
	savedAt time.Time
	digest  string
	open    func() (io.ReadCloser, error)
}

// check reads the source, starts a run if one is needed, and records in s how the source is doing.
func (j job) check(ctx context.Context, s *state, asked request) (result outcome, err error) {
	if !asked.DryRun {
		s.trimmedTo, err = j.Runner.TrimFeedRuns(ctx, j.name, s.trimmedTo, runsKeptWhole)
		if err != nil {
			return result, err
		}
	}
	var read *snapshot
	if j.Folder != "" {
		read, err = j.readFolder(ctx, s, asked.settle)
	} else {
		read, err = j.readTarget(ctx, s)
	}
	switch {
	case read != nil:
		s.recordRead(read)
		result, err = j.runIfNeeded(ctx, s, read, asked)
	case err == nil:
		result.reason = j.describeEmptyFolder()
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	s.recordFault(j.Feed, err, time.Now())
	if read == nil && err == nil && s.fault != "" {
		s.problem += "; " + result.reason
	}
	return result, err
}

// runIfNeeded starts a run of the data, unless the feed's earlier runs show that there is nothing to do.
func (j job) runIfNeeded(ctx context.Context, s *state, read *snapshot, asked request) (result outcome, err error) {
	past, err := j.loadHistory(ctx)
	if err != nil {
		return result, err
	}
	if applied := past.applied.FeedFile(); read.digest == applied.Digest {
		// A bad file that came between two copies of the same data does not make that data new.
		s.changedAt = applied.ChangedAt
	}
	if !asked.Force && !asked.DryRun {
		result, err = past.decide(read, asked.origin != "")
		if err != nil || result != (outcome{}) {
			return result, err
		}
	}
	file := api.FeedFile{Feed: j.name, Digest: read.digest, SavedAt: read.savedAt.UTC(), ChangedAt: s.changedAt.UTC(), AskedBy: asked.origin}
	if past.last != nil {
		file.Follows = past.last.ID
	}
	if age := time.Since(s.changedAt); age > j.StaleAfter.Duration {
		file.Stale = fmt.Sprintf("the data is %s old", english.Span(age))
	}
	if j.Sync == config.SyncStock && read.digest != past.applied.FeedFile().Digest {
		earlier, err := j.runs().LastAppliedWith(j.DB.Read(ctx), read.digest)
		if err != nil {
			return result, err
		}
		if earlier != nil && time.Since(earlier.CreatedAt) > repeatAge {
			file.Repeats = earlier.ID
		}
	}
	result.runID, err = j.startRun(ctx, read, file, asked)
	return result, err
}

// startRun stores the data as a file, and starts a sync of it.
func (j job) startRun(ctx context.Context, read *snapshot, about api.FeedFile, asked request) (id int64, err error) {
	content, err := read.open()
	if err != nil {
		return 0, err
	}
	defer content.Close()
	file, err := j.Runner.SaveFile(ctx, read.name, content)
	if err != nil {
		return 0, err
	}
	options, origin := j.syncOptions(), run.FeedOrigin(j.name)
	options.FileID, options.Feed, options.DryRun = fmt.Sprint(file.ID), &about, asked.DryRun
	if asked.DryRun {
		origin = asked.origin
	}
	switch {
	case file.Digest != read.digest: // It was written to after its digest was taken.
		err = &unsettledError{name: read.name, until: time.Now().Add(asked.settle)}
	case j.Sync == config.SyncStock:
		id, err = j.Stock.Sync(ctx, origin, j.stockRequest(options))
	default:
		id, err = j.Catalog.Sync(ctx, origin, j.productRequest(options))
	}
	if err != nil && ctx.Err() == nil {
		if err := j.Runner.DiscardFile(ctx, file); err != nil {
			return 0, fmt.Errorf("discard the copy of %s: %w", read.name, err)
		}
	}
	return id, err
}

func (j job) syncOptions() api.SyncOptions {
	o := j.Options
	options := api.SyncOptions{
		Target: j.To, Encoding: o.Encoding, Decimal: o.Decimal, Sheet: o.Sheet, Map: o.Map, Location: o.Location, Limit: o.Limit, MaxChange: o.MaxChange.Text,
		Guards: api.Guards{MinRows: j.MinRows.Text, MaxPriceChange: j.MaxPriceChange.Text, MaxZeroed: j.MaxZeroed.Text}.WithDefaults(),
	}
	if j.Row != "" {
		options.Decimal = cmp.Or(options.Decimal, "point") // as in JSON
	}
	return options
}

func (j job) stockRequest(options api.SyncOptions) api.StockSync {
	o := j.Options
	request := api.StockSync{
		SyncOptions: options, Quantity: o.Quantity, OnConflict: o.OnConflict, Activate: o.Activate, SharedSKUs: o.SharedSKUs, SavedAt: options.Feed.SavedAt,
	}
	if o.SourceLag.Duration > 0 {
		request.SourceLag = o.SourceLag.String()
	}
	return request
}

func (j job) productRequest(options api.SyncOptions) api.ProductSync {
	o := j.Options
	return api.ProductSync{SyncOptions: options, IDColumn: o.IDColumn, IDMetafield: o.IDMetafield, Prune: o.Prune, Yes: o.Yes, Rewrite: o.Rewrite, Bulk: o.Bulk}
}
