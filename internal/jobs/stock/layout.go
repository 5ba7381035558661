package stock

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// The quantities that can be set.
const (
	available = "available"
	onHand    = "on_hand"
)

const (
	skuColumn       = "SKU"
	handleColumn    = "Handle"
	locationColumn  = "Location"
	warehouseColumn = "Warehouse" // not an alias of Location, since a location may itself be named Warehouse
	quantityColumn  = "Quantity"
	currentColumn   = "Current"
	availableColumn = "Available"
	onHandColumn    = "On hand"
	newOnHandColumn = "On hand (new)"
	oldOnHandColumn = "On hand (current)"
	maxOptions      = 3

	// Matrixify's columns that change what a row means.
	commandColumn        = "Command"
	variantCommandColumn = "Variant Command"
	adjustColumn         = "Variant Inventory Adjust"
)

func optionColumn(i int, part string) string { return fmt.Sprintf("Option%d %s", i+1, part) }

// Vocabulary returns the columns that a stock file may have.
func (*Service) Vocabulary() sheet.Vocabulary { return vocabulary(nil) }

func vocabulary(mapped map[string]string) sheet.Vocabulary {
	columns := []sheet.Column{
		{Name: skuColumn, Also: []string{"Variant SKU"}},
		{Name: handleColumn, Also: []string{"URL handle"}},
		{Name: locationColumn, Also: []string{"Location name", "Location ID"}},
		{Name: warehouseColumn},
		{Name: quantityColumn, Also: []string{"Qty", "New quantity", "Stock", "Inventory quantity", "Variant Inventory Qty"}},
		{Name: currentColumn, Also: []string{"Current quantity", "Previous quantity", "Compare quantity"}},
		{Name: availableColumn, Also: []string{"Available quantity", "Quantity available", "Qty available"}},
		{Name: onHandColumn, Also: []string{"On hand quantity", "Quantity on hand", "Qty on hand"}},
		{Name: newOnHandColumn},
		{Name: oldOnHandColumn},
		{Name: commandColumn},
		{Name: variantCommandColumn},
		{Name: adjustColumn},
	}
	for i := range maxOptions {
		columns = append(columns, sheet.Column{Name: optionColumn(i, "Name")}, sheet.Column{Name: optionColumn(i, "Value")})
	}
	return sheet.Vocabulary{Columns: columns, Keys: []string{skuColumn, handleColumn}, Map: mapped}
}

// layout is where a file keeps its quantities.
type layout struct {
	Table        sheet.Table `json:"table"`
	QuantityName string      `json:"name"` // available or on_hand
	Columns      []column    `json:"columns"`
	// Location and Current are column indexes, or -1 if the file has no such column.
	Location int `json:"location"`
	Current  int `json:"current"`
}

// column is a column of quantities. If Location is empty, each row names its own location.
type column struct {
	Index    int    `json:"index"`
	Location string `json:"location,omitempty"`
}

// findLayout works out a file's layout from its headings. It calls locations only if the file has no column that
// names them.
func findLayout(source sheet.Source, request api.StockSync, locations func() ([]shopify.Location, error)) (l layout, err error) {
	l.Table, err = sheet.Inspect(source, vocabulary(request.Map))
	if err != nil {
		return l, err
	}
	l.Table.Numbers.Mark = request.Decimal
	l.Location, l.Current = -1, -1
	chosen, err := l.chooseColumn(request)
	if err != nil {
		return l, err
	}
	if chosen != "" {
		l.Columns = []column{{Index: l.index(chosen)}}
		l.Location, l.Current = l.index(locationColumn, warehouseColumn), l.index(currentColumn)
		if l.QuantityName == onHand || l.QuantityName == "" && request.Quantity == onHand {
			l.Current = l.index(oldOnHandColumn, currentColumn)
		}
	}
	if l.Location < 0 {
		if err := l.findLocationColumns(source, request.Location, locations); err != nil {
			return l, err
		}
	}
	switch {
	case l.QuantityName == "" && request.Quantity == "":
		return l, sheet.Errorf("it does not say what it counts; give --quantity on_hand for what is on the shelf, " +
			"sold or not, or --quantity available for what is left to sell")
	case l.QuantityName != "" && request.Quantity != "" && l.QuantityName != request.Quantity:
		return l, sheet.Errorf("its headings say that it counts %s, and --quantity says %s; leave the option out", l.QuantityName, request.Quantity)
	}
	l.QuantityName = cmp.Or(l.QuantityName, request.Quantity)
	return l, nil
}

// index returns the index of the first of the named columns that the file has, or -1.
func (l *layout) index(names ...string) int {
	if i := slices.IndexFunc(names, l.Table.Has); i >= 0 {
		return l.Table.Columns[names[i]]
	}
	return -1
}

// isExport reports whether the file is one of Shopify's inventory exports, all of which have customs columns.
func (l *layout) isExport() bool {
	return l.Table.Has(handleColumn) && slices.ContainsFunc(l.Table.Headings, func(heading string) bool {
		return sheet.Name(heading) == "hscode" || sheet.Name(heading) == "coo"
	})
}

