package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/run"
)

// addGuards adds the flags of the guards that both syncs have.
func (f *syncFlags) addGuards(command *cobra.Command, guards *api.Guards) {
	command.Flags().BoolVar(&f.guards, "guards", false, "hold the run if the file looks broken, by the limits that a feed has by default")
	command.Flags().StringVar(&guards.MinRows, "min-rows", "", "hold the run if the file has fewer `rows`, as in 500, or 90% of the last good file's")
}

// printTrips lists the changes that trip each guard, while the plan has not been applied.
func printTrips(r api.Run) {
	if !r.Sync.DryRun && r.State != string(run.Held) {
		return
	}
	for _, trip := range r.Sync.Guards {
		fmt.Printf("Guard %s: %s.\n", trip.Guard, printable(trip.Reason))
		for _, row := range trip.Rows {
			fmt.Printf("%11s%s\n", "", printable(row.String()))
		}
		if trip.Unlisted() > 0 {
			fmt.Printf("%11s… and %d more\n", "", trip.Unlisted())
		}
	}
	if r.Sync.OutdatedBy != "" {
		fmt.Printf("Run %s has gone ahead since, so this plan can no longer be applied.\n", r.Sync.OutdatedBy)
	}
}
