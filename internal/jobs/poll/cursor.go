package poll

import (
	"time"

	"github.com/waybill/waybill/internal/providers/rest"
)

// state is what is stored of one poll.
type state struct {
	startedAt time.Time
	// No window starts before since. All changes between that and readTo are stored.
	since, readTo time.Time
	listedAt      time.Time // when the last complete listing began
	succeededAt   time.Time
	problem       string
}

// withSince applies the config's since, which is zero if the config has none. If that is earlier than the stored one,
// the cursor moves back to it, so that the list is read again from there.
func (s state) withSince(since time.Time) state {
	if since.IsZero() {
		// The second before the start, as many APIs list only what is later than the time that they are given.
		since = s.startedAt.Truncate(time.Second).Add(-time.Second)
	}
	if s.readTo.IsZero() || since.Before(s.since) {
		s.readTo, s.listedAt = since, time.Time{}
	}
	s.since = since
	return s
}

// dueAt returns when the next listing should begin. It is zero, which means at once, until the list has been
// read under the config's current value of since.
func (s state) dueAt(every time.Duration) time.Time {
	if s.listedAt.IsZero() {
		return time.Time{}
	}
	return s.succeededAt.Add(every)
}

// windowStart returns the value of $since. The overlap catches records that share the cursor's time, or become visible late.
func (s state) windowStart(overlap time.Duration) time.Time {
	return later(s.since, s.readTo.Add(-overlap))
}

// advance returns the state once a whole listing has been stored. earliestChange is the earliest time of a change
// that the listing was the first to show, or zero if it showed none.
//
// A record that changes during a listing of several pages can shift another to a page that has been read. After several pages the cursor
// therefore moves only to the start of the previous listing. It stays where it is if the previous listing missed a change from before
// its overlap, since that listing may have missed others, and no later window would include them.
func (s state) advance(listed rest.Listed, earliestChange time.Time, overlap time.Duration) state {
	switch {
	case listed.Pages <= 1:
		s.readTo = later(s.readTo, listed.BeganAt)
	case earliestChange.IsZero() || !earliestChange.Before(s.listedAt.Add(-overlap)):
		s.readTo = later(s.readTo, s.listedAt)
	}
	s.listedAt = listed.BeganAt
	return s
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
