package run

import (
	"fmt"

	"github.com/waybill/waybill/internal/core/db"
)

// UndoneBy returns the id of the latest undo of a run that has gone ahead, or 0. An undo that is a dry run, is held,
// or was cancelled before it stored a write does not count.
func UndoneBy(r db.Reader, id int64) (int64, error) {
	undos, err := db.All(r.Query(selectRuns+`WHERE undoes > 0 AND undoes = $1
		AND (state = 'done' OR EXISTS (SELECT 1 FROM run_rows WHERE run_id = runs.id AND writes <> 'null')) ORDER BY id DESC`, id), (*Run).columns)
	if err != nil {
		return 0, fmt.Errorf("look for an undo of run %d: %w", id, err)
	}
	for _, undo := range undos {
		if !undo.isDryRun() {
			return undo.ID, nil
		}
	}
	return 0, nil
}
