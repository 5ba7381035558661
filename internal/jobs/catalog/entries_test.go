package catalog

import (
	"errors"
	"strings"
	"testing"
)

func TestAnEntryIsFoundByItsIDHandleOrName(t *testing.T) {
	all := newEntryList()
	for _, e := range []entry{{"id1", "green", "Forest"}, {"id2", "green-1", "Green"}, {"id3", "sand", "Beige"}, {"id4", "stone", "Beige"}, {"id5", "off-white", "Crème"}} {
		all.add(e)
	}
	unread := &entryList{unavailable: errors.New("no scope")}
	own := option{Metafield: "shopify.color-pattern", Values: []valueDetail{{Name: "Beige", Entry: "id4"}, {Name: "Green", Entry: "id2"}}}
	for name, c := range map[string]struct {
		entries    *entryList
		own        option
		text, want string
	}{
		"an id":                            {all, option{}, "id3", "id3"},
		"a handle before another's name":   {all, own, "green", "id1"},
		"a name before a respelled handle": {all, option{}, "GREEN", "id2"},
		"a name with its accent apart":     {all, option{}, "cre\u0300me", "id5"},
		"a handle as a person types it":    {all, option{}, "Off White", "id5"},
		"a name that two have":             {all, option{}, "Beige", "2 entries named"},
		"the option's own of those two":    {all, own, "beige", "id4"},
		"none":                             {all, own, "Pink", `no entry "Pink"`},
		"its own, with no list":            {unread, own, "green", "id2"},
		"another, with no list":            {unread, own, "sand", "no scope"},
	} {
		value, err := c.entries.find(c.text, c.own)
		got := value.Entry
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
