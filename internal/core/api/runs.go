package api

import "time"

// Run is one long job that survives a restart: a reconciliation, a sync or a bulk operation.
type Run struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	Target    string    `json:"target"`
	Origin    string    `json:"origin"`
	AskedBy   string    `json:"asked_by,omitempty" doc:"Who had a feed run, if its schedule did not."`
	FileName  string    `json:"file_name,omitempty" doc:"Of the file that it reads."`
	Undoes    string    `json:"undoes,omitempty" doc:"The run that this one reverses."`
	UndoneBy  string    `json:"undone_by,omitempty" doc:"The latest undo of this run that has gone ahead."`
	ResumedBy string    `json:"resumed_by,omitempty" doc:"Who last approved its held plan, or resumed it after a failure."`
	State     string    `json:"state" enum:"running,done,failed,held,cancelled,expired"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	Reconciliation *Reconciliation `json:"reconciliation,omitempty" doc:"For that kind of run."`
	Books          *Books          `json:"books,omitempty" doc:"For a check of the books."`
	Sync           *Sync           `json:"sync,omitempty" doc:"For a sync, a bulk run or a backfill."`
	Backfill       *Backfill       `json:"backfill,omitempty" doc:"For that kind of run."`
}

// ReconcileOptions is the options for starting a reconciliation.
type ReconcileOptions struct {
	Full   bool `json:"full,omitempty" doc:"Compare every record, and find deletions."`
	DryRun bool `json:"dry_run,omitempty" doc:"Record findings, and repair nothing."`
}

// Reconciliation is the options and the progress of a reconciliation run.
type Reconciliation struct {
	ReconcileOptions
	From          time.Time `json:"from,omitzero" doc:"The start of its window; absent for a full run."`
	To            time.Time `json:"to,omitzero" doc:"Changes up to here count as findings."`
	Compared      int       `json:"compared" doc:"Records of the shop."`
	ComparedThere int       `json:"compared_there" doc:"Records of the routes' destinations."`
	Findings      int       `json:"findings"`
	Repaired      int       `json:"repaired"`
	Open          int       `json:"open"`
	Early         int       `json:"early" doc:"Gaps too new to be findings, as their webhooks may be on the way. They are repaired all the same."`
	Hidden        int       `json:"hidden" doc:"Orders that the 60-day limit kept a full run from checking."`
}

// Finding is one difference that a reconciliation found.
type Finding struct {
	ID       string `json:"id"`
	Kind     string `json:"kind" enum:"never_heard,behind,deleted,not_delivered,absent_there,there_twice,differs_there,already_there,too_old"`
	Resource string `json:"resource"`
	Route    string `json:"route,omitempty"`
	Status   string `json:"status" enum:"repaired,open,reported,found"`
	Detail   string `json:"detail"`
	EventID  string `json:"event_id,omitempty" doc:"Of the repair."`
}
