package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/engine"
)

// rangeFlags is the flags that `routes diff` and `events replay` share.
type rangeFlags struct {
	api.EventRange
	show int
}

func (f *rangeFlags) add(command *cobra.Command, defaultSince string) {
	flags, since := command.Flags(), &timeFlag{at: &f.Since}
	if defaultSince != "" {
		_ = since.Set(defaultSince) // It is a constant.
	}
	flags.Var(since, "since", "only events received since then: a time ago such as 7d, a date, or a time")
	flags.Var(&timeFlag{at: &f.Until, isEnd: true}, "until", "only events received until then; a date includes that day")
	flags.StringVar(&f.Resource, "resource", "", "only about this resource, as a global id or its number")
	flags.BoolVar(&f.Read, "read", false, "make the reads of fetch and find whose answers are not stored")
	flags.IntVar(&f.show, "show", 10, "how many events of each kind to list; all are counted")
}

func (a *app) diffRoute() *cobra.Command {
	var f rangeFlags
	var newPath string
	command := &cobra.Command{
		Use: "diff ROUTE", Short: "Show what a new config would make of stored events, field by field; it sends nothing", Args: cobra.ExactArgs(1),
		Long: "Show what a new config would make of stored events, field by field; it sends nothing.\n\n" +
			"Each event is compared with what the route sent. Once the config is in force,\n`waybill events replay --route ROUTE --changed --correct` carries this plan out.",
		Example: "  waybill routes diff orders --new new.toml --since 7d",
		RunE: a.connected(engine.Reading, func(ctx context.Context, c *client, args []string) error {
			candidate, err := a.readCandidate(c, newPath, args[0])
			if err != nil {
				return err
			}
			report := newReplayReport(args[0], f, true)
			err = eachComparedPage(func(cursor string) (api.ComparedPage, error) {
				f.Cursor = cursor
				return call[api.ComparedPage](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(args[0])+"/diff", api.RouteDiff{EventRange: f.EventRange, Candidate: candidate})
			}, func(events []api.ComparedEvent) error {
				report.add(events)
				return nil
			})
			if err != nil {
				return err
			}
			return errors.Join(a.print(report, report.print), report.failure())
		}),
	}
	addNewFlag(command, &newPath)
	f.add(command, "7d")
	return command
}

func addNewFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "new", "", "the config `file` to take the route from; by default that of --config")
}

// readCandidate reads a route from a file, so that a running server tries that and not its own. With no path, the file is
// the command's config. It then returns nil if the engine has been started from that config, or if --url leaves it unread.
func (a *app) readCandidate(c *client, path, routeName string) (*api.Candidate, error) {
	if path == "" && (c.alone || a.url != "") {
		return nil, nil
	}
	if path == "" {
		path = a.configPath
	}
	candidate, err := config.ReadCandidate(path, a.configPath, routeName)
	if err != nil {
		return nil, usageError{err}
	}
	c.differsNotice = "The running server has another config. This uses the route in " + path + ", with the server's targets."
	given := &api.Candidate{Routes: map[string]map[string]json.RawMessage{}, JQFiles: candidate.JQFiles, Files: candidate.Files}
	for name, settings := range candidate.Routes {
		given.Routes[name] = settings
	}
	return given, nil
}

func eachComparedPage(get func(cursor string) (api.ComparedPage, error), use func([]api.ComparedEvent) error) error {
	for cursor := ""; ; {
		page, err := get(cursor)
		if err != nil {
			return err
		}
		if err := use(page.Items); err != nil || page.Next == "" {
			return err
		}
		cursor = page.Next
	}
}

// replayFlags is the flags of `events replay`.
type replayFlags struct {
	rangeFlags
	route                           string
	changed, correct, force, dryRun bool
}

