package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/lib/english"
)

const adoptionsPerCall = 5000

func (a *app) adopt() *cobra.Command {
	var columns adoptionColumns
	command := &cobra.Command{
		Use: "adopt ROUTE FILE", Short: "Record resources that a route's destination already has", Args: cobra.ExactArgs(2),
		Long: "Record resources that a route's destination already has.\n\n" +
			"FILE is CSV, JSON or JSONL, with each resource's Shopify id and, if follow-ups\nneed it, its id at the destination:\n\n" +
			"  shopify_id,destination_id\n  5501234567890,SO-1042",
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			text, err := readFile(args[1])
			if err != nil {
				return err
			}
			records, err := readAdoptions(text, columns)
			if err != nil {
				return usagef("%s: %w", args[1], err)
			}
			return a.sendAdoptions(ctx, c, args[0], records)
		}),
	}
	command.Flags().StringVar(&columns.id, "id-column", "", "the `heading` of Shopify's ids")
	command.Flags().BoolVar(&columns.hasTextIDs, "text-ids", false, "take any text as an id, for a route from a REST target; FILE needs headings")
	command.Flags().StringVar(&columns.destination, "destination-column", "", "the `heading` of the destination's ids")
	return command
}

func (a *app) sendAdoptions(ctx context.Context, c *client, route string, records []api.Adoption) error {
	total := api.Adopted{Refused: []api.Refusal{}}
	for batch := range slices.Chunk(records, adoptionsPerCall) {
		result, err := call[api.Adopted](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(route)+"/adopt", api.Adoptions{Records: batch})
		if err != nil {
			return err
		}
		total = api.Adopted{Adopted: total.Adopted + result.Adopted, Known: total.Known + result.Known, Refused: append(total.Refused, result.Refused...)}
	}
	err := a.print(total, func() {
		for _, refusal := range total.Refused {
			fmt.Fprintln(os.Stderr, printable(refusal.ID+": "+refusal.Detail))
		}
		fmt.Printf("Adopted %s; %d already known.\n", english.Count(total.Adopted, "resource"), total.Known)
	})
	if len(total.Refused) > 0 {
		err = errors.Join(err, fmt.Errorf("%s refused", english.Count(len(total.Refused), "resource")))
	}
	return err
}
