package books

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// This file is the rule that compares one order in the shop with the ERP's records of it. It is pure.

// match compares an order with the ERP's records of the given kinds. It returns no line for a kind of which neither
// side has anything in the period.
func match(p period, compared []kind, o order, records []record) (lines []line) {
	records = withoutRepeats(records)
	for _, k := range compared {
		ofKind := filter(records, func(r record) bool { return r.Kind == k })
		c := comparison{period: p, order: o, kind: k, hasRecords: len(records) > 0}
		c.isInBuyerCurrency = o.ID != "" && o.BuyerCurrency != o.Currency && len(ofKind) > 0 &&
			!slices.ContainsFunc(ofKind, func(r record) bool { return r.Currency != o.BuyerCurrency })
		lines = append(lines, c.compare(withPositiveRefunds(ofKind))...)
	}
	return lines
}

// withoutRepeats drops a record that was also on an earlier page, as happens when a list grows while it is read.
func withoutRepeats(records []record) []record {
	type identity struct {
		kind   kind
		digest string
	}
	firstPage := map[identity]int{}
	for _, r := range slices.Backward(records) {
		firstPage[identity{r.Kind, r.Digest}] = r.Page
	}
	return filter(records, func(r record) bool { return r.Digest == "" || r.Page == firstPage[identity{r.Kind, r.Digest}] })
}

// withPositiveRefunds reverses the signs of an order's refunds if the ERP writes money that went out as negative.
func withPositiveRefunds(records []record) []record {
	if len(records) > 0 && records[0].Kind == refunds && sumOf(records).IsNegative() {
		for i := range records {
			records[i].Amount = records[i].Amount.Neg()
		}
	}
	return records
}

// comparison is the matching of one kind of record for one order.
type comparison struct {
	period
	order
	kind              kind
	hasRecords        bool // the ERP has some record of the order, of any kind
	isInBuyerCurrency bool
}

func (c comparison) amountOf(m money) decimal.Decimal {
	if c.isInBuyerCurrency {
		return m.Buyer
	}
	return m.Shop
}

func (c comparison) currency() string {
	if c.isInBuyerCurrency {
		return c.BuyerCurrency
	}
	return c.Currency
}

// compare gives a line in the order's currency, and one for each other currency that the ERP has used. Amounts in
// different currencies are never added or compared.
func (c comparison) compare(records []record) (lines []line) {
	isForeign := func(r record) bool { return cmp.Or(r.Currency, c.Currency) != c.currency() }
	foreign, own := filter(records, isForeign), slices.DeleteFunc(records, isForeign)
	compareOwn := c.compareTransactions
	if c.kind == orders {
		compareOwn = c.compareTotal
	}
	l, concernsPeriod := compareOwn(own)
	foreign = filter(foreign, func(r record) bool {
		return r.Dating == datedInside || r.Dating == undated && (c.ID == "" || c.isDue() || concernsPeriod)
	})
	if l.result == missing && len(foreign) > 0 {
		l.result, l.detail = differs, "the ERP has it in "+foreign[0].Currency
	}
	if concernsPeriod {
		l.kind, l.currency = c.kind, c.currency()
		lines = append(lines, l)
	}
	for len(foreign) > 0 {
		currency := foreign[0].Currency
		isSame := func(r record) bool { return r.Currency == currency }
		other := line{kind: c.kind, currency: currency, result: differs, erp: sumOf(filter(foreign, isSame)), detail: "the shop has it in " + c.Currency}
		if c.ID == "" {
			other.result, other.detail = unexpected, noSuchOrder
		}
		lines, foreign = append(lines, other), slices.DeleteFunc(foreign, isSame)
	}
	return lines
}

const noSuchOrder = "the shop shows no such order"

// isDue reports whether the order itself belongs in the period's books.
func (c comparison) isDue() bool { return c.ID != "" && !c.IsTest && c.contains(c.PlacedAt) }

// withoutCounterpart judges the records of an order that is a test, or that the shop does not have.
func (c comparison) withoutCounterpart(records []record) (l line, concernsPeriod bool) {
	records = filter(records, func(r record) bool {
		return r.Dating == datedInside || r.Dating == undated && (c.ID == "" || c.contains(c.PlacedAt))
	})
	l = line{result: unexpected, erp: sumOf(records), detail: noSuchOrder}
	switch {
	case len(records) == 0:
	case c.IsTest:
		l.detail = "it is a test order, on which no money moves"
	case records[0].Order == "":
		l.detail = "the ERP names no order for " + c.listRecords(records)
	}
	return l, len(records) > 0
}

