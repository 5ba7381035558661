package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/probe"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/loop"
)

const stopRetryInterval = 200 * time.Millisecond

type probeOptions struct {
	api.ProbeRequest
	yes, dryRun bool
}

func (a *app) probe() *cobra.Command {
	var o probeOptions
	command := &cobra.Command{
		Use: "probe TARGET", Short: "Try what Shopify does not document on a development store, and say which settings that justifies", Args: cobra.ExactArgs(1),
		RunE: a.connected(engine.Reading, func(ctx context.Context, c *client, args []string) error {
			return a.runProbe(ctx, c, "/targets/"+url.PathEscape(args[0])+"/probe", o)
		}),
	}
	flags := command.Flags()
	flags.StringSliceVar(&o.Only, "only", nil, "run only these `experiments`: "+strings.Join(probe.Names(), ", "))
	flags.BoolVar(&o.dryRun, "dry-run", false, "say what would be created, and stop")
	flags.BoolVarP(&o.yes, "yes", "y", false, "go ahead without being asked")
	offer(command, "only", probe.Names()...)
	return command
}

func (a *app) runProbe(ctx context.Context, c *client, path string, o probeOptions) error {
	plan, err := call[api.ProbePlan](ctx, c, http.MethodGet, path+"?only="+url.QueryEscape(strings.Join(o.Only, ",")), nil)
	if err != nil {
		return err
	}
	switch {
	case o.dryRun:
		return a.print(plan, func() { printProbePlan(plan) })
	case !a.json:
		printProbePlan(plan)
	}
	canAsk := !a.json && isTerminal(os.Stdin)
	if agreed := o.yes || canAsk && consents(ctx); !agreed {
		return errors.New("nothing was created; to go ahead without being asked, add --yes")
	}

	fmt.Fprintln(os.Stderr, "Probing, which can take a few minutes. Ctrl-C cleans up and reports what has been found.")
	report, err := c.awaitProbe(ctx, path, o.ProbeRequest)
	if err != nil {
		return err
	}
	return errors.Join(errorOfProbe(report), a.print(report, func() { printProbeReport(report) }))
}

// awaitProbe runs a probe. When ctx ends it stops the probe and goes on waiting, since only the report names what was left behind.
func (c *client) awaitProbe(ctx context.Context, path string, request api.ProbeRequest) (api.ProbeReport, error) {
	running, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	stopWatching := context.AfterFunc(ctx, func() {
		fmt.Fprintln(os.Stderr, "Cleaning up. A second Ctrl-C may leave records behind; their tags start with waybill-probe.")
		for { // The server may not have begun the probe yet.
			_, err := call[struct{}](running, c, http.MethodDelete, path, nil)
			if err == nil || !loop.Sleep(running, stopRetryInterval) {
				return
			}
		}
	})
	defer stopWatching()
	return call[api.ProbeReport](running, c, http.MethodPost, path, request)
}

func errorOfProbe(report api.ProbeReport) error {
	var problems []string
	if report.Interrupted {
		problems = append(problems, "interrupted")
	}
	unanswered := slices.DeleteFunc(slices.Clone(report.Findings), func(f api.ProbeFinding) bool { return f.Answer != api.Inconclusive && f.Answer != api.NotRun })
	if len(unanswered) > 0 {
		problems = append(problems, english.Count(len(unanswered), "question")+" got no answer")
	}
	if len(report.Leftovers) > 0 {
		problems = append(problems, english.Count(len(report.Leftovers), "record")+" may be left in the shop")
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

func printProbePlan(plan api.ProbePlan) {
	fmt.Printf("%s is a development store. The probe will create these, and then delete them:\n\n", printable(plan.Domain))
	t := newTable()
	for _, e := range plan.Experiments {
		if len(e.MissingScopes) > 0 {
			e.Creates = "nothing, as the app lacks " + strings.Join(e.MissingScopes, " and ")
		}
		t.row("  "+e.Name, e.Creates)
	}
	t.Flush()
	fmt.Println("\nNo record has an email address, but the shop may notify its staff of each order. Its apps and webhooks see the records as they do any others.")
	if len(plan.Routes) > 0 {
		fmt.Printf("These routes take this shop's events, and may pass the records on: %s.\n", strings.Join(plan.Routes, ", "))
	}
}

func printProbeReport(report api.ProbeReport) {
	fmt.Println()
	t := newTable()
	for _, f := range report.Findings {
		t.row(f.Question, f.Answer, f.Detail)
		if f.Setting != "" {
			t.row("", "", "This justifies "+f.Setting)
		}
	}
	t.Flush()
	if len(report.Settings) == 0 {
		fmt.Println("\nThe findings justify no change of settings.")
	} else {
		fmt.Printf("\nThe findings justify these settings for a shop on API version %s:\n\n  %s\n", printable(report.APIVersion), strings.Join(report.Settings, "\n  "))
	}
	if len(report.Leftovers) == 0 {
		fmt.Println("\nAll that the probe created has been deleted.")
		return
	}
	fmt.Print("\nDelete these in the shop's admin:\n\n")
	t = newTable("KIND", "ID", "TAG OR KEY", "WHY IT IS LEFT")
	for _, left := range report.Leftovers {
		t.row(left.Kind, cmp.Or(left.ID, "unknown"), left.Mark, left.Reason)
	}
	t.Flush()
}
