package dashboard

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// link builds an address from a path and pairs of name and value, leaving out the empty.
func link(path string, pairs ...any) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if value := fmt.Sprint(pair[1]); value != "" {
			query.Set(fmt.Sprint(pair[0]), value)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// with returns the request's own address, with one parameter changed or, if the value is empty, removed.
func (v *pageRequest) with(name string, value any) string {
	pairs := []any{name, value}
	for other, values := range v.URL.Query() {
		if other != name && other != cursor && other != trail && other != repeatParameter {
			pairs = append(pairs, other, values[0])
		}
	}
	return link(v.URL.EscapedPath(), pairs...)
}

const (
	// cursor is the parameter that says where a page of a list starts.
	cursor = "from"
	// trail is the parameter that lists the cursors of the pages before it, since a cursor leads only forwards.
	trail    = "via"
	maxTrail = 100
)

// list is one page of rows.
type list[Row any] struct {
	Rows                  []Row
	First, Previous, Next string // addresses; empty where there is no such page
}

// paginate builds one page of a list from rows that were fetched with a limit of size+1. next returns the cursor that
// follows a row.
func paginate[Row any](v *pageRequest, rows []Row, size int, next func(*Row) int64) list[Row] {
	l := list[Row]{Rows: rows}
	var earlier []string
	if v.number(cursor) > 0 {
		l.First, earlier = v.with(cursor, ""), strings.FieldsFunc(v.FormValue(trail), func(r rune) bool { return r < '0' || r > '9' })
	}
	if last := len(earlier) - 1; last >= 0 {
		l.Previous = v.pageAt(earlier[last], earlier[:last])
	}
	if len(rows) > size {
		l.Rows, l.Next = rows[:size], v.pageAt(fmt.Sprint(next(&rows[size-1])), append(earlier, fmt.Sprint(v.number(cursor))))
	}
	return l
}

// pageAt returns the address of the page that starts at a cursor, and was reached through the pages at some others.
func (v *pageRequest) pageAt(start string, earlier []string) string {
	if len(earlier) == 0 {
		return v.with(cursor, start)
	}
	return v.with(cursor, start) + "&" + trail + "=" + strings.Join(earlier[max(len(earlier)-maxTrail, 0):], ".")
}

// tab is one choice of a filter.
type tab struct {
	Label, Link string
	Current     bool
}

// tabs returns a tab for each value of a parameter, after a first tab that leaves the parameter out.
func tabs[Value ~string](v *pageRequest, name, none string, values ...Value) []tab {
	all := []tab{{Label: none, Link: v.with(name, ""), Current: v.FormValue(name) == ""}}
	for _, value := range values {
		all = append(all, tab{Label: capitalize(words(value)), Link: v.with(name, value), Current: v.FormValue(name) == string(value)})
	}
	return all
}
