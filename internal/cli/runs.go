package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/english"
	"github.com/waybill/waybill/internal/run"
)

// runCommands are the commands that start a run, or look one up.
func (a *app) runCommands() []*cobra.Command {
	return []*cobra.Command{a.sync(), a.bulk(), a.reconcile(), a.runs()}
}

func (a *app) reconcile() *cobra.Command {
	var options api.ReconcileOptions
	command := &cobra.Command{
		Use: "reconcile NAME", Short: "Find and repair what the webhooks missed", Args: cobra.ExactArgs(1),
		Example: "  waybill reconcile orders\n  waybill reconcile products --full --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			duty := engine.Routing
			if options.DryRun {
				duty = engine.Comparing
			}
			return a.connected(duty, func(ctx context.Context, c *client, args []string) error {
				started, err := call[api.Run](ctx, c, http.MethodPost, "/reconcile/"+url.PathEscape(args[0]), options)
				if err != nil {
					return err
				}
				return a.followReconciliation(ctx, c, started)
			})(cmd, args)
		},
	}
	command.Flags().BoolVar(&options.Full, "full", false, "compare every record, not only recent changes, and find deletions")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the findings, and repair nothing")
	return command
}

func (a *app) runs() *cobra.Command {
	return group("runs", "Look up syncs, bulk runs and reconciliations, and resume or cancel them", a.listRuns(), a.showRun(), a.resumeRun(), a.cancelRun())
}

func (a *app) showRun() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use: "show ID", Short: "Show a run, with its rows or findings", Args: cobra.MatchAll(cobra.ExactArgs(1), areIDs),
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			report, err := fetchRun(ctx, c, args[0])
			switch {
			case err != nil:
				return err
			case report.Sync == nil && path != "":
				return usagef("run %s is a reconciliation, which has findings and no rows; save them with --json", report.ID)
			case report.Sync == nil:
				return a.print(report, report.print)
			case path != "":
				err = c.save(ctx, "/runs/"+report.ID+"/report.csv", path)
			}
			printErr := a.print(report.Run, func() { err = errors.Join(err, c.printRows(ctx, report.Run)) })
			return errors.Join(err, printErr)
		}),
	}
	addReport(command, &path)
	return command
}

func (a *app) resumeRun() *cobra.Command {
	var report string
	command := &cobra.Command{
		Use: "resume ID", Short: "Take up an interrupted or failed run, or apply a held plan", Args: cobra.MatchAll(cobra.ExactArgs(1), areIDs),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Look first: only a reconciliation may start the routes.
			var r api.Run
			err := a.connected(engine.Inspecting, func(ctx context.Context, c *client, _ []string) (err error) {
				r, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+args[0], nil)
				return err
			})(cmd, args)
			if err = cmp.Or(err, checkOutput(report)); err != nil {
				return err
			}
			duty, follow := engine.Routing, a.followReconciliation
			if r.Sync != nil {
				duty, follow = engine.Comparing, func(ctx context.Context, c *client, r api.Run) error { return a.followRows(ctx, c, r, report) }
			}
			return a.connected(duty, func(ctx context.Context, c *client, _ []string) (err error) {
				if r.State != string(run.Running) {
					if r, err = call[api.Run](ctx, c, http.MethodPost, "/runs/"+r.ID+"/resume", nil); err != nil {
						return err
					}
				}
				return follow(ctx, c, r)
			})(cmd, args)
		},
	}
	addReport(command, &report)
	return command
}

func (a *app) cancelRun() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID", Short: "End a sync or a bulk run, and withdraw its writes that have not gone", Args: cobra.MatchAll(cobra.ExactArgs(1), areIDs),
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
				printPage(page, "runs", []any{"ID", "STARTED", "RUN", "ORIGIN", "STATE", "RESULT"}, func(r api.Run) []any {
					return []any{r.ID, clock(r.CreatedAt), r.Kind + " " + r.Name, r.Origin, r.State, english.Shorten(reasonWidth, summarise(r))}
				})
			})
		}),
	}
	command.Flags().StringVar(&target, "target", "", "only this target's")
	command.Flags().StringVar(&name, "name", "", "only with this name, such as orders")
	command.Flags().StringVar(&state, "state", "", "running, done, failed, held or cancelled")
	p.addFlags(command)
	return command
}

// runReport is what the commands print of a run.
type runReport struct {
	api.Run
	Findings []api.Finding `json:"findings"`
}

func fetchRun(ctx context.Context, c *client, id string) (report runReport, err error) {
	if report.Run, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+id, nil); err != nil {
		return report, err
	}
	findings, err := listAll[api.Finding](ctx, c, "/runs/"+id+"/findings", url.Values{}, paging{limit: math.MaxInt})
	report.Findings = findings.Items
	return report, err
}

// followReconciliation waits for a run, and for its repairs.
func (a *app) followReconciliation(ctx context.Context, c *client, started api.Run) (err error) {
	for id := started.ID; err == nil && started.State == string(run.Running); {
		started, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+id+"?wait=60", nil)
	}
	if err != nil {
		return err
	}
	repairs, err := listAll[api.Event](ctx, c, "/events", url.Values{"run": {started.ID}}, paging{limit: math.MaxInt})
	if err != nil {
		return err
	}
	var ids []string
	for _, e := range repairs.Items {
		ids = append(ids, e.ID)
	}
	dead, err := c.follow(ctx, ids)
	if err != nil {
		return err
	}
	report, err := fetchRun(ctx, c, started.ID)
	if err != nil {
		return err
	}
	return errors.Join(a.print(report, report.print), report.verdict(), deadLetters(dead))
}

func (r runReport) verdict() error {
	if r.State == string(run.Failed) {
		return fmt.Errorf("run %s failed; the next run, or `waybill runs resume %[1]s`, goes on from there", r.ID)
	}
	if r.Reconciliation != nil && r.Reconciliation.Open > 0 {
		return fmt.Errorf("%s left open", english.Count(r.Reconciliation.Open, "finding"))
	}
	return nil
}

func (r runReport) print() {
	if len(r.Findings) > 0 {
		printPage(api.Page[api.Finding]{Items: r.Findings}, "findings", []any{"FINDING", "RESOURCE", "ROUTE", "STATUS", "DETAIL"},
			func(f api.Finding) []any { return []any{f.Kind, f.Resource, f.Route, f.Status, f.Detail} })
		fmt.Println()
	}
	printOutcome(r.Run)
	if c := r.Reconciliation; c != nil && c.Early > 0 {
		done := "Repaired"
		if c.DryRun {
			done = "Would repair"
		}
		fmt.Printf("%s %s from after %s, too new to be findings.\n", done, english.Count(c.Early, "gap"), clock(c.To))
	}
	if c := r.Reconciliation; c != nil && c.Hidden > 0 {
		fmt.Printf("Could not check %s over 60 days old; that needs the read_all_orders scope.\n", english.Count(c.Hidden, "order"))
	}
}

func summarise(r api.Run) string {
	if r.Sync != nil {
		return summariseRows(r)
	}
	c := r.Reconciliation
	if r.Reason != "" || c == nil {
		return r.Reason
	}
	summary := "compared " + english.Count(c.Compared, "record")
	if c.ComparedThere > 0 {
		summary += fmt.Sprintf(" and %d at the destination", c.ComparedThere)
	}
	if summary += "; " + english.Count(c.Findings, "finding"); c.Findings > 0 && !c.DryRun {
		summary += fmt.Sprintf(", %d repaired, %d open", c.Repaired, c.Open)
	}
	return summary
}
