package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) backfill() *cobra.Command {
	var options api.BackfillOptions
	var files reportFiles
	since := timeFlag{at: &options.Since}
	command := &cobra.Command{
		Use: "backfill ROUTE", Short: "Send what is older than a route, and adopt what its destination already has", Args: cobra.ExactArgs(1),
		Long: "Send what is older than a route, and adopt what its destination already has.\n\n" +
			"It covers the route's follow-ups too, and sees what the destination has by each route's find or compare.\n" +
			"It shows its plan and asks before it changes anything. It is safe to run again.",
		Example: "  waybill backfill orders --since 2026-12-01 --dry-run\n  waybill backfill orders --only '#1001' --only '#1002'\n  waybill backfill orders --since 30d --yes",
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Since.IsZero() == (len(options.Only) == 0) {
				return usagef("give either --since with the date to backfill from, or --only with an order")
			}
			if !slices.Contains([]string{"", "send", "adopt"}, options.Unseen) {
				return usagef("--unseen takes send or adopt")
			}
			if err := files.check(); err != nil {
				return err
			}
			if since.lacksOffset {
				options.Since, options.SinceLocal = time.Time{}, since.text
			}
			return a.runBackfill(cmd.Context(), args[0], options, files)
		},
	}
	flags := command.Flags()
	flags.Var(&since, "since", "take what was made since then: a date in the shop's time zone, a time with its offset, or 30d")
	flags.StringSliceVar(&options.Only, "only", nil, "take just this `order`, by name or id; repeat it for each")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVarP(&options.Yes, "yes", "y", false, "go ahead without being asked")
	flags.StringVar(&options.Unseen, "unseen", "", "send or adopt the follow-ups that may have been keyed in, where their route cannot look")
	offer(command, "unseen", "send", "adopt")
	files.addResultsFlag(command)
	return command
}

// runBackfill starts a backfill, and asks for consent if it is held. With no server running, the routes start only
// after that consent, because a once route sends every order that is placed after its first start.
func (a *app) runBackfill(ctx context.Context, route string, options api.BackfillOptions, files reportFiles) error {
	role := engine.Comparing
	if options.Yes && !options.DryRun {
		role = engine.Routing
	}
	var approved api.Run
	err := a.withClient(ctx, role, func(c *client) error {
		r, err := call[api.Run](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(route)+"/backfill", options)
		if err == nil {
			r, err = c.watch(ctx, r)
		}
		if err != nil {
			return err
		}
		if r.State != string(run.Held) || a.json || !isTerminal(os.Stdin) {
			return a.followBackfill(ctx, c, r, files)
		}
		if err := errors.Join(files.save(ctx, c, r.ID), c.printBackfill(ctx, r)); err != nil {
			return err
		}
		if !consents(ctx) {
			return errorOfRows(r)
		}
		approved = r
		return nil
	})
	if err != nil || approved.ID == "" {
		return err
	}
	return a.withClient(ctx, engine.Routing, func(c *client) error {
		r, err := c.resume(ctx, approved.ID)
		if err != nil {
			return err
		}
		return a.followBackfill(ctx, c, r, files)
	})
}

// followBackfill waits for a backfill and for what it sends, and shows what came of it.
func (a *app) followBackfill(ctx context.Context, c *client, r api.Run, files reportFiles) error {
	r, err := c.watch(ctx, r)
	if err != nil {
		return err
	}
	dead := 0
	if !r.Backfill.IsPlan {
		dead, err = c.followBackfillEvents(ctx, r)
	}
	if err != nil {
		return err
	}
	var listErr error
	printErr := a.print(r, func() { listErr = c.printBackfill(ctx, r) })
	failure := errorOfRows(r)
	if r.Backfill.Incomplete {
		failure = cmp.Or(failure, errors.New("the shop hides a part of the period"))
	}
	return errors.Join(files.save(ctx, c, r.ID), printErr, listErr, failure, deadLetters(dead))
}

// followBackfillEvents waits for a backfill's events, and for those of an interrupted one that was finished just before it.
func (c *client) followBackfillEvents(ctx context.Context, r api.Run) (dead int, err error) {
	runs, err := listAll[api.Run](ctx, c, "/runs", url.Values{"kind": {r.Kind}, "name": {r.Name}}, paging{limit: math.MaxInt})
	if err != nil {
		return 0, err
	}
	var ids []string
	for _, other := range runs.Items {
		if other.ID == r.ID || other.EndedAt.After(r.CreatedAt) {
			ids = append(ids, other.ID)
		}
	}
	return c.followEventsOfRuns(ctx, ids...)
}

// backfillRowsShown is how many rows are printed of those that need no attention. The report has all.
const backfillRowsShown = 10

// printBackfill prints a backfill's plan or results: some rows of each kind, the counts by route, and what it cannot see.
func (c *client) printBackfill(ctx context.Context, r api.Run) error {
	send, adopt, b := "sent", "adopted", r.Backfill
	headings := []any{"ROUTE", "CHECKED BY", "SENT", "ADOPTED", "KNOWN", "SKIPPED", "LEFT"}
	if b.IsPlan {
		send, adopt, headings[2], headings[3] = "to send", "to adopt", "TO SEND", "TO ADOPT"
	}
	if !b.Since.IsZero() {
		fmt.Printf("Made since %s:\n", b.Since.Format("2006-01-02 15:04:05 -07:00"))
	}
	for _, group := range []struct {
		label        string
		result       run.Result
		count, shown int
	}{
		{send, run.Created, r.Sync.Created, backfillRowsShown}, {adopt, run.Adopted, r.Sync.Adopted, backfillRowsShown}, {"left", run.Refused, r.Sync.Refused, rowsShown},
	} {
		rows, err := listAll[api.Row](ctx, c, "/runs/"+r.ID+"/rows", url.Values{"result": {string(group.result)}}, paging{limit: group.shown})
		if err != nil {
			return err
		}
		for _, row := range rows.Items {
			fmt.Println(printable(fmt.Sprintf("%-8s  %s  %s", group.label, row.Name, row.Reason)))
		}
		if more := group.count - len(rows.Items); more > 0 {
			fmt.Printf("… and %s more; `waybill runs show %s --report FILE` saves them all.\n", english.Number(more), r.ID)
		}
	}
	fmt.Println()
	t := newTable(headings...)
	for _, n := range b.Routes {
		t.row(n.Route, n.CheckedBy, n.Sent, n.Adopted, n.Known, n.Skipped, n.Left)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	fmt.Println()
	for _, note := range r.Sync.Notes {
		fmt.Println("Note:", printable(note))
	}
	printOutcome(r)
	return nil
}

func summariseBackfill(r api.Run) string {
	format := "%d sent, %d adopted, %d known, %d left"
	if r.Backfill.IsPlan {
		format = "%d to send, %d to adopt, %d known, %d left"
	}
	summary := fmt.Sprintf(format, r.Sync.Created, r.Sync.Adopted, r.Sync.Unchanged, r.Sync.Refused)
	switch {
	case r.Reason != "":
		return r.Reason + " (" + summary + ")"
	case r.Backfill.DryRun:
		return summary + "; a dry run, so nothing was changed"
	}
	return summary
}
