package sim

import (
	"encoding/json"
	"strings"
	"time"
)

// maxRESTVariants is how many variants a product's body shows in full. variant_gids has them all.
const maxRESTVariants = 100

// shopZone is the shop's own time zone, which REST bodies use where GraphQL uses UTC.
var shopZone = time.FixedZone("EST", -5*60*60)

// restRecord is a record that has a REST body, which is also the body of its webhooks.
type restRecord interface {
	node
	restBody() any
}

// tombstone is a deleted record, of which only the id is told.
type tombstone struct{ node }

func (t tombstone) restBody() any {
	return struct {
		ID int64 `json:"id"`
	}{t.base().number}
}

type restID struct {
	ID       int64  `json:"id"`
	GlobalID string `json:"admin_graphql_api_id"`
}

func (r *record) restID() restID { return restID{r.number, r.ID} }

type restTimes struct {
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (r *record) restTimes() restTimes {
	return restTimes{r.CreatedAt.In(shopZone), r.UpdatedAt.In(shopZone)}
}

func (t *tagged) restTags() string { return strings.Join(t.Tags, ", ") }

type restShop struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	Domain   string `json:"myshopify_domain"`
	Currency string `json:"currency"`
}

func (s *shop) restBody() any { return restShop{s.number, s.Name, s.MyshopifyDomain, s.CurrencyCode} }

type restCustomer struct {
	restID
	restTimes
	Email     *string `json:"email"`
	FirstName *string `json:"first_name"`
	LastName  *string `json:"last_name"`
	Note      *string `json:"note"`
	Tags      string  `json:"tags"`
}

func (c *customer) restBody() any {
	return restCustomer{c.restID(), c.restTimes(), c.Email, c.FirstName, c.LastName, c.Note, c.restTags()}
}

type restProduct struct {
	restID
	restTimes
	Title       string           `json:"title"`
	BodyHTML    string           `json:"body_html"`
	Vendor      string           `json:"vendor"`
	ProductType string           `json:"product_type"`
	Handle      string           `json:"handle"`
	Status      string           `json:"status"`
	Tags        string           `json:"tags"`
	Variants    []restVariant    `json:"variants"`
	VariantGIDs []restVariantGID `json:"variant_gids"`
}

type restVariant struct {
	restID
	ProductID         int64   `json:"product_id"`
	Title             string  `json:"title"`
	Price             cents   `json:"price"`
	CompareAtPrice    *cents  `json:"compare_at_price"`
	SKU               *string `json:"sku"`
	Barcode           *string `json:"barcode"`
	InventoryItemID   int64   `json:"inventory_item_id"`
	InventoryQuantity int     `json:"inventory_quantity"`
}

type restVariantGID struct {
	GlobalID  string `json:"admin_graphql_api_id"`
	UpdatedAt string `json:"updated_at"` // unlike the other times, in UTC with milliseconds
}

func (p *product) restBody() any {
	return restProduct{
		restID:      p.restID(),
		restTimes:   p.restTimes(),
		Title:       p.Title,
		BodyHTML:    p.DescriptionHTML,
		Vendor:      p.Vendor,
		ProductType: p.ProductType,
		Handle:      p.Handle,
		Status:      strings.ToLower(p.Status),
		Tags:        p.restTags(),
		Variants:    convertAll(p.variants[:min(len(p.variants), maxRESTVariants)], (*productVariant).rest),
		VariantGIDs: convertAll(p.variants, func(v *productVariant) restVariantGID {
			return restVariantGID{v.ID, v.UpdatedAt.Format("2006-01-02T15:04:05.000Z")}
		}),
	}
}

func (v *productVariant) rest() restVariant {
	return restVariant{
		restID:            v.restID(),
		ProductID:         v.Product.number,
		Title:             v.Title(),
		Price:             v.Price,
		CompareAtPrice:    v.CompareAtPrice,
		SKU:               v.SKU(),
		Barcode:           v.Barcode,
		InventoryItemID:   v.InventoryItem.number,
		InventoryQuantity: v.InventoryQuantity(),
	}
}

