package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const maxAmounts = 5

// writeSummary says what a write does in words, with the facts by which a person can find its record at the target.
// A fact that is not known is empty.
type writeSummary struct {
	Title    string // of the resource
	Does     string
	Customer string
	Amount   string // of the write itself, such as a refund's
	Total    string // of the order
	PlacedAt time.Time
	SentAt   time.Time // when the last attempt began
	Admin    string    // the address of the resource, or else of the shop, in Shopify's admin
}

// mutationWords says what the mutations that move money or goods do.
var mutationWords = map[string]string{
	"refundCreate": "refunds money to a customer", "orderCapture": "takes a customer's payment", "transactionVoid": "voids a payment",
	"orderCreate": "creates an order", "draftOrderComplete": "turns a draft into an order", "orderCancel": "cancels an order",
	"orderMarkAsPaid": "marks an order as paid", "orderCreateManualPayment": "records a payment",
	"giftCardCreate": "issues a gift card", "giftCardCredit": "adds money to a gift card", "giftCardDebit": "takes money from a gift card",
	"storeCreditAccountCredit": "gives a customer store credit", "storeCreditAccountDebit": "takes store credit from a customer",
	"fulfillmentCreate": "marks items as shipped", "inventoryAdjustQuantities": "adjusts stock", "inventorySetQuantities": "sets stock",
}

var methodWords = map[string]string{"POST": "adds a record at", "PUT": "replaces the record at", "PATCH": "changes the record at", "DELETE": "deletes the record at"}

// amountMember matches an amount in JSON, or in a GraphQL document that is inside JSON.
var amountMember = regexp.MustCompile(`(?i)\b(?:amount|total|total_?price|total_?amount|initialValue)\\?"?\s*:\s*\\?"?(-?\d+(?:\.\d+)?)`)

func (d *Dashboard) summarizeWrite(ctx context.Context, record *outbox.Record, isFollowUp bool) (s writeSummary, err error) {
	w := &record.Write
	e, err := d.Inbox.EventOfWrite(ctx, w.ID)
	if err != nil {
		return s, err
	}
	at := resourceOf(w, e)
	s.Title, err = d.titleOf(ctx, at)
	if err != nil {
		return s, err
	}
	s.Does, s.Admin = describeWrite(w, e, s.Title, isFollowUp), cmp.Or(d.adminAddressOf(at), d.adminAddressOf(resourceRef{Target: w.Target}))
	s.Amount, err = d.amountOf(ctx, record, e)
	if err != nil {
		return s, err
	}
	attempts, err := d.Outbox.Attempts(ctx, w.ID)
	if err != nil {
		return s, err
	}
	for _, attempt := range attempts {
		if !attempt.Check {
			s.SentAt = attempt.StartedAt
		}
	}
	if shopify.KindOfResource(at.Resource) != shopify.Order {
		return s, nil
	}
	bodies, err := d.Inbox.NewestBodies(ctx, at.Target, at.Resource, 1)
	if len(bodies) > 0 {
		s.addOrder(gjson.ParseBytes(bodies[0]))
	}
	return s, err
}

// addOrder takes the facts of an order from its webhook.
func (s *writeSummary) addOrder(order gjson.Result) {
	name := strings.TrimSpace(order.Get("customer.first_name").Str + " " + order.Get("customer.last_name").Str)
	customer := []string{cmp.Or(name, order.Get("billing_address.name").Str), cmp.Or(order.Get("email").Str, order.Get("customer.email").Str)}
	s.Customer = english.Shorten(2*maxTitle, strings.Trim(strings.Join(customer, ", "), ", "))
	if total := order.Get("total_price"); total.Exists() {
		s.Total = money(total, order)
	}
	s.PlacedAt = order.Get("created_at").Time()
}

// money writes an amount with the currency of the object that has it.
func money(amount, owner gjson.Result) string {
	return english.Shorten(maxTitle, strings.TrimSpace(amount.String()+" "+owner.Get("currency").Str))
}

// amountOf returns the amounts in the payment or the refund that a route's write carries, or in a caller's own request.
func (d *Dashboard) amountOf(ctx context.Context, record *outbox.Record, e *inbox.Event) (string, error) {
	var amounts []string
	if e == nil {
		for _, match := range amountMember.FindAllSubmatch(record.Request.Body, maxAmounts+1) {
			amounts = append(amounts, english.Shorten(maxTitle, string(match[1])))
		}
	} else if e.Resource != e.OrderKey {
		event, err := d.Inbox.Get(ctx, e.ID)
		if err != nil {
			return "", err
		}
		body := gjson.ParseBytes(event.Body)
		for _, transaction := range append(body.Get("transactions").Array(), body) {
			if amount := transaction.Get("amount"); amount.Exists() {
				amounts = append(amounts, money(amount, transaction))
			}
		}
	}
	if len(amounts) > maxAmounts {
		amounts = append(slices.Clip(amounts[:maxAmounts]), "and more")
	}
	return strings.Join(amounts, ", "), nil
}

// describeWrite returns a sentence on what a write does. e is the event that a route made it from, or nil.
func describeWrite(w *outbox.Write, e *inbox.Event, title string, isFollowUp bool) string {
	if does := mutationWords[w.Operation]; does != "" {
		return fmt.Sprintf("This write %s in %s.", does, w.Target)
	}
	if e != nil {
		if isFollowUp || e.Resource != e.OrderKey {
			title = topicWords(e.Topic) + " of " + title
		}
		return fmt.Sprintf("This write sends %s to %s.", cmp.Or(title, "an event"), w.Target)
	}
	if method, path, _ := strings.Cut(w.Operation, " "); methodWords[method] != "" {
		return fmt.Sprintf("This write %s %s in %s.", methodWords[method], path, w.Target)
	}
	return fmt.Sprintf("This write runs %s in %s.", w.Operation, w.Target)
}

// topicWords says what an event about an order stands for.
func topicWords(topic string) string {
	switch kind, _, _ := strings.Cut(topic, "/"); {
	case topic == "orders/paid", kind == "order_transactions":
		return "a payment"
	case kind == "refunds":
		return "a refund"
	case topic == "orders/cancelled":
		return "the cancellation"
	case topic == "orders/fulfilled", kind == "fulfillments":
		return "a shipment"
	}
	return "an update"
}

// adminAddressOf returns where Shopify's admin shows a resource, or else its shop. It is empty if the target is not a shop.
func (d *Dashboard) adminAddressOf(at resourceRef) string {
	settings := d.Config().Targets[at.Target]
	if settings == nil || settings.Shop() == "" {
		return ""
	}
	address := "https://admin.shopify.com/store/" + strings.TrimSuffix(settings.Shop(), ".myshopify.com")
	for section, kind := range adminKinds {
		if kind == shopify.KindOfResource(at.Resource) {
			return address + "/" + section + "/" + shopify.Number(at.Resource)
		}
	}
	return address
}
