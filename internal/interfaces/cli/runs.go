package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) runs() *cobra.Command {
	return group("runs", "Look up syncs, bulk runs and reconciliations, and resume, cancel or undo them", a.listRuns(), a.showRun(), a.resumeRun(), a.cancelRun(), a.undoRun())
}

func (a *app) showRun() *cobra.Command {
	var files reportFiles
	command := &cobra.Command{
		Use: "show ID", Short: "Show a run, with its rows or findings", Args: oneID,
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			report, err := fetchRun(ctx, c, args[0])
			switch {
			case err != nil:
				return err
			case report.Books != nil:
				return a.showBooks(ctx, c, report.Run, files.results)
			case report.Sync == nil && files != reportFiles{}:
				return usagef("run %s is a reconciliation, which has findings and no rows; save them with --json", report.ID)
			case report.Sync == nil:
				return a.print(report, report.print)
			}
			err = files.save(ctx, c, report.ID)
			printErr := a.print(report.Run, func() { err = errors.Join(err, c.printRows(ctx, report.Run)) })
			return errors.Join(err, printErr)
		}),
	}
	files.addFlags(command)
	return command
}

func (a *app) resumeRun() *cobra.Command {
	var files reportFiles
	command := &cobra.Command{
		Use: "resume ID", Short: "Take up an interrupted or failed run, or apply a held plan", Args: oneID,
		RunE: func(cmd *cobra.Command, args []string) error { return a.runResume(cmd.Context(), args[0], files) },
	}
	files.addFlags(command)
	return command
}

// runResume connects twice, because the kind of run decides whether the routes may start.
func (a *app) runResume(ctx context.Context, id string, files reportFiles) error {
	var r api.Run
	err := a.withClient(ctx, engine.Inspecting, func(c *client) (err error) {
		r, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+id, nil)
		return err
	})
	if err := cmp.Or(err, files.check()); err != nil {
		return err
	}
	return a.withClient(ctx, roleToResume(r), func(c *client) (err error) {
		if r.State != string(run.Running) {
			r, err = c.resume(ctx, r.ID)
		}
		switch {
		case err != nil:
			return err
		case r.Backfill != nil:
			return a.followBackfill(ctx, c, r, files)
		case r.Books != nil:
			return a.followBooks(ctx, c, r, files.results)
		case r.Sync != nil:
			return a.followRows(ctx, c, r, files)
		}
		return a.followReconciliation(ctx, c, r)
	})
}

// roleToResume starts the routes only for a reconciliation, and for a backfill that goes past its plan.
func roleToResume(r api.Run) engine.Role {
	switch b := r.Backfill; {
	case r.Reconciliation != nil:
		return engine.Routing
	case b != nil && (r.State == string(run.Held) || b.Yes && !b.DryRun || !b.IsPlan):
		return engine.Routing
	}
	return engine.Comparing
}

// resume lets a failed run go on, or applies the plan of a held one.
func (c *client) resume(ctx context.Context, id string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, "/runs/"+id+"/resume", nil)
}

// awaitRun returns a run once it has stopped. Unlike watch, it shows no progress.
func (c *client) awaitRun(ctx context.Context, r api.Run) (_ api.Run, err error) {
	for err == nil && r.State == string(run.Running) {
		r, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+r.ID+"?wait=60", nil)
	}
	return r, err
}

func (a *app) cancelRun() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID", Short: "End a sync or a bulk run, and withdraw its writes that have not gone", Args: oneID,
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			r, err := call[api.Run](ctx, c, http.MethodPost, "/runs/"+args[0]+"/cancel", nil)
			if err != nil {
				return err
			}
			return a.print(r, func() { printOutcome(r) })
		}),
	}
}

func printOutcome(r api.Run) {
	fmt.Println(printable(fmt.Sprintf("Run %s (%s %s) is %s: %s.", r.ID, r.Kind, r.Name, r.State, strings.TrimSuffix(summarise(r), "."))))
}

func (a *app) listRuns() *cobra.Command {
	var target, name, state string
	var p paging
	command := &cobra.Command{
		Use: "list", Short: "List runs, oldest first", Args: cobra.NoArgs,
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, _ []string) error {
			page, err := listAll[api.Run](ctx, c, "/runs", url.Values{"target": {target}, "name": {name}, "state": {state}}, p)
			if err != nil {
				return err
			}
			return a.print(page, func() {
				printPage(page, "runs", []any{"ID", "STARTED", "RUN", "ORIGIN", "STATE", "RESULT", "FROM"}, func(r api.Run) []any {
					return []any{r.ID, clock(r.CreatedAt), r.Kind + " " + r.Name, r.Origin, r.State, english.Shorten(reasonWidth, summarise(r)), sourceOf(r)}
				})
			})
		}),
	}
	command.Flags().StringVar(&target, "target", "", "only this target's")
	command.Flags().StringVar(&name, "name", "", "only with this name, such as orders")
	command.Flags().StringVar(&state, "state", "", "running, done, failed, held or cancelled")
	offer(command, "state", run.Running, run.Done, run.Failed, run.Held, run.Cancelled)
	p.addFlags(command)
	return command
}

func summarise(r api.Run) string {
	if r.Backfill != nil {
		return summariseBackfill(r)
	}
	if r.Sync != nil {
		return summariseRows(r)
	}
	if r.Books != nil {
		return summariseBooks(r)
	}
	c := r.Reconciliation
	if r.Reason != "" || c == nil {
		return r.Reason
	}
	summary := "compared " + english.Count(c.Compared, "record")
	if c.ComparedThere > 0 {
		summary += fmt.Sprintf(" and %d at the destination", c.ComparedThere)
	}
	summary += "; " + english.Count(c.Findings, "finding")
	if c.Findings > 0 && !c.DryRun {
		summary += fmt.Sprintf(", %d repaired, %d open", c.Repaired, c.Open)
	}
	return summary
}
