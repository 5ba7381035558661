package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) feeds() *cobra.Command {
	return group("feeds", "See how the scheduled syncs of stock and prices are doing, or run one now", &cobra.Command{
		Use: "list", Short: "List the feeds, and how each is doing", Args: cobra.NoArgs,
		RunE: a.connected(engine.Inspecting, a.listFeeds),
	}, a.runFeed())
}

func (a *app) listFeeds(ctx context.Context, c *client, _ []string) error {
	feeds, err := call[api.Page[api.Feed]](ctx, c, http.MethodGet, "/feeds", nil)
	if err != nil {
		return err
	}
	return a.print(feeds, func() {
		printPage(feeds, "feeds", []any{"FEED", "SOURCE", "SCHEDULE", "NEXT", "STATE", "LAST RUN"}, func(f api.Feed) []any {
			var last string
			if r := f.LastRun; r != nil {
				last = r.ID + ": " + r.State
				if r.State == string(run.Done) {
					last = r.ID + ": " + english.Shorten(reasonWidth, summarise(*r))
				}
			}
			return []any{f.Name, f.Source, f.Schedule, clock(f.NextAt), f.State, last}
		})
		for _, f := range feeds.Items {
			if f.Problem != "" {
				fmt.Printf("\n%s: %s.\n", f.Name, printable(f.Problem))
			}
		}
	})
}

func (a *app) runFeed() *cobra.Command {
	var options api.FeedOptions
	var report reportFiles
	var yes bool
	command := &cobra.Command{
		Use: "run NAME", Short: "Read a feed's source now, and sync it if it has changed", Args: cobra.ExactArgs(1),
		Example: "  waybill feeds run stock --dry-run\n  waybill feeds run prices --yes",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) error {
			if err := report.check(); err != nil {
				return err
			}
			result, err := call[api.FeedResult](ctx, c, http.MethodPost, "/feeds/"+url.PathEscape(args[0])+"/run", options)
			if err != nil {
				return err
			}
			if result.Run == nil {
				return a.print(syncResult{State: string(run.Done), Reason: result.Reason}, func() { fmt.Printf("Nothing to do: %s.\n", printable(result.Reason)) })
			}
			r := *result.Run
			if yes {
				r, err = c.consentIfHeld(ctx, r)
				if err != nil {
					return err
				}
			}
			return a.followRows(ctx, c, r, report)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan and the guards that it trips, and change nothing")
	flags.BoolVar(&options.Force, "force", false, "run the source even if it has not changed, or is older than the last")
	flags.BoolVarP(&yes, "yes", "y", false, "apply the plan even if it trips a guard, or has deletions")
	report.addFlags(command)
	return command
}

// consentIfHeld waits for a run to stop, and resumes it if it is held.
func (c *client) consentIfHeld(ctx context.Context, r api.Run) (api.Run, error) {
	r, err := c.watch(ctx, r)
	if err != nil || r.State != string(run.Held) {
		return r, err
	}
	return c.resume(ctx, r.ID)
}
