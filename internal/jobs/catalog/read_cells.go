package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/sheet"
)

// omission is a kind of value that a table has and a sync does not apply, with the first example of it.
type omission struct {
	reason, example string
	line, count     int
}

func (o omission) String() string {
	note := fmt.Sprintf("%s: %q in row %d", o.reason, english.Clip(o.example, 100), o.line)
	if o.count > 1 {
		note += fmt.Sprintf(", and %d more", o.count-1)
	}
	return note
}

// omit records a value that is not applied. Values with the same reason share one note.
func (r *tableReader) omit(row sheet.Row, reason, value string) {
	if i := slices.IndexFunc(r.omissions, func(o omission) bool { return o.reason == reason }); i >= 0 {
		r.omissions[i].count++
		return
	}
	r.omissions = append(r.omissions, omission{reason: reason, example: value, line: row.Number, count: 1})
}

// barcodeType matches what the plural column may put before a barcode.
var barcodeType = regexp.MustCompile(`(?i)^(ean|upc|isbn|gtin|asin):\s*`)

// readBarcodes keeps the first barcode of the plural column, which lists them with semicolons.
func (r *tableReader) readBarcodes(p *product, v *variant, row sheet.Row) {
	cell := v.Fields[barcode.Name]
	if cell == "" || !strings.HasSuffix(sheet.Name(r.Headings[r.Columns[barcode.Name]]), "barcodes") {
		return
	}
	first, others, _ := strings.Cut(strings.Trim(cell, "; "), ";")
	if others != "" {
		r.omit(row, "Shopify's API takes one barcode for a variant, so those after the first are not applied", strings.TrimSpace(others))
	}
	code, err := sheet.Code(barcodeType.ReplaceAllString(strings.TrimSpace(first), ""))
	if err != nil {
		p.refuseCell(row.Number, r.Headings[r.Columns[barcode.Name]], err)
	}
	v.Fields[barcode.Name] = code
	if code == "" {
		delete(v.Fields, barcode.Name)
	}
}

// readWeight reads a weight that is given in the row's weight unit, where Shopify's own column is always in grams.
func (r *tableReader) readWeight(p *product, v *variant, row sheet.Row) {
	cell := r.matrixifyCell(row, weightInUnit)
	if cell == "" {
		return
	}
	heading := r.Headings[r.Columns[weightInUnit.Name]]
	if !r.Has(weightUnit.Name) {
		r.omit(row, heading+" is not applied without a Weight unit column", cell)
		return
	}
	amount, err := parseMeasure(r.Numbers, cell)
	unit := v.Fields[weightUnit.Name]
	inGrams := scale(amount, gramsIn[unit])
	switch stated := v.Fields[weight.Name]; {
	case err != nil:
		p.refuseCell(row.Number, heading, err)
	case unit == "" && r.Cell(row, weightUnit.Name) != "": // the unit has been refused
	case unit == "" && amount != "0":
		p.refuse("row %d, %s: %q has no unit; write g, kg, lb or oz in %s", row.Number, heading, cell, r.Headings[r.Columns[weightUnit.Name]])
	case toFloat(inGrams) > maxMeasure:
		p.refuse("row %d, %s: %q is too large", row.Number, heading, cell)
	case stated != "" && !sameGrams(stated, inGrams):
		p.refuse("row %d gives the weight as %s g, and in %s as %s g; make them agree, or leave one blank", row.Number, stated, heading, inGrams)
	default:
		v.Fields[weight.Name] = inGrams
	}
}

// addressBoundary matches a separator and the start of the address after it. A bare comma is none, as
// image services put commas and whole addresses inside their own.
var addressBoundary = regexp.MustCompile(`(?i)(?:\s*[;|]\s*|,?\s+)(https?://)`)

// splitAddresses returns the web addresses that a cell lists.
func splitAddresses(cell string) []string {
	lines := addressBoundary.ReplaceAllString(strings.Trim(cell, "; "), "\n$1")
	return strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' })
}

// readImages returns a row's images. Several in one cell share the row's alt text and position.
func (r *tableReader) readImages(row sheet.Row) (images []image) {
	cell := r.Cell(row, imageSource.Name)
	if kind := r.matrixifyCell(row, imageType); cell != "" && isOtherMedia(kind) {
		r.omit(row, "a video or a model is not applied", cell)
		return nil
	}
	position, _ := r.Numbers.Integer(r.Cell(row, imagePosition.Name)) // without one, the rows give the order
	for _, source := range splitAddresses(cell) {
		images = append(images, image{Source: source, Alt: r.Cell(row, imageAlt.Name), Position: position})
	}
	return images
}

func isOtherMedia(imageType string) bool {
	return slices.Contains([]string{"video", "externalvideo", "model3d"}, sheet.Name(imageType))
}
