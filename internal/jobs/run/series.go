package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
)

// Series identifies the runs of one target, kind and name. They go one at a time, in order.
type Series struct{ Target, Kind, Name string }

// Series returns the series that the run belongs to.
func (r *Run) Series() Series { return Series{r.Target, r.Kind, r.Name} }

// AllSeries returns every series that has a stored run.
func AllSeries(r db.Reader) ([]Series, error) {
	all, err := db.All(r.Query(`SELECT DISTINCT target, kind, name FROM runs ORDER BY 1, 2, 3`),
		func(s *Series) []any { return []any{&s.Target, &s.Kind, &s.Name} })
	if err != nil {
		return nil, fmt.Errorf("list the series of runs: %w", err)
	}
	return all, nil
}

// isDryRun reports whether a run only plans or reports.
func (r *Run) isDryRun() bool {
	var options api.SyncOptions
	return json.Unmarshal(r.Input, &options) == nil && options.DryRun
}

// outdatesPlans is the SQL condition for a run that makes the older plans of its series outdated, provided that it
// is not a dry run. A run that was cancelled before it stored a write changed nothing, and does not count.
const outdatesPlans = `steps > 0 AND state <> 'held'
	AND (state <> 'cancelled' OR EXISTS (SELECT 1 FROM run_rows WHERE run_id = runs.id AND writes <> 'null'))`

// Latest returns the series' newest run that is not a dry run and for which wanted is true, or nil.
func (s Series) Latest(r db.Reader, wanted func(*Run) bool) (*Run, error) {
	return s.latestWhere(r, "TRUE", wanted)
}

// latestWhere is Latest among the runs that meet an SQL condition, whose arguments start at $5.
func (s Series) latestWhere(r db.Reader, condition string, wanted func(*Run) bool, args ...any) (*Run, error) {
	for run := (&Run{ID: math.MaxInt64}); ; {
		err := r.Query(selectRuns+`WHERE kind = $1 AND name = $2 AND id < $3 AND target = $4 AND `+condition+` ORDER BY id DESC LIMIT 1`,
			append([]any{s.Kind, s.Name, run.ID, s.Target}, args...)...).Scan(run.columns()...)
		if errors.Is(err, db.ErrNoRows) {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("find the latest %s run of %s: %w", s.Kind, s.Target, err)
		}
		if !run.isDryRun() && wanted(run) {
			return run, nil
		}
	}
}

// CountRepeatedConflicts counts the conflicts of a finished run that were also conflicts in the finished run
// before it.
func (s Series) CountRepeatedConflicts(r db.Reader, run *Run) (rows int, err error) {
	before, err := s.Latest(r, func(other *Run) bool { return other.ID < run.ID && other.State == Done })
	if err != nil || before == nil {
		return 0, err
	}
	err = r.Query(`
		SELECT COUNT(*) FROM run_rows this WHERE run_id = $1 AND result = $3 AND subject <> ''
		AND $3 IN (SELECT result FROM run_rows WHERE subject = this.subject AND run_id = $2)`, run.ID, before.ID, Conflict).Scan(&rows)
	if err != nil {
		return 0, fmt.Errorf("count the repeated conflicts of run %d: %w", run.ID, err)
	}
	return rows, nil
}
