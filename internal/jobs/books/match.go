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

// kind is one of the three lists that an ERP keeps.
type kind string

const (
	orders   kind = "orders"
	payments kind = "payments"
	refunds  kind = "refunds"
)

var kinds = []kind{orders, payments, refunds}

func namesOf(list []kind) []string {
	names := make([]string, len(list))
	for i, k := range list {
		names[i] = string(k)
	}
	return names
}

// result is how one kind of record compares for one order.
type result string

const (
	matched    result = "matched"
	missing    result = "missing"    // the ERP lacks a record
	doubled    result = "doubled"    // the ERP has a record more than once
	differs    result = "differs"    // both have it, with different amounts
	unexpected result = "unexpected" // the shop has nothing like the ERP's record
	pending    result = "pending"    // missing, but still on its way
)

// money is one amount in the shop's currency and in the buyer's.
type money struct {
	Shop  decimal.Decimal `json:"s"`
	Buyer decimal.Decimal `json:"b"`
}

// order is what the shop says of an order. The zero order stands for one that the shop does not have.
type order struct {
	ID            string    `json:"id"`
	Name          string    `json:"name"`
	Currency      string    `json:"currency"`
	BuyerCurrency string    `json:"buyer_currency"`
	PlacedAt      time.Time `json:"placed_at"`  // the date that the shop's reports use
	CreatedAt     time.Time `json:"created_at"` // later than PlacedAt if the order was imported
	IsTest        bool      `json:"test,omitempty"`
	IsCancelled   bool      `json:"cancelled,omitempty"`

	Original money `json:"original"` // the total when it was placed
	Ordered  money `json:"ordered"`  // all that was ever ordered, with what has since been removed
	Current  money `json:"current"`  // what is left after edits, returns and refunds

	Transactions []transaction `json:"transactions,omitempty"`
}

// transaction is money that has moved, or may yet. Change that was given at a till is a negative payment.
type transaction struct {
	Kind      kind      `json:"kind"`
	Amount    money     `json:"amount"`
	At        time.Time `json:"at"`
	IsPending bool      `json:"pending,omitempty"`
}

// dating is where the ERP's own date puts a record.
type dating int

const (
	undated dating = iota
	datedInside
	datedOutside
)

// record is one of the ERP's orders, payments or refunds.
type record struct {
	Kind     kind            `json:"kind"`
	Order    string          `json:"order"` // as the ERP writes it
	Amount   decimal.Decimal `json:"amount"`
	Currency string          `json:"currency,omitempty"` // empty for the shop's
	Dating   dating          `json:"dating,omitempty"`
	// Digest is set for a listed record that has an id, and Page is then the page that it was on.
	Digest string `json:"digest,omitempty"`
	Page   int    `json:"page,omitempty"`
}

// line is the comparison of one kind of record, for one order, in one currency.
type line struct {
	kind     kind
	currency string
	result   result
	// shop and erp are each side's amount for the period. They may differ in a line that matches, as after an edit.
	shop, erp decimal.Decimal
	detail    string
	// changedAt is the time of the newest thing that the ERP lacks.
	changedAt time.Time
}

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

// compareTransactions compares the period's payments or refunds with the ERP's. Equal amounts pair off, and what is
// left must add up to the same, since an ERP may book several transactions as one, or one as several.
func (c comparison) compareTransactions(records []record) (l line, concernsPeriod bool) {
	records = filter(records, func(r record) bool { return !r.Amount.IsZero() })
	if c.ID == "" || c.IsTest {
		return c.withoutCounterpart(records)
	}
	all := filter(c.Transactions, func(t transaction) bool { return t.Kind == c.kind && !c.amountOf(t.Amount).IsZero() })
	isDue := func(t transaction) bool { return !t.IsPending && c.contains(t.At) }
	// The ERP must have what is due. It may also have what is pending, or of another period.
	due, optional := filter(all, isDue), slices.DeleteFunc(slices.Clone(all), isDue)
	outside := filter(records, func(r record) bool { return r.Dating == datedOutside })
	extra := filter(records, func(r record) bool { return r.Dating != datedOutside })
	isDated := slices.ContainsFunc(extra, func(r record) bool { return r.Dating == datedInside })
	if len(due) == 0 && !isDated && !c.isDue() {
		return l, false
	}

	optional, outside = c.pairOff(optional, outside)
	lacking, extra := c.pairOff(due, extra)
	lacking, _ = c.pairOff(lacking, outside)
	if isDated {
		optional = filter(optional, func(t transaction) bool { return t.IsPending || c.isNear(t.At) })
	}
	if !sumOf(extra).Equal(c.sum(lacking)) {
		optional, extra = c.pairOff(optional, extra)
	}

	l = line{result: matched, shop: c.sum(due)}
	surplus := sumOf(extra).Sub(c.sum(lacking))
	if surplus.IsZero() || len(extra) > 0 && surplus.Equal(c.sum(optional)) {
		l.erp = l.shop
		return l, len(due) > 0
	}
	l.erp = l.shop.Add(surplus)
	if c.IsCancelled && !c.hasRecords && c.netPaid(c.contains).IsZero() {
		return l, true // The ERP never took the order, and what was paid went back within the period.
	}
	l.result = c.classify(all, lacking, extra, len(due) > 0)
	l.detail = "the shop has " + c.listTransactions(all) + "; the ERP has " + c.listRecords(records)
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

func (c comparison) sum(transactions []transaction) (sum decimal.Decimal) {
	for _, t := range transactions {
		sum = sum.Add(c.amountOf(t.Amount))
	}
	return sum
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
