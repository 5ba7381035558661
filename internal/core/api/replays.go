package api

import (
	"encoding/json"
	"time"
)

// Candidate is a route of a config that is not in force. It is tried with the targets that are.
type Candidate struct {
	Routes  map[string]map[string]json.RawMessage `json:"routes" doc:"The route and those that it follows, by name, each with its keys as in the config file."`
	JQFiles []string                              `json:"jq_files,omitempty"`
	Files   map[string]string                     `json:"files,omitempty" doc:"The text of each jq and GraphQL file, by its name in the config."`
}

// EventRange selects one page of a route's stored events.
type EventRange struct {
	Since    time.Time `json:"since,omitzero" required:"false" doc:"Those received at or after this time."`
	Until    time.Time `json:"until,omitzero" required:"false" doc:"Those received before this time."`
	Resource string    `json:"resource,omitempty" doc:"A global id or its number."`
	Read     bool      `json:"read,omitempty" doc:"Make the reads of fetch and find whose answers are not stored."`
	Cursor   string    `json:"cursor,omitempty" pattern:"^[0-9]{1,18}-[0-9]{1,18}$" doc:"The next of the page before."`
}

// RouteDiff asks what a route would now make of stored events. Its answer is the plan of a RouteReplay with changed and correct.
type RouteDiff struct {
	EventRange
	Candidate *Candidate `json:"candidate,omitempty" doc:"By default the route in force."`
}

// RouteReplay asks for many events to be put through one route again.
type RouteReplay struct {
	EventRange
	Changed bool `json:"changed,omitempty" doc:"Only those whose result has changed."`
	Correct bool `json:"correct,omitempty" doc:"Have a once route update the records that it mapped differently."`
	Force   bool `json:"force,omitempty" doc:"Have an every route send events a second time."`
	DryRun  bool `json:"dry_run,omitempty"`
}

// ComparedPage is one page of a diff or a replay. It may be empty, and yet not be the last.
type ComparedPage struct {
	Items []ComparedEvent `json:"items" nullable:"false"`
	Next  string          `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// ComparedEvent is what a route would now make of one stored event, and what a replay does about that.
type ComparedEvent struct {
	Event           string            `json:"event"`
	Topic           string            `json:"topic"`
	Resource        string            `json:"resource"`
	Name            string            `json:"name,omitempty" doc:"Such as an order's."`
	Change          string            `json:"change" enum:"same,changed,added,dropped,fails,unknown,unfinished"`
	Differences     []FieldDifference `json:"differences,omitempty"`
	MoreDifferences int               `json:"more_differences,omitempty" doc:"How many are left out."`
	Notes           []string          `json:"notes,omitempty" doc:"What cannot be known, and why the event is left."`
	Remedy          string            `json:"remedy" enum:"none,replay,correct,leave"`
	Partial         bool              `json:"partial,omitempty" doc:"Some of its records are corrected, and the others need a person."`
	Corrections     []Correction      `json:"corrections,omitempty"`
	Replay          string            `json:"replay,omitempty" doc:"The id of the new event, once it has been replayed."`
}

// FieldDifference is one part of a write that has changed.
type FieldDifference struct {
	Step  string `json:"step,omitempty"`
	Item  string `json:"item,omitempty"`
	Field string `json:"field" doc:"A place in the body, such as .lines[0].net; or method, path, target, header NAME, or write for the whole of one."`
	Old   string `json:"old,omitempty" doc:"JSON, cut short if it is long. Left out if the field was absent."`
	New   string `json:"new,omitempty"`
}

// Correction is the update of a record that was mapped differently.
type Correction struct {
	Step    string   `json:"step,omitempty"`
	Item    string   `json:"item,omitempty"`
	Target  string   `json:"target"`
	Request *Request `json:"request"`
	WriteID string   `json:"write_id,omitempty" doc:"Left out of a plan."`
}
