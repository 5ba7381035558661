package api

import "time"

// Feed is how one configured feed is doing.
type Feed struct {
	Name      string    `json:"name"`
	Sync      string    `json:"sync" enum:"stock,products"`
	Target    string    `json:"target"`
	Source    string    `json:"source" doc:"A folder, or a REST target and a path."`
	Schedule  string    `json:"schedule"`
	State     string    `json:"state" enum:"waiting,running,current,undone,cancelled,held,failed,silent,stale"`
	Problem   string    `json:"problem,omitempty" doc:"What needs a person, if the state is held, failed, silent or stale."`
	CheckedAt time.Time `json:"checked_at,omitzero" doc:"When its schedule last had the source looked at."`
	NextAt    time.Time `json:"next_at,omitzero" doc:"When it will next; absent until serve has run with the feed, and for a feed with no schedule."`
	ChangedAt time.Time `json:"changed_at,omitzero" doc:"When the source's data last changed."`
	LastRun   *Run      `json:"last_run,omitempty"`
}

// FeedOptions holds the options for running a feed by hand.
type FeedOptions struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Stop at the plan. It is made even if the source has not changed."`
	Force  bool `json:"force,omitempty" doc:"Run the source even if it has not changed, or is older than the last. The guards still apply."`
}

// FeedResult is what came of running a feed by hand.
type FeedResult struct {
	Run    *Run   `json:"run,omitempty" doc:"The new run, or the held run of a source that has not changed."`
	Reason string `json:"reason,omitempty" doc:"Why there is no run."`
}
