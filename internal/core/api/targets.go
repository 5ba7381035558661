package api

import "time"

// Status is the state of every target and node of an installation.
type Status struct {
	Version string   `json:"version"`
	Targets []Target `json:"targets" nullable:"false"`
	Nodes   []Node   `json:"nodes,omitempty" doc:"Those that share a PostgreSQL database."`

	Config       string   `json:"config" doc:"The fingerprint of the config that this node has in force."`
	NeedsRestart []string `json:"needs_restart,omitempty" doc:"The keys that its last reload found changed, and that only a restart takes up."`
}

// Node is one process of a cluster.
type Node struct {
	ID        string `json:"id"`
	Advertise string `json:"advertise"`
	State     string `json:"state" enum:"up,leaving,lost"`
	Targets   int    `json:"targets" doc:"How many it owns."`

	Config        string `json:"config" doc:"The fingerprint of the config that it has in force."`
	ConfigDiffers bool   `json:"config_differs" doc:"Whether it is up, with another config than the node that answered."`
}

// Target is one shop or REST API, and how its work is going.
type Target struct {
	Name           string    `json:"name"`
	Kind           string    `json:"kind"`
	URL            string    `json:"url"`
	Domain         string    `json:"domain,omitempty" doc:"Only for a shop."`
	Added          bool      `json:"added" doc:"Whether it came through the API, rather than the config file."`
	Health         string    `json:"health" enum:"up,held,down,paused,idle,removed"`
	Reason         string    `json:"reason"`
	Writes         Tally     `json:"writes"`
	OldestQueuedAt time.Time `json:"oldest_queued_at,omitzero"`
	InFlight       int       `json:"in_flight"`
	Throttles      int       `json:"throttles" doc:"Since this process started."`
	Budgets        []Budget  `json:"budgets" nullable:"false"`
	Events         *Backlog  `json:"events,omitempty" doc:"Only for a source of events: a shop, or a REST target with webhooks or polls."`
	Holds          []Hold    `json:"holds" nullable:"false"`
}

// Tally counts writes by state.
type Tally struct {
	Queued    int `json:"queued"`
	Sending   int `json:"sending"`
	Done      int `json:"done"`
	Failed    int `json:"failed"`
	InDoubt   int `json:"in_doubt"`
	Cancelled int `json:"cancelled"`
}

// Backlog counts the events that are not routed yet.
type Backlog struct {
	Pending int `json:"pending"`
	Waiting int `json:"waiting" doc:"For a parent."`
	Flows   int `json:"flows" doc:"Going through the steps of a route."`
}

// Budget is Waybill's estimate of one of a target's rate limits.
type Budget struct {
	Bucket    string  `json:"bucket"`
	Available float64 `json:"available"`
	Size      float64 `json:"size"`
	Rate      float64 `json:"rate" doc:"Points a second."`
}

// Hold is a wait that the target asked for.
type Hold struct {
	Quota  string    `json:"quota,omitempty" doc:"The kind of write that waits; absent if all do."`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Reauthorization is new credentials for a shop whose tokens rotate.
type Reauthorization struct {
	RefreshToken string `json:"refresh_token" writeOnly:"true"`
}

// Pause is the body of a request to pause a target.
type Pause struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}
