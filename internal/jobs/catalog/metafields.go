package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/english"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/lib/sheet"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

func indexOfMetafield(all []metafield, m metafield) int {
	return slices.IndexFunc(all, func(other metafield) bool { return strings.EqualFold(other.name(), m.name()) })
}

// isStandard reports whether a metafield is one of those that Shopify defines for the categories of its taxonomy.
func (m metafield) isStandard() bool { return strings.EqualFold(m.Namespace, "shopify") }

// metafieldInTable returns the metafield that a table names. Shopify's own are all in lower case, however the table has them.
func metafieldInTable(namespace, key string) metafield {
	m := metafield{Namespace: namespace, Key: key}
	if m.isStandard() {
		return metafieldNamed(strings.ToLower(m.name()))
	}
	return m
}

// resolveMetafields gives each wanted metafield its type, and converts a table's cell to that type's format. A
// metafield that cannot be applied has its value cleared.
func (j *job) resolveMetafields(p *product, owner string, want, have []metafield) {
	for i := range want {
		m := &want[i]
		if m.Value == "" {
			continue
		}
		if k := indexOfMetafield(have, *m); k >= 0 {
			m.Type = cmp.Or(m.Type, have[k].Type)
		}
		m.Type = cmp.Or(j.Lookups.Types[definitionKey(owner, *m)], m.Type)
		if m.Type == "" && m.isStandard() {
			j.note("the metafield %s is not applied, as the shop has not enabled it; add it to one product in Shopify's admin", m.name())
			m.Value = ""
			continue
		}
		if m.Type == "" {
			j.note("the metafield %s has no definition, so it is written as text", m.name())
			m.Type = "single_line_text_field"
			if strings.Contains(m.Value, "\n") {
				m.Type = "multi_line_text_field"
			}
		}
		if j.Table == nil {
			continue
		}
		var err error
		m.Value, err = metafieldValue(j.Table.Numbers, m.Type, m.Value)
		if errors.Is(err, errUnsupportedType) {
			j.note("the metafield %s has the type %s, and is applied only from a cell that has its id or its JSON", m.name(), m.Type)
		} else if err != nil {
			p.refuse("the metafield %s: %v", m.name(), err)
		}
	}
}

var (
	errUnsupportedType = errors.New("a cell cannot spell this type")

	listSeparator = regexp.MustCompile(`\s*[;\n]\s*`)
	withUnit      = regexp.MustCompile(`^([\d.,]+)\s*([a-zA-Z]+)$`)
	unitNames     = map[string]string{
		"mm": "MILLIMETERS", "cm": "CENTIMETERS", "m": "METERS", "in": "INCHES", "ft": "FEET", "yd": "YARDS",
		"g": "GRAMS", "kg": "KILOGRAMS", "lb": "POUNDS", "oz": "OUNCES", "ml": "MILLILITERS", "cl": "CENTILITERS", "l": "LITERS",
	}
)

// metafieldValue converts a cell to the value of a metafield of the given type.
func metafieldValue(numbers sheet.Numbers, typeName, cell string) (string, error) {
	itemType, isList := strings.CutPrefix(typeName, "list.")
	switch {
	case isStructured(typeName) && isJSON(cell) && gjson.Parse(cell).Type == gjson.JSON:
		return cell, nil
	case isList && strings.HasPrefix(cell, "[["):
		return "", fmt.Errorf("%q has a list inside a list; separate the items with semicolons", english.Clip(cell, 60))
	case isList:
		return listValue(numbers, itemType, cell)
	case typeName == "boolean":
		return parseFlag(numbers, cell)
	case typeName == "number_integer" || typeName == "number_decimal":
		return numbers.Decimal(cell)
	case typeName == "date":
		return sheet.Date(cell)
	case typeName == "json" && !isJSON(cell):
		return "", fmt.Errorf("%q is not JSON, or nests deeper than the limit of %d levels", english.Clip(cell, 60), rest.MaxNesting)
	case typeName == "dimension" || typeName == "weight" || typeName == "volume":
		return measureValue(numbers, cell)
	case typeName != "json" && isStructured(typeName), strings.HasSuffix(typeName, "_reference") && !strings.HasPrefix(cell, "gid://"):
		return "", errUnsupportedType
	}
	return cell, nil
}

