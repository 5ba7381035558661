package api

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// GuardOff is the limit that turns a guard off.
const GuardOff = "off"

// Guards holds the limits past which a sync's file looks broken, and its run is held. An empty limit is off.
type Guards struct {
	MinRows        string `json:"min_rows,omitempty" doc:"Hold the run if the file has fewer rows: a number, or a share of the last good file's, as in 90%."`
	MaxPriceChange string `json:"max_price_change,omitempty" doc:"For products. Hold the run if a price would move by more, as in 50%, or go to 0."`
	MaxZeroed      string `json:"max_zeroed,omitempty" doc:"For stock. Hold the run if more quantities would go to 0: a number, or a share of those in stock, as in 25%."`
}

// WithDefaults returns the guards with the default limit in place of each empty one.
func (g Guards) WithDefaults() Guards {
	return Guards{MinRows: cmp.Or(g.MinRows, "90%"), MaxPriceChange: cmp.Or(g.MaxPriceChange, "50%"), MaxZeroed: cmp.Or(g.MaxZeroed, "25%")}
}

// FeedFile is what a feed knows of the file that it gives to a sync.
type FeedFile struct {
	Feed    string    `json:"feed"`
	Digest  string    `json:"digest" doc:"The SHA-256 of its bytes, in hex."`
	SavedAt time.Time `json:"saved_at"`
	// ChangedAt is before SavedAt if the source has saved the same data again.
	ChangedAt time.Time `json:"changed_at"`
	Stale     string    `json:"stale,omitempty" doc:"Why the file is too old to be applied without consent, if it is."`
	Repeats   int64     `json:"repeats,omitempty" doc:"An earlier run that applied the same counts, which have since been replaced."`
	AskedBy   string    `json:"asked_by,omitempty" doc:"Who had the feed run, if its schedule did not."`
	// Follows is the id of the feed's run that the file was compared with, or 0 if the feed had no run yet.
	Follows int64 `json:"-"`
}

// Trip says that a plan is past the limit of one guard, and which changes put it there.
type Trip struct {
	Guard  string       `json:"guard" enum:"min_rows,max_price_change,max_zeroed,stale_after"`
	Reason string       `json:"reason"`
	Count  int          `json:"count,omitempty" doc:"How many changes tripped it."`
	Rows   []TrippedRow `json:"rows,omitempty" doc:"The first 100 of them."`
}

// Unlisted returns how many of the changes that tripped the guard are not in Rows.
func (t Trip) Unlisted() int { return t.Count - len(t.Rows) }

// String returns the reason, with the first few of the changes.
func (t Trip) String() string {
	const shown = 3
	var examples []string
	for _, row := range t.Rows[:min(len(t.Rows), shown)] {
		examples = append(examples, row.String())
	}
	if t.Count > shown {
		examples = append(examples, fmt.Sprintf("and %d more", t.Count-shown))
	}
	if examples == nil {
		return t.Reason
	}
	return t.Reason + ": " + strings.Join(examples, "; ")
}

// TrippedRow is a planned change that tripped a guard.
type TrippedRow struct {
	Number int    `json:"number" doc:"Of the run's row."`
	Name   string `json:"name"`
	Lines  string `json:"lines" doc:"Where it is in the file."`
	Change Change `json:"change"`
}

// String returns the row's name and its change.
func (r TrippedRow) String() string { return r.Name + ", " + r.Change.String() }
