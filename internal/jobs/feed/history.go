package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
)

// history is what a feed's earlier runs say about whether to run some data. Each run is nil if there is none.
type history struct {
	last    *run.Run
	applied *run.Run // the latest that is done
	undone  *run.Run // last, or else applied, if it has been undone
	// hasWorkLeft means that last is done, but left conflicts, failures, or changes past its limit.
	hasWorkLeft bool
	// isOutdated means that last is held, and can no longer be applied because another sync has gone ahead.
	isOutdated bool
}

func (j job) loadHistory(ctx context.Context) (h history, err error) {
	reader := j.DB.Read(ctx)
	h.last, err = j.runs().Last(reader)
	if err != nil || h.last == nil {
		return h, err
	}
	h.applied, err = j.runs().LastApplied(reader)
	if err != nil {
		return h, err
	}
	for _, r := range []*run.Run{h.applied, h.last} {
		if r == nil {
			continue
		}
		undo, err := run.UndoneBy(reader, r.ID)
		if err != nil {
			return h, err
		}
		if undo != 0 {
			h.undone = r
		}
	}
	switch h.last.State {
	case run.Held:
		newer, err := j.Runner.OutdatedBy(ctx, h.last, h.last.EndedAt)
		h.isOutdated = newer != 0
		return h, err
	case run.Done:
		tally, err := j.Runner.Tally(ctx, h.last.ID)
		n := tally.Results
		reachedLimit := j.Options.Limit > 0 && n[run.Skipped] > 0 && n[run.Created]+n[run.Updated] >= j.Options.Limit
		h.hasWorkLeft = n[run.Conflict]+n[run.Unapplied]+n[run.InDoubt] > 0 || reachedLimit
		return h, err
	}
	return h, nil
}

// decide returns the zero outcome if the data is to be run, and otherwise what stands in place of a run. It does no I/O.
func (h history) decide(read *snapshot, isByHand bool) (outcome, error) {
	unchangedSince := func(r *run.Run, remark string) (outcome, error) {
		return outcome{reason: fmt.Sprintf("%s has not changed since run %d%s", read.name, r.ID, remark)}, nil
	}
	applied := h.applied.FeedFile()
	switch isSame := read.digest == h.last.FeedFile().Digest; {
	case read.digest == h.undone.FeedFile().Digest:
		return unchangedSince(h.undone, ", which was undone")
	case !isSame && read.digest != applied.Digest && read.savedAt.Before(applied.SavedAt):
		return outcome{}, usererr.New(usererr.ErrInvalid, "%s was saved at %s, so it is older than the file that run %d applied; bring a newer one",
			read.name, read.savedAt.UTC().Format(time.RFC3339), h.applied.ID)
	case !isSame, h.hasWorkLeft, h.last.State == run.Failed:
		return outcome{}, nil
	// An outdated plan cannot be approved, so a person who asks gets a new one. So does the schedule once an earlier run
	// has been approved, since the guards now compare with that run's file.
	case h.last.State == run.Held && h.isOutdated && (isByHand || h.applied != nil && h.applied.EndedAt.After(h.last.EndedAt)):
		return outcome{}, nil
	case h.last.State == run.Held:
		return outcome{runID: h.last.ID}, nil
	case h.last.State == run.Cancelled:
		return unchangedSince(h.last, ", which was cancelled")
	}
	return unchangedSince(h.last, "")
}
