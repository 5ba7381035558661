package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/sim/internal/graphql"
)

// searchFields is what a type can be searched by, besides id, created_at and updated_at.
type searchFields[T any] struct {
	text         textFields[T]
	times        map[string]func(T) time.Time
	updatedByDay bool // whether updated_at compares only the UTC day
	current      bool // whether searches are spared the lag
}

// textFields gives a record's values for each field.
type textFields[T any] map[string]func(T) []string

var collectionSearch = searchFields[*collection]{text: textFields[*collection]{
	"handle": func(c *collection) []string { return []string{c.Handle} },
	"title":  func(c *collection) []string { return []string{c.Title} },
}}

var customerSearch = searchFields[*customer]{updatedByDay: true, text: textFields[*customer]{
	"email": func(c *customer) []string { return []string{text(c.Email)} },
	"tag":   func(c *customer) []string { return c.Tags },
}}

var fulfillmentOrderSearch = searchFields[*fulfillmentOrder]{text: textFields[*fulfillmentOrder]{
	"assigned_location_id": func(w *fulfillmentOrder) []string { return []string{w.location.LegacyResourceID()} },
	"status":               func(w *fulfillmentOrder) []string { return []string{w.Status()} },
}}

var orderSearch = searchFields[*order]{text: textFields[*order]{
	"email":             func(o *order) []string { return []string{text(o.Email)} },
	"name":              func(o *order) []string { return []string{o.Name()} },
	"sku":               (*order).skus,
	"source_identifier": func(o *order) []string { return []string{text(o.SourceIdentifier)} },
	"tag":               func(o *order) []string { return o.Tags },
}, times: map[string]func(*order) time.Time{
	"processed_at": func(o *order) time.Time { return o.ProcessedAt },
}}

var productSearch = searchFields[*product]{text: textFields[*product]{
	"handle": func(p *product) []string { return []string{p.Handle} },
	"sku":    (*product).skus,
	"tag":    func(p *product) []string { return p.Tags },
	"title":  func(p *product) []string { return []string{p.Title} },
}}

var variantSearch = searchFields[*productVariant]{text: textFields[*productVariant]{
	"barcode":    func(v *productVariant) []string { return []string{text(v.Barcode)} },
	"product_id": func(v *productVariant) []string { return []string{v.Product.LegacyResourceID()} },
	"sku":        func(v *productVariant) []string { return []string{text(v.SKU())} },
}}

// searchReport is an entry of extensions.search, the only sign that a filter was ignored.
type searchReport struct {
	Path   []string `json:"path"`
	Query  string   `json:"query"`
	Parsed struct {
		Field    string `json:"field"`
		MatchAll string `json:"match_all"`
	} `json:"parsed"`
	Warnings []searchWarning `json:"warnings"`
}

type searchWarning struct {
	Field   string `json:"field"`
	Message string `json:"message"`
	Code    string `json:"code"`
}

// search returns the test that a query sets for rows, and the time as of which it sees them. It
// notes on the view any term that it had to ignore.
func (c catalog[T]) search(f *graphql.Field, query string) (matches func(T) bool, asOf time.Time) {
	groups, asOf := parseSearch(query), time.Now()
	if len(groups) > 0 && !c.view.merchant && !c.fields.current {
		asOf = asOf.Add(-c.view.shop.searchLag)
	}
	report := searchReport{Path: f.Path, Query: query}
	tests := make([][]func(T) bool, len(groups))
	for i, group := range groups {
		for _, term := range group {
			test, warning := c.compile(term, asOf)
			if warning != nil {
				report.Parsed.Field, report.Parsed.MatchAll = term.field, term.value
				report.Warnings = append(report.Warnings, *warning)
			}
			tests[i] = append(tests[i], func(row T) bool { return warning != nil || test(row) != term.negated })
		}
	}
	if len(report.Warnings) > 0 {
		c.view.searches = append(c.view.searches, report)
	}

	return func(row T) bool {
		for _, group := range tests {
			if !slices.ContainsFunc(group, func(test func(T) bool) bool { return test(row) }) {
				return false
			}
		}
		return c.visible(row) && !row.base().updatedAsOf(asOf).IsZero()
	}, asOf
}

// compile returns the test for a term, before any negation, or the reason that there is none.
func (c catalog[T]) compile(term searchTerm, asOf time.Time) (func(T) bool, *searchWarning) {
	var (
		value span
		valid bool
		read  func(T) int64
	)
	switch timeOf := c.fields.times[term.field]; {
	case timeOf != nil:
		value, valid = parseTime(term.value, false)
		read = func(row T) int64 { return timeOf(row).UnixMicro() }
	case term.field == "id":
		value, valid = parseID(term.value)
		read = func(row T) int64 { return row.base().rank() }
	case term.field == "created_at":
		value, valid = parseTime(term.value, false)
		read = func(row T) int64 { return row.base().CreatedAt.UnixMicro() }
	case term.field == "updated_at":
		value, valid = parseTime(term.value, c.fields.updatedByDay)
		read = func(row T) int64 { return row.base().updatedAsOf(asOf).UnixMicro() }
	default:
		return c.fields.text.compile(term)
	}
	if !valid {
		return nil, &searchWarning{term.field, "Invalid value for this search field.", "invalid_value"}
	}
	return func(row T) bool { return value.admits(read(row), term.comparator) }, nil
}

func (fields textFields[T]) compile(term searchTerm) (func(T) bool, *searchWarning) {
	if term.field != "" && fields[term.field] == nil {
		return nil, &searchWarning{term.field, "Invalid search field for this query.", "invalid_field"}
	}
	want := term.comparator + term.value // Text has no order, so a comparator is part of the value.
	if values := fields[term.field]; values != nil {
		return func(row T) bool { return containsFold(values(row), want) }, nil
	}
	return func(row T) bool {
		for _, values := range fields {
			if containsFold(values(row), want) {
				return true
			}
		}
		return false
	}, nil
}

func containsFold(values []string, want string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, want) })
}
