package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/run"
)

func (a *app) bulk() *cobra.Command {
	return group("bulk", "Run a Shopify bulk operation", a.bulkMutate(), a.bulkQuery())
}

func (a *app) bulkMutate() *cobra.Command {
	var request api.BulkMutation
	var report reportFiles
	command := &cobra.Command{
		Use: "mutate MUTATION.graphql FILE.jsonl", Short: "Run a mutation once for each line of variables", Args: cobra.ExactArgs(2),
		Example: "  waybill bulk mutate tag.graphql lines.jsonl --target shop --report results.csv",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) error {
			document, err := readFile(args[0])
			if err != nil {
				return err
			}
			if err := report.check(args...); err != nil {
				return err
			}
			request.Mutation = string(document)
			request.FileID, err = c.upload(ctx, args[1])
			if err != nil {
				return err
			}
			return a.runRows(ctx, c, "/bulk/mutate", request, report)
		}),
	}
	addTarget(command, &request.Target)
	report.addResultsFlag(command)
	command.Flags().BoolVar(&request.AllowUnsafe, "allow-unsafe", false, "accept a mutation that is not safe to repeat; a line whose result is lost ends in doubt")
	return command
}

func (a *app) bulkQuery() *cobra.Command {
	var request api.BulkQuery
	var output string
	command := &cobra.Command{
		Use: "query QUERY.graphql", Short: "Export what a query selects, as JSONL", Args: cobra.ExactArgs(1),
		Example: "  waybill bulk query products.graphql --target shop > products.jsonl",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) error {
			document, err := readFile(args[0])
			if err != nil {
				return err
			}
			if err := checkOutput(output, args...); err != nil {
				return err
			}
			request.Query = string(document)
			r, err := call[api.Run](ctx, c, http.MethodPost, "/bulk/query", request)
			if err == nil {
				r, err = c.watch(ctx, r)
			}
			if err != nil {
				return err
			}
			if r.State != string(run.Done) {
				return errorOfRows(r)
			}
			if err := c.save(ctx, "/files/"+r.Sync.FileID, output); err != nil || output == "" {
				return err
			}
			return a.print(r, func() { fmt.Printf("Run %s (bulk query) is done: its result is in %s.\n", r.ID, printable(output)) })
		}),
	}
	addTarget(command, &request.Target)
	command.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, not to standard output")
	return command
}
