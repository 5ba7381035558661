package books

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/slicesx"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	bothAmounts = `{ shopMoney { amount } presentmentMoney { amount } }`
	// orderFields has no connection, so a bulk query gives each order as one line.
	orderFields = `id name test edited displayFinancialStatus processedAt createdAt updatedAt cancelledAt currencyCode presentmentCurrencyCode
  originalTotalPriceSet ` + bothAmounts + ` totalPriceSet ` + bothAmounts + ` currentTotalPriceSet ` + bothAmounts + `
  transactions { kind status test processedAt createdAt amountSet ` + bothAmounts + ` }`
)

// shopFacts is what a check needs to know of the shop before it starts.
type shopFacts struct {
	Zone          string `json:"zone"`
	Currency      string `json:"currency"`
	SeesAllOrders bool   `json:"sees_all_orders"`
}

func readShopFacts(ctx context.Context, shop shopify.Client) (facts shopFacts, err error) {
	data, err := shop.Query(ctx, `{ shop { ianaTimezone currencyCode } }`, nil)
	if err != nil {
		return facts, fmt.Errorf("read the shop's time zone: %w", err)
	}
	facts.Zone, facts.Currency = data.Get("shop.ianaTimezone").Str, data.Get("shop.currencyCode").Str
	if facts.Zone == "" || facts.Currency == "" {
		return facts, errors.New("the shop gave no time zone or no currency")
	}
	facts.SeesAllOrders, err = shop.SeesAllOrders(ctx)
	if err != nil {
		return facts, fmt.Errorf("read the app's scopes: %w", err)
	}
	return facts, nil
}

// checkVisible returns an error if the shop hides some of a period's orders from the app. The shop gives no sign
// that it has, so the check would pass on what is left.
func (f shopFacts) checkVisible(p period, now time.Time) error {
	oldest := now.Add(-shopify.OrderWindow)
	if f.SeesAllOrders || p.start().After(oldest) {
		return nil
	}
	return fmt.Errorf("the period cannot be seen whole: it starts on %s, and the shop hides orders over 60 days old from an app without the "+
		"read_all_orders scope; give the app that scope, or start on %s or later", p.firstDay(), p.dayOf(oldest.In(p.zone).AddDate(0, 0, 1)))
}

// hasHiddenOrders reports whether the shop may have orders that the app cannot see. It has none if it is too young, or
// if its very first order is still in sight.
func (f shopFacts) hasHiddenOrders(ctx context.Context, shop shopify.Client) (bool, error) {
	if f.SeesAllOrders {
		return false, nil
	}
	data, err := shop.Query(ctx, `{ shop { createdAt } orders(first: 1, sortKey: CREATED_AT) { nodes { number } } }`, nil)
	if err != nil {
		return false, fmt.Errorf("read the shop's oldest visible order: %w", err)
	}
	isYoung := time.Since(data.Get("shop.createdAt").Time()) < shopify.OrderWindow
	return !isYoung && data.Get("orders.nodes.0.number").Int() != shopify.FirstOrderNumber, nil
}

// exportQuery selects each order that was placed in a period, or may have had a payment or a refund in it.
// A transaction updates its order, so the search is for orders that have changed since the period began.
func exportQuery(p period) string {
	search := fmt.Sprintf("updated_at:>='%s' processed_at:<'%s'",
		p.start().Add(-cutOffMargin).UTC().Format(time.RFC3339), p.end().Add(cutOffMargin).UTC().Format(time.RFC3339))
	return fmt.Sprintf(`{ orders(query: %s) { edges { node { %s } } } }`, shopify.JSON(search), orderFields)
}

