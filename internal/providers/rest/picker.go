package rest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/lib/jq"
)

// maxItems is how many records jq may pick out of one body.
const maxItems = 100_000

// leadingPath matches the members that an expression starts with, such as .data.orders.
var leadingPath = regexp.MustCompile(`^((?:\.[A-Za-z_]\w*)+|\.)`)

// picker picks the records out of a body with jq.
type picker struct {
	expr *jq.Expr
	// path is the gjson path of the value that the expression starts from, or "". afterPath is the remainder of the expression.
	path, afterPath string
}

func compilePicker(items string, definitions *jq.Definitions) (p *picker, err error) {
	p, items = &picker{}, strings.TrimSpace(items)
	p.expr, err = definitions.Compile(items)
	if err != nil {
		return nil, fmt.Errorf("items: %w", err)
	}
	if start := leadingPath.FindString(items); start != "" {
		p.path, p.afterPath = cmp.Or(start[1:], "@this"), items[len(start):]
	}
	return p, nil
}

// startValue returns the value that the expression starts from. It does not exist if the expression starts with no path.
func (p *picker) startValue(body gjson.Result) gjson.Result {
	if p.path == "" {
		return gjson.Result{}
	}
	return body.Get(p.path)
}

// namesOneRecord reports whether the expression only names an object. It is false for a nil picker.
func (p *picker) namesOneRecord(body gjson.Result) bool {
	return p != nil && p.afterPath == "" && p.startValue(body).IsObject()
}

// pick returns the values that the expression gives for a valid body. If that is one list of objects, it returns those.
func (p *picker) pick(body gjson.Result) (items []gjson.Result, err error) {
	// Decoding a large page takes many times its size in memory, so a list that is only named is read in place.
	if list := p.startValue(body); list.IsArray() && (p.afterPath == "" || p.afterPath == "[]") {
		return list.Array(), nil
	}
	values, err := p.expr.All(maxItems, []byte(body.Raw))
	if err != nil {
		return nil, fmt.Errorf("items: %w", err)
	}
	for _, value := range values {
		items = append(items, gjson.ParseBytes(value))
	}
	isNoObject := func(item gjson.Result) bool { return !item.IsObject() }
	switch {
	case len(items) != 1:
	case items[0].Type == gjson.Null:
		return nil, errors.New("items: it gives null")
	case items[0].IsArray() && !slices.ContainsFunc(items[0].Array(), isNoObject):
		return items[0].Array(), nil
	}
	return items, nil
}
