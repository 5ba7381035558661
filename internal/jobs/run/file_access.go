package run

import (
	"context"
	"fmt"
	"regexp"

	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/core/users"
)

// This file holds the limits on files for the people who are not operators.

// maxStoredBytes keeps uploads from filling the disk that webhooks and writes need.
const maxStoredBytes = 10 << 30

// resultName matches what ResultName returns. The name marks a result, since its run may be removed before it is.
var resultName = regexp.MustCompile(`^run-\d+\.jsonl$`)

// ResultName returns the name of the file that holds a bulk query's result.
func ResultName(run int64) string { return fmt.Sprintf("run-%d.jsonl", run) }

// CheckMayRead refuses a file that a role may not give to a run. A run's rows and errors quote its file, and
// only an operator may read the result of a bulk query.
func (r *Runner) CheckMayRead(ctx context.Context, role users.Role, fileID string) error {
	if role == users.Operator {
		return nil
	}
	file, err := r.File(ctx, fileID)
	if err != nil {
		return err
	}
	if resultName.MatchString(file.Name) {
		return usererr.New(usererr.ErrInvalid,
			"%s is named as the result of a bulk query, which only an operator may use; if it is your own file, upload it under another name", file.Name)
	}
	return nil
}

// CheckMayUpload refuses a role's upload while the stored files take too much room.
func (r *Runner) CheckMayUpload(ctx context.Context, role users.Role) error {
	if role == users.Operator {
		return nil
	}
	var stored int64
	if err := r.db.Read(ctx).Query(`SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM files WHERE size > 0`).Scan(&stored); err != nil {
		return fmt.Errorf("add up the stored files: %w", err)
	}
	if stored >= maxStoredBytes {
		return usererr.New(usererr.ErrConflict,
			"the stored files have reached the limit of %d GiB; ask an operator to upload this one, or wait, as each is removed after 7 days", maxStoredBytes>>30)
	}
	return nil
}
