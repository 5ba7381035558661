package shopify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/fulfil"
	"github.com/waybill/waybill/internal/core/provider"
)

// Fulfiller reads and fulfils a shop's orders, in one version of the API. It implements fulfil.Shop.
type Fulfiller struct{ Version string }

// maxFulfilments is the most of an order's fulfilments that one query gives. That list has no next page.
const maxFulfilments = 250

// connection is a list in an order, or in one of its parts, that may take several pages to read.
type connection struct {
	ownerType, name, selection string
	pageSize                   int
}

var (
	orderLines       = connection{"Order", "lineItems", "id sku unfulfilledQuantity", 250}
	fulfilmentLines  = connection{"Fulfillment", "fulfillmentLineItems", "quantity lineItem { id }", 250}
	portionLines     = connection{"FulfillmentOrder", "lineItems", "id remainingQuantity lineItem { id }", 250}
	fulfilmentOrders = connection{"Order", "fulfillmentOrders", "id status supportedActions { action } assignedLocation { location { id } } " + portionLines.field(""), 5}

	fulfilmentsField = fmt.Sprintf("fulfillments(first: %d) { id status trackingInfo { number company } %s }", maxFulfilments, fulfilmentLines.field(""))
	orderDocument    = fmt.Sprintf("query($id: ID!) { order(id: $id) { id name cancelledAt %s %s %s } }", orderLines.field(""), fulfilmentOrders.field(""), fulfilmentsField)
)

func (c connection) field(moreArguments string) string {
	return fmt.Sprintf("%s(first: %d%s) { nodes { %s } %s }", c.name, c.pageSize, moreArguments, c.selection, PageFields)
}

func (f Fulfiller) query(read fulfil.Read, document string, v Variables) (gjson.Result, error) {
	request := GraphQL(f.Version, document, JSON(v))
	request.Finder = &provider.Finder{Found: ".data"}
	data, err := read(request)
	return gjson.ParseBytes(data), err
}

// collect returns the nodes of the connection at a path in a document's data, from a cursor on.
func (f Fulfiller) collect(read fulfil.Read, document, path, after string, v Variables) (all []gjson.Result, err error) {
	query := func(page Variables) (gjson.Result, error) { return f.query(read, document, page) }
	err = eachNode(query, path, after, v, func(node gjson.Result) error {
		all = append(all, node)
		return nil
	})
	return all, err
}

// allNodes returns every node of a connection. The owner is the record that has the connection, read with its first page.
func (f Fulfiller) allNodes(read fulfil.Read, c connection, owner gjson.Result) ([]gjson.Result, error) {
	first, next, err := readPage(owner.Get(c.name), "")
	if err != nil || next == "" {
		return first, err
	}
	document := fmt.Sprintf("query($id: ID!, $after: String) { node(id: $id) { ... on %s { %s } } }", c.ownerType, c.field(", after: $after"))
	others, err := f.collect(read, document, "node."+c.name, next, Variables{"id": JSON(owner.Get("id").Str)})
	return append(first, others...), err
}

// FindOrder returns the id of the order that a global id, a name or some digits refer to, or "" if there is none.
// Digits may be an id, or a name with or without its #.
func (f Fulfiller) FindOrder(read fulfil.Read, reference fulfil.Reference) (string, error) {
	text := reference.Text
	id, isID := Kind("Order").ParseID(text)
	if isID && strings.HasPrefix(text, gidPrefix) {
		return id, nil
	}
	names, byID := []string{text}, ""
	if isID {
		names, byID = append(names, "#"+text), fmt.Sprintf("order(id: %s) { id }", JSON(id))
	}
	data, err := f.query(read, "query($search: String) { orders(first: 20, query: $search) { nodes { id name } } "+byID+" }", Variables{"search": AnyOf("name", names)})
	if err != nil {
		return "", err
	}
	var found []string
	if data.Get("order.id").Exists() {
		if reference.IsNumber {
			return id, nil
		}
		found = append(found, id)
	}
	for _, node := range data.Get("orders.nodes").Array() { // The search also gives names that only resemble these.
		isNamed := slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, node.Get("name").Str) })
		if isNamed && !slices.Contains(found, node.Get("id").Str) {
			found = append(found, node.Get("id").Str)
		}
	}
	if len(found) > 1 {
		return "", fmt.Errorf("it may mean %s; have fulfil give the order's global id", strings.Join(found, " or "))
	}
	return strings.Join(found, ""), nil
}

