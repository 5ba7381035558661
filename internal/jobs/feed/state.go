package feed

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/english"
)

// shortestSilence is the least time without a new file that counts as silence, unless the config says otherwise.
const shortestSilence = time.Hour

// state is what a feed stores between its checks. The table feeds describes each field.
type state struct {
	startedAt, checkedAt, retryAt time.Time
	version                       string
	seenAt, growingSince          time.Time
	digest                        string
	savedAt, changedAt            time.Time
	fault, problem                string
	trimmedTo                     int64
}

// loadState returns the zero state for a feed that has never been checked.
func loadState(r db.Reader, name string) (s state, err error) {
	err = r.Query(`SELECT started_at, checked_at, retry_at, version, seen_at, digest, saved_at, changed_at, fault, problem, trimmed_to, growing_since FROM feeds WHERE name = $1`, name).
		Scan(&s.startedAt, &s.checkedAt, &s.retryAt, &s.version, &s.seenAt, &s.digest, &s.savedAt, &s.changedAt, &s.fault, &s.problem, &s.trimmedTo, &s.growingSince)
	if db.Optional(err) != nil {
		return s, fmt.Errorf("read the state of feed %s: %w", name, err)
	}
	return s, nil
}

func (s *state) save(tx *db.Tx, name string) error {
	err := tx.Exec(`
		INSERT INTO feeds (name, started_at, checked_at, retry_at, version, seen_at, digest, saved_at, changed_at, fault, problem, trimmed_to, growing_since)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (name) DO UPDATE SET started_at = $2, checked_at = $3, retry_at = $4, version = $5, seen_at = $6,
			digest = $7, saved_at = $8, changed_at = $9, fault = $10, problem = $11, trimmed_to = $12, growing_since = $13`,
		name, s.startedAt, s.checkedAt, s.retryAt, s.version, s.seenAt, s.digest, s.savedAt, s.changedAt, s.fault, s.problem, s.trimmedTo, s.growingSince)
	if err != nil {
		return fmt.Errorf("store the state of feed %s: %w", name, err)
	}
	return nil
}

// dueAt returns when the schedule next has the source looked at, or the zero time if it will not. A new feed with an
// interval is due at once, and one with a cron line waits for its time.
func (s *state) dueAt(schedule config.Schedule) time.Time {
	if s.startedAt.IsZero() || !schedule.IsScheduled() {
		return time.Time{}
	}
	if s.checkedAt.IsZero() && schedule.Cron == "" {
		return s.startedAt
	}
	next := schedule.Next(cmp.Or(s.checkedAt, s.startedAt))
	if !s.retryAt.IsZero() && s.retryAt.Before(next) {
		return s.retryAt
	}
	return next
}

// recordVersion notes a version of the source's file, and returns when that was saved. A source's clock may be ahead,
// so the time is never later than when the version was first seen.
func (s *state) recordVersion(version string, statedAt, now time.Time) time.Time {
	if version != s.version {
		s.version, s.seenAt = version, now.Truncate(time.Microsecond) // as it will be stored
	}
	if statedAt.After(s.seenAt) {
		return s.seenAt
	}
	return statedAt.Truncate(time.Microsecond)
}

func (s *state) recordRead(read *snapshot) {
	if read.digest != s.digest {
		s.digest, s.changedAt = read.digest, read.savedAt
	}
	s.savedAt = read.savedAt
}

// recordFault notes how the source is doing after a check, which may have failed.
func (s *state) recordFault(feed *config.Feed, failure error, now time.Time) {
	s.retryAt = time.Time{}
	if unsettled, isUnsettled := errors.AsType[*unsettledError](failure); isUnsettled {
		s.retryAt = unsettled.until
		// Until the new file has been read, the source is neither better nor worse than it was.
		s.growingSince = cmp.Or(s.growingSince, now)
		if growing := now.Sub(s.growingSince); growing > shortestSilence {
			s.fault, s.problem = stateFailed, fmt.Sprintf("%v after %s; it must stay the same for as long as settle says", failure, english.Span(growing))
		}
		return
	}
	s.growingSince = time.Time{}
	if failure != nil {
		s.fault, s.problem, s.retryAt = stateFailed, provider.ClipReason(failure.Error()), now.Add(longestRetry)
		return
	}
	s.fault, s.problem = s.judgeAge(feed, now)
}

// judgeAge tells whether a source has gone silent, by bringing no new file, or stale, by bringing the same data for too
// long. By default it is silent once two of the schedule's times, and an hour, have passed since its last file.
func (s *state) judgeAge(feed *config.Feed, now time.Time) (fault, problem string) {
	heardAt := cmp.Or(s.savedAt, s.startedAt)
	if heardAt.IsZero() || !feed.IsScheduled() {
		return "", ""
	}
	isSilent := now.Sub(heardAt) > shortestSilence && !now.Before(feed.Schedule.Next(feed.Schedule.Next(heardAt)))
	if feed.SilentAfter.Duration > 0 {
		isSilent = now.Sub(heardAt) > feed.SilentAfter.Duration
	}
	switch {
	case isSilent:
		return stateSilent, "no new file has come for " + english.Span(now.Sub(heardAt))
	case !s.changedAt.IsZero() && now.Sub(s.changedAt) > feed.StaleAfter.Duration:
		return stateStale, "its data has been the same for " + english.Span(now.Sub(s.changedAt))
	}
	return "", ""
}
