package jq

import (
	"bytes"
	"fmt"
)

// MaxNesting is how many levels of arrays and objects a value may have. Shopify's
// webhooks have fewer than 10. Parsers recurse once for each level, and Go ends
// the whole process when a stack overflows.
const MaxNesting = 64

// ErrTooDeep is the error for JSON that has more levels than MaxNesting.
var ErrTooDeep = fmt.Errorf("nests deeper than the limit of %d levels", MaxNesting)

// TooDeep reports whether text, read as JSON, has more levels than MaxNesting. It does
// not recurse and the text need not be valid, so call it before any parser.
func TooDeep[Text string | []byte](text Text) bool {
	// Counting brackets is many times faster than following strings, and a small text has few.
	if bytes.Count([]byte(text), []byte("{"))+bytes.Count([]byte(text), []byte("[")) <= MaxNesting {
		return false
	}
	depth := 0
	for i := 0; i < len(text) && depth <= MaxNesting; i++ {
		switch c := text[i]; {
		case depth == 0 && c > ' ' && c != '{' && c != '[':
			return false // no parser reads on from here, and XML may have any brackets
		case c == '"':
			i = endOfString(text, i)
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxNesting
}

// endOfString returns the position of the quote that closes a string. If there is none, the result is past the text's end.
func endOfString[Text string | []byte](text Text, openingQuote int) int {
	i := openingQuote + 1
	for i < len(text) && text[i] != '"' {
		if text[i] == '\\' {
			i++
		}
		i++
	}
	return i
}
