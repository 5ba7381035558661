package api

import (
	"strings"
	"time"
)

// MaxFile is the size of the largest file that can be uploaded, in bytes.
const MaxFile = 1 << 30

// UploadTimeout is how long the upload of one file may take.
const UploadTimeout = time.Hour

// The media types of reports.
const (
	CSVType      = "text/csv; charset=utf-8"
	WorkbookType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

// MaxFileName is the length of the longest name that an upload may have, in bytes.
const MaxFileName = 200

// File is an upload, or the result of a bulk query.
type File struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// SyncOptions is the options that catalog syncs and stock syncs share.
type SyncOptions struct {
	Target    string            `json:"target"`
	FileID    string            `json:"file_id"`
	Encoding  string            `json:"encoding,omitempty" doc:"Of a file that is not Unicode, such as windows-1252."`
	Decimal   string            `json:"decimal,omitempty" enum:"point,comma" doc:"The decimal mark, which settles numbers such as 1,234."`
	Sheet     string            `json:"sheet,omitempty" doc:"Which sheet of a workbook to read."`
	Map       map[string]string `json:"map,omitempty" doc:"From a heading in the file to the column that it stands for."`
	Location  string            `json:"location,omitempty" doc:"Where the quantities are, if the file does not say."`
	DryRun    bool              `json:"dry_run,omitempty" doc:"Stop at the plan."`
	Limit     int               `json:"limit,omitempty" doc:"Apply only the first so many changes."`
	MaxChange string            `json:"max_change,omitempty" doc:"Hold the run if more rows would change, as in 200 or 10%."`
	Guards
	Feed *FeedFile `json:"feed,omitempty" hidden:"true"` // set only by a feed
}

// ProductSync starts a catalog sync.
type ProductSync struct {
	SyncOptions
	IDColumn    string `json:"id_column,omitempty" doc:"The heading of the source's own key for each product."`
	IDMetafield string `json:"id_metafield,omitempty" doc:"Where the shop keeps that key, as namespace.key; waybill.source_id by default."`
	Prune       bool   `json:"prune,omitempty" doc:"Delete what the file's products have and the file does not list."`
	Yes         bool   `json:"yes,omitempty" doc:"Consent to the deletions now. Otherwise the run is held until it is resumed."`
	Rewrite     bool   `json:"rewrite,omitempty" doc:"Send again the values that the shop has ignored before."`
	Bulk        *bool  `json:"bulk,omitempty" doc:"Use bulk operations, or do not. By default the size of the plan decides."`
}

// StockSync starts a stock sync.
type StockSync struct {
	SyncOptions
	Quantity   string    `json:"quantity,omitempty" enum:"available,on_hand" doc:"What the file counts, if it does not say."`
	OnConflict string    `json:"on_conflict,omitempty" enum:"skip,delta,overwrite"`
	SourceLag  string    `json:"source_lag,omitempty" doc:"The longest that the source takes to count a sale, as in 10m. The file then settles a conflict once the shop has been still for that long."`
	Activate   bool      `json:"activate,omitempty" doc:"Stock an item at a location that does not have it."`
	SharedSKUs bool      `json:"shared_skus,omitempty" doc:"Set every variant that has a row's SKU. Without it, a SKU that several variants share refuses its row."`
	AsOf       time.Time `json:"as_of,omitzero" doc:"When the count was taken."`
	SavedAt    time.Time `json:"saved_at,omitzero" doc:"When the file was saved, which stands in for as_of. Without either it is now."`
}

// Undo starts the reversal of a catalog sync or a stock sync.
type Undo struct {
	DryRun     bool   `json:"dry_run,omitempty" doc:"Stop at the plan."`
	Yes        bool   `json:"yes,omitempty" doc:"Consent to the plan now. Otherwise the run is held until it is resumed."`
	OnConflict string `json:"on_conflict,omitempty" enum:"skip,delta" doc:"For a quantity that has changed since: leave it, or take back only the run's own difference."`
}

// BulkMutation runs a mutation once for each line of a JSONL file of variables.
type BulkMutation struct {
	Target      string `json:"target"`
	FileID      string `json:"file_id"`
	Mutation    string `json:"mutation"`
	AllowUnsafe bool   `json:"allow_unsafe,omitempty" doc:"Accept a mutation that is not safe to repeat. A line whose result is lost then ends in doubt."`
}

// BulkQuery exports what a query selects.
type BulkQuery struct {
	Target string `json:"target"`
	Query  string `json:"query"`
}

// Counts is how many of a run's rows have each result. A row that is not applied yet counts under its
// planned result.
type Counts struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Refused   int `json:"refused"`
	Conflicts int `json:"conflicts"`
	Failed    int `json:"failed"`
	InDoubt   int `json:"in_doubt"`
	Skipped   int `json:"skipped,omitempty" doc:"Changes past the run's limit."`
	Adopted   int `json:"adopted,omitempty" doc:"What a backfill found at the destination."`
}

