package sim

import (
	"strings"
	"time"
)

// shopZone is the shop's own time zone, which REST bodies use where GraphQL uses UTC.
var shopZone = time.FixedZone("EST", -5*60*60)

// IanaTimezone names a place that keeps shopZone all year.
func (s *shop) IanaTimezone() string { return "America/Panama" }

// restRecord is a record that has a REST body. Its webhooks have the same body, unless it is a webhookRecord.
type restRecord interface {
	node
	restBody() any
}

// webhookRecord is a record whose webhooks differ from its REST body.
type webhookRecord interface{ webhookBody() any }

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

type webhookCustomer struct {
	restID
	restTimes
	Email     *string `json:"email"`
	FirstName *string `json:"first_name"`
	LastName  *string `json:"last_name"`
	Note      *string `json:"note"`
}

// restCustomer adds fields that Shopify took out of webhooks in 2025-01.
type restCustomer struct {
	webhookCustomer
	Tags        string `json:"tags"`
	OrdersCount int    `json:"orders_count"`
}

func (c *customer) webhook() webhookCustomer {
	return webhookCustomer{c.restID(), c.restTimes(), c.Email, c.FirstName, c.LastName, c.Note}
}

func (c *customer) webhookBody() any { return c.webhook() }

func (c *customer) restBody() any { return restCustomer{c.webhook(), c.restTags(), c.orders} }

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
