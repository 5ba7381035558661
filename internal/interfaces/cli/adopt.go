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

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/lib/english"
)

// adoptionsPerCall keeps a call short, as the shop is asked about each.
const adoptionsPerCall = 1000

func (a *app) adopt() *cobra.Command {
	var columns adoptionColumns
	var undoes bool
	command := &cobra.Command{
		Use: "adopt ROUTE FILE", Short: "Record resources that a route's destination already has, or undo that", Args: cobra.ExactArgs(2),
		Long: "Record resources that a route's destination already has, or undo that.\n\n" +
			"FILE is CSV, JSON or JSONL, or - for standard input. It has each order's name or each resource's Shopify id and,\n" +
			"if follow-ups need it, its id at the destination. Each is checked against the shop.\n\n" +
			"  order,destination_id\n  #1003,SO-1041\n  5501234567890,SO-1042",
		RunE: a.connected(engine.Reading, func(ctx context.Context, c *client, args []string) error {
			text, err := readFile(args[1])
			if err != nil {
				return err
			}
			records, err := readAdoptions(text, columns)
			if err != nil {
				return usagef("%s: %w", args[1], err)
			}
			if undoes {
				return a.undoAdoptions(ctx, c, args[0], records)
			}
			return a.sendAdoptions(ctx, c, args[0], records)
		}),
	}
	command.Flags().StringVar(&columns.id, "id-column", "", "the `heading` of Shopify's ids, or of the orders' names")
	command.Flags().BoolVar(&columns.hasTextIDs, "text-ids", false, "take any text as an id, for a route from a REST target; FILE needs headings")
	command.Flags().StringVar(&columns.destination, "destination-column", "", "the `heading` of the destination's ids")
	command.Flags().BoolVar(&undoes, "undo", false, "undo the adoption of the file's resources; nothing is sent")
	return command
}

// postAdoptions sends records in batches, and gives each batch's result to add.
func postAdoptions[Result any](ctx context.Context, c *client, route, action string, records []api.Adoption, add func(Result)) error {
	for batch := range slices.Chunk(records, adoptionsPerCall) {
		result, err := call[Result](ctx, c, http.MethodPost, "/routes/"+url.PathEscape(route)+"/"+action, api.Adoptions{Records: batch})
		if err != nil {
			return err
		}
		add(result)
	}
	return nil
}

func (a *app) sendAdoptions(ctx context.Context, c *client, route string, records []api.Adoption) error {
	total := api.Adopted{Refused: []api.Refusal{}}
	err := postAdoptions(ctx, c, route, "adopt", records, func(result api.Adopted) {
		total = api.Adopted{
			Adopted: total.Adopted + result.Adopted, Known: total.Known + result.Known,
			Refused: append(total.Refused, result.Refused...), Unchecked: total.Unchecked + result.Unchecked,
			ShopFailure: cmp.Or(total.ShopFailure, result.ShopFailure),
		}
	})
	if err != nil {
		return err
	}
	err = a.print(total, func() {
		printDetails(total.Refused)
		fmt.Printf("Adopted %s; %d already known.\n", english.Count(total.Adopted, "resource"), total.Known)
		if total.Unchecked > 0 && total.ShopFailure == "" {
			fmt.Printf("Could not check %s: the shop hides orders over 60 days old without read_all_orders.\n", english.Count(total.Unchecked, "id"))
		}
	})
	// A mistyped id leaves the real order to be sent again, so an unchecked file must not pass for a sound one.
	if total.ShopFailure != "" {
		err = errors.Join(err, fmt.Errorf("%s adopted unchecked, as %s; run this again before a backfill, to check the file",
			english.Count(total.Unchecked, "id"), total.ShopFailure))
	}
	return errors.Join(err, errorOfRefused(total.Refused))
}

func (a *app) undoAdoptions(ctx context.Context, c *client, route string, records []api.Adoption) error {
	total := api.Unadopted{Refused: []api.Refusal{}, Warnings: []api.Refusal{}}
	err := postAdoptions(ctx, c, route, "unadopt", records, func(result api.Unadopted) {
		total = api.Unadopted{
			Undone: total.Undone + result.Undone, NotAdopted: total.NotAdopted + result.NotAdopted,
			Refused: append(total.Refused, result.Refused...), Warnings: append(total.Warnings, result.Warnings...),
		}
	})
	if err != nil {
		return err
	}
	err = a.print(total, func() {
		printDetails(slices.Concat(total.Refused, total.Warnings))
		fmt.Printf("Undid %s; %d not adopted.\n", english.Count(total.Undone, "adoption"), total.NotAdopted)
		if total.Undone > 0 {
			fmt.Printf("Nothing was sent, but the route now sends by itself any that is not too old for it, so adopt again at once what the destination has.\n"+
				"`waybill backfill %s --since DATE` sends the older ones.\n", route)
		}
	})
	return errors.Join(err, errorOfRefused(total.Refused))
}

func printDetails(all []api.Refusal) {
	for _, one := range all {
		fmt.Fprintln(os.Stderr, printable(one.ID+": "+one.Detail))
	}
}

func errorOfRefused(refused []api.Refusal) error {
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("%s refused", english.Count(len(refused), "resource"))
}
