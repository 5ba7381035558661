package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
)

var (
	quantities    = []string{"available", "on_hand"}
	conflictRules = []string{"skip", "delta", "overwrite"}
)

func (a *app) syncStock() *cobra.Command {
	var request api.StockSync
	var shared syncFlags
	var asOf string
	command := &cobra.Command{
		Use: "stock FILE", Short: "Set a shop's quantities from a file, without undoing a sale", Args: cobra.ExactArgs(1),
		Example: "  waybill sync stock inventory_export.csv --target shop --dry-run\n" +
			"  waybill sync stock feed.csv --target shop --quantity on_hand --source-lag 10m",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) (err error) {
			request.Quantity = strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(request.Quantity))
			if request.Quantity != "" && !slices.Contains(quantities, request.Quantity) {
				return usagef("--quantity is available or on_hand")
			}
			if !slices.Contains(conflictRules, request.OnConflict) {
				return usagef("--on-conflict is skip, delta or overwrite")
			}
			request.AsOf, err = parseCountTime(asOf)
			if err != nil {
				return err
			}
			// Before the upload, so that a file replaced meanwhile is not taken for newer than it is.
			if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() {
				request.SavedAt = info.ModTime()
			}
			if err := shared.complete(ctx, c, args[0], &request.SyncOptions); err != nil {
				return err
			}
			return a.runRows(ctx, c, "/sync/stock", request, shared.report)
		}),
	}
	shared.add(command, &request.SyncOptions)
	flags := command.Flags()
	flags.StringVar(&request.Quantity, "quantity", "", "what the file counts, if it does not say: available or on_hand")
	flags.StringVar(&request.OnConflict, "on-conflict", "skip",
		"where shop and source have both changed: skip, delta (for a feed that leaves out the shop's sales) or overwrite (for a sole authority)")
	flags.StringVar(&request.SourceLag, "source-lag", "", "the source counts each sale within this `time`, so the file settles a conflict once the shop has been still that long")
	flags.StringVar(&request.MaxZeroed, "max-zeroed", "", "hold the run if more `quantities` would go to 0, as in 50, or 25% of those in stock")
	flags.BoolVar(&request.Activate, "activate", false, "stock an item at a location that does not have it")
	flags.BoolVar(&request.SharedSKUs, "shared-skus", false, "where several variants have a row's SKU, give each of them the quantity")
	flags.StringVar(&asOf, "as-of", "", "the `time` of the count, such as '2026-12-01 14:30'; by default, when the file was saved")
	offer(command, "quantity", quantities...)
	offer(command, "on-conflict", conflictRules...)
	return command
}

// parseCountTime takes a time without an offset as local.
func parseCountTime(text string) (time.Time, error) {
	switch text {
	case "":
		return time.Time{}, nil
	case "now":
		return time.Now(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("--as-of %s: write a time such as '2026-12-01 14:30' or 2026-12-01T14:30:00+01:00, or now", text)
}
