package reconcile

import (
	"context"
	"errors"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/jobs/run"
)

// WritesInUse returns the writes that are making subscriptions.
func WritesInUse(r db.Reader, _ []*outbox.Write) ([]int64, error) {
	return db.Column[int64](r.Query(`SELECT write_id FROM subscriptions WHERE write_id > 0`))
}

const pruneBatchRows = 500

// Dependents tells retention how to remove a run's findings, and which runs to keep: the one that holds a
// reconciliation's open findings, and the latest that found anything, which shows that the reconciliation works.
func (r *Reconciler) Dependents() run.Dependents {
	return run.Dependents{
		Keep: `runs.id IN (SELECT last_run_id FROM reconciliations)
			OR runs.id IN (SELECT MAX(id) FROM runs found WHERE EXISTS (SELECT 1 FROM findings WHERE run_id = found.id) GROUP BY name)`,
		Remove: func(ctx context.Context, id int64) error {
			return errors.Join(
				r.DB.Drain(ctx, "findings", "id", pruneBatchRows, "run_id = $1", id),
				r.removeSightings(ctx, id))
		},
	}
}

func (r *Reconciler) removeSightings(ctx context.Context, runID int64) error {
	return r.DB.Drain(ctx, "sightings", "run_id, route, key, copy", pruneBatchRows, "run_id = $1", runID)
}
