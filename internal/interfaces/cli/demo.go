package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/interfaces/demo"
	"github.com/waybill/waybill/internal/lib/english"
)

func (a *app) demo() *cobra.Command {
	var seed uint64
	var keep bool
	var address string
	command := &cobra.Command{
		Use: "demo", Short: "Compare plain code with Waybill, against a faulty simulated shop", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keep {
				return a.runLiveDemo(cmd.Context(), seed, address)
			}
			return a.compare(cmd.Context(), seed)
		},
	}
	command.Flags().Uint64Var(&seed, "seed", 1, "decides which requests get faults")
	command.Flags().BoolVar(&keep, "keep", false, "then leave a Waybill running, with live traffic on its dashboard")
	command.Flags().StringVar(&address, "listen", "127.0.0.1:8470", "where --keep serves the dashboard")
	return command
}

func (a *app) compare(ctx context.Context, seed uint64) error {
	fmt.Fprintf(os.Stderr, "%s\n\n", demo.Description)
	report, err := demo.Run(ctx, seed)
	if err != nil {
		return err
	}
	if err := a.print(report, func() { printDemo(report) }); err != nil {
		return err
	}
	if report.WaybillMistakes() > 0 {
		return errors.New("a write was doubled or lost, which is a bug; please report it with this output")
	}
	return nil
}

// runLiveDemo runs the comparison and then keeps the live demo open. It starts the live shop first, so that the shop
// has some history by the time the comparison is over.
func (a *app) runLiveDemo(ctx context.Context, seed uint64, address string) error {
	listener, err := listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	live, err := demo.StartLive(ctx, seed, listener)
	if err != nil {
		return err
	}
	err = a.compare(ctx, seed)
	if err == nil {
		err = live.AddStaff(ctx)
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "\nThe dashboard is at http://%s and its token is: %s\nSearch it for order #1042, which is stuck, or for #1003 and its shipments.\n", listener.Addr(), demo.Token)
		fmt.Fprintf(os.Stderr, "Files has a held feed and a sync to undo, and Books has a difference.\n"+
			"The users support (a viewer), merchandising (a syncer) and finance (an operator) have the password: %s\nCtrl-C ends the demo.\n", demo.Password)
		err = live.Trade(ctx)
	}
	return errors.Join(err, live.Close())
}

func printDemo(report demo.Report) {
	plain, waybill := report.Plain, report.Waybill
	t := newTable("FROM THE SIMULATOR'S LEDGER", "RETRY LOOP", "WAYBILL")
	t.row("Writes", plain.Writes, waybill.Writes)
	t.row("  applied once", plain.Once, waybill.Once)
	t.row("  applied twice or more", plain.Doubled, waybill.Doubled)
	t.row("  not applied, reported as failed", plain.Failed, waybill.Failed)
	t.row("  not applied, kept for a person to decide", plain.InDoubt, waybill.InDoubt)
	t.row("  not applied, reported as done", plain.Lost, waybill.Lost)
	t.row("Throttled requests", plain.Throttled, waybill.Throttled)
	t.row("Seconds", fmt.Sprintf("%.1f", plain.Seconds), fmt.Sprintf("%.1f", waybill.Seconds))
	t.Flush()
	fmt.Println(`
Shopify has no idempotency key for a store credit. When a reply is lost, the loop
pays again. Waybill reads the customer's balance instead, and if the credit is not
there it keeps the write as in doubt rather than guess.`)

	handler, routes := report.PlainOrders, report.WaybillOrders
	fmt.Println()
	t = newTable("FROM THE ERP'S LEDGER", "PLAIN HANDLER", "WAYBILL")
	addRecordRows(t, "Orders, payments and refunds", handler.RecordTally, routes.RecordTally)
	t.Flush()
	fmt.Printf(`
The handler copes with repeats and with any order of arrival, but cannot know of a
webhook that never came. Waybill's reconciliation found and repaired %s.
`, english.Count(routes.Repaired, "gap"))

	fmt.Println()
	t = newTable("TO THE WAREHOUSE AND BACK", "PLAIN HANDLER", "WAYBILL")
	addRecordRows(t, "Orders for the warehouse", report.PlainRoundTrip.Orders, report.WaybillRoundTrip.Orders)
	addRecordRows(t, "Shipments for the shop", report.PlainRoundTrip.Shipments, report.WaybillRoundTrip.Shipments)
	t.Flush()
	fmt.Println(`
Neither end takes an idempotency key, so after a lost reply the handler ships an
order again, or records a parcel twice. It misses the shipments whose webhooks never
came, and the shop refuses those that exceed their order. Waybill reads before it
sends again, and polls the warehouse.`)
}

func addRecordRows(t table, records string, plain, waybill demo.RecordTally) {
	t.row(records, plain.Records, waybill.Records)
	t.row("  there once", plain.Once, waybill.Once)
	t.row("  there twice or more", plain.Doubled, waybill.Doubled)
	t.row("  missing", plain.Missing, waybill.Missing)
}