// isJSON reports whether text is JSON within the nesting limit, and so is safe to walk by recursion.
func isJSON(text string) bool { return rest.CheckJSON([]byte(text)) == nil }

func isStructured(typeName string) bool {
	return strings.HasPrefix(typeName, "list.") ||
		slices.Contains([]string{"dimension", "json", "link", "money", "rating", "rich_text_field", "volume", "weight"}, typeName)
}

func listValue(numbers sheet.Numbers, itemType, cell string) (string, error) {
	var items []string
	for _, item := range listSeparator.Split(cell, -1) {
		if item == "" {
			continue
		}
		value, err := metafieldValue(numbers, itemType, item)
		if err != nil {
			return "", err
		}
		if !isStructured(itemType) && !strings.HasPrefix(itemType, "number_") {
			value = string(shopify.JSON(value))
		}
		items = append(items, value)
	}
	return "[" + strings.Join(items, ",") + "]", nil
}

func measureValue(numbers sheet.Numbers, cell string) (string, error) {
	parts := withUnit.FindStringSubmatch(cell)
	if parts == nil || unitNames[strings.ToLower(parts[2])] == "" {
		return "", fmt.Errorf("%q is not a number and a unit, such as 25 cm", english.Clip(cell, 60))
	}
	amount, err := numbers.Measure(parts[1])
	return fmt.Sprintf(`{"value":%s,"unit":%q}`, amount, unitNames[strings.ToLower(parts[2])]), err
}

// sameJSON compares by meaning, since Shopify prints numbers and objects in its own way.
func sameJSON(a, b gjson.Result) bool {
	switch {
	case a.IsArray() && b.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), sameJSON)
	case a.IsObject() && b.IsObject():
		return maps.EqualFunc(a.Map(), b.Map(), sameJSON)
	case a.Type == gjson.Number && b.Type == gjson.Number && !strings.ContainsAny(a.Raw+b.Raw, "eE"):
		x, _ := new(big.Rat).SetString(a.Raw)
		y, _ := new(big.Rat).SetString(b.Raw)
		return x != nil && y != nil && x.Cmp(y) == 0
	}
	return a.Type == b.Type && a.String() == b.String()
}

func sameValue(want, have metafield) bool {
	areJSON := (isStructured(want.Type) || strings.HasPrefix(want.Type, "number_")) && isJSON(want.Value) && isJSON(have.Value)
	return want.Value == have.Value || sameText(want.Value, have.Value) || areJSON && sameJSON(gjson.Parse(want.Value), gjson.Parse(have.Value))
}

func (d *differ) compareMetafields(owner string, want, have []metafield, label func(string) string) {
	for _, m := range want {
		var old metafield
		if i := indexOfMetafield(have, m); i >= 0 {
			old = have[i]
		}
		m.Owner = owner
		if m.Value != "" && !sameValue(m, old) && d.set(label("metafield "+m.name()), old.Value, m.Value) {
			d.edit.SetMetafields = append(d.edit.SetMetafields, m)
		}
	}
}

func (d *differ) pruneMetafields() {
	for _, m := range d.have.Metafields {
		isPrunable := slices.Contains(d.Scope.Namespaces, m.Namespace) && m.Type != idType // another system may find the product by a metafield of type id
		isPrunable = isPrunable && !m.isStandard() && !d.have.OptionDetails.linksTo(m)
		if d.prune && d.want.Lists.Metafields && isPrunable && indexOfMetafield(d.want.Metafields, m) < 0 {
			d.edit.DropMetafields = append(d.edit.DropMetafields, metafield{Owner: d.have.ID, Namespace: m.Namespace, Key: m.Key})
			d.record(api.Delete, "metafield "+m.name(), m.Value, "")
		}
	}
}
