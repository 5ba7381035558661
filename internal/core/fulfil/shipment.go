// Package fulfil decides how a warehouse's shipment becomes fulfilments of a shop's order. It is pure: package flow
// reads the order through a Shop, calls Plan, and carries out the one decision that it returns.
package fulfil

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// maxLines is the longest list that Shopify takes in one mutation.
const maxLines = 250

// Shipment is what a fulfil expression gives.
type Shipment struct {
	Order Reference
	Lines []Line
	Tracking
	Location string // an id or a name; empty for wherever the lines are assigned
	Notify   bool
	// LinesErr says what is wrong with its lines, if anything is. A state that only brings tracking needs none.
	LinesErr error
}

// Reference is an order's name or id.
type Reference struct {
	Text     string
	IsNumber bool // The reference was a JSON number, so it is more likely an id than a name.
}

// Line is a quantity of one of the order's lines. If it has an id, its SKU is not used.
type Line struct {
	SKU, LineItemID string
	Quantity        int64
}

func (l Line) String() string {
	if l.LineItemID != "" {
		return fmt.Sprintf("the line item '%s'", l.LineItemID)
	}
	return fmt.Sprintf("the SKU '%s'", l.SKU)
}

// Tracking is a shipment's parcels. Each URL belongs to the number in the same position.
type Tracking struct {
	Numbers, URLs []string
	Company       string
}

var shipmentKeys = []string{"order", "lines", "tracking", "urls", "company", "location", "notify"}

// ParseShipment reads the JSON that a fulfil expression has given. An error says what is wrong with it.
func ParseShipment(text []byte) (s Shipment, err error) {
	value := gjson.ParseBytes(text)
	if !value.IsObject() {
		return s, errors.New("it must give an object with order and lines")
	}
	for key := range value.ForEach {
		if !slices.Contains(shipmentKeys, key.Str) {
			return s, fmt.Errorf("it gives the unknown key %q; use %s", key.Str, strings.Join(shipmentKeys, ", "))
		}
	}
	order, notify := value.Get("order"), value.Get("notify")
	s.Order, s.Notify = Reference{Text: textOf(order), IsNumber: order.Type == gjson.Number}, notify.Bool()
	s.Company, s.Location = textOf(value.Get("company")), textOf(value.Get("location"))
	switch {
	case s.Order.Text == "":
		return s, errors.New("order: it must be the order's name or id")
	case notify.Type != gjson.Null && !notify.IsBool():
		return s, errors.New("notify: it must be true or false")
	}
	if err := checkTexts(value, "company", "location"); err != nil {
		return s, fmt.Errorf("order %s: %w", s.Order.Text, err)
	}
	if err := s.readParcels(value.Get("tracking").Array(), value.Get("urls").Array()); err != nil {
		return s, fmt.Errorf("order %s: %w", s.Order.Text, err)
	}
	s.Lines, s.LinesErr = parseLines(value.Get("lines"))
	return s, nil
}

// textOf returns a string or a number as text with no space around it, and "" for any other value.
func textOf(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return strings.TrimSpace(value.Str)
	case gjson.Number:
		return value.Raw
	}
	return ""
}

// isTextOrEmpty reports whether textOf loses nothing of a value. Some ERPs give false for an empty field.
func isTextOrEmpty(value gjson.Result) bool {
	return value.Type != gjson.JSON && value.Type != gjson.True
}

// checkTexts refuses a field that would otherwise pass for an empty one. A shipment whose location is an object,
// for example, would be fulfilled from wherever its lines happen to be assigned.
func checkTexts(object gjson.Result, keys ...string) error {
	for _, key := range keys {
		if !isTextOrEmpty(object.Get(key)) {
			return fmt.Errorf("%s: it must be text or a number; from a list or an object, pick one value, as with .name or .[1]", key)
		}
	}
	return nil
}

// readParcels leaves out a parcel that has no number yet, and a number that is repeated.
func (t *Tracking) readParcels(numbers, urls []gjson.Result) error {
	for i, value := range numbers {
		number := textOf(value)
		if !isTextOrEmpty(value) {
			return errors.New("tracking: it must be a number, or a list of numbers")
		}
		if i < len(urls) && !isTextOrEmpty(urls[i]) {
			return errors.New("urls: it must be text, or a list of texts")
		}
		if number == "" || slices.Contains(t.Numbers, number) {
			continue
		}
		t.Numbers = append(t.Numbers, number)
		if i < len(urls) && textOf(urls[i]) != "" {
			t.URLs = append(t.URLs, textOf(urls[i]))
		}
	}
	if len(t.URLs) != len(t.Numbers) {
		t.URLs = nil // A partial list would pair a URL with the wrong number. The shop makes its own for the carriers that it knows.
	}
	return nil
}

func parseLines(list gjson.Result) (lines []Line, err error) {
	for i, value := range list.Array() {
		if err := checkTexts(value, "line_item_id"); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		line := Line{SKU: textOf(value.Get("sku")), LineItemID: textOf(value.Get("line_item_id"))}
		quantity, err := strconv.ParseFloat(textOf(value.Get("quantity")), 64)
		switch {
		case line.SKU == "" && line.LineItemID == "":
			return nil, fmt.Errorf("line %d has neither sku nor line_item_id", i+1)
		case err != nil || quantity < 0 || quantity > math.MaxInt32 || quantity != math.Trunc(quantity):
			return nil, fmt.Errorf("the quantity of %s must be a whole number of 0 or more, and is '%s'", line, value.Get("quantity").Raw)
		case quantity > 0:
			line.Quantity = int64(quantity)
			lines = append(lines, line)
		}
	}
	switch {
	case len(lines) == 0:
		return nil, errors.New("it has no lines, and a fulfilment with none would ship the whole order; skip such a shipment with when")
	case len(lines) > maxLines:
		return nil, fmt.Errorf("it has over %d lines", maxLines)
	}
	return lines, nil
}

// Normalized returns the numbers in the form in which they compare: sorted, in capitals and with no spaces.
// It is never nil, as a check compares its JSON with a list.
func (t Tracking) Normalized() []string {
	numbers := []string{}
	for _, number := range t.Numbers {
		numbers = append(numbers, strings.ToUpper(strings.ReplaceAll(number, " ", "")))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (t Tracking) sharesNumberWith(other Tracking) bool {
	theirs := other.Normalized()
	return slices.ContainsFunc(t.Normalized(), func(number string) bool { return slices.Contains(theirs, number) })
}

// UpdateOf returns the tracking that a fulfilment should have in place of what it shows, and whether that is any news.
// Numbers that it shows already are no news, so nothing is taken from a fulfilment that has more.
func (t Tracking) UpdateOf(shown Tracking) (update Tracking, isNews bool) {
	shownNumbers := shown.Normalized()
	hasNewNumber := slices.ContainsFunc(t.Normalized(), func(number string) bool { return !slices.Contains(shownNumbers, number) })
	hasNewCompany := t.Company != "" && !strings.EqualFold(t.Company, shown.Company) && slices.Equal(t.Normalized(), shownNumbers)
	t.Company = cmp.Or(t.Company, shown.Company)
	return t, hasNewNumber || hasNewCompany && len(t.Numbers) > 0
}

// mayBe reports whether two trackings could be of one shipment: they share a number, or one has none.
func (t Tracking) mayBe(other Tracking) bool {
	return len(t.Numbers) == 0 || len(other.Numbers) == 0 || t.sharesNumberWith(other)
}
