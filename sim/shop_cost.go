package sim

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/sim/internal/graphql"
)

const (
	maxQueryCost   = 1000
	mutationCost   = 10
	countCost      = 10
	connectionCost = 2

	maxArraySize       = 250
	maxProductVariants = 2048
)

// pricer applies Shopify's cost formula to a field tree.
type pricer struct {
	// rows is how many objects each field returned. It is nil before the operation has run, when
	// every page is assumed to be full.
	rows map[*graphql.Field]int
}

func requestedCost(op *graphql.Operation) int { return pricer{}.operation(op) }

func actualCost(op *graphql.Operation, result graphql.Result) int {
	return pricer{rows: result.Rows}.operation(op)
}

func (p pricer) operation(op *graphql.Operation) int {
	price := p.field
	if op.IsMutation {
		price = p.mutation
	}
	return max(sum(op.Fields, price), 1)
}

// mutation charges for what lies beneath the payload's objects, but not for those objects.
func (p pricer) mutation(f *graphql.Field) int {
	if f.Type.IsLeafType() {
		return 0
	}
	cost := cmp.Or(mutations[f.Name].cost, mutationCost) + sum(f.Selections[f.Type.Name], p.selection)
	switch f.Name {
	case "productSet":
		cost += productSetSurcharge(gjson.GetBytes(f.Args, "input"))
	case "productVariantsBulkCreate":
		const variantsPerPoint = 5
		cost += (int(gjson.GetBytes(f.Args, "variants.#").Int()) + variantsPerPoint - 1) / variantsPerPoint
	}
	return cost
}

func productSetSurcharge(input gjson.Result) int {
	const perVariant, perMetafield, perFile, perVariantFile = 2, 4, 19, 6 // in tenths of a point
	tenths := perMetafield*input.Get("metafields.#").Int() + perFile*input.Get("files.#").Int()
	for _, variant := range input.Get("variants").Array() {
		tenths += perVariant + perMetafield*variant.Get("metafields.#").Int()
		if variant.Get("file").IsObject() {
			tenths += perVariantFile
		}
	}
	return int(tenths+9) / 10
}

func (p pricer) field(f *graphql.Field) int {
	switch name := f.Type.Name; {
	case f.Type.IsLeafType(), name == "MoneyV2", name == "MoneyBag":
		return 0
	case name == "Count":
		return countCost
	case f.IsConnection():
		return p.connection(f)
	default:
		return 1 + p.selection(f)
	}
}

// selection prices the fields beneath f. An interface costs as much as its dearest member.
func (p pricer) selection(f *graphql.Field) int {
	if p.rows != nil && p.rows[f] == 0 {
		return 0
	}
	dearest := 0
	for _, fields := range f.Selections {
		dearest = max(dearest, sum(fields, p.field))
	}
	return dearest
}

// connection grows with the logarithm of the page size: 250 rows cost eleven times what one does.
func (p pricer) connection(f *graphql.Field) int {
	size, perRow := 0, 1
	for _, child := range f.Selections[f.Type.Name] {
		switch child.Name {
		case "nodes":
			perRow += p.selection(child)
		case "edges":
			perRow += sum(child.Selections[child.Type.Name], p.selection)
		default:
			continue
		}
		size = max(size, p.rows[child])
	}
	if p.rows == nil {
		size = int(max(gjson.GetBytes(f.Args, "first").Int(), gjson.GetBytes(f.Args, "last").Int()))
	}
	if size <= 0 {
		return connectionCost
	}
	multiplier := max(1, int(2*math.Log(float64(size))))
	return min(connectionCost+multiplier*perRow, math.MaxInt32) // Deep nesting would overflow.
}

func sum(fields []*graphql.Field, price func(*graphql.Field) int) int {
	total := 0
	for _, f := range fields {
		total += price(f)
	}
	return total
}

// checkArraySizes returns an error for the first input array that is too long.
func checkArraySizes(fields []*graphql.Field) *graphql.Error {
	for _, f := range fields {
		if err := checkArraysIn(gjson.ParseBytes(f.Args), []any{f.Name}); err != nil {
			return err
		}
		for _, beneath := range f.Selections {
			if err := checkArraySizes(beneath); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkArraysIn(value gjson.Result, path []any) *graphql.Error {
	if value.Type != gjson.JSON {
		return nil
	}
	limit := int64(maxArraySize)
	if slices.Equal(path, []any{"productSet", "input", "variants"}) || slices.Equal(path, []any{"productVariantsBulkCreate", "variants"}) {
		limit = maxProductVariants
	}
	if value.IsArray() && value.Get("#").Int() > limit {
		err := graphql.Errorf("MAX_INPUT_SIZE_EXCEEDED",
			"The input array size of %d is greater than the maximum allowed of %d.", value.Get("#").Int(), limit)
		err.Path = path
		return err
	}
	for key, child := range value.ForEach {
		if err := checkArraysIn(child, append(path, key.Value())); err != nil {
			return err
		}
	}
	return nil
}
