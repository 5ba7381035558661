package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
)

func (a *app) syncProducts() *cobra.Command {
	var request api.ProductSync
	var shared syncFlags
	var bulk, noBulk bool
	command := &cobra.Command{
		Use: "products FILE", Short: "Make the shop's products match a CSV, .xlsx or JSONL file", Args: cobra.ExactArgs(1),
		Example: `  waybill sync products products_export.csv --target shop --dry-run
  waybill sync products erp.xlsx --target shop --id-column 'Item no' --map 'Name=Title' --map 'Net price=Price'`,
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) error {
			if bulk || noBulk {
				request.Bulk = &bulk
			}
			if err := shared.complete(ctx, c, args[0], &request.SyncOptions); err != nil {
				return err
			}
			return a.runRows(ctx, c, "/sync/products", request, shared.report)
		}),
	}
	shared.add(command, &request.SyncOptions)
	flags := command.Flags()
	flags.StringVar(&request.IDColumn, "id-column", "", "the `heading` of the source's own key for each product")
	flags.StringVar(&request.IDMetafield, "id-metafield", "", "where the shop keeps that key, as `namespace.key` (default waybill.source_id)")
	flags.StringVar(&request.MaxPriceChange, "max-price-change", "", "hold the run if a price would move by more than this `share`, as in 50%, or go to 0")
	flags.BoolVar(&request.Prune, "prune", false, "delete the variants, images, metafields and collection memberships that the file's products do not list")
	flags.BoolVarP(&request.Yes, "yes", "y", false, "consent to those deletions without being asked")
	flags.BoolVar(&request.Rewrite, "rewrite", false, "send again the values that the shop has ignored before")
	flags.BoolVar(&bulk, "bulk", false, "write through bulk operations, however few products change")
	flags.BoolVar(&noBulk, "no-bulk", false, "use single calls, however many products change")
	command.MarkFlagsMutuallyExclusive("bulk", "no-bulk")
	return command
}
