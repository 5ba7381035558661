package sim

import (
	"slices"
	"time"
)

// The financial statuses that the shop moves orders between.
const (
	statusAuthorized        = "AUTHORIZED"
	statusPaid              = "PAID"
	statusPartiallyPaid     = "PARTIALLY_PAID"
	statusPartiallyRefunded = "PARTIALLY_REFUNDED"
	statusPending           = "PENDING"
	statusRefunded          = "REFUNDED"
	statusVoided            = "VOIDED"
)

// The kinds and statuses of transactions.
const (
	kindAuthorization = "AUTHORIZATION"
	kindCapture       = "CAPTURE"
	kindChange        = "CHANGE"
	kindRefund        = "REFUND"
	kindSale          = "SALE"
	kindVoid          = "VOID"

	transactionFailed    = "FAILURE"
	transactionPending   = "PENDING"
	transactionSucceeded = "SUCCESS"
)

const manualGateway = "manual"

type orderTransaction struct {
	record
	Order                 *order
	Kind, Status, Gateway string

	amount cents // never negative; the kind gives the direction
}

func (t *orderTransaction) AmountSet() moneyBag { return t.Order.bag(t.amount) }

func (t *orderTransaction) ProcessedAt() time.Time { return t.CreatedAt }

func (t *orderTransaction) Test() bool { return t.Order.Test }

func (o *order) newTransaction(kind, gateway string, amount cents) *orderTransaction {
	return &orderTransaction{Order: o, Kind: kind, Status: transactionSucceeded, Gateway: gateway, amount: amount}
}

// addTransaction adds a successful transaction to an order that is not yet in the shop.
func (o *order) addTransaction(kind, gateway string, amount cents) *orderTransaction {
	t := o.newTransaction(kind, gateway, amount)
	o.Transactions = append(o.Transactions, t)
	return t
}

// transact adds a successful transaction to a stored order.
func (s *shop) transact(o *order, kind, gateway string, amount cents) {
	s.assignID("OrderTransaction", o.addTransaction(kind, gateway, amount))
}

func amountOf(transactions []*orderTransaction, status string, kinds ...string) cents {
	return sumOf(transactions, func(t *orderTransaction) cents {
		if t.Status == status && slices.Contains(kinds, t.Kind) {
			return t.amount
		}
		return 0
	})
}

func (o *order) succeeded(kinds ...string) cents {
	return amountOf(o.Transactions, transactionSucceeded, kinds...)
}

func (o *order) received() cents { return o.succeeded(kindSale, kindCapture) - o.succeeded(kindChange) }

func (o *order) refunded() cents { return o.succeeded(kindRefund) }

// refundable is the money that may yet go back. An order with no payments on record, as one that was
// imported, may be refunded up to its total.
func (o *order) refundable() cents {
	paid := o.received()
	if paid == 0 {
		paid = o.total()
	}
	return paid - o.refunded() - amountOf(o.Transactions, transactionPending, kindRefund)
}

// outstanding is what the buyer owes, or if negative what the buyer is owed.
func (o *order) outstanding() cents {
	return o.currentTotal() + sumOf(o.Refunds, (*refund).discrepancy) - o.received() + o.refunded()
}

func (o *order) TotalReceivedSet() moneyBag { return o.bag(o.received()) }

func (o *order) TotalRefundedSet() moneyBag { return o.bag(o.refunded()) }

func (o *order) NetPaymentSet() moneyBag { return o.bag(o.received() - o.refunded()) }

func (o *order) TotalOutstandingSet() moneyBag { return o.bag(o.outstanding()) }

// statusByTransactions follows the schema, in which REFUNDED means that all that was paid went back,
// however little of the order that was.
func (o *order) statusByTransactions() string {
	switch {
	case o.refunded() > 0 && o.refundable() <= 0 && amountOf(o.Transactions, transactionPending, kindRefund) == 0:
		return statusRefunded
	case o.refunded() > 0:
		return statusPartiallyRefunded
	case o.received() > 0 && o.outstanding() <= 0:
		return statusPaid
	case o.received() > 0:
		return statusPartiallyPaid
	case o.succeeded(kindAuthorization) > 0:
		return statusAuthorized
	}
	return statusPending
}

// updateStatus follows a change in an order's money, and raises orders/paid if that settles the order.
// An order on which no money has moved keeps the status that it was given.
func (s *shop) updateStatus(o *order) {
	if o.received() == 0 && o.refunded() == 0 {
		return
	}
	wasPaid := o.hasStatus(statusPaid)
	o.DisplayFinancialStatus = o.statusByTransactions()
	if !wasPaid && o.hasStatus(statusPaid) {
		s.raise(ordersPaid, o)
	}
}
