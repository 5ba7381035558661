package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
)

func (a *app) undoRun() *cobra.Command {
	var request api.Undo
	var files reportFiles
	command := &cobra.Command{
		Use: "undo ID", Short: "Put back what a sync changed, and leave alone what has changed since", Args: oneID,
		Example: "  waybill runs undo 7 --dry-run\n  waybill runs undo 7 --yes --report undone.csv",
		RunE: a.connected(engine.Comparing, func(ctx context.Context, c *client, args []string) error {
			if request.OnConflict != "skip" && request.OnConflict != "delta" {
				return usagef("--on-conflict is skip or delta; an undo never overwrites a later change")
			}
			if err := files.check(); err != nil {
				return err
			}
			return a.runRows(ctx, c, "/runs/"+args[0]+"/undo", request, files)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVarP(&request.Yes, "yes", "y", false, "apply the plan without being asked")
	flags.StringVar(&request.OnConflict, "on-conflict", "skip", "for a quantity that has changed since: skip, or delta to take back only the run's own difference")
	offer(command, "on-conflict", "skip", "delta")
	files.addResultsFlag(command)
	return command
}
