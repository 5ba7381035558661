package shopify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// A payment, a cancellation or a change of a balance carries no mark of who asked for it, so one that staff or another app
// made looks the same as a write's own. Such a write stays in doubt, and its check only lists what a person must choose between.

// maxCandidates is how many records a reason lists.
const maxCandidates = 5

// candidateKind is a part of the shop in which a write may have left a trace. It is stored in a check's notes.
type candidateKind string

const (
	orderPayments        candidateKind = "payments"
	orderCancellation    candidateKind = "cancellation"
	orderReturns         candidateKind = "returns"
	draftCompletion      candidateKind = "draft_completion"
	storeCredit          candidateKind = "store_credit"
	newGiftCards         candidateKind = "gift_cards"
	giftCardTransactions candidateKind = "gift_card_transactions"
	discountCodes        candidateKind = "discount_codes"
)

// candidateRead is how the candidates of one kind are read and described.
type candidateRead struct {
	noun      string // what field is, for a reason
	field     string // the top-level field; $id in it is the subject's id
	selection string
	describe  func(field gjson.Result) string
}

const (
	orderByID = "order(id: $id)"
	// A store credit mutation names either an account or its owner.
	storeCreditSelection = `transactions(first: 5, reverse: true) { nodes { createdAt amount { amount currencyCode } balanceAfterTransaction { amount currencyCode } } }`
	codesSelection       = "{ codesCount { count } }"
)

var candidateReads = map[candidateKind]candidateRead{
	orderPayments: {
		noun: "the order", field: orderByID, describe: describePayments,
		selection: "displayFinancialStatus transactions { id kind status gateway createdAt amountSet { presentmentMoney { amount currencyCode } } }",
	},
	orderCancellation: {noun: "the order", field: orderByID, describe: describeCancellation, selection: "displayFinancialStatus cancelledAt cancelReason"},
	orderReturns:      {noun: "the order", field: orderByID, describe: describeReturns, selection: recentReturns + " { nodes { id name status totalQuantity createdAt } }"},
	draftCompletion: {
		noun: "the draft", field: "draftOrder(id: $id)", describe: describeCompletion,
		selection: "status completedAt order { id displayFinancialStatus }",
	},
	storeCredit: {
		noun: "the account or its owner", field: "node(id: $id)", describe: describeStoreCredit,
		selection: "... on StoreCreditAccount { " + storeCreditSelection + " } " +
			"... on HasStoreCreditAccounts { storeCreditAccounts(first: 10) { nodes { " + storeCreditSelection + " } } }",
	},
	newGiftCards: {
		noun: "the gift cards", field: "giftCards(first: 5, reverse: true)", describe: describeGiftCards,
		selection: "nodes { id createdAt initialValue { amount currencyCode } }",
	},
	giftCardTransactions: {
		noun: "the gift card", field: "giftCard(id: $id)", describe: describeGiftCardTransactions,
		selection: "balance { amount currencyCode } transactions(first: 5, reverse: true) { nodes { id processedAt amount { amount currencyCode } } }",
	},
	discountCodes: {
		noun: "the discount", field: "discountNode(id: $id)", describe: describeDiscountCodes,
		selection: "discount { ... on DiscountCodeApp " + codesSelection + " ... on DiscountCodeBasic " + codesSelection +
			" ... on DiscountCodeBxgy " + codesSelection + " ... on DiscountCodeFreeShipping " + codesSelection + " }",
	},
}

// candidates says where to look for what a mutation may have done.
type candidates struct {
	kind    candidateKind
	subject string // the path, in the arguments, of the id of the record to read; empty if the kind needs none
}

// plan attaches the read of the candidates to a write as its check. The write is still sent only once.
func (c candidates) plan(write *provider.Plan, m mutation) {
	read := candidateReads[c.kind]
	operation, variables := "query", Variables{}
	if c.subject != "" {
		id := m.arguments.Get(c.subject).Str
		if id == "" {
			return
		}
		operation, variables["id"] = "query($id: ID!)", JSON(id)
	}
	query := fmt.Sprintf("%s { %s { %s } }", operation, read.field, read.selection)
	planCheck(write, GraphQL("", query, JSON(variables)).Body, notes{Candidates: c.kind})
}

// judge turns the reply to the read into a reason. Its verdict is never Applied, whatever the shop shows.
func (kind candidateKind) judge(reply gjson.Result, outcome *provider.Outcome) {
	read := candidateReads[kind]
	outcome.Verdict, outcome.Reason = provider.Absent, "its check could not see "+read.noun
	if field := reply.Get("data.*"); field.IsObject() && read.describe != nil {
		outcome.Reason = read.describe(field)
	}
}