func (a *app) replayEvents() *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use: "replay [ID]", Short: "Put an event, or many, through today's routes again",
		Long: "Put an event, or many, through today's routes again.\n\nTheir rules still hold: a once route does not repeat itself, and stale state loses.\n" +
			"In place of an ID, give --route with --since or --resource. Such a replay is safe to repeat.",
		Example: "  waybill events replay 42\n  waybill events replay --route orders --since 7d --changed --correct --dry-run",
		Args:    cobra.MatchAll(cobra.MaximumNArgs(1), areIDs, f.check),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, role := cmd.Context(), engine.Routing
			if f.dryRun {
				role = engine.Reading
			}
			return a.withClient(ctx, role, func(c *client) error {
				if len(args) == 0 {
					return a.replayMany(ctx, c, f)
				}
				return a.replayOne(ctx, c, args[0], api.Replay{Route: f.route, Force: f.force})
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.route, "route", "", "only through this route")
	flags.BoolVar(&f.force, "force", false, "with an ID, make that once route send it again, which makes a second record; without, let an every route send events again")
	flags.BoolVar(&f.changed, "changed", false, "only events whose result has changed")
	flags.BoolVar(&f.correct, "correct", false, "have a once route update the records that it mapped differently, as its correct says")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would be done, and send nothing")
	f.add(command, "")
	return command
}

func (f *replayFlags) check(cmd *cobra.Command, args []string) error {
	forMany := []string{"since", "until", "resource", "changed", "correct", "read", "show", "dry-run"}
	switch i := slices.IndexFunc(forMany, cmd.Flags().Changed); {
	case len(args) == 1 && i >= 0:
		return fmt.Errorf("--%s does not go with an ID; give --route with --since or --resource in its place", forMany[i])
	case len(args) == 0 && (f.route == "" || f.Since.IsZero() && f.Resource == ""):
		return errors.New("give an event's ID, or --route with --since or --resource")
	}
	return nil
}

func (a *app) replayOne(ctx context.Context, c *client, id string, replay api.Replay) error {
	e, err := call[api.Event](ctx, c, http.MethodPost, "/events/"+id+"/replay", replay)
	if err != nil {
		return err
	}
	dead, err := c.follow(ctx, []string{e.ID})
	return errors.Join(err, a.showEvent(ctx, c, e.ID, false), deadLetters(dead))
}

// replayMany waits for each page's writes before it asks for the next, so that it never has more than a page ahead of new events in a target's queue.
func (a *app) replayMany(ctx context.Context, c *client, f replayFlags) error {
	report := newReplayReport(f.route, f.rangeFlags, f.dryRun)
	err := eachComparedPage(func(cursor string) (api.ComparedPage, error) {
		f.Cursor = cursor
		request := api.RouteReplay{EventRange: f.EventRange, Changed: f.changed, Correct: f.correct, Force: f.force, DryRun: f.dryRun}
		return call[api.ComparedPage](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(f.route)+"/replay", request)
	}, func(events []api.ComparedEvent) error {
		report.add(events)
		if f.dryRun {
			return nil
		}
		return c.followReplays(ctx, events, report)
	})
	if err != nil && report.Replayed+report.Corrected == 0 {
		return err
	}
	if err != nil && !f.dryRun {
		err = fmt.Errorf("%w; repeat the command to go on, which does nothing twice", err)
	}
	return errors.Join(a.print(report, report.print), err, report.failure())
}

// followReplays waits for the events and corrections of one page, and counts those that do not end well.
// Once some have been held up, as by a paused target, it only counts.
func (c *client) followReplays(ctx context.Context, events []api.ComparedEvent, report *replayReport) error {
	var work []progressFunc
	for _, e := range events {
		if e.Replay != "" {
			work = append(work, c.eventProgress(e.Replay))
		}
		for _, correction := range e.Corrections {
			work = append(work, c.writeProgress(correction.WriteID))
		}
	}
	if report.Unfinished > 0 {
		report.Unfinished += len(work)
		return nil
	}
	dead, unfinished, err := c.await(ctx, work)
	report.DeadLetters, report.Unfinished = report.DeadLetters+dead, unfinished
	return err
}
