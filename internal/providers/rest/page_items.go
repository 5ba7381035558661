package rest

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// This file finds the records in one page of a list.

// itemsAndList returns a page's records, and the list that they come from.
func (p *Pager) itemsAndList(reply gjson.Result) (items, list []gjson.Result, err error) {
	if p.picker == nil {
		items, err = p.items(reply)
		return items, items, err
	}
	items, err = p.picker.pick(reply)
	if err != nil {
		return nil, nil, err
	}
	switch start := p.picker.startValue(reply); {
	case start.IsArray():
		list = start.Array()
	case p.paging == byCount && start.IsObject():
		list, err = countedList(start)
	case p.paging == byCount:
		list, err = countedList(reply)
	default:
		list, _ = p.items(reply) // If the reply has no plain list either, the picked records stand for it.
	}
	if len(list) == 0 {
		list = items
	}
	return items, list, err
}

// countedList finds, at any depth of a value, the list whose items $offset or $page counts. It fails if
// that may be any of several, since the wrong one would skip records or end the listing early.
func countedList(value gjson.Result) ([]gjson.Result, error) {
	var all, usual []gjson.Result
	var collect func(name string, value gjson.Result)
	collect = func(name string, value gjson.Result) {
		switch {
		case value.IsObject():
			for name, member := range value.ForEach {
				collect(name.Str, member)
			}
		case value.IsArray():
			all = append(all, value)
			if slices.Contains(itemNames, name) {
				usual = append(usual, value)
			}
		}
	}
	collect("", value)
	switch {
	case len(all) == 1:
		return all[0].Array(), nil
	case len(usual) == 1:
		return usual[0].Array(), nil
	case slices.ContainsFunc(all, func(list gjson.Result) bool { return list.Get("0").Exists() }):
		return nil, fmt.Errorf("items: the reply has %d lists; start with the path of the one that $offset or $page counts, as in .result.orders[]", len(all))
	}
	return nil, nil
}

// items returns the list in a reply: the field that p.Items names, or else the only list that can be
// meant.
func (p *Pager) items(reply gjson.Result) ([]gjson.Result, error) {
	if p.Items != "" {
		if named := reply.Get(p.Items); named.IsArray() {
			return named.Array(), nil
		}
		return nil, fmt.Errorf("the reply has no list at %q", p.Items)
	}
	if reply.IsArray() {
		return reply.Array(), nil
	}
	if results := reply.Get("d.results"); results.IsArray() { // OData 2
		return results.Array(), nil
	}
	var lists []string
	for name, member := range reply.ForEach {
		if member.IsArray() {
			lists = append(lists, name.Str)
		}
	}
	usual := slices.DeleteFunc(slices.Clone(lists), func(name string) bool { return !slices.Contains(itemNames, name) })
	if len(usual) == 1 {
		lists = usual
	}
	if len(lists) != 1 {
		return nil, fmt.Errorf("the reply has %d lists %q; name the field that holds the items", len(lists), lists)
	}
	return reply.Get(gjson.Escape(lists[0])).Array(), nil
}
