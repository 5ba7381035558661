package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/providers/rest"
)

func (a *app) routes() *cobra.Command {
	return group("routes", "Try a route, or tell it what its destination already has", a.testRoute(), a.diffRoute(), a.adopt())
}

func (a *app) testRoute() *cobra.Command {
	var sample api.Sample
	var newPath string
	command := &cobra.Command{
		Use: "test ROUTE [FILE]", Short: "Show the requests that a webhook's body or a stored event would make; it reads, and writes nothing",
		Args: cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) error {
			if (len(args) == 2) == (sample.Event != "") {
				return errors.New("give either a FILE with a webhook's body, or --event with the id of a stored event")
			}
			return nil
		}),
		RunE: a.connected(engine.Reading, func(ctx context.Context, c *client, args []string) (err error) {
			sample.Candidate, err = a.readCandidate(c, newPath, args[0])
			if err != nil {
				return err
			}
			if len(args) == 2 {
				body, err := readFile(args[1])
				if err != nil {
					return err
				}
				if err := rest.CheckJSON(body); err != nil {
					return usagef("%s: %w", args[1], err)
				}
				sample.Body = string(body)
			}
			preview, err := call[api.Preview](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(args[0])+"/test", sample)
			if err != nil {
				return err
			}
			return errors.Join(a.print(preview, func() { printPreview(preview) }), previewedFailure(preview))
		}),
	}
	command.Flags().StringVar(&sample.Event, "event", "", "the `id` of a stored event, in place of a file")
	addNewFlag(command, &newPath)
	command.Flags().StringVar(&sample.Topic, "topic", "", "the webhook's topic; by default the route's first")
	command.Flags().StringVar(&sample.Parent, "parent", "", "the `value` of $parent")
	return command
}

func printPreview(p api.Preview) {
	switch {
	case len(p.Steps) > 0:
		printPreviewedSteps(p)
	case p.Request == nil:
		fmt.Println(printable(fmt.Sprintf("%s for %s makes no request: %s.", p.Topic, p.Resource, p.Skipped)))
	default:
		fmt.Println(printable(fmt.Sprintf("%s for %s makes this %s write to %s:\n\n%s", p.Topic, p.Resource, p.Safety, p.Target, requestText(p.Request, p.Headers))))
	}
}

func requestText(request *api.Request, headers map[string][]string) string {
	lines := []string{request.Method + " " + request.Path}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+": "+headers[name][0])
	}
	return strings.Join(lines, "\n") + "\n\n" + request.Body
}
