package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

// This file has the guard against a file that was cut short.

// The ways in which a text file can end. A workbook has neither.
const (
	endsWithLineBreak = "line break"
	endsInsideLine    = "inside a line"
)

// fileLength is what a run remembers of its file, for the next file to be compared with.
type fileLength struct {
	Rows   int `json:"rows"`
	Usable int `json:"usable"` // the rows that were not refused
	// Ending is how the next file should end, which is usually how this one did.
	Ending string `json:"ending,omitempty"`
}

// guardLength measures a run's file, records that in the position, and judges it by min_rows.
func (r *Runner) guardLength(ctx context.Context, run *Run, at *Position, options api.SyncOptions) (trip api.Trip, err error) {
	lastRow, err := r.countFileRows(ctx, run.ID, &at.File)
	if err != nil {
		return trip, err
	}
	at.File.Ending, err = r.fileEnding(ctx, options.FileID)
	if err != nil || !Limit(options.MinRows).IsOn() {
		return trip, err
	}
	goodRun, good, err := r.lastGoodFile(ctx, run, options.Feed)
	if err != nil {
		return trip, err
	}
	trip = judgeLength(Limit(options.MinRows), at.File, lastRow, good, goodRun)
	// A file that passed without its final line break may still have been cut, so the next file is expected to have one.
	// That expectation ends only when a person approves a file without one.
	if trip.Reason == "" && at.File.Ending == endsInsideLine && good.Ending == endsWithLineBreak {
		at.File.Ending = endsWithLineBreak
	}
	return trip, nil
}

// judgeLength compares a file with the last good one, which is zero if there is none.
func judgeLength(least Limit, file fileLength, lastRow Row, good fileLength, goodRun int64) api.Trip {
	trip := api.Trip{Guard: "min_rows"}
	switch {
	case !least.IsShare() && least.isMissed(file.Rows, 0):
		trip.Reason = fmt.Sprintf("the file has %s, and needs at least %s", english.Count(file.Rows, "row"), least)
	// Rows that were refused last time may be gone because someone mended the file, so the usable rows must fall too.
	case least.IsShare() && least.isMissed(file.Rows, good.Rows) && least.isMissed(file.Usable, good.Usable):
		trip.Reason = fmt.Sprintf("the file has %s, which is under %s of the %s in run %d", english.Count(file.Rows, "row"), least, english.Number(good.Rows), goodRun)
	// A file that is mostly refused would otherwise count as good, and the next would be compared with it. A file with
	// no usable row needs no guard, since it never counts as good.
	case least.IsShare() && least.isMissed(file.Usable, good.Usable) && 0 < file.Usable && 2*file.Usable < good.Usable:
		trip.Reason = fmt.Sprintf("%s of the file's %s are refused, which leaves under half of the %s that run %d could use",
			english.Number(file.Rows-file.Usable), english.Count(file.Rows, "row"), english.Number(good.Usable), goodRun)
	// A file that loses only its last few bytes has all of its rows, and may say 1 where it meant 120.
	case file.Ending == endsInsideLine && good.Ending == endsWithLineBreak && lastRow.mayBeCut(file.Rows < good.Rows):
		trip.Reason = "the file lacks the final line break that earlier ones had, so its last row may be cut short"
		for _, change := range lastRow.Changes {
			lastRow.AddToTrip(&trip, change)
		}
	}
	return trip
}

// mayBeCut reports whether a file's last row could bring a value that was cut short into the shop. A missing line
// break alone proves nothing, since some editors write none, so the value or the file must also have got shorter.
// A conflict shows no value to judge, and a later run of the same file may settle it.
func (row *Row) mayBeCut(hasFewerRows bool) bool {
	isShorter := func(c api.Change) bool { return len(c.New) < len(c.Old) }
	return row.Result == Conflict || row.Pending && (hasFewerRows || slices.ContainsFunc(row.Changes, isShorter))
}

// countFileRows counts the rows of the file that a plan was made from, and returns the run's row that was made from the
// file's last row. The run's own rows cannot be counted instead: a product may have many rows of a file, and a row many quantities.
func (r *Runner) countFileRows(ctx context.Context, run int64, length *fileLength) (last Row, err error) {
	const seen, usable = 1, 2
	var marks []byte // by the number of the file's row
	err = r.EachRow(ctx, run, RowFilter{}, func(row *Row) error {
		for _, line := range parseLines(row.Lines) {
			if line >= len(marks) {
				marks = append(marks, make([]byte, line+1-len(marks))...)
				last = *row
			} else if line == len(marks)-1 && row.mayBeCut(true) { // Of several quantities on that row, this one could do harm.
				last = *row
			}
			marks[line] = max(marks[line], seen)
			if row.Result != Refused {
				marks[line] = usable
			}
		}
		return nil
	})
	length.Usable = bytes.Count(marks, []byte{usable})
	length.Rows = length.Usable + bytes.Count(marks, []byte{seen})
	return last, err
}

// fileEnding tells how a stored file ends. It returns "" for a workbook, and for a file that is no longer kept.
func (r *Runner) fileEnding(ctx context.Context, id string) (string, error) {
	file, err := r.File(ctx, id)
	if errors.Is(err, usererr.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	start, err := io.ReadAll(io.LimitReader(file.Open(), 4))
	if err != nil || string(start) == "PK\x03\x04" {
		return "", err
	}
	end, err := io.ReadAll(&fileReader{file: file, parts: max(file.Size-2, 0) / partSize})
	if err != nil {
		return "", err
	}
	end = bytes.TrimRight(end, "\x00") // UTF-16 has a zero byte in each line break.
	if bytes.HasSuffix(end, []byte("\n")) || bytes.HasSuffix(end, []byte("\r")) {
		return endsWithLineBreak, nil
	}
	return endsInsideLine, nil
}

// lastGoodFile finds the latest file that was applied and not undone: by the same feed, or by hand if feed is nil. It
// returns zeros if there is none.
func (r *Runner) lastGoodFile(ctx context.Context, run *Run, feed *api.FeedFile) (id int64, length fileLength, err error) {
	reader := r.db.Read(ctx)
	condition, args := `state = 'done' AND origin NOT LIKE '`+feedOriginPrefix+`%'`, []any(nil)
	if feed != nil {
		condition, args = `state = 'done' AND origin = $5`, []any{FeedOrigin(feed.Feed)}
	}
	var undoErr error
	good, err := run.Series().latestWhere(reader, condition, func(other *Run) bool {
		var at Position
		if json.Unmarshal(other.Checkpoint, &at) != nil || at.File.Usable == 0 {
			return false
		}
		var undo int64
		undo, undoErr = UndoneBy(reader, other.ID)
		length = at.File
		return undo == 0
	}, args...)
	if err := errors.Join(err, undoErr); err != nil || good == nil {
		return 0, fileLength{}, err
	}
	return good.ID, length, nil
}
