package route

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

// Difference is one part of a request that has changed.
type Difference struct {
	// Field is "method", "path" or "header NAME", or a place in the body as jq writes it, such as ".lines[0].net".
	Field string
	// Old and New are JSON. One is empty if that request lacks the field.
	Old, New string
}

// IsInBody reports whether the field is the body, or a part of it.
func (d Difference) IsInBody() bool { return strings.HasPrefix(d.Field, ".") }

// TextDifference returns the difference of a field whose values are text. Empty text stands for no value.
func TextDifference(field, before, after string) []Difference {
	if before == after {
		return nil
	}
	quote := func(text string) string {
		if text == "" {
			return ""
		}
		return string(jq.Canonical(gjson.AppendJSONString(nil, text)))
	}
	return []Difference{{field, quote(before), quote(after)}}
}

// Differences lists how two requests differ. The order of a body's members and its spacing do not count.
func Differences(before, after provider.Request) []Difference {
	all := slices.Concat(TextDifference("method", before.Method, after.Method), TextDifference("path", before.Path, after.Path))
	for _, name := range keysOfBoth[http.Header](before.Header, after.Header) {
		all = append(all, TextDifference("header "+name, strings.Join(before.Header[name], ", "), strings.Join(after.Header[name], ", "))...)
	}
	if !json.Valid(before.Body) || !json.Valid(after.Body) {
		return append(all, TextDifference(".", string(before.Body), string(after.Body))...)
	}
	return appendDifferences(all, "", gjson.ParseBytes(jq.Canonical(before.Body)), gjson.ParseBytes(jq.Canonical(after.Body)))
}

var isPlainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// appendDifferences compares two canonical values. It compares arrays by position.
func appendDifferences(all []Difference, field string, before, after gjson.Result) []Difference {
	switch {
	case before.Raw == after.Raw:
	case before.IsObject() && after.IsObject():
		oldMembers, newMembers := before.Map(), after.Map()
		for _, name := range keysOfBoth(oldMembers, newMembers) {
			member := fmt.Sprintf("%s.%q", field, name)
			if isPlainName.MatchString(name) {
				member = field + "." + name
			}
			all = appendDifferences(all, member, oldMembers[name], newMembers[name])
		}
	case before.IsArray() && after.IsArray():
		oldItems, newItems := before.Array(), after.Array()
		length := max(len(oldItems), len(newItems))
		oldItems, newItems = append(oldItems, make([]gjson.Result, length-len(oldItems))...), append(newItems, make([]gjson.Result, length-len(newItems))...)
		for i := range length {
			all = appendDifferences(all, fmt.Sprintf("%s[%d]", field, i), oldItems[i], newItems[i])
		}
	default:
		all = append(all, Difference{"." + strings.TrimPrefix(field, "."), before.Raw, after.Raw})
	}
	return all
}

func keysOfBoth[M ~map[string]V, V any](a, b M) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// ChangedMembers returns the members of a new body that differ from an old one's, with null for each that
// it no longer has. If either is not an object, it returns the new body.
func ChangedMembers(before, after []byte) []byte {
	var oldMembers, newMembers map[string]json.RawMessage
	if json.Unmarshal(before, &oldMembers) != nil || json.Unmarshal(after, &newMembers) != nil {
		return after
	}
	changed := map[string]json.RawMessage{}
	for _, name := range keysOfBoth(oldMembers, newMembers) {
		if !bytes.Equal(jq.Canonical(oldMembers[name]), jq.Canonical(newMembers[name])) {
			changed[name] = newMembers[name]
		}
	}
	text, _ := json.Marshal(changed) // Each value has just been parsed.
	return text
}

// CouldUndo reports whether an update could overwrite what another request has done. It could if they have one
// address, unless it leaves the rest of its record alone and their bodies have no member in common.
func CouldUndo(update, other provider.Request) bool {
	if update.Path != other.Path {
		return false
	}
	updated, others := gjson.ParseBytes(update.Body), gjson.ParseBytes(other.Body)
	if update.Method == http.MethodPut || !updated.IsObject() || !others.IsObject() {
		return true
	}
	return len(keysOfBoth(updated.Map(), others.Map())) < len(updated.Map())+len(others.Map())
}
