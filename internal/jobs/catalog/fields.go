package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/sheet"
)

// field is one value of a product or a variant. Reading a file, reading the shop,
// comparing and writing all go by the two tables below.
type field struct {
	sheet.Column
	kind  kind
	input string // the path in a GraphQL input; empty if the field has a mutation of its own
	read  string // the path in the shop's reply, if that differs from input
	// together names a group of fields that must all be sent if any one of them is.
	together string
}

func column(name string, also ...string) sheet.Column { return sheet.Column{Name: name, Also: also} }

func numeric(name string, also ...string) sheet.Column {
	return sheet.Column{Name: name, Also: also, Numeric: true}
}

// These fields have names because other code treats them specially.
var (
	handle      = field{Column: column("Handle", "URL handle"), kind: slug, input: "handle"}
	title       = field{Column: column("Title"), kind: plainText, input: "title"}
	description = field{Column: column("Description", "Body (HTML)"), kind: plainText, input: "descriptionHtml"}
	category    = field{Column: column("Product category", "Category"), kind: optionalText, input: "category", read: "category.id"}
	tags        = field{Column: column("Tags"), kind: tagList, input: "tags"}
	status      = field{Column: column("Status"), kind: oneOf([]string{"ACTIVE"}, []string{"DRAFT"}, []string{"ARCHIVED"}, []string{"UNLISTED"}), input: "status"}
	giftCard    = field{Column: column("Gift card"), kind: flag, input: "giftCard", read: "isGiftCard"}
	published   = field{Column: column("Published", "Published on online store"), kind: flag, read: "publishedOnPublication"}

	sku        = field{Column: column("SKU", "Variant SKU"), kind: code, input: "inventoryItem.sku", read: "sku"}
	price      = field{Column: numeric("Price", "Variant Price"), kind: money, input: "price"}
	barcode    = field{Column: column("Barcode", "Variant Barcode", "Barcodes", "Variant Barcodes"), kind: code, input: "barcode"}
	tracked    = field{Column: column("Inventory tracker", "Variant Inventory Tracker"), kind: tracker, input: "inventoryItem.tracked"}
	weight     = field{Column: numeric("Grams", "Variant Grams", "Weight value (grams)"), kind: grams, input: "inventoryItem.measurement.weight.value", together: "weight"}
	weightUnit = field{
		Column: column("Weight unit", "Variant Weight Unit", "Weight unit for display"), input: "inventoryItem.measurement.weight.unit", together: "weight",
		kind: oneOf([]string{"GRAMS", "g"}, []string{"KILOGRAMS", "kg"}, []string{"POUNDS", "lb", "lbs"}, []string{"OUNCES", "oz"}),
	}
)

var productFields = []field{
	handle, title, description, category, giftCard, published,
	{Column: column("Vendor"), kind: plainText, input: "vendor"},
	{Column: column("Type", "Product type"), kind: plainText, input: "productType"},
	tags, status,
	{Column: column("Template suffix"), kind: optionalText, input: "templateSuffix"},
	{Column: column("SEO title"), kind: optionalText, input: "seo.title", together: "seo"},
	{Column: column("SEO description"), kind: optionalText, input: "seo.description", together: "seo"},
}

var variantFields = []field{
	sku, price, barcode, weight, weightUnit,
	{Column: numeric("Compare-at price", "Variant Compare At Price"), kind: money, input: "compareAtPrice"},
	{Column: numeric("Cost per item", "Variant Cost"), kind: money, input: "inventoryItem.cost", read: "inventoryItem.unitCost.amount"},
	{Column: column("Charge tax", "Variant Taxable"), kind: flag, input: "taxable"},
	{Column: column("Tax code", "Variant Tax Code"), kind: optionalText, input: "taxCode"},
	tracked,
	{
		Column: column("Inventory policy", "Variant Inventory Policy", "Continue selling when out of stock"), input: "inventoryPolicy",
		kind: oneOf([]string{"DENY", "false", "no"}, []string{"CONTINUE", "true", "yes"}),
	},
	{Column: column("Requires shipping", "Variant Requires Shipping"), kind: flag, input: "inventoryItem.requiresShipping"},
	{Column: column("HS code", "Variant HS Code"), kind: code, input: "inventoryItem.harmonizedSystemCode"},
	{Column: column("Country of origin", "Variant Country of Origin", "COO"), kind: upperCase, input: "inventoryItem.countryCodeOfOrigin"},
	{Column: column("Show unit price"), kind: flag, input: "showUnitPrice"},
	{Column: numeric("Unit price total measure"), kind: measure, input: "unitPriceMeasurement.quantityValue", together: "unit price"},
	{Column: column("Unit price total measure unit"), kind: upperCase, input: "unitPriceMeasurement.quantityUnit", together: "unit price"},
	{Column: numeric("Unit price base measure"), kind: whole, input: "unitPriceMeasurement.referenceValue", together: "unit price"},
	{Column: column("Unit price base measure unit"), kind: upperCase, input: "unitPriceMeasurement.referenceUnit", together: "unit price"},
}

func (f field) readPath() string { return cmp.Or(f.read, f.input) }

// fieldSelection returns the GraphQL that reads fields from the shop.
func fieldSelection(fields []field) string {
	var all []string
	for _, f := range fields {
		if path := f.readPath(); f.input != "" {
			all = append(all, strings.ReplaceAll(path, ".", " { ")+strings.Repeat(" }", strings.Count(path, ".")))
		}
	}
	return strings.Join(all, " ")
}

// readValues takes fields from an input or a reply. It reads all that it can, and returns every fault, one on each line.
func readValues(object gjson.Result, fields []field, path func(field) string) (all values, faults error) {
	all = values{}
	for _, f := range fields {
		if member := object.Get(path(f)); path(f) != "" && member.Exists() {
			var err error
			all[f.Name], err = f.kind.fromJSON(member)
			if err != nil {
				faults = errors.Join(faults, fmt.Errorf("%s: %w", path(f), err))
			}
		}
	}
	if all[weight.Name] != "" {
		all[weight.Name] = scale(all[weight.Name], cmp.Or(gramsIn[all[weightUnit.Name]], 1))
	}
	return all, faults
}
