package shopify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// A payment or a cancellation carries no mark of who asked for it, so one that staff or another app made looks the
// same as a write's own. Such a write stays in doubt, and its check only lists what a person must choose between.

// maxCandidates is how many payments a reason lists.
const maxCandidates = 5

// candidateKind is a part of an order in which a write may have left a trace. It is stored in a check's notes.
type candidateKind string

const (
	orderPayments     candidateKind = "payments"
	orderCancellation candidateKind = "cancellation"
)

var candidateFields = map[candidateKind]string{
	orderPayments:     "displayFinancialStatus transactions { id kind status gateway createdAt amountSet { presentmentMoney { amount currencyCode } } }",
	orderCancellation: "displayFinancialStatus cancelledAt cancelReason",
}

// candidates says where to look for what a mutation may have done.
type candidates struct {
	kind    candidateKind
	orderID string // the path of the order's id in the arguments
}

// plan attaches the read of the candidates to a write as its check. The write is still sent only once.
func (c candidates) plan(write *provider.Plan, m mutation) {
	id := m.arguments.Get(c.orderID).Str
	if id == "" {
		return
	}
	query := "query($id: ID!) { order(id: $id) { " + candidateFields[c.kind] + " } }"
	planCheck(write, GraphQL("", query, JSON(Variables{"id": JSON(id)})).Body, notes{Candidates: c.kind})
}

// judge turns the reply to the read into a reason. Its verdict is never Applied, whatever the order shows.
func (kind candidateKind) judge(reply gjson.Result, outcome *provider.Outcome) {
	outcome.Verdict = provider.Absent
	order := reply.Get("data.order")
	status := "the order is " + order.Get("displayFinancialStatus").Str
	switch {
	case !order.IsObject():
		outcome.Reason = "its check could not see the order"
	case kind == orderPayments:
		outcome.Reason = status + describePayments(order.Get("transactions").Array())
	case order.Get("cancelledAt").Str == "":
		outcome.Reason = status + " and is not cancelled, though Shopify cancels in the background and may yet do so"
	default:
		outcome.Reason = fmt.Sprintf("%s, and was cancelled at %s for the reason %s, by this write or by someone else",
			status, order.Get("cancelledAt").Str, order.Get("cancelReason").Str)
	}
}

// describePayments lists the newest of an order's sales and captures, to follow the order's status in a sentence.
func describePayments(transactions []gjson.Result) string {
	var payments []string
	for _, t := range slices.Backward(transactions) {
		if kind := t.Get("kind").Str; kind == "SALE" || kind == "CAPTURE" {
			money := t.Get("amountSet.presentmentMoney")
			payments = append(payments, fmt.Sprintf("%s (%s of %s %s through %s at %s, %s)", t.Get("id").Str, kind,
				money.Get("amount").String(), money.Get("currencyCode").Str, t.Get("gateway").Str, t.Get("createdAt").Str, t.Get("status").Str))
		}
	}
	if len(payments) == 0 {
		return " and has no payment, though the write may still land"
	}
	if len(payments) > maxCandidates {
		payments = append(payments[:maxCandidates], fmt.Sprintf("and %d more", len(payments)-maxCandidates))
	}
	return ", and has these payments, made by this write or by someone else: " + strings.Join(payments, ", ")
}