// readOrder fails on a field that is absent, which would otherwise pass for an amount of zero.
func readOrder(node gjson.Result) (o order, err error) {
	readMoney := func(bag gjson.Result) money {
		inShop, shopErr := decimal.NewFromString(bag.Get("shopMoney.amount").String())
		inBuyer, buyerErr := decimal.NewFromString(bag.Get("presentmentMoney.amount").String())
		err = errors.Join(err, shopErr, buyerErr)
		return money{inShop, inBuyer}
	}
	readTime := func(value gjson.Result) time.Time {
		at, failure := time.Parse(time.RFC3339, value.Str)
		err = errors.Join(err, failure)
		return at
	}
	fields := node.Map()
	o = order{
		ID: fields["id"].Str, Name: fields["name"].Str, Currency: fields["currencyCode"].Str, BuyerCurrency: fields["presentmentCurrencyCode"].Str,
		PlacedAt: readTime(fields["processedAt"]), CreatedAt: readTime(fields["createdAt"]), UpdatedAt: readTime(fields["updatedAt"]),
		IsTest: fields["test"].Bool(), IsEdited: fields["edited"].Bool(), IsCancelled: fields["cancelledAt"].Str != "",
		Original: readMoney(fields["originalTotalPriceSet"]), Ordered: readMoney(fields["totalPriceSet"]), Current: readMoney(fields["currentTotalPriceSet"]),
	}
	items := fields["transactions"].Array()
	if len(items) == 0 && fields["displayFinancialStatus"].Str == "PAID" {
		// An order that was paid elsewhere and imported may have no transaction. The ERP may have its payment or not.
		o.Transactions = []transaction{{Kind: payments, Amount: o.Original, At: o.PlacedAt, IsPending: true}}
	}
	for _, item := range items {
		status, at := item.Get("status").Str, item.Get("processedAt")
		if status == "FAILURE" || status == "ERROR" || item.Get("test").Bool() {
			continue
		}
		if at.Str == "" {
			at = item.Get("createdAt")
		}
		t := transaction{Kind: payments, Amount: readMoney(item.Get("amountSet")), At: readTime(at), IsPending: status != "SUCCESS"}
		switch item.Get("kind").Str {
		case "SALE", "CAPTURE":
		case "CHANGE":
			t.Amount = money{t.Amount.Shop.Abs().Neg(), t.Amount.Buyer.Abs().Neg()}
		case "REFUND":
			t.Kind = refunds
		default: // Authorisations and voids move no money.
			continue
		}
		o.Transactions = append(o.Transactions, t)
	}
	if err != nil {
		return o, fmt.Errorf("read the shop's order %s: %w", o.ID, err)
	}
	return o, nil
}

// referenceKey returns the key under which the ERP's records of an order are stored: an id's number, or a name in lower case.
func referenceKey(reference string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(reference)), "gid://shopify/order/")
}

var (
	digitsOnly = regexp.MustCompile(`^\d+$`)
	possibleID = regexp.MustCompile(`^[1-9]\d{0,17}$`)
)

// idLengths is the least and the most digits among the ids of the orders that a run has read.
type idLengths struct {
	Least int `json:"least"`
	Most  int `json:"most"`
}

func (l *idLengths) observe(o order) {
	length := len(shopify.Number(o.ID))
	if l.Least == 0 || length < l.Least {
		l.Least = length
	}
	l.Most = max(l.Most, length)
}

// keysOf returns the keys by which an ERP may name an order: its id, its name, and its name without the #. The last
// is left out if it could be another order's id.
func (l idLengths) keysOf(o order) []string {
	name := referenceKey(o.Name)
	keys := []string{shopify.Number(o.ID)}
	for _, key := range []string{name, strings.TrimPrefix(name, "#")} {
		looksLikeID := digitsOnly.MatchString(key) && len(key) >= l.Least && len(key) <= l.Most
		if key != "" && !looksLikeID && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// maxOrderName bounds what is searched for as an order's name.
const maxOrderName = 100

// lookUpOrders returns the orders that some keys name, whatever their dates.
func (c *check) lookUpOrders(ctx context.Context, keys []string) (found []order, err error) {
	unknown := slicesx.Filter(keys, func(key string) bool { return key != "" && len(key) <= maxOrderName })
	take := func(node gjson.Result) error {
		if !node.Get("id").Exists() {
			return nil
		}
		o, err := readOrder(node)
		own, before := c.IDLengths.keysOf(o), len(unknown)
		unknown = slices.DeleteFunc(unknown, func(key string) bool { return slices.Contains(own, key) })
		if len(unknown) < before { // A search also gives orders whose names are only alike.
			found = append(found, o)
		}
		return err
	}

	var ids []string
	for _, key := range unknown {
		if possibleID.MatchString(key) {
			ids = append(ids, shopify.Order.Resource(key))
		}
	}
	if len(ids) > 0 {
		data, err := c.shop.Query(ctx, `query($ids: [ID!]!) { nodes(ids: $ids) { ... on Order { `+orderFields+` } } }`, shopify.Variables{"ids": shopify.JSON(ids)})
		if err != nil {
			return nil, fmt.Errorf("look up orders by id: %w", err)
		}
		for _, node := range data.Get("nodes").Array() {
			if err := take(node); err != nil {
				return nil, err
			}
		}
	}

	var names []string
	for _, key := range unknown {
		names = append(names, key)
		if !strings.HasPrefix(key, "#") {
			names = append(names, "#"+key)
		}
	}
	if len(names) == 0 {
		return found, nil
	}
	const byName = `query($search: String!, $after: String) { orders(first: 50, query: $search, after: $after) { nodes { ` + orderFields + ` } ` + shopify.PageFields + ` } }`
	if err := c.shop.Each(ctx, byName, "orders", "", shopify.Variables{"search": shopify.AnyOf("name", names)}, take); err != nil {
		return nil, fmt.Errorf("look up orders by name: %w", err)
	}
	return found, nil
}