// totals returns each amount that an ERP may rightly have for the order, depending on when it took the order and on
// whether it follows edits and refunds. The first is the total after edits and before refunds.
func (c comparison) totals() []decimal.Decimal {
	beforeRefunds := c.amountOf(c.Current)
	for _, t := range c.Transactions {
		if t.Kind == refunds {
			beforeRefunds = beforeRefunds.Add(c.amountOf(t.Amount))
		}
	}
	totals := []decimal.Decimal{decimal.Min(beforeRefunds, c.amountOf(c.Ordered)), c.amountOf(c.Original), c.amountOf(c.Ordered), c.amountOf(c.Current)}
	if c.IsCancelled {
		totals = append(totals, decimal.Zero)
	}
	return totals
}

// netPaid returns the payments less the refunds, among the successful transactions whose time passes a test.
func (c comparison) netPaid(counts func(time.Time) bool) (net decimal.Decimal) {
	for _, t := range c.Transactions {
		switch {
		case t.IsPending || !counts(t.At):
		case t.Kind == refunds:
			net = net.Sub(t.Amount.Buyer)
		default:
			net = net.Add(t.Amount.Buyer)
		}
	}
	return net
}

// compareTotal compares the order's total with the ERP's orders.
func (c comparison) compareTotal(records []record) (l line, concernsPeriod bool) {
	if c.ID == "" || c.IsTest {
		return c.withoutCounterpart(records)
	}
	if !c.isDue() {
		// An order of another period matters only if the ERP has booked it in this one, where it may be a second copy.
		records = filter(records, func(r record) bool { return r.Dating == datedInside })
		l = line{result: unexpected, erp: sumOf(records), detail: "the shop's order is of " + c.dayOf(c.PlacedAt)}
		if len(records) > 1 {
			l.result, l.detail = doubled, "the ERP has "+c.listRecords(records)+"; "+l.detail
		}
		return l, len(records) > 1 || len(records) == 1 && !c.isNear(c.PlacedAt) && !c.isNear(c.CreatedAt)
	}

	totals := c.totals()
	l = line{result: matched, shop: totals[0], erp: sumOf(records), changedAt: c.CreatedAt}
	isRight := slices.ContainsFunc(totals, l.erp.Equal)
	switch {
	case len(records) == 0 && c.IsCancelled && c.netPaid(func(time.Time) bool { return true }).IsZero():
	case len(records) == 0:
		l.result, l.detail = missing, "the ERP has no such order"
	case len(records) > 1 && (!isRight || c.hasCopyOfTotal(records)):
		l.result, l.detail = doubled, "the ERP has "+c.listRecords(records)
	case !isRight:
		l.result, l.detail = differs, "the totals differ"
	}
	if l.result != matched && (!l.shop.Equal(totals[1]) || !l.shop.Equal(totals[3])) {
		l.detail += fmt.Sprintf("; it was %s when placed, and is %s now", c.format(totals[1]), c.format(totals[3]))
	}
	return l, true
}

// hasCopyOfTotal reports whether two records each have a whole total of the order. Several records are otherwise
// taken as its parts, as when an ERP splits an order by warehouse.
func (c comparison) hasCopyOfTotal(records []record) bool {
	totals := c.totals()
	return len(filter(records, func(r record) bool { return slices.ContainsFunc(totals, r.Amount.Equal) })) > 1
}

func sumOf(records []record) (sum decimal.Decimal) {
	for _, r := range records {
		sum = sum.Add(r.Amount)
	}
	return sum
}

func (c comparison) format(amount decimal.Decimal) string { return formatAmount(amount, c.currency()) }

func (c comparison) listRecords(records []record) string {
	return listOf(records, func(r record) string { return c.format(r.Amount) })
}

func (c comparison) listTransactions(transactions []transaction) string {
	return listOf(transactions, func(t transaction) string {
		amount := c.format(c.amountOf(t.Amount))
		switch {
		case t.IsPending:
			return amount + " (pending)"
		case !c.contains(t.At):
			return amount + " (on " + c.dayOf(t.At) + ")"
		}
		return amount
	})
}

// listOf writes the first few items as a sum.
func listOf[T any](items []T, describe func(T) string) string {
	const shown = 8
	var parts []string
	for _, item := range items[:min(len(items), shown)] {
		parts = append(parts, describe(item))
	}
	if len(items) > shown {
		parts = append(parts, fmt.Sprint(len(items)-shown, " more"))
	}
	return cmp.Or(strings.Join(parts, " + "), "none")
}

// filter returns the items that pass a test, in a new slice.
func filter[T any](items []T, passes func(T) bool) (kept []T) {
	for _, item := range items {
		if passes(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
