package books

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/lib/slicesx"
)

// compareTransactions compares the period's payments or refunds with the ERP's. Equal amounts pair off, and what is
// left must add up to the same, since an ERP may book several transactions as one, or one as several.
func (c comparison) compareTransactions(records []record) (l line, concernsPeriod bool) {
	records = slicesx.Filter(records, func(r record) bool { return !r.Amount.IsZero() })
	if c.ID == "" || c.IsTest {
		return c.withoutCounterpart(records)
	}
	all := slices.DeleteFunc(c.transactionsOf(c.kind), func(t transaction) bool { return c.amountOf(t.Amount).IsZero() })
	// The ERP must have what is due. It may also have what is pending, or of another period.
	var due, optional []transaction
	for _, t := range all {
		if !t.IsPending && c.contains(t.At) {
			due = append(due, t)
		} else {
			optional = append(optional, t)
		}
	}
	outside := withDating(records, datedOutside)
	extra := inPeriod(records, true)
	isDated := len(withDating(records, datedInside)) > 0
	// An undated record takes its period from the shop's transactions. If the shop has none, it may be of any period.
	if len(due) == 0 && !isDated && !c.isDue() && len(all) > 0 {
		return l, false
	}

	optional, outside = c.pairOff(optional, outside)
	lacking, extra := c.pairOff(due, extra)
	lacking, _ = c.pairOff(lacking, outside)
	if isDated {
		optional = slices.DeleteFunc(optional, func(t transaction) bool { return !t.IsPending && !c.isNear(t.At) })
	}
	unbooked := optional
	if !sumOf(extra).Equal(c.sum(lacking)) {
		unbooked, extra = c.pairOff(optional, extra)
	}
	surplus := sumOf(extra).Sub(c.sum(lacking))
	if len(extra) > 0 && !surplus.IsZero() && surplus.Equal(c.sum(unbooked)) { // The ERP has booked all the rest as one.
		surplus, unbooked = decimal.Zero, nil
	}

	bookedWhilePending := c.sumInPeriod(optional).Sub(c.sumInPeriod(unbooked))
	l = line{result: matched, shop: c.sum(due), detail: "the shop has " + c.listTransactions(all) + "; the ERP has " + c.listRecords(records)}
	l.erp = l.shop.Add(surplus).Add(bookedWhilePending)
	if surplus.IsZero() {
		return l, len(due) > 0 || !l.erp.IsZero()
	}
	if c.IsCancelled && !c.hasRecords && c.netPaid(c.contains).IsZero() {
		l.detail = "it was cancelled, the ERP never took it, and what was paid went back within the period"
		return l, true
	}
	l.result = c.classify(all, lacking, extra, len(due) > 0)
	for _, t := range lacking {
		if t.At.After(l.changedAt) {
			l.changedAt = t.At
		}
	}
	return l, true
}

// classify names the difference between the transactions and the records that did not pair off.
func (c comparison) classify(all, lacking []transaction, extra []record, hasDue bool) result {
	isNoCopy := func(r record) bool {
		return !r.Amount.Equal(c.sum(all)) && !slices.ContainsFunc(all, func(t transaction) bool { return c.amountOf(t.Amount).Equal(r.Amount) })
	}
	switch {
	case len(extra) == 0:
		return missing
	case !slices.ContainsFunc(extra, isNoCopy) && (len(lacking) == 0 && hasDue || len(extra) > 1):
		return doubled
	case !hasDue:
		return unexpected
	}
	return differs
}

// pairOff takes out each transaction together with one record of the same amount, and returns what is left of both.
func (c comparison) pairOff(transactions []transaction, records []record) (unpaired []transaction, _ []record) {
	records = slices.Clone(records)
	for _, t := range transactions {
		if i := slices.IndexFunc(records, func(r record) bool { return r.Amount.Equal(c.amountOf(t.Amount)) }); i >= 0 {
			records = slices.Delete(records, i, i+1)
		} else {
			unpaired = append(unpaired, t)
		}
	}
	return unpaired, records
}

// netPaid returns the payments less the refunds, among the successful transactions whose time passes a test. It is in
// the buyer's currency, in which a full refund is equal to its payment whatever the rate has done.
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

func (c comparison) sumInPeriod(transactions []transaction) decimal.Decimal {
	return c.sum(slicesx.Filter(transactions, func(t transaction) bool { return c.contains(t.At) }))
}

func (c comparison) sum(transactions []transaction) (sum decimal.Decimal) {
	for _, t := range transactions {
		sum = sum.Add(c.amountOf(t.Amount))
	}
	return sum
}
