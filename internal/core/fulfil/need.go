package fulfil

import (
	"fmt"
	"maps"
	"slices"
)

// need is the lines of a shipment that are still to be accounted for. Those that name a line item come
// first, so that a line which names only a SKU cannot use up their quantity.
type need struct {
	order *Order
	lines []Line
}

func newNeed(order *Order, lines []Line) need {
	byID := slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return l.LineItemID == "" })
	bySKU := slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return l.LineItemID != "" })
	return need{order: order, lines: append(byID, bySKU...)}
}

func needOf(order *Order, portions []Portion) need {
	n := need{order: order}
	for _, p := range portions {
		n.lines = append(n.lines, Line{SKU: order.line(p.LineItemID).SKU, Quantity: p.Quantity})
	}
	return n
}

// equals reports whether a fulfilment holds exactly what is needed.
func (n need) equals(f Fulfilment) bool {
	rest, fits := n.subtract(f)
	return fits && len(rest.lines) == 0
}

func (n need) total() (total int64) {
	for _, line := range n.lines {
		total += line.Quantity
	}
	return total
}

// takeFrom fills the need from some portions, in their order. It returns how much it took of each, and what is still needed.
func (n need) takeFrom(available []Portion) (taken []Portion, rest need) {
	rest.order = n.order
	used, orderLines := make([]int64, len(available)), make([]OrderLine, len(available))
	for i, p := range available {
		orderLines[i] = n.order.line(p.LineItemID)
	}
	for _, line := range n.lines {
		for i, p := range available {
			if line.matches(orderLines[i]) {
				quantity := min(line.Quantity, p.Quantity-used[i])
				used[i] += quantity
				line.Quantity -= quantity
			}
		}
		if line.Quantity > 0 {
			rest.lines = append(rest.lines, line)
		}
	}
	for i, p := range available {
		if used[i] > 0 {
			p.Quantity = used[i]
			taken = append(taken, p)
		}
	}
	return taken, rest
}

// subtract returns what is still needed once a fulfilment is counted, and whether all of that fulfilment was needed.
func (n need) subtract(f Fulfilment) (rest need, fits bool) {
	var portions []Portion
	var total int64
	for _, id := range slices.Sorted(maps.Keys(f.Quantities)) {
		portions = append(portions, Portion{LineItemID: id, Quantity: f.Quantities[id]})
		total += f.Quantities[id]
	}
	_, rest = n.takeFrom(portions)
	return rest, total > 0 && n.total()-rest.total() == total
}

// checkRemaining returns an error if the order lacks a line, or has too little of it left to ship.
func (n need) checkRemaining() error {
	portions := make([]Portion, len(n.order.Lines))
	for i, line := range n.order.Lines {
		portions[i] = Portion{LineItemID: line.ID, Quantity: max(line.Unfulfilled, 0)}
	}
	_, rest := n.takeFrom(portions)
	switch {
	case len(rest.lines) == 0:
		return nil
	case !slices.ContainsFunc(n.order.Lines, rest.lines[0].matches):
		return fmt.Errorf("the order does not have %s", rest.lines[0])
	}
	short, shipped := rest.lines[0], int64(0)
	for _, line := range n.lines {
		if line.SKU == short.SKU && line.LineItemID == short.LineItemID {
			shipped += line.Quantity
		}
	}
	return fmt.Errorf("it ships %d of %s, which is more than the %d that remain", shipped, short, shipped-short.Quantity)
}