// chooseColumn returns the one column of quantities, or "" if there may be one for each location.
func (l *layout) chooseColumn(request api.StockSync) (string, error) {
	names := map[string]string{newOnHandColumn: onHand, onHandColumn: onHand, availableColumn: available, quantityColumn: ""}
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return !l.Table.Has(name) })
	if l.isExport() && !l.Table.Has(locationColumn) && len(request.Map) == 0 {
		found = nil // a location may well be named Stock
	}
	prefer := func(wanted func(name string) bool) {
		if slices.ContainsFunc(found, wanted) {
			found = slices.DeleteFunc(found, func(name string) bool { return !wanted(name) })
		}
	}
	prefer(func(name string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(request.Map)), func(from string) bool {
			return sheet.Name(from) == sheet.Name(l.Table.Headings[l.index(name)])
		})
	})
	prefer(func(name string) bool { return name == newOnHandColumn })
	if !slices.Contains(found, quantityColumn) {
		prefer(func(name string) bool { return names[name] == request.Quantity })
		prefer(func(name string) bool { return name == onHandColumn && l.isExport() })
	}
	switch len(found) {
	case 0:
		return "", nil
	case 1:
		l.QuantityName = names[found[0]]
		return found[0], nil
	}
	return "", sheet.Errorf("the columns %q could each be meant; choose one with --map, as in --map '%s=%s'", found, l.Table.Headings[l.index(found[0])], found[0])
}

// findLocationColumns finds the locations of a file that has no column to name them.
func (l *layout) findLocationColumns(source sheet.Source, named string, locations func() ([]shopify.Location, error)) error {
	noQuantities := sheet.Errorf("it has no column of quantities, and no column named after a location; name one with --map, as in --map 'In stock=%s'", quantityColumn)
	if len(l.Columns) == 0 && l.Table.Has(locationColumn) {
		return noQuantities
	}
	all, err := locations()
	if failure, failed := errors.AsType[*shopify.ReadError](err); failed {
		return usererr.New(usererr.ErrNoReply, "could not read the shop's locations: %v", failure)
	}
	if err == nil && len(l.Columns) > 0 {
		_, err = shopify.FindLocation(all, named)
	}
	if err != nil || len(l.Columns) > 0 {
		return err
	}
	counted, err := l.columnsWithCounts(source)
	if err != nil {
		return err
	}
	for index, heading := range l.Table.Headings {
		_, err := shopify.FindLocation(all, heading)
		// In an export, any other column of counts is a location that has been renamed or closed.
		if heading != "" && (err == nil || l.isExport() && counted[index] && !isDescriptiveHeading(heading)) {
			l.Columns = append(l.Columns, column{Index: index, Location: heading})
		}
	}
	if len(l.Columns) == 0 {
		return noQuantities
	}
	if l.Table.Has(handleColumn) {
		l.QuantityName = available
	}
	return nil
}

func (l *layout) columnsWithCounts(source sheet.Source) (map[int]bool, error) {
	counted := map[int]bool{}
	return counted, l.Table.Each(source, func(row sheet.Row) error {
		for index, cell := range row.Cells {
			if !counted[index] && strings.ContainsAny(cell, "0123456789") && !strings.ContainsFunc(cell, unicode.IsLetter) {
				counted[index] = true
			}
		}
		return nil
	})
}

// isDescriptiveHeading reports whether a heading of an export describes the variant, rather than naming a
// location.
func isDescriptiveHeading(heading string) bool {
	name := sheet.Name(heading)
	return slices.Contains([]string{"handle", "title", "sku", "hscode", "coo"}, name) || strings.HasPrefix(name, "option") || strings.HasPrefix(name, "variantpacked")
}

// blankNote returns the note for a file in which every quantity is blank, as in an export that was edited in the
// wrong column.
func (l *layout) blankNote() string {
	var headings []string
	for _, c := range l.Columns {
		headings = append(headings, l.Table.Headings[c.Index])
	}
	return fmt.Sprintf("No row has a quantity in %s, so the file changes nothing. Write the new quantities there.", strings.Join(headings, " or "))
}

// unusedHeadings returns the headings of the columns that are not read.
func (l *layout) unusedHeadings() (headings []string) {
	used := []int{l.Location, l.Current, l.index(skuColumn), l.index(handleColumn), l.index(commandColumn), l.index(variantCommandColumn), l.index(adjustColumn)}
	for i := range maxOptions {
		used = append(used, l.index(optionColumn(i, "Name")), l.index(optionColumn(i, "Value")))
	}
	for _, c := range l.Columns {
		used = append(used, c.Index)
	}
	for index, heading := range l.Table.Headings {
		if !slices.Contains(used, index) && !sheet.IsReasonHeading(heading) {
			headings = append(headings, cmp.Or(heading, fmt.Sprint("column ", index+1)))
		}
	}
	return headings
}
