package shopify

import (
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/lane"
)

const (
	mutationCost = 10
	countCost    = 10
	variantCost  = 0.2 // of each that productSet or productVariantsBulkCreate is given
	// surelyOverLimitCost is so far above maxQueryCost that no error in the estimate could explain it.
	surelyOverLimitCost = 1.5 * maxQueryCost
)

// costlierMutations gives the base cost of each mutation that costs more than mutationCost.
var costlierMutations = map[string]float64{
	"refundCreate": 20, "orderCapture": 20, "fileCreate": 20, "fulfillmentTrackingInfoUpdate": 50, "deliveryProfileUpdate": 100,
}

// estimate guesses a document's cost without the schema, from a model fitted to
// recorded replies. The lane uses it only until a document of the same shape
// has been priced by the shop.
func estimate(doc *document, mutations []mutation) lane.Demand {
	shape := fnv.New64a()
	e := estimator{doc: doc, shape: shape}
	var cost float64
	if len(mutations) == 0 {
		cost = e.fields(doc.fields)
	}
	for _, m := range mutations {
		cost += e.mutation(m)
	}
	if cost > surelyOverLimitCost {
		return lane.Demand{Bucket: graphQLBucket, Cost: 1} // Shopify refuses such a document at no cost, so it need not wait for points.
	}
	cost = max(math.Ceil(cost), 1)
	return lane.Demand{Bucket: graphQLBucket, Cost: cost, Shape: fmt.Sprintf("%x-%g", shape.Sum64(), cost)}
}

type estimator struct {
	doc   *document
	shape io.Writer // receives everything that the cost depends on, and no ids or values
}

func (e estimator) mutation(m mutation) float64 {
	fmt.Fprint(e.shape, m.name(), ":")
	cost := max(mutationCost, costlierMutations[m.name()])
	for _, payloadField := range m.children {
		cost += max(e.field(payloadField)-1, 0) // the payload's own objects are free
	}
	switch m.name() {
	case "productSet":
		cost += productSizeOf(m.arguments.Get("input")).cost()
	case "productVariantsBulkCreate":
		cost += variantCost * m.arguments.Get("variants.#").Float()
	}
	return cost
}

// ProductSize counts what a productSet is charged for. Metafields includes those of the variants.
type ProductSize struct{ Variants, Metafields, Files, VariantFiles int }

// FitsOneCall reports whether a productSet of this size stays under the most that one call may cost.
func (s ProductSize) FitsOneCall() bool { return mutationCost+s.cost() < maxQueryCost }

func (s ProductSize) cost() float64 {
	return variantCost*float64(s.Variants) + 0.4*float64(s.Metafields) + 1.9*float64(s.Files) + 0.6*float64(s.VariantFiles)
}

func productSizeOf(input gjson.Result) ProductSize {
	count := func(of gjson.Result, list string) int { return len(of.Get(list).Array()) }
	size := ProductSize{Metafields: count(input, "metafields"), Files: count(input, "files")}
	for _, variant := range input.Get("variants").Array() {
		size.Variants++
		size.Metafields += count(variant, "metafields")
		size.VariantFiles += count(variant, "file")
	}
	return size
}

func (e estimator) fields(fields []*selection) (cost float64) {
	for _, field := range fields {
		cost += e.field(field)
	}
	return cost
}

func (e estimator) field(field *selection) float64 {
	arguments := field.occurrences[0].Arguments
	size := max(e.doc.scalar(arguments, "first").Float(), e.doc.scalar(arguments, "last").Float())
	ids := len(e.doc.scalar(arguments, "ids").Array())
	if inline := arguments.ForName("ids"); inline != nil {
		ids = max(ids, len(inline.Value.Children))
	}
	fmt.Fprint(e.shape, field.name(), size, ids, "{")
	defer fmt.Fprint(e.shape, "}")

	switch {
	case isFree(field):
		return 0
	case strings.HasSuffix(field.name(), "Count"):
		return countCost
	case size > 0 && slices.ContainsFunc(field.children, isPage):
		// A page's cost grows with the logarithm of its size.
		return 2 + max(1, math.Floor(2*math.Log(size)))*(1+e.node(field))
	}
	return float64(max(ids, 1)) * (1 + e.fields(field.children))
}

func isPage(field *selection) bool { return field.name() == "nodes" || field.name() == "edges" }

// node returns the cost of what a connection selects from each of its nodes.
func (e estimator) node(connection *selection) (cost float64) {
	for _, child := range connection.children {
		switch child.name() {
		case "nodes", "node":
			cost += e.fields(child.children)
		case "edges":
			cost += e.node(child)
		}
	}
	return cost
}

// isFree reports whether a field costs nothing, as scalars, money and user errors do.
func isFree(field *selection) bool {
	isMoney := !slices.ContainsFunc(field.children, func(child *selection) bool {
		return !slices.Contains([]string{"amount", "currencyCode", "shopMoney", "presentmentMoney"}, child.name()) || !isFree(child)
	})
	return isMoney || isErrorList(field)
}
