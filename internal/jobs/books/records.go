package books

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/internal/lib/slicesx"
)

// This file has what the rule takes from each side, and what it gives.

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

// explained is the result under which a run stores a line that matches although its amounts differ.
const explained result = "explained"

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
	UpdatedAt     time.Time `json:"updated_at"`
	IsEdited      bool      `json:"edited,omitempty"`
	IsTest        bool      `json:"test,omitempty"`
	IsCancelled   bool      `json:"cancelled,omitempty"`

	Original money `json:"original"` // the total when it was placed
	Ordered  money `json:"ordered"`  // all that was ever ordered, with what has since been removed
	Current  money `json:"current"`  // what is left after edits, returns and refunds

	Transactions []transaction `json:"transactions,omitempty"`
}

// transactionsOf returns the order's payments or its refunds, in a new slice.
func (o order) transactionsOf(k kind) []transaction {
	return slicesx.Filter(o.Transactions, func(t transaction) bool { return t.Kind == k })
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
	// lacksEdit means that the ERP has a total that the order had before an edit, or one with what an edit removed.
	lacksEdit bool
	// isOfOtherPeriod means that only the ERP dates it in the period. It is then in the totals, and not in the counts.
	isOfOtherPeriod bool
}
