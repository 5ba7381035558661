package books

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/lib/slicesx"
)

// This file is the rule that compares one order in the shop with the ERP's records of it. match_total.go has the part
// for its total, and match_transactions.go the part for its payments and refunds. All three are pure.

// rules is what holds for every order of a check.
type rules struct {
	period
	compared []kind
	// followsEdits means that the ERP must have an edited order's new total.
	followsEdits bool
	// hasNegativeRefunds means that the ERP writes money that went out as negative.
	hasNegativeRefunds bool
}

// match compares an order with the ERP's records of it. It returns no line for a kind of which neither side has
// anything in the period.
func match(given rules, o order, records []record) (lines []line) {
	records = withoutRepeats(records)
	for _, k := range given.compared {
		ofKind := slicesx.Filter(records, func(r record) bool { return r.Kind == k })
		if k == refunds && given.hasNegativeRefunds {
			for i := range ofKind {
				ofKind[i].Amount = ofKind[i].Amount.Neg()
			}
		}
		c := comparison{rules: given, order: o, kind: k, hasRecords: len(records) > 0}
		c.isInBuyerCurrency = o.ID != "" && o.BuyerCurrency != o.Currency && len(ofKind) > 0 &&
			!slices.ContainsFunc(ofKind, func(r record) bool { return r.Currency != o.BuyerCurrency })
		lines = append(lines, c.compare(ofKind)...)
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
	isOnFirstPage := func(r record) bool { return r.Digest == "" || r.Page == firstPage[identity{r.Kind, r.Digest}] }
	return slicesx.Filter(records, isOnFirstPage)
}

// comparison is the matching of one kind of record for one order.
type comparison struct {
	rules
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
	var own, foreign []record
	for _, r := range records {
		if cmp.Or(r.Currency, c.Currency) == c.currency() {
			own = append(own, r)
		} else {
			foreign = append(foreign, r)
		}
	}
	compareOwn := c.compareTransactions
	if c.kind == orders {
		compareOwn = c.compareTotal
	}
	l, concernsPeriod := compareOwn(own)
	foreign = inPeriod(foreign, c.ID == "" || c.isDue() || concernsPeriod)
	if l.result == missing && len(foreign) > 0 {
		l.result, l.detail = differs, "the ERP has it in "+foreign[0].Currency
	}
	if !concernsPeriod {
		l = line{result: matched, isOfOtherPeriod: true}
	}
	if l.result == matched {
		l = c.withERPDates(l, own)
	}
	if concernsPeriod || !l.erp.IsZero() {
		l.kind, l.currency = c.kind, c.currency()
		lines = append(lines, l)
	}
	for len(foreign) > 0 {
		currency := foreign[0].Currency
		inCurrency := slicesx.Filter(foreign, func(r record) bool { return r.Currency == currency })
		other := line{kind: c.kind, currency: currency, result: differs, erp: sumOf(inCurrency), detail: "the shop has it in " + c.Currency}
		if c.ID == "" {
			other.result, other.detail = unexpected, noSuchOrder
		}
		lines = append(lines, other)
		foreign = slices.DeleteFunc(foreign, func(r record) bool { return r.Currency == currency })
	}
	return lines
}

// withERPDates makes the ERP's amount in a matching line the sum of what the ERP itself dates in the period, if it
// gives dates. The report's total for the ERP is then the one that the ERP's own ledger shows.
func (c comparison) withERPDates(l line, records []record) line {
	inside := sumOf(withDating(records, datedInside))
	if len(withDating(records, undated)) > 0 || inside.Equal(l.erp) {
		return l
	}
	l.erp, l.detail = inside, "the shop and the ERP count it in different periods"
	return l
}

const noSuchOrder = "the shop shows no such order"

// isDue reports whether the order itself belongs in the period's books.
func (c comparison) isDue() bool { return c.ID != "" && !c.IsTest && c.contains(c.PlacedAt) }

// withoutCounterpart judges the records of an order that is a test, or that the shop does not have.
func (c comparison) withoutCounterpart(records []record) (l line, concernsPeriod bool) {
	records = inPeriod(records, c.ID == "" || c.contains(c.PlacedAt))
	l = line{result: unexpected, erp: sumOf(records), detail: noSuchOrder}
	switch {
	case len(records) == 0:
	case c.IsTest:
		l.detail = "it is a test order, on which no money moves"
	case records[0].Order == "":
		l.detail = "the ERP names no order for " + c.listRecords(records)
	}
	isReversed := l.erp.IsZero() && slices.ContainsFunc(records, func(r record) bool { return r.Amount.IsNegative() })
	return l, len(records) > 0 && !isReversed
}

func withDating(records []record, d dating) []record {
	return slicesx.Filter(records, func(r record) bool { return r.Dating == d })
}

// inPeriod returns the records that the ERP dates in the period and, if countsUndated, those that it gives no date.
func inPeriod(records []record, countsUndated bool) []record {
	return slicesx.Filter(records, func(r record) bool { return r.Dating != datedOutside && (r.Dating != undated || countsUndated) })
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
			return amount + " (not confirmed)"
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
