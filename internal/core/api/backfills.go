package api

import "time"

// BackfillOptions says what a backfill covers, and whether it may go ahead unasked.
type BackfillOptions struct {
	Since      time.Time `json:"since,omitzero" doc:"Take what was made at this time or later."`
	SinceLocal string    `json:"since_local,omitempty" doc:"In place of since: a date in the shop's time zone, as 2026-12-01 or 2026-12-01 09:00:00."`
	Only       []string  `json:"only,omitempty" maxItems:"250" doc:"In place of since: just these, each by its id or an order's name."`
	DryRun     bool      `json:"dry_run,omitempty" doc:"Make the plan, and change nothing."`
	Yes        bool      `json:"yes,omitempty" doc:"Go ahead at once. Otherwise the run is held with its plan, until it is resumed."`
	Unseen     string    `json:"unseen,omitempty" enum:"send,adopt" doc:"For a follow-up that may have been keyed in with its parent, where its route cannot look. By default it is left."`
}

// Backfill is the options and the progress of a backfill. Its rows are counted in the run's sync too.
type Backfill struct {
	BackfillOptions
	IsPlan     bool              `json:"is_plan" doc:"Nothing has been sent or adopted yet."`
	Incomplete bool              `json:"incomplete" doc:"The shop may hide a part of the period."`
	Routes     []BackfilledRoute `json:"routes" nullable:"false"`
}

// BackfilledRoute counts what a backfill has done for one route or, in a plan, what it would do.
type BackfilledRoute struct {
	Route     string `json:"route"`
	CheckedBy string `json:"checked_by" doc:"How it sees what the destination has: find, compare, both, or nothing."`
	Sent      int    `json:"sent"`
	Adopted   int    `json:"adopted"`
	Known     int    `json:"known" doc:"Delivered, adopted or on their way before."`
	Skipped   int    `json:"skipped" doc:"Those that do not pass when."`
	Left      int    `json:"left" doc:"Those that need a person. Each one's row says why."`
}
