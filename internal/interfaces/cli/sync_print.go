package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// rowsShown is how many rows of each result are printed. The report has all.
	rowsShown   = 50
	changeWidth = 160
)

type rowGroup struct {
	result run.Result
	count  int
}

func groupsOf(n api.Counts) []rowGroup {
	return []rowGroup{
		{run.Created, n.Created}, {run.Updated, n.Updated}, {run.Unchanged, n.Unchanged}, {run.Skipped, n.Skipped},
		{run.Conflict, n.Conflicts}, {run.Refused, n.Refused}, {run.Unapplied, n.Failed}, {run.InDoubt, n.InDoubt},
	}
}

// printRows prints a run's plan or results, with what needs a person last. A held run shows every deletion.
func (c *client) printRows(ctx context.Context, r api.Run) error {
	if r.Backfill != nil {
		return c.printBackfill(ctx, r)
	}
	list := func(query url.Values, limit int) ([]api.Row, error) {
		page, err := listAll[api.Row](ctx, c, "/runs/"+r.ID+"/rows", query, paging{limit: limit})
		return page.Items, err
	}
	if source := sourceOf(r); source != "" {
		fmt.Println(printable("From " + source + ":"))
	}
	showsDeletions := r.Sync.Deletions > 0 && r.Sync.Pending == r.Sync.Planned
	for _, group := range groupsOf(r.Sync.Counts) {
		if group.count == 0 || group.result == run.Unchanged || group.result == run.Skipped {
			continue
		}
		rows, err := list(url.Values{"result": {string(group.result)}}, rowsShown)
		if err != nil {
			return err
		}
		for _, row := range rows {
			printRow(r, row, func(change api.Change) bool { return !showsDeletions || change.Action != api.Delete })
		}
		if more := group.count - len(rows); more > 0 {
			fmt.Printf("… and %d more; `waybill runs show %s --report FILE` saves them all.\n", more, r.ID)
		}
	}
	if showsDeletions {
		rows, err := list(url.Values{"deleting": {"true"}}, math.MaxInt)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s:\n", english.Count(r.Sync.Deletions, "deletion"))
		for _, row := range rows {
			printRow(r, row, func(change api.Change) bool { return change.Action == api.Delete })
		}
	}
	for _, note := range r.Sync.Notes {
		fmt.Println("Note:", printable(note))
	}
	if r.UndoneBy != "" {
		fmt.Printf("Note: run %s has undone it.\n", r.UndoneBy)
	}
	printTrips(r)
	printOutcome(r)
	return nil
}

// sourceOf says what a run's rows come from, or returns "" if that is not known.
func sourceOf(r api.Run) string {
	if r.Undoes != "" {
		return fmt.Sprintf("%s (undo of run %s)", r.FileName, r.Undoes)
	}
	return r.FileName
}

func printRow(r api.Run, row api.Row, shows func(api.Change) bool) {
	oneLine := func(text string) string { return printable(strings.ReplaceAll(text, "\n", " ")) }
	where := "line"
	if r.Kind == run.SyncKind {
		where = "row"
	}
	if strings.ContainsAny(row.Lines, "-,") {
		where += "s"
	}
	fmt.Printf("%-9s  %s (%s)\n", row.Outcome(), oneLine(row.Name), english.Shorten(changeWidth, where+" "+row.Lines))
	for reason := range strings.Lines(row.Reason) {
		fmt.Printf("%11s%s\n", "", printable(strings.TrimSuffix(reason, "\n")))
	}
	for _, change := range row.Changes {
		if shows(change) {
			change.Old, change.New = english.Shorten(changeWidth/2, change.Old), english.Shorten(changeWidth/2, change.New)
			fmt.Printf("%11s%s\n", "", oneLine(change.String()))
		}
	}
}

func summariseRows(r api.Run) string {
	var parts []string
	for _, group := range groupsOf(r.Sync.Counts) {
		if outcome := (api.Row{Result: string(group.result), Pending: r.Sync.Pending > 0}).Outcome(); group.count > 0 {
			parts = append(parts, fmt.Sprint(group.count, " ", strings.NewReplacer("_", " ", "conflict", "in conflict").Replace(outcome)))
		}
	}
	summary := strings.Join(parts, ", ")
	switch {
	case r.Sync.FileID != "":
		return "its result is file " + r.Sync.FileID
	case summary == "" && r.State == string(run.Running):
		return cmp.Or(r.Sync.Stage, "not started")
	case summary == "" && r.Reason == "":
		return "no rows"
	case summary == "":
		return r.Reason
	case r.Reason != "":
		return r.Reason + " (" + summary + ")"
	case r.Sync.DryRun:
		return summary + "; a dry run, so nothing was changed"
	}
	return summary
}
