package books

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/slicesx"
)

const (
	// maxEvents is how many of an order's newest events are searched for a cause, and maxRemarks how many things are said of them.
	maxEvents  = 100
	maxRemarks = 4
	maxReason  = 200
)

// history is what Waybill's routes did with one kind of an order's records.
type history struct {
	remarks []string
	// isUnderWay means that a route had not finished when the ERP was read, and isStopped that one needs a person.
	isUnderWay, isStopped bool
	deadLetter            int64 // the id of one, or 0
}

func (h *history) String() string { return strings.Join(h.remarks, "; ") }

func (h *history) remark(format string, args ...any) {
	if remark := fmt.Sprintf(format, args...); len(h.remarks) < maxRemarks && !slices.Contains(h.remarks, remark) {
		h.remarks = append(h.remarks, remark)
	}
}

// explain returns what Waybill knows of the cause of a difference. If what the ERP lacks is still on its way, it
// changes the line's result to pending. Nothing that Waybill knows can make a line match.
func (c *check) explain(ctx context.Context, o order, l *line) (h history, err error) {
	if o.ID == "" && !c.Facts.SeesAllOrders {
		h.remark("without the read_all_orders scope, the shop hides an order that is over 60 days old")
	}
	if routes := c.routesToERP(); o.ID != "" && len(routes) > 0 {
		if err := c.readHistory(ctx, &h, routes, o, l.kind); err != nil {
			return h, err
		}
	}
	isRecent := l.changedAt.After(c.BeganAt.Add(-c.settings.AllowedLag(c.input.IsScheduled)))
	if (l.result == missing || l.lacksEdit) && !h.isStopped && (h.isUnderWay || isRecent) {
		l.result = pending
		if !h.isUnderWay {
			h.remark("it is too new to be late")
		}
	}
	return h, nil
}

// storedDifference is a difference as a run keeps it. It has no copy of a dead letter's reason, in which the ERP may
// quote a customer, since erasure would miss that copy.
type storedDifference struct {
	api.Difference
	DeadLetter int64 `json:"dead_letter,omitempty"`
}

// withReason returns a stored difference with the reason of its dead letter, for as long as that is one.
func (s *Service) withReason(ctx context.Context, stored storedDifference) (api.Difference, error) {
	d := stored.Difference
	w, err := s.loadWrite(ctx, stored.DeadLetter)
	if err == nil && w != nil && w.State.Dead() {
		d.Cause += fmt.Sprintf("; the reason for write %d: %s", w.ID, english.Shorten(maxReason, w.Reason))
	}
	return d, err
}

// loadWrite returns nil for the id 0, and for a write that retention has removed.
func (s *Service) loadWrite(ctx context.Context, id int64) (*outbox.Write, error) {
	if id == 0 {
		return nil, nil
	}
	writes, err := outbox.LoadAll(s.DB.Read(ctx), []int64{id})
	return writes[id], err
}

// routesToERP returns the names of the routes from the shop that write to the ERP, or to anywhere if the books name no target.
func (c *check) routesToERP() (names []string) {
	erp := c.settings.Target
	for name, r := range c.config().Routes {
		writesToERP := erp == "" || r.To == erp || slices.ContainsFunc(r.Steps, func(s *config.Step) bool { return s.To == erp })
		if r.From == c.run.Target && writesToERP {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// kindOfTopic returns the kind of record that a topic's routes usually write, or "".
func kindOfTopic(topic string) kind {
	switch family, _, _ := strings.Cut(topic, "/"); {
	case topic == "orders/paid" || family == "order_transactions":
		return payments
	case family == "refunds":
		return refunds
	case family == "orders":
		return orders
	}
	return ""
}

// readHistory looks at the routes whose topics are of one kind. If there are none, it looks at all of them, since one
// route's steps may book both an order and its payment.
func (c *check) readHistory(ctx context.Context, h *history, routes []string, o order, k kind) error {
	all := c.config().Routes
	ofKind := slicesx.Filter(routes, func(name string) bool {
		return all[name] != nil && slices.ContainsFunc(all[name].Topics, func(topic string) bool { return kindOfTopic(topic) == k })
	})
	if len(ofKind) > 0 {
		routes = ofKind
	}
	events, err := c.inbox.NewestOfOrderKey(ctx, c.run.Target, o.ID, 0, maxEvents)
	if err != nil {
		return err
	}
	for _, event := range slices.Backward(events) {
		if event.Outcome == inbox.Pending {
			h.isUnderWay = true
			h.remark("event %d has yet to be routed", event.ID)
			continue
		}
		deliveries, err := c.inbox.Deliveries(ctx, event.ID)
		if err != nil {
			return err
		}
		for _, d := range deliveries {
			if !slices.Contains(routes, d.Route) {
				continue
			}
			if err := c.addDelivery(ctx, h, event.ID, d); err != nil {
				return err
			}
		}
	}
	return c.addStates(ctx, h, routes, o)
}

func (c *check) addDelivery(ctx context.Context, h *history, eventID int64, d inbox.Delivery) error {
	w, err := c.loadWrite(ctx, d.WriteID)
	if err != nil {
		return err
	}
	hasOpenFlow := d.Flow != nil && (d.Flow.State == inbox.FlowRunning || d.Flow.State == inbox.FlowWaiting)
	switch {
	case w != nil && w.State.Dead():
		h.isStopped, h.deadLetter = true, w.ID
		h.remark("write %d of route %s is a dead letter (%s)", w.ID, d.Route, w.State)
	case w != nil && w.State == outbox.Cancelled:
		h.remark("write %d of route %s was cancelled", w.ID, d.Route)
	case d.Flow != nil && d.Flow.State == inbox.FlowStopped:
		h.isStopped = true
		h.remark("route %s has stopped at a step of event %d", d.Route, eventID)
	case hasOpenFlow || d.Result == inbox.Pending || d.Result == inbox.Waiting || w != nil && !w.State.Ended():
		h.isUnderWay = true
		h.remark("route %s is still working on event %d", d.Route, eventID)
	case w != nil && w.EndedAt.After(c.BeganAt):
		h.isUnderWay = true
		h.remark("route %s delivered write %d during this check", d.Route, w.ID)
	case w != nil:
		h.remark("route %s delivered write %d", d.Route, w.ID)
	case d.Flow != nil:
		h.remark("route %s wrote nothing for event %d", d.Route, eventID)
	case d.Result == inbox.Skipped:
		h.remark("route %s skipped event %d: %s", d.Route, eventID, english.Shorten(maxReason, d.Detail))
	}
	return nil
}

// addStates adds what the routes remember of an order, which outlasts its events.
func (c *check) addStates(ctx context.Context, h *history, routes []string, o order) error {
	hasEvents := len(h.remarks) > 0
	for _, name := range routes {
		state, err := c.inbox.StateOf(ctx, name, o.ID)
		switch {
		case err != nil:
			return err
		case state.ChosenEvent == route.Adopted:
			h.remark("route %s adopted the order, so Waybill did not send it", name)
		case state.Arrived && !hasEvents:
			h.remark("route %s delivered it, and retention has since removed the event", name)
		}
	}
	if len(h.remarks) == 0 {
		h.remark("Waybill has no event of it for route %s", strings.Join(routes, " or "))
	}
	return nil
}
