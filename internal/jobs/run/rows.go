package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
)

// Result is the outcome of a row.
type Result string

// The results that a row can have.
const (
	Created   Result = "created"
	Updated   Result = "updated"
	Unchanged Result = "unchanged"
	Refused   Result = "refused"  // for a fault in the file
	Conflict  Result = "conflict" // the shop holds something else, and keeps it
	Skipped   Result = "skipped"  // past the run's limit
	Unapplied Result = "failed"
	InDoubt   Result = "in_doubt"
	Adopted   Result = "adopted" // by a backfill, as the destination already has it
)

// Row is one thing that a run is to do: a product, a quantity or a bulk line.
type Row struct {
	Number  int
	Name    string // as the file names it
	Lines   string // the rows of the file that it comes from, as FormatLines gives them
	Subject string // the shop's resource, if known
	// Result is the intended outcome while the row is Pending, and the actual one afterwards.
	Result  Result
	Pending bool
	Reason  string
	Writes  []int64
	Changes []api.Change
	Work    json.RawMessage // what the kind of run needs in order to apply the row
	Undo    json.RawMessage // what it needs in order to reverse the row; unlike Work, it is kept once the row has ended
}

// End gives a row its final result.
func (row *Row) End(result Result, reason string) {
	row.Result, row.Reason, row.Pending, row.Work = result, reason, false, nil
}

// FormatLines formats line numbers as ranges, as in "2-4, 9".
func FormatLines(lines []int) string {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	var spans []string
	for start, i := 0, 0; i < len(lines); i++ {
		if i+1 < len(lines) && lines[i+1] == lines[i]+1 {
			continue
		}
		span := fmt.Sprint(lines[start])
		if i > start {
			span += fmt.Sprint("-", lines[i])
		}
		spans = append(spans, span)
		start = i + 1
	}
	return strings.Join(spans, ", ")
}

// parseLines is the reverse of FormatLines.
func parseLines(text string) (lines []int) {
	for span := range strings.SplitSeq(text, ", ") {
		from, to, _ := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from) // FormatLines writes only numbers
		last, _ := strconv.Atoi(cmp.Or(to, from))
		for line := first; line <= last; line++ {
			lines = append(lines, line)
		}
	}
	return lines
}

// SaveRows stores rows, new or changed.
func SaveRows(tx *db.Tx, run int64, rows []Row) error {
	for _, row := range rows {
		deletions := 0
		for _, change := range row.Changes {
			if change.Action == api.Delete && row.Result != Skipped {
				deletions++
			}
		}
		err := tx.Exec(`
			INSERT INTO run_rows (run_id, number, name, lines, subject, result, pending, deletions, reason, writes, changes, work, term, undo)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
			ON CONFLICT (run_id, number) DO UPDATE SET subject = $5, result = $6, pending = $7, reason = $9, writes = $10, changes = $11, work = $12, undo = $14`,
			run, row.Number, row.Name, row.Lines, db.Shorten(row.Subject), row.Result, row.Pending, deletions, row.Reason,
			db.JSON{Of: row.Writes}, db.JSON{Of: row.Changes}, db.JSON{Of: row.Work}, row.searchTerm(), db.JSON{Of: row.Undo})
		if err != nil {
			return fmt.Errorf("store row %d of run %d: %w", row.Number, run, err)
		}
	}
	return nil
}

const selectRows = `SELECT number, name, lines, subject, result, pending, reason, writes, changes, work, undo FROM run_rows WHERE run_id = $1 AND number > $2 `

func (row *Row) columns() []any {
	return []any{
		&row.Number, &row.Name, &row.Lines, &row.Subject, &row.Result, &row.Pending, &row.Reason,
		db.JSON{Of: &row.Writes}, db.JSON{Of: &row.Changes}, db.JSON{Of: &row.Work}, db.JSON{Of: &row.Undo},
	}
}

// PendingRows returns up to limit rows that have no final result yet, with numbers above after.
func (r *Runner) PendingRows(ctx context.Context, run int64, after, limit int) ([]Row, error) {
	rows, err := db.All(r.db.Read(ctx).Query(selectRows+`AND pending ORDER BY number LIMIT $3`, run, after, limit), (*Row).columns)
	if err != nil {
		return nil, fmt.Errorf("read the pending rows of run %d: %w", run, err)
	}
	return rows, nil
}

