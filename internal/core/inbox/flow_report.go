package inbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

// Flow is how far an event has got through the steps of one route.
type Flow struct {
	State  FlowState
	Detail string
	Steps  []Step
}

// Step is what one step has read and made, for one item if it has each.
type Step struct {
	Name, Item string
	Outcome    flow.Outcome
	Read       string
	Result     json.RawMessage
	WriteID    int64
}

// addFlows gives each delivery that started a flow that flow, and its newest write.
func addFlows(r db.Reader, eventID int64, deliveries []Delivery) error {
	for i := range deliveries {
		d := &deliveries[i]
		if d.Result != Routed || d.WriteID != 0 {
			continue
		}
		var id int64
		var f Flow
		err := r.Query(`SELECT id, state, detail FROM flows WHERE event_id = $1 AND route = $2`, eventID, d.Route).Scan(&id, &f.State, &f.Detail)
		if err := db.Optional(err); err != nil {
			return fmt.Errorf("read the flow of event %d: %w", eventID, err)
		}
		if id == 0 {
			continue
		}
		results, err := loadResults(r, id)
		if err != nil {
			return err
		}
		writes, err := loadStepWrites(r, id)
		if err != nil {
			return err
		}
		writes = slicesx.Filter(writes, func(w stepWrite) bool { return !w.isReplaced })
		f.Steps, d.Flow, d.Detail = listSteps(results, writes), &f, f.Detail
		if len(writes) > 0 {
			d.WriteID = writes[len(writes)-1].writeID
		}
	}
	return nil
}

// listSteps joins results with their writes. A write whose result has been erased, or was stored under an earlier name, comes last.
func listSteps(results []storedResult, writes []stepWrite) (steps []Step) {
	for i, result := range results {
		sumsUpItems := result.Item == "" && result.IsFinal() && i+1 < len(results) && results[i+1].Step == result.Step
		if !sumsUpItems {
			steps = append(steps, Step{Name: result.Step, Item: result.Item, Outcome: result.Outcome, Read: result.Read, Result: result.Value, WriteID: result.WriteID})
		}
	}
	for _, w := range writes {
		if slices.ContainsFunc(steps, func(s Step) bool { return s.WriteID == w.writeID }) {
			continue
		}
		i := slices.IndexFunc(steps, func(s Step) bool { return s.Name == w.Step && s.Item == w.Item && s.WriteID == 0 })
		switch {
		case i >= 0:
			steps[i].WriteID = w.writeID
		case w.isUnrendered:
			steps = append(steps, Step{Name: w.Step, Item: w.Item, Outcome: flow.Failed, WriteID: w.writeID})
		default:
			steps = append(steps, Step{Name: w.Step, Item: w.Item, Outcome: flow.Made, WriteID: w.writeID})
		}
	}
	return steps
}

// FlowOfWrite returns the delivery whose flow made a write, with its event's id. It returns nil if no flow made it.
func (in *Inbox) FlowOfWrite(ctx context.Context, writeID int64) (d *Delivery, eventID int64, err error) {
	made, err := flowsOfWrites(in.db.Read(ctx), writeID)
	if err != nil || len(made) == 0 {
		return nil, 0, err
	}
	deliveries, err := in.Deliveries(ctx, made[0].eventID)
	if i := slices.IndexFunc(deliveries, func(d Delivery) bool { return d.Route == in.nameOf(made[0].routeID) && d.Flow != nil }); i >= 0 {
		d = &deliveries[i]
	}
	return d, made[0].eventID, err
}

// NewestShipmentEvents returns up to limit of the newest events of each shipment that has fulfilled one of a shop's orders, or is trying to.
func (in *Inbox) NewestShipmentEvents(ctx context.Context, shop, order string, limit int) (events []Event, err error) {
	shipments, err := shipmentsOf(in.db.Read(ctx), shop, order)
	if err != nil {
		return nil, err
	}
	for _, shipment := range slicesx.Filter(shipments, func(s flow.Resource) bool { return s != flow.Resource{Source: shop, ID: order} }) {
		ofShipment, err := in.NewestOfOrderKey(ctx, shipment.Source, shipment.ID, 0, limit)
		if err != nil {
			return nil, err
		}
		events = append(events, ofShipment...)
	}
	return events, nil
}
