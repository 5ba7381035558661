package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// An undo deletes no variant that has sold. Stock shows no sale if it is not tracked, or has been filled up again, so
// the undo also reads the shop's orders.

const (
	// maxOrdersRead bounds the time that an undo spends on orders.
	maxOrdersRead = 10_000
	// clockSkew is how far the shop's clock may be behind this machine's.
	clockSkew = 5 * time.Minute

	// newestOrdersQuery has no filter, since a search lags behind the shop.
	newestOrdersQuery = `query($after: String) { orders(first: 100, after: $after, sortKey: CREATED_AT, reverse: true) {
		nodes { createdAt lineItems(first: 250) { nodes { variant { id } } pageInfo { hasNextPage } } } ` + shopify.PageFields + ` } }`
)

// salesReading is what a checkpoint keeps of the last reading of orders. The variants that they name are in a spill.
type salesReading struct {
	IsCurrent bool `json:"current,omitempty"`
	// Gap says why some orders were not read, or is empty if all were.
	Gap string `json:"gap,omitempty"`
}

var errEnoughOrders = errors.New("no more orders are to be read")

// readSales spills the id of each variant that has been ordered since the undone run began.
func (j *job) readSales(ctx context.Context) error {
	sync, err := j.Runner.Get(ctx, j.run.Undoes)
	if err != nil {
		return err
	}
	j.Sales = salesReading{IsCurrent: true}
	if time.Since(sync.CreatedAt) > shopify.OrderWindow {
		j.Sales.Gap = "Shopify may hide orders that are over 60 days old"
	}
	return j.soldVariants.Fill(ctx, func(put func(string, bool) error) error {
		count := 0
		err := j.shop.Each(ctx, newestOrdersQuery, "orders", "", nil, func(order gjson.Result) error {
			count++
			switch {
			case order.Get("createdAt").Time().Before(sync.CreatedAt.Add(-clockSkew)):
				return errEnoughOrders
			case count > maxOrdersRead:
				j.Sales.Gap = fmt.Sprintf("the shop has had over %d orders since", maxOrdersRead)
				return errEnoughOrders
			case order.Get("lineItems.pageInfo.hasNextPage").Bool():
				j.Sales.Gap = "an order has more lines than an undo reads"
			}
			for _, id := range texts(order.Get("lineItems.nodes.#.variant.id")) {
				if err := put(id, true); err != nil {
					return err
				}
			}
			return nil
		})
		switch {
		case isDenial(err):
			j.Sales.Gap = "the app needs the read_orders scope to see its orders"
		case err != nil && !errors.Is(err, errEnoughOrders):
			return fmt.Errorf("read the orders since run %d: %w", sync.ID, err)
		}
		return nil
	})
}

// possibleSales returns, by id, why each added variant that has or may have sold must stay. It reads the orders the
// first time that they are needed.
func (j *job) possibleSales(ctx context.Context, changed []valueChange, have *product) (map[string]string, error) {
	reasons := map[string]string{}
	for _, c := range changed {
		if c.Kind != addedVariant || have.variantWithID(c.Name) == nil {
			continue
		}
		if !j.Sales.IsCurrent {
			if err := j.readSales(ctx); err != nil {
				return nil, err
			}
		}
		orders, err := j.soldVariants.Get(ctx, c.Name)
		switch {
		case err != nil:
			return nil, err
		case len(orders) > 0:
			reasons[c.Name] = c.Label + " has been ordered, so it is left alone"
		case j.Sales.Gap != "" && have.variantWithID(c.Name).Fields[tracked.Name] != "true":
			reasons[c.Name] = c.Label + " may have sold, so it is left alone: its stock is not tracked, and " + j.Sales.Gap
		}
	}
	return reasons, nil
}
