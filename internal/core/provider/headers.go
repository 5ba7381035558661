package provider

import (
	"encoding/json"
	"net/http"
	"strings"
)

// HeadersAsJSON returns the value of $headers in an expression: each header under its lower-case name, with its values joined by commas.
func HeadersAsJSON(header http.Header) json.RawMessage {
	byName := make(map[string]string, len(header))
	for name, values := range header {
		byName[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	encoded, _ := json.Marshal(byName) // Text always marshals.
	return encoded
}
