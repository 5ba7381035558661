package stock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// blankQuantity is the reason of an entry whose cell is empty.
const blankQuantity = "the quantity is blank"

// entry is one quantity in a file: a row, or a cell of one where each location has a column.
type entry struct {
	Number  int    `json:"number"`
	Line    int    `json:"line"` // the number of the file's row
	Name    string `json:"name"`
	Want    int    `json:"want,omitempty"`
	Current *int   `json:"current,omitempty"`

	// Result is set if the entry's outcome is known without comparing it with the shop.
	Result run.Result `json:"result,omitempty"`
	Reason string     `json:"reason,omitempty"`

	// The fields below are set when the entry is matched to the shop.
	Level     string `json:"level,omitempty"`
	Shop      *level `json:"shop,omitempty"` // nil if the item is not stocked there
	Untracked bool   `json:"untracked,omitempty"`

	variant  variantName
	location string
}

func (e *entry) refuse(err error) { e.Result, e.Reason = run.Refused, err.Error() }

// variantName is how a row names its variant.
type variantName struct {
	handle, sku string
	options     []option
}

type option struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (id variantName) String() string {
	parts := []string{id.handle}
	for _, o := range id.options {
		if o.Value != "Default Title" {
			parts = append(parts, o.Value)
		}
	}
	if id.handle == "" {
		return id.sku
	}
	return strings.Join(parts, " / ")
}

// entryReader turns a file's rows into entries.
type entryReader struct {
	layout
	source          sheet.Source
	locations       []shopify.Location
	defaultLocation string // the location of a row that names none
}

func (r entryReader) each(visit func(entry) error) error {
	number := 0
	return r.Table.Each(r.source, func(row sheet.Row) error {
		for _, c := range r.Columns {
			number++
			e := entry{Number: number, Line: row.Number}
			if err := r.fill(&e, row, c); err != nil {
				e.refuse(err)
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		return nil
	})
}

// fill reads one quantity of a row into an entry. An error is the reason to refuse the entry.
func (r entryReader) fill(e *entry, row sheet.Row, c column) error {
	var idErr error
	e.variant, idErr = r.identify(row)
	named := cmp.Or(c.Location, row.Cell(r.Location), r.defaultLocation)
	location, locationErr := r.locate(named)
	e.Name, e.location = cmp.Or(e.variant.String(), r.Table.Cell(row, skuColumn), "a row"), location.ID
	named = cmp.Or(location.Name, named)
	if named != "" {
		e.Name += " at " + named
	}

	commandErr := r.checkCommands(row)
	switch cell := row.Cell(c.Index); {
	case row.Problem != "":
		return errors.New(row.Problem)
	case strings.EqualFold(r.Table.Cell(row, commandColumn), "IGNORE"):
		e.Result, e.Reason = run.Skipped, "its Command is IGNORE"
		return nil
	case commandErr != nil:
		return commandErr
	case cell == "":
		e.Result, e.Reason = run.Unchanged, blankQuantity
		return nil
	case isNotStocked(cell):
		e.Result, e.Reason = run.Unchanged, `the file says "not stocked", which changes nothing`
		return nil
	}
	var wantErr, currentErr error
	e.Want, wantErr = r.quantity(row, c.Index)
	if row.Cell(r.Current) != "" {
		e.Current = new(0)
		if !isNotStocked(row.Cell(r.Current)) {
			*e.Current, currentErr = r.quantity(row, r.Current)
		}
	}
	return errors.Join(wantErr, currentErr, idErr, locationErr)
}

// checkCommands refuses a row of a Matrixify file that asks for anything but setting a quantity.
func (r entryReader) checkCommands(row sheet.Row) error {
	for _, name := range []string{commandColumn, variantCommandColumn} {
		if cell := r.Table.Cell(row, name); !slices.Contains([]string{"", "MERGE", "UPDATE"}, strings.ToUpper(cell)) {
			return fmt.Errorf("its %s is %q, and a stock sync only sets quantities; write MERGE, or remove the row", name, cell)
		}
	}
	cell := r.Table.Cell(row, adjustColumn)
	if change, err := r.Table.Numbers.Integer(cell); cell != "" && (err != nil || change != 0) {
		return fmt.Errorf("its %s is %q, which a second run would add again; clear it, and give the new total", adjustColumn, cell)
	}
	return nil
}

func isNotStocked(cell string) bool { return sheet.Name(cell) == "notstocked" }

func (r entryReader) quantity(row sheet.Row, index int) (int, error) {
	quantity, err := r.Table.Numbers.Integer(row.Cell(index))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", r.Table.Headings[index], err)
	}
	return quantity, nil
}

// locate finds a location by its name. In a Location ID column it also takes a bare number, unless that is some
// location's name.
func (r entryReader) locate(name string) (shopify.Location, error) {
	location, err := shopify.FindLocation(r.locations, name)
	if i := slices.IndexFunc(r.locations, func(l shopify.Location) bool { return shopify.Number(l.ID) == name }); err != nil && i >= 0 && r.hasLocationIDColumn() {
		return r.locations[i], nil
	}
	return location, err
}

// hasLocationIDColumn reports whether locations come from a column headed Location ID. Numbers in any other column
// may be an ERP's own warehouse numbers, and must not be read as Shopify's.
func (r entryReader) hasLocationIDColumn() bool {
	return r.Location >= 0 && sheet.Name(r.Table.Headings[r.Location]) == "locationid"
}

func (r entryReader) identify(row sheet.Row) (id variantName, err error) {
	id.handle = r.Table.Cell(row, handleColumn)
	for i := range maxOptions {
		if value := r.Table.Cell(row, optionColumn(i, "Value")); value != "" {
			id.options = append(id.options, option{Name: r.Table.Cell(row, optionColumn(i, "Name")), Value: value})
		}
	}
	id.sku, err = sheet.Code(r.Table.Cell(row, skuColumn))
	switch {
	case id.handle != "" && len(id.options) > 0:
		return id, nil // the handle and options name the variant, so a damaged SKU does not matter
	case err == nil && id.handle == "" && id.sku == "":
		return id, errors.New("it has neither a SKU nor a handle")
	}
	return id, err
}
