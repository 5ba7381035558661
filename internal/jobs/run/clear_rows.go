package run

import "context"

// ClearRows removes a run's rows, for a run that goes through its work a second time and stores them afresh.
func (r *Runner) ClearRows(ctx context.Context, run int64) error {
	return r.db.Drain(ctx, "run_rows", "run_id, number", pruneBatchRows, "run_id = $1", run)
}
