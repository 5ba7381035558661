package books

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// compareTotal compares the order's total with the ERP's orders.
func (c comparison) compareTotal(records []record) (l line, concernsPeriod bool) {
	switch {
	case c.ID == "" || c.IsTest:
		return c.withoutCounterpart(records)
	case c.isDue():
		return c.judgeTotal(records), true
	}
	// An order of another period matters only if the ERP has booked it in this one.
	inside := withDating(records, datedInside)
	amount, added := sumOf(inside), c.amountOf(c.Ordered).Sub(c.amountOf(c.Original))
	isLaterAddition := !added.IsZero() && (amount.Equal(added) || amount.Equal(c.total().Sub(c.amountOf(c.Original))))
	if amount.IsZero() || isLaterAddition {
		return l, false
	}
	whole := c.judgeTotal(records)
	l = line{result: whole.result, erp: amount, detail: "the shop's order is of " + c.dayOf(c.PlacedAt)}
	switch {
	case whole.result != matched:
		l.detail += ", for " + c.format(whole.shop) + "; " + whole.detail
	case len(inside) == len(records) && !c.isNear(c.PlacedAt) && !c.isNear(c.CreatedAt):
		l.result = unexpected
	}
	return l, l.result != matched
}

// judgeTotal compares the order's total with some records, whatever their dates.
func (c comparison) judgeTotal(records []record) line {
	l := line{result: matched, shop: c.total(), erp: sumOf(records), changedAt: c.CreatedAt}
	isRight := slices.ContainsFunc(c.rightTotals(), l.erp.Equal)
	switch {
	case len(records) == 0 && c.IsCancelled && c.netPaid(func(time.Time) bool { return true }).IsZero():
		l.detail = "it was cancelled, and the ERP has no such order"
	case len(records) == 0:
		l.result, l.detail = missing, "the ERP has no such order"
	case len(records) > 1 && (!isRight || c.hasCopyOfTotal(records)):
		l.result, l.detail = doubled, "the ERP has "+c.listRecords(records)
	case !isRight:
		l.result, l.detail = differs, "the totals differ"
	case c.IsCancelled:
		l.detail = "it was cancelled"
	case c.IsEdited && !slices.ContainsFunc(c.totalsAfterEdits(), l.erp.Equal):
		l.lacksEdit, l.detail, l.changedAt = true, "the ERP's total does not follow an edit", c.UpdatedAt
		if c.followsEdits {
			l.result = differs
		}
	default:
		l.detail = "it was refunded or exchanged"
	}
	if original, current := c.amountOf(c.Original), c.amountOf(c.Current); !l.shop.Equal(original) || !l.shop.Equal(current) {
		l.detail += fmt.Sprintf("; it was %s when placed, and is %s now", c.format(original), c.format(current))
	}
	return l
}

// total returns the order's total after edits and before refunds. The shop has no such field for an order that has
// been edited, or has had an exchange, so it is then what is left of the order with what was paid back.
func (c comparison) total() decimal.Decimal {
	if !c.IsEdited && c.Ordered.Buyer.Equal(c.Original.Buyer) {
		return c.amountOf(c.Ordered)
	}
	paidBack := c.sum(c.transactionsOf(refunds))
	return decimal.Min(c.amountOf(c.Current).Add(paidBack), c.amountOf(c.Ordered))
}

// totalsAfterEdits returns each amount that an ERP which has every edit may have for the order, depending on whether
// it takes refunds off.
func (c comparison) totalsAfterEdits() []decimal.Decimal {
	total, current := c.total(), c.amountOf(c.Current)
	totals := []decimal.Decimal{total, current}
	// A refund of no goods makes the total of an edited order too high, and what was paid is then the true one.
	paid := c.sum(slices.DeleteFunc(c.transactionsOf(payments), func(t transaction) bool { return t.IsPending }))
	if c.IsEdited && paid.GreaterThan(current) && paid.LessThan(total) {
		totals = append(totals, paid)
	}
	return totals
}

// rightTotals returns every total that the order has had, as far as the shop tells.
func (c comparison) rightTotals() []decimal.Decimal {
	totals := append(c.totalsAfterEdits(), c.amountOf(c.Original), c.amountOf(c.Ordered))
	if c.IsCancelled {
		totals = append(totals, decimal.Zero)
	}
	return totals
}

// hasCopyOfTotal reports whether two records each have a whole total of the order, and neither has been reversed.
// Several records are otherwise taken as its parts, as when an ERP splits an order by warehouse.
func (c comparison) hasCopyOfTotal(records []record) bool {
	totals, copies := c.rightTotals(), 0
	for _, r := range records {
		if slices.ContainsFunc(totals, r.Amount.Equal) {
			copies++
		} else if slices.ContainsFunc(totals, r.Amount.Neg().Equal) {
			copies--
		}
	}
	return copies > 1
}
