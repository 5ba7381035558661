package run

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// maxCell is a little under the 32,767 characters that a spreadsheet takes in one cell, to leave room for an
// ellipsis.
const maxCell = 32_000

// Summary says how far a run of rows has got.
func (r *Runner) Summary(ctx context.Context, run *Run) (*api.Sync, error) {
	var options api.SyncOptions
	var at Position
	if err := run.Decode(&options, &at); err != nil {
		return nil, err
	}
	tally, err := r.Tally(ctx, run.ID)
	n := tally.Results
	summary := &api.Sync{
		Counts: api.Counts{
			Created: n[Created], Updated: n[Updated], Unchanged: n[Unchanged], Refused: n[Refused],
			Conflicts: n[Conflict], Failed: n[Unapplied], InDoubt: n[InDoubt], Skipped: n[Skipped], Adopted: n[Adopted],
		},
		Stage: at.Stage, DryRun: options.DryRun, Planned: at.Planned, Sent: max(at.Sent, at.Planned-tally.Pending), Pending: tally.Pending, Deletions: tally.Deletions, Notes: at.Notes,
	}
	summary.Guards = at.Trips
	if err == nil && run.State == Held {
		var newer int64
		newer, err = r.OutdatedBy(ctx, run, run.EndedAt)
		if newer != 0 {
			summary.OutdatedBy = fmt.Sprint(newer)
		}
	}
	if at.ResultFile != 0 {
		summary.FileID = fmt.Sprint(at.ResultFile)
	}
	return summary, err
}

// View returns the row as the API shows it.
func (row *Row) View() api.Row {
	view := api.Row{
		Number: row.Number, Name: row.Name, Lines: row.Lines, Resource: row.Subject,
		Result: string(row.Result), Pending: row.Pending, Reason: row.Reason, Changes: row.Changes,
	}
	for _, id := range row.Writes {
		view.WriteIDs = append(view.WriteIDs, fmt.Sprint(id))
	}
	return view
}

// WriteReport writes a run's rows as CSV, in which no cell can run as a formula.
func (r *Runner) WriteReport(ctx context.Context, run int64, to io.Writer) error {
	out := csv.NewWriter(to)
	_ = out.Write([]string{"\ufeffname", "lines", "result", "reason", "changes", "resource", "writes"}) // the byte order mark tells Excel that this is UTF-8
	err := r.EachRow(ctx, run, RowFilter{}, func(row *Row) error { return out.Write(reportCells(row.View())) })
	if err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

func reportCells(row api.Row) []string {
	var changes []string
	for _, change := range row.Changes {
		changes = append(changes, change.String())
	}
	// A spreadsheet would read "2-4" as a date.
	lines := strings.ReplaceAll(row.Lines, "-", " to ")
	cells := []string{row.Name, lines, row.Outcome(), row.Reason, strings.Join(changes, "\n"), row.Resource, strings.Join(row.WriteIDs, " ")}
	for i, cell := range cells {
		cells[i] = sheet.Inert(english.Clip(cell, maxCell))
	}
	return cells
}
