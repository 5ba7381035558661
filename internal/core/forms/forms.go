// Package forms records which of the dashboard's forms have been submitted, and what came of each,
// so that a form acts once whichever node receives it. A form is named by its address.
package forms

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
)

const pruneAtOnce = 500

// Claim records that a form has been submitted, and reports whether this is its first submission.
// If it is, the caller carries the form out, and then calls Finish or Release.
func Claim(ctx context.Context, database *db.DB, address string) (isFirst bool, err error) {
	err = database.Write(ctx, func(tx *db.Tx) error {
		inserted, err := db.Column[int](tx.Query(`INSERT INTO forms (digest, submitted_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1`,
			digest(address), time.Now()))
		isFirst = len(inserted) == 1
		return err
	})
	if err != nil {
		return false, fmt.Errorf("claim a form: %w", err)
	}
	return isFirst, nil
}

// Finish stores the result of a claimed form, as JSON.
func Finish(ctx context.Context, database *db.DB, address string, result any) error {
	err := database.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(`UPDATE forms SET result = $2 WHERE digest = $1`, digest(address), db.JSON{Of: result})
	})
	if err != nil {
		return fmt.Errorf("store a form's result: %w", err)
	}
	return nil
}

// Release gives up the claim on a form that changed nothing, so that it can be corrected and submitted again.
func Release(ctx context.Context, database *db.DB, address string) error {
	err := database.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(`DELETE FROM forms WHERE digest = $1`, digest(address))
	})
	if err != nil {
		return fmt.Errorf("release a form: %w", err)
	}
	return nil
}

// Submission is the record of a form that has been claimed.
type Submission[Result any] struct {
	At     time.Time
	Result *Result // nil until Finish
}

// Find returns the record of a form, or nil if it has not been claimed.
func Find[Result any](r db.Reader, address string) (*Submission[Result], error) {
	var s Submission[Result]
	err := r.Query(`SELECT submitted_at, result FROM forms WHERE digest = $1`, digest(address)).Scan(&s.At, db.JSON{Of: &s.Result})
	if errors.Is(err, db.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up a form: %w", err)
	}
	return &s, nil
}

// Prune forgets the forms that were submitted before a cutoff.
func Prune(ctx context.Context, database *db.DB, cutoff time.Time) error {
	if err := database.Drain(ctx, "forms", "digest", pruneAtOnce, "submitted_at < $1", cutoff); err != nil {
		return fmt.Errorf("remove old forms: %w", err)
	}
	return nil
}

// digest keeps an address of any length out of the index.
func digest(address string) []byte {
	sum := sha256.Sum256([]byte(address))
	return sum[:]
}
