package sim

import "github.com/waybill/waybill/sim/internal/graphql"

// queryRoot answers the queries of one request.
type queryRoot struct{ *view }

type idArgs struct{ ID string }

func (q *queryRoot) Shop() *shop { return q.shop }

func (q *queryRoot) Node(args idArgs) any { return q.node(args.ID) }

func (q *queryRoot) Nodes(args struct{ IDs []string }) []any { return convertAll(args.IDs, q.node) }

func (q *queryRoot) Customer(args idArgs) *customer { return find[*customer](q.shop, args.ID) }

func (q *queryRoot) Customers(f *graphql.Field, args searchArgs) (*connection[*customer], error) {
	return q.customers().list(f, args, "ID")
}

func (q *queryRoot) CustomersCount(f *graphql.Field, args countArgs) count {
	return q.customers().count(f, args)
}

func (q *queryRoot) InventoryItem(args idArgs) *inventoryItem {
	return find[*inventoryItem](q.shop, args.ID)
}

// Location without an id is the shop's primary location.
func (q *queryRoot) Location(args idArgs) *location {
	if args.ID == "" {
		return q.shop.locations[0]
	}
	return find[*location](q.shop, args.ID)
}

type locationsArgs struct {
	activePageArgs
	IncludeLegacy bool // whether to list the locations of fulfilment services
}

func (q *queryRoot) Locations(args locationsArgs) (*connection[*location], error) {
	shown := filter(q.shop.locations, func(l *location) bool {
		return (l.IsActive || args.IncludeInactive) && (!l.isThirdParty || args.IncludeLegacy)
	})
	return paginate(shown, args.pageArgs)
}

func (q *queryRoot) Order(args idArgs) *order { return findVisible[*order](q.view, args.ID) }

func (q *queryRoot) Orders(f *graphql.Field, args searchArgs) (*connection[*order], error) {
	return q.orders().list(f, args, "PROCESSED_AT")
}

func (q *queryRoot) OrdersCount(f *graphql.Field, args countArgs) count {
	return q.orders().count(f, args)
}

func (q *queryRoot) Product(args idArgs) *product { return find[*product](q.shop, args.ID) }

func (q *queryRoot) Products(f *graphql.Field, args searchArgs) (*connection[*product], error) {
	return q.products().list(f, args, "ID")
}

func (q *queryRoot) ProductsCount(f *graphql.Field, args countArgs) count {
	return q.products().count(f, args)
}

func (q *queryRoot) ProductVariant(args idArgs) *productVariant {
	return find[*productVariant](q.shop, args.ID)
}

func (q *queryRoot) ProductVariants(f *graphql.Field, args searchArgs) (*connection[*productVariant], error) {
	return q.variants().list(f, args, "ID")
}

func (q *queryRoot) ProductVariantsCount(f *graphql.Field, args countArgs) count {
	return q.variants().count(f, args)
}
