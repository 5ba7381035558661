package api

import "time"

// The statuses of a Check, from best to worst.
const (
	Pass = "pass"
	Warn = "warn"
	Fail = "fail"
)

// Audit is six questions about an integration, answered from what Waybill has stored.
type Audit struct {
	Since  time.Time `json:"since" doc:"The start of the period that the figures cover."`
	Checks []Check   `json:"checks" nullable:"false"`
}

// Check is one question of an Audit, with its answer.
type Check struct {
	Name     string `json:"name" enum:"idempotency,webhooks,retries,rate_limit,shared_queue,reconciliation"`
	Question string `json:"question"`
	Status   string `json:"status" enum:"pass,warn,fail" doc:"No evidence is a warning."`
	Detail   string `json:"detail" doc:"The figures, a sentence to a line."`
	Remedy   string `json:"remedy,omitempty" doc:"What to do, a sentence or two to a line."`
}

// Alert is a problem that Waybill has announced, and that is not resolved yet.
type Alert struct {
	Kind      string    `json:"kind" enum:"credentials,down,dead_letters,queue,reconciliation_overdue,poll_overdue,drift,sync,feed,books,subscription,api_version,webhooks"`
	Target    string    `json:"target" doc:"The first of targets."`
	Targets   []string  `json:"targets" nullable:"false" doc:"Several if shops share the cause."`
	Title     string    `json:"title"`
	Detail    string    `json:"detail"`
	Since     time.Time `json:"since"`
	ClearedAt time.Time `json:"cleared_at,omitzero" doc:"It has been absent since then, and is resolved if that lasts."`
}
