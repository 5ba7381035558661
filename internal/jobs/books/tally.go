package books

import (
	"cmp"
	"slices"

	"github.com/moov-io/iso4217"
	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/core/api"
)

// tally adds up the lines of a run. Each line's difference goes under its result, so the totals always tie out.
type tally struct {
	Counts map[result]int `json:"counts,omitempty"` // of orders
	Totals []*total       `json:"totals,omitempty"`
	// LackingEdits counts the orders whose totals match only because the ERP need not follow edits.
	LackingEdits int `json:"lacking_edits,omitempty"`
}

// total is the sums of one kind of record in one currency.
type total struct {
	Kind     kind                       `json:"kind"`
	Currency string                     `json:"currency"`
	Shop     decimal.Decimal            `json:"shop"`
	ERP      decimal.Decimal            `json:"erp"`
	ByResult map[result]decimal.Decimal `json:"by_result"` // the ERP's amount less the shop's
}

// add counts one order. Its result is that of its first line that needs a person, or else pending if any line is.
func (t *tally) add(lines []line) {
	overall := matched
	for _, l := range lines {
		if l.result != matched && (overall == matched || overall == pending) {
			overall = l.result
		}
		if l.result == matched && l.lacksEdit {
			t.LackingEdits++
		}
		sums := t.totalOf(l.kind, l.currency)
		sums.Shop, sums.ERP = sums.Shop.Add(l.shop), sums.ERP.Add(l.erp)
		sums.ByResult[l.result] = sums.ByResult[l.result].Add(l.erp.Sub(l.shop))
	}
	if !slices.ContainsFunc(lines, func(l line) bool { return !l.isOfOtherPeriod }) {
		return
	}
	if t.Counts == nil {
		t.Counts = map[result]int{}
	}
	t.Counts[overall]++
}

// totalOf finds or inserts a total. The totals stay in order of currency, and then of kind.
func (t *tally) totalOf(k kind, currency string) *total {
	sought := &total{Kind: k, Currency: currency, ByResult: map[result]decimal.Decimal{}}
	i, found := slices.BinarySearchFunc(t.Totals, sought, func(a, b *total) int {
		return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Kind, b.Kind))
	})
	if !found {
		t.Totals = slices.Insert(t.Totals, i, sought)
	}
	return t.Totals[i]
}

func (t *tally) counts() api.BooksCounts {
	n := t.Counts
	return api.BooksCounts{Matched: n[matched], Missing: n[missing], Doubled: n[doubled], Differs: n[differs], Unexpected: n[unexpected], Pending: n[pending]}
}

func (t *total) view() api.BooksTotal {
	format := func(amount decimal.Decimal) string { return formatAmount(amount, t.Currency) }
	return api.BooksTotal{
		Kind: string(t.Kind), Currency: t.Currency, Shop: format(t.Shop), ERP: format(t.ERP), Difference: format(t.ERP.Sub(t.Shop)),
		Explained: format(t.ByResult[matched]), Missing: format(t.ByResult[missing]), Doubled: format(t.ByResult[doubled]),
		Differs: format(t.ByResult[differs]), Unexpected: format(t.ByResult[unexpected]), Pending: format(t.ByResult[pending]),
	}
}

// formatAmount writes an amount with its currency's decimal places, or with more if it has more. It never rounds.
func formatAmount(amount decimal.Decimal, currency string) string {
	places := int32(2)
	if known, found := iso4217.Lookup(currency); found {
		places = int32(known.DecimalPlaces)
	}
	if !amount.Equal(amount.Truncate(places)) {
		return amount.String()
	}
	return amount.StringFixed(places)
}
