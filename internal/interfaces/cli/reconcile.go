package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) reconcile() *cobra.Command {
	var options api.ReconcileOptions
	command := &cobra.Command{
		Use: "reconcile RECONCILIATION", Short: "Find and repair what the webhooks missed", Args: cobra.ExactArgs(1),
		Long: "Find and repair what the webhooks missed.\n\n" +
			"Whatever is routed has a reconciliation, named orders, fulfillment_orders, products, customers or inventory.",
		Example: "  waybill reconcile orders\n  waybill reconcile products --full --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, role := cmd.Context(), engine.Routing
			if options.DryRun {
				role = engine.Comparing
			}
			return a.withClient(ctx, role, func(c *client) error {
				started, err := call[api.Run](ctx, c, http.MethodPost, "/reconcile/"+url.PathEscape(args[0]), options)
				if err != nil {
					return err
				}
				return a.followReconciliation(ctx, c, started)
			})
		},
	}
	command.Flags().BoolVar(&options.Full, "full", false, "compare every record, not only recent changes, and find deletions")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the findings, and repair nothing")
	return command
}

// runReport is what the commands print of a run.
type runReport struct {
	api.Run
	Findings []api.Finding `json:"findings"`
}

func fetchRun(ctx context.Context, c *client, id string) (report runReport, err error) {
	report.Run, err = call[api.Run](ctx, c, http.MethodGet, "/runs/"+id, nil)
	if err != nil {
		return report, err
	}
	findings, err := listAll[api.Finding](ctx, c, "/runs/"+id+"/findings", url.Values{}, paging{limit: math.MaxInt})
	report.Findings = findings.Items
	return report, err
}

// followReconciliation waits for a run, and for its repairs.
func (a *app) followReconciliation(ctx context.Context, c *client, started api.Run) error {
	defer c.explainWait(ctx, started.Target)()
	if _, err := c.awaitRun(ctx, started); err != nil {
		return err
	}
	dead, err := c.followEventsOfRuns(ctx, started.ID)
	if err != nil {
		return err
	}
	report, err := fetchRun(ctx, c, started.ID)
	if err != nil {
		return err
	}
	return errors.Join(a.print(report, report.print), report.failure(), deadLetters(dead))
}

// followEventsOfRuns waits for the events that some runs have stored, and returns how many became dead letters.
func (c *client) followEventsOfRuns(ctx context.Context, runIDs ...string) (dead int, err error) {
	var ids []string
	for _, runID := range runIDs {
		events, err := listAll[api.Event](ctx, c, "/events", url.Values{"run": {runID}}, paging{limit: math.MaxInt})
		if err != nil {
			return 0, err
		}
		for _, e := range events.Items {
			ids = append(ids, e.ID)
		}
	}
	return c.follow(ctx, ids)
}

func (r runReport) failure() error {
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
	if there := slices.DeleteFunc(slices.Clone(r.Findings), func(f api.Finding) bool { return f.Kind != string(reconcile.AlreadyThere) }); len(there) > 0 {
		fmt.Printf("Warning: the destination already has %s that no route sent, perhaps keyed in by hand. Reconciliation sends neither those nor their follow-ups.\n",
			english.Count(len(there), "record"))
	}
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