// ReadOrder reads an order with all of its lines, fulfilment orders and fulfilments.
func (f Fulfiller) ReadOrder(read fulfil.Read, id string) (*fulfil.Order, error) {
	data, err := f.query(read, orderDocument, Variables{"id": JSON(id)})
	node := data.Get("order")
	if err != nil || !node.IsObject() {
		return nil, err
	}
	order := &fulfil.Order{ID: id, Name: node.Get("name").Str, IsCancelled: node.Get("cancelledAt").Str != ""}
	lines, err := f.allNodes(read, orderLines, node)
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		order.Lines = append(order.Lines, fulfil.OrderLine{ID: line.Get("id").Str, SKU: strings.TrimSpace(line.Get("sku").Str), Unfulfilled: line.Get("unfulfilledQuantity").Int()})
	}
	order.Portions, err = f.readPortions(read, node)
	if err != nil {
		return nil, err
	}
	order.Fulfilments, err = f.readFulfilments(read, node)
	return order, err
}

func (f Fulfiller) readPortions(read fulfil.Read, order gjson.Result) (portions []fulfil.Portion, err error) {
	all, err := f.allNodes(read, fulfilmentOrders, order)
	if err != nil {
		return nil, err
	}
	for _, node := range all {
		status, obstacle := node.Get("status").Str, ""
		if slices.Contains([]string{"CLOSED", "CANCELLED"}, status) {
			continue
		}
		if !node.Get(`supportedActions.#(action=="CREATE_FULFILLMENT")`).Exists() {
			obstacle = strings.ToLower(strings.ReplaceAll(status, "_", " ")) + ", and does not allow a fulfilment"
		}
		lines, err := f.allNodes(read, portionLines, node)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			portions = append(portions, fulfil.Portion{
				ID: line.Get("id").Str, FulfilmentOrderID: node.Get("id").Str, LineItemID: line.Get("lineItem.id").Str,
				LocationID: node.Get("assignedLocation.location.id").Str, Quantity: line.Get("remainingQuantity").Int(), Obstacle: obstacle,
			})
		}
	}
	return portions, nil
}

// unshippedStatuses are the statuses of a fulfilment that shipped nothing.
var unshippedStatuses = []string{"CANCELLED", "ERROR", "FAILURE"}

func (f Fulfiller) readFulfilments(read fulfil.Read, order gjson.Result) (all []fulfil.Fulfilment, err error) {
	nodes := order.Get("fulfillments").Array()
	if len(nodes) >= maxFulfilments {
		return nil, errors.New("it has more fulfilments than the shop lists, so Waybill cannot tell which are new; enter this one by hand")
	}
	for _, node := range nodes {
		fulfilment := fulfil.Fulfilment{ID: node.Get("id").Str, IsLive: !slices.Contains(unshippedStatuses, node.Get("status").Str), Quantities: map[string]int64{}}
		fulfilment.Numbers, fulfilment.Company = trackingNumbers(node.Get("trackingInfo.#.number")), node.Get("trackingInfo.0.company").Str
		lines, err := f.allNodes(read, fulfilmentLines, node)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			fulfilment.Quantities[line.Get("lineItem.id").Str] += line.Get("quantity").Int()
		}
		all = append(all, fulfilment)
	}
	return all, nil
}

// FindLocation returns the id of the location that has a name or an id. It reads the shop's locations only for a name.
func (f Fulfiller) FindLocation(read fulfil.Read, nameOrID string) (string, error) {
	if id, isID := Kind("Location").ParseID(nameOrID); isID {
		return id, nil
	}
	nodes, err := f.collect(read, locationsQuery, "locations", "", nil)
	if err != nil {
		return "", err
	}
	var all []Location
	for _, node := range nodes {
		all = append(all, locationOf(node))
	}
	location, err := FindLocation(all, nameOrID)
	return location.ID, err
}