// restLevel has no id: a level is known by its item and location.
type restLevel struct {
	InventoryItemID int64     `json:"inventory_item_id"`
	LocationID      int64     `json:"location_id"`
	Available       *int      `json:"available"` // null if the item is not tracked
	UpdatedAt       time.Time `json:"updated_at"`
	GlobalID        string    `json:"admin_graphql_api_id"`
}

func (level *inventoryLevel) restBody() any {
	body := restLevel{level.Item.number, level.Location.number, nil, level.UpdatedAt.In(shopZone), level.ID}
	if level.Item.Tracked {
		body.Available = new(level.quantity(available))
	}
	return body
}

type restOrder struct {
	restID
	restTimes
	Name             string         `json:"name"`
	OrderNumber      int64          `json:"order_number"`
	Email            string         `json:"email"`
	Note             *string        `json:"note"`
	Tags             string         `json:"tags"`
	SourceIdentifier *string        `json:"source_identifier"`
	Currency         string         `json:"currency"`
	TotalPrice       cents          `json:"total_price"`
	FinancialStatus  string         `json:"financial_status"`
	CancelledAt      *time.Time     `json:"cancelled_at"`
	CancelReason     *string        `json:"cancel_reason"`
	Customer         any            `json:"customer"`
	LineItems        []restLineItem `json:"line_items"`
	Refunds          []any          `json:"refunds"`
}

func (o *order) restBody() any {
	body := restOrder{
		restID:           o.restID(),
		restTimes:        o.restTimes(),
		Name:             o.Name(),
		OrderNumber:      o.orderNumber,
		Email:            text(o.Email),
		Note:             o.Note,
		Tags:             o.restTags(),
		SourceIdentifier: o.SourceIdentifier,
		Currency:         o.CurrencyCode,
		TotalPrice:       o.total,
		FinancialStatus:  strings.ToLower(o.DisplayFinancialStatus),
		LineItems:        convertAll(o.lines, (*lineItem).rest),
		Refunds:          convertAll(o.Refunds, (*refund).restBody),
	}
	if o.CancelledAt != nil {
		body.CancelledAt, body.CancelReason = new(o.CancelledAt.In(shopZone)), new(strings.ToLower(o.CancelReason))
	}
	if o.Customer != nil {
		body.Customer = o.Customer.restBody()
	}
	return body
}

type restLineItem struct {
	restID
	Title    string  `json:"title"`
	SKU      *string `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    cents   `json:"price"`
}

func (line *lineItem) rest() restLineItem {
	return restLineItem{line.restID(), line.Title, line.SKU, line.Quantity, line.OriginalUnitPriceSet.ShopMoney.cents}
}

// restRefund has no updated_at, since a refund never changes.
type restRefund struct {
	restID
	OrderID      int64             `json:"order_id"`
	CreatedAt    time.Time         `json:"created_at"`
	Note         *string           `json:"note"`
	Lines        []restRefundLine  `json:"refund_line_items"`
	Transactions []restTransaction `json:"transactions"`
}

type restRefundLine struct {
	ID         int64        `json:"id"`
	LineItemID int64        `json:"line_item_id"`
	Quantity   int          `json:"quantity"`
	Subtotal   json.Number  `json:"subtotal"` // a number, where other amounts are strings
	LineItem   restLineItem `json:"line_item"`
}

type restTransaction struct {
	restID
	OrderID  int64  `json:"order_id"`
	Kind     string `json:"kind"`
	Status   string `json:"status"`
	Gateway  string `json:"gateway"`
	Amount   cents  `json:"amount"`
	Currency string `json:"currency"`
}

func (r *refund) restBody() any {
	return restRefund{
		restID:    r.restID(),
		OrderID:   r.Order.number,
		CreatedAt: r.CreatedAt.In(shopZone),
		Note:      r.Note,
		Lines: convertAll(r.lines, func(line *refundLine) restRefundLine {
			item := line.item.rest()
			subtotal := money{cents: item.Price * cents(line.quantity)}
			return restRefundLine{line.number, item.ID, line.quantity, json.Number(subtotal.Amount()), item}
		}),
		Transactions: convertAll(r.transactions, func(t *refundTransaction) restTransaction {
			return restTransaction{t.restID(), r.Order.number, "refund", "success", t.gateway, t.amount, r.Order.CurrencyCode}
		}),
	}
}
