package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Attempt is one request that was sent for a write.
type Attempt struct {
	Number     int
	Check      bool // a read to learn the write's fate, not the write itself
	Fence      int64
	StartedAt  time.Time
	EndedAt    time.Time
	Verdict    provider.Verdict // empty while it is in flight
	Reason     string
	Status     int
	RequestID  string
	APIVersion string
	Fields     []provider.FieldResult
}

// Attempts returns a write's attempts, oldest first.
func (o *Outbox) Attempts(ctx context.Context, id int64) ([]Attempt, error) {
	return db.All(o.db.Read(ctx).Query(`
		SELECT number, is_check, fence, started_at, ended_at, verdict, reason, status, request_id, api_version, fields
		FROM attempts WHERE write_id = $1 ORDER BY number`, id),
		func(a *Attempt) []any {
			return []any{
				&a.Number, &a.Check, &a.Fence, &a.StartedAt, &a.EndedAt, &a.Verdict, &a.Reason,
				&a.Status, &a.RequestID, &a.APIVersion, db.JSON{Of: &a.Fields},
			}
		})
}

func insertAttempts(tx *db.Tx, batch []*attempt) error {
	err := tx.ExecEach(`INSERT INTO attempts (write_id, number, is_check, fence, started_at) VALUES ($1, $2, $3, $4, $5)`,
		db.RowsOf(batch, func(a *attempt) []any {
			return []any{a.writeID, a.number, a.write.checking, a.write.Fence, a.startedAt}
		}))
	if err != nil {
		return fmt.Errorf("store attempts: %w", err)
	}
	return nil
}

// saveResults stores the outcome of each write's latest attempt, and adds to its result when that attempt began.
func saveResults(tx *db.Tx, batch []*attempt, now time.Time) error {
	if err := loadStartTimes(tx.Reader, slicesx.Filter(batch, func(a *attempt) bool { return a.startedAt.IsZero() })); err != nil {
		return err
	}
	for _, a := range batch {
		a.result.startedAt = a.startedAt
	}
	err := tx.ExecEach(`
		UPDATE attempts SET ended_at = $3, verdict = $4, reason = $5, status = $6, request_id = $7, api_version = $8, fields = $9
		WHERE write_id = $1 AND number = $2`,
		db.RowsOf(batch, func(a *attempt) []any {
			r := &a.result
			return []any{a.writeID, a.write.Attempts, now, r.Verdict, r.Reason, r.Response.Status, db.Shorten(r.RequestID), r.APIVersion, db.JSON{Of: r.Fields}}
		}))
	if err != nil {
		return fmt.Errorf("store the results of attempts: %w", err)
	}
	return nil
}

// loadStartTimes is for attempts that were claimed elsewhere, as by a process that has since stopped.
func loadStartTimes(r db.Reader, batch []*attempt) error {
	type start struct {
		writeID int64
		at      time.Time
	}
	starts, err := db.All(r.QueryEach(`SELECT write_id, started_at FROM attempts WHERE write_id = $1 AND number = $2`,
		db.RowsOf(batch, func(a *attempt) []any { return []any{a.writeID, a.write.Attempts} })),
		func(s *start) []any { return []any{&s.writeID, &s.at} })
	if err != nil {
		return fmt.Errorf("read when attempts began: %w", err)
	}
	startedAt := make(map[int64]time.Time, len(starts))
	for _, s := range starts {
		startedAt[s.writeID] = s.at
	}
	for _, a := range batch {
		a.startedAt = startedAt[a.writeID]
	}
	return nil
}

// loadSendHistory does not count a GraphQL server fault as an answer to a write that has a find. Such
// a reply has the status 200, but stands for a 500. Only a GraphQL attempt has verdicts on fields.
func loadSendHistory(r db.Reader, id int64, hasFind bool) (sends sendHistory, err error) {
	err = r.Query(`
		SELECT MAX(ended_at), COUNT(*) FILTER (WHERE status BETWEEN 200 AND 299 AND verdict IN ('done', 'unknown', 'doubtful', 'partial')
		       AND NOT ($2 AND verdict = 'unknown' AND fields <> 'null')) > 0
		FROM attempts WHERE write_id = $1 AND NOT is_check`, id, hasFind).Scan(&sends.lastEndedAt, &sends.answered)
	if err == nil {
		err = db.Optional(r.Query(`SELECT verdict, reason FROM attempts WHERE write_id = $1 AND NOT is_check ORDER BY number DESC LIMIT 1`, id).
			Scan(&sends.lastVerdict, &sends.lastReason))
	}
	if err != nil {
		return sends, fmt.Errorf("read the attempts of write %d: %w", id, err)
	}
	return sends, nil
}

// endedDoubtful is the condition, on a row of writes, that its last attempt had the verdict Doubtful.
const endedDoubtful = `EXISTS (SELECT 1 FROM attempts WHERE write_id = writes.id AND number = writes.attempts AND verdict = 'doubtful')`

// EndedDoubtful reports whether a write's last attempt had the verdict Doubtful.
func (o *Outbox) EndedDoubtful(ctx context.Context, id int64) (doubtful bool, err error) {
	err = o.db.Read(ctx).Query(`SELECT `+endedDoubtful+` FROM writes WHERE id = $1`, id).Scan(&doubtful)
	return doubtful, err
}