// NeedingAttention returns how many of the rows need a person.
func (c Counts) NeedingAttention() int { return c.Refused + c.Conflicts + c.Failed + c.InDoubt }

// Sync is the progress of a sync or a bulk run.
type Sync struct {
	Counts
	Stage      string   `json:"stage"`
	DryRun     bool     `json:"dry_run"`
	Planned    int      `json:"planned" doc:"Rows that the plan changes."`
	Sent       int      `json:"sent" doc:"Those of them whose writes have ended."`
	Pending    int      `json:"pending" doc:"Those of them that have no last result yet."`
	Deletions  int      `json:"deletions"`
	Notes      []string `json:"notes,omitempty" doc:"What concerns the whole file."`
	Guards     []Trip   `json:"guards,omitempty" doc:"The guards that the plan tripped."`
	OutdatedBy string   `json:"outdated_by,omitempty" doc:"For a held run, a run that has gone ahead since, so that this plan can no longer be applied."`
	FileID     string   `json:"file_id,omitempty" doc:"The result of a bulk query."`
}

// Row is the plan or the result for one product, quantity or bulk line.
type Row struct {
	Number   int      `json:"number"`
	Name     string   `json:"name"`
	Lines    string   `json:"lines" doc:"Where it is in the file: the rows as a spreadsheet numbers them, or the lines of JSONL."`
	Resource string   `json:"resource,omitempty"`
	Result   string   `json:"result" enum:"created,updated,unchanged,refused,conflict,skipped,failed,in_doubt,adopted"`
	Pending  bool     `json:"pending" doc:"The result is only planned."`
	Reason   string   `json:"reason,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	WriteIDs []string `json:"write_ids,omitempty"`
}

// Outcome returns the row's result, or "to create" or "to update" while that change is pending.
func (r Row) Outcome() string {
	if r.Pending && r.Result == "adopted" {
		return "to adopt"
	}
	if r.Pending && (r.Result == "created" || r.Result == "updated") {
		return "to " + strings.TrimSuffix(r.Result, "d")
	}
	return r.Result
}

// The actions of a Change.
const (
	Set    = "set"
	Add    = "add"
	Delete = "delete"
)

// Change is one difference between a file and the shop.
type Change struct {
	Action string `json:"action" enum:"set,add,delete"`
	Field  string `json:"field"`
	Old    string `json:"old,omitempty"`
	New    string `json:"new,omitempty"`
}

// String returns the change as plans and reports show it.
func (c Change) String() string {
	switch c.Action {
	case Add:
		return "add " + c.Field + " " + c.New
	case Delete:
		return "delete " + c.Field + " " + c.Old
	}
	if c.Old == "" {
		c.Old = "(none)"
	}
	if c.New == "" {
		c.New = "(none)"
	}
	return c.Field + ": " + c.Old + " → " + c.New
}