func describeCancellation(order gjson.Result) string {
	status := "the order is " + order.Get("displayFinancialStatus").Str
	if order.Get("cancelledAt").Str == "" {
		return status + " and is not cancelled, though Shopify cancels in the background and may yet do so"
	}
	return fmt.Sprintf("%s, and was cancelled at %s for the reason %s, by this write or by someone else",
		status, order.Get("cancelledAt").Str, order.Get("cancelReason").Str)
}

func describeCompletion(draft gjson.Result) string {
	if draft.Get("status").Str != "COMPLETED" {
		return "the draft is not completed, though the write may still land"
	}
	return fmt.Sprintf("the draft was completed at %s, by this write or by someone else, and its order %s is %s",
		draft.Get("completedAt").Str, draft.Get("order.id").Str, draft.Get("order.displayFinancialStatus").Str)
}

func describePayments(order gjson.Result) string {
	var payments []string
	for _, t := range slices.Backward(order.Get("transactions").Array()) {
		if kind := t.Get("kind").Str; kind == "SALE" || kind == "CAPTURE" {
			payments = append(payments, fmt.Sprintf("%s (%s of %s through %s at %s, %s)", t.Get("id").Str, kind,
				describeMoney(t.Get("amountSet.presentmentMoney")), t.Get("gateway").Str, t.Get("createdAt").Str, t.Get("status").Str))
		}
	}
	return listCandidates("the order is "+order.Get("displayFinancialStatus").Str+", and", "payment", payments)
}

func describeReturns(order gjson.Result) string {
	var returns []string
	for _, r := range order.Get("returns.nodes").Array() {
		returns = append(returns, fmt.Sprintf("%s (%s, of %d items at %s, %s)",
			r.Get("id").Str, r.Get("name").Str, r.Get("totalQuantity").Int(), r.Get("createdAt").Str, r.Get("status").Str))
	}
	return listCandidates("the order", "return", returns)
}

func describeStoreCredit(accountOrOwner gjson.Result) string {
	transactions := accountOrOwner.Get("[transactions.nodes,storeCreditAccounts.nodes.#.transactions.nodes]|@flatten:{\"deep\":true}").Array()
	slices.SortStableFunc(transactions, func(a, b gjson.Result) int { return strings.Compare(b.Get("createdAt").Str, a.Get("createdAt").Str) })
	var changes []string
	for _, t := range transactions {
		changes = append(changes, fmt.Sprintf("%s at %s (leaving %s)",
			describeMoney(t.Get("amount")), t.Get("createdAt").Str, describeMoney(t.Get("balanceAfterTransaction"))))
	}
	return listCandidates("the store credit", "transaction", changes)
}

func describeGiftCards(connection gjson.Result) string {
	var cards []string
	for _, card := range connection.Get("nodes").Array() {
		cards = append(cards, fmt.Sprintf("%s (%s at %s)", card.Get("id").Str, describeMoney(card.Get("initialValue")), card.Get("createdAt").Str))
	}
	return listCandidates("the shop", "gift card", cards)
}

func describeGiftCardTransactions(card gjson.Result) string {
	var changes []string
	for _, t := range card.Get("transactions.nodes").Array() {
		changes = append(changes, fmt.Sprintf("%s (%s at %s)", t.Get("id").Str, describeMoney(t.Get("amount")), t.Get("processedAt").Str))
	}
	return listCandidates("the gift card holds "+describeMoney(card.Get("balance"))+", and", "transaction", changes)
}

func describeDiscountCodes(node gjson.Result) string {
	return fmt.Sprintf("the discount's count of codes is %d, though Shopify adds codes in the background and may yet add more", node.Get("discount.codesCount.count").Int())
}

func describeMoney(money gjson.Result) string {
	return money.Get("amount").String() + " " + money.Get("currencyCode").Str
}

// listCandidates finishes a sentence about a subject with its newest records, which are given newest first.
func listCandidates(subject, noun string, records []string) string {
	if len(records) == 0 {
		return fmt.Sprintf("%s has no %s, though the write may still land", subject, noun)
	}
	return fmt.Sprintf("%s has these newest %ss, made by this write or by someone else: %s", subject, noun, strings.Join(abridge(records, maxCandidates), ", "))
}