// RowFilter selects rows. Its zero value matches all.
type RowFilter struct {
	Result   Result
	Except   Result // leaves out the rows with this result
	Deleting bool
}

// Rows returns up to limit matching rows with numbers above after.
func (r *Runner) Rows(ctx context.Context, run int64, filter RowFilter, after, limit int) ([]Row, error) {
	rows, err := db.All(r.db.Read(ctx).Query(selectRows+`AND ($4 = '' OR result = $4) AND (deletions > 0 OR NOT $5) AND ($6 = '' OR result <> $6) ORDER BY number LIMIT $3`,
		run, after, limit, filter.Result, filter.Deleting, filter.Except), (*Row).columns)
	if err != nil {
		return nil, fmt.Errorf("read the rows of run %d: %w", run, err)
	}
	return rows, nil
}

// EachRow visits a run's matching rows in order.
func (r *Runner) EachRow(ctx context.Context, run int64, filter RowFilter, visit func(*Row) error) error {
	return visitChunks(func(after int) ([]Row, error) { return r.Rows(ctx, run, filter, after, ChunkSize) }, visit)
}

// EachPendingRow visits the rows that have no final result yet, in order.
func (r *Runner) EachPendingRow(ctx context.Context, run int64, visit func(*Row) error) error {
	return visitChunks(func(after int) ([]Row, error) { return r.PendingRows(ctx, run, after, ChunkSize) }, visit)
}

// visitChunks visits the rows of one chunk after another. readChunk is given the number of the last row so far.
func visitChunks(readChunk func(after int) ([]Row, error), visit func(*Row) error) error {
	for after := 0; ; {
		rows, err := readChunk(after)
		if err != nil || len(rows) == 0 {
			return err
		}
		for i := range rows {
			if err := visit(&rows[i]); err != nil {
				return err
			}
		}
		after = rows[len(rows)-1].Number
	}
}

// ClearRows removes a run's rows, for a run that goes through its work a second time and stores them afresh.
func (r *Runner) ClearRows(ctx context.Context, run int64) error {
	return r.db.Drain(ctx, "run_rows", "run_id, number", pruneBatchRows, "run_id = $1", run)
}

// Tally counts a run's rows.
type Tally struct {
	Results                  map[Result]int // a pending row counts under its intended result
	Rows, Pending, Deletions int
}

// Tally counts a run's rows as they stand.
func (r *Runner) Tally(ctx context.Context, run int64) (tally Tally, err error) {
	err = r.db.Read(ctx).Query(`SELECT tally FROM runs WHERE id = $1 AND tally <> ''`, run).Scan(db.JSON{Of: &tally})
	if errors.Is(err, db.ErrNoRows) {
		return countRows(r.db.Read(ctx), run)
	}
	if err != nil {
		return tally, fmt.Errorf("read the tally of run %d: %w", run, err)
	}
	return tally, nil
}

// storeTally stores the counts of a finished run, so that listing runs does not count their rows each time.
func storeTally(tx *db.Tx, run int64) error {
	tally, err := countRows(tx.Reader, run)
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE runs SET tally = $2 WHERE id = $1`, run, db.JSON{Of: tally}); err != nil {
		return fmt.Errorf("store the tally of run %d: %w", run, err)
	}
	return nil
}

func countRows(r db.Reader, run int64) (Tally, error) {
	type group struct {
		result          Result
		pending         bool
		rows, deletions int
	}
	groups, err := db.All(r.Query(`
		SELECT result, pending, COUNT(*), CAST(SUM(deletions) AS BIGINT) FROM run_rows WHERE run_id = $1 GROUP BY result, pending`, run),
		func(g *group) []any { return []any{&g.result, &g.pending, &g.rows, &g.deletions} })
	if err != nil {
		return Tally{}, fmt.Errorf("count the rows of run %d: %w", run, err)
	}
	tally := Tally{Results: map[Result]int{}}
	for _, g := range groups {
		tally.Results[g.result] += g.rows
		tally.Rows += g.rows
		tally.Deletions += g.deletions
		if g.pending {
			tally.Pending += g.rows
		}
	}
	return tally, nil
}
