package sim

import (
	"encoding/json"
	"strings"
)

// nullable is an input for which null and absent mean different things.
type nullable[T any] struct {
	present bool
	value   *T
}

func (n *nullable[T]) UnmarshalJSON(text []byte) error {
	n.present = true
	return json.Unmarshal(text, &n.value)
}

// assignTo sets or clears the target, unless the input was left out.
func (n nullable[T]) assignTo(target **T) {
	if n.present {
		*target = n.value
	}
}

// assign sets the target if the input was given.
func assign[T any](target, input *T) {
	if input != nil {
		*target = *input
	}
}

// text returns an optional string, or "" for null.
func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
