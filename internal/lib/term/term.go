// Package term picks out the identifiers that a person might search a payload
// for: order numbers, SKUs, ids and email addresses. It leaves out names, postal addresses
// and amounts, and gives an email address only as a digest, so the index is small and names nobody.
package term

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	// Max is the most terms that one payload gives: enough for a product's 2,048 variants.
	Max       = 5000
	maxLength = 100
	maxDepth  = 10
	// digestSize is how many bytes of an email address's digest are kept.
	digestSize = 16
)

// inlineArgument matches an argument that is written into a GraphQL document, as in sku: "MUG-1".
var inlineArgument = regexp.MustCompile(`(\w+)\s*:\s*"([^"\\]+)"`)

var (
	emailAddress = regexp.MustCompile(`^[^\s@]+@[^\s@/]+\.\pL{2,}$`)
	// spacedOrderName matches the name of an order whose shop's prefix ends in a space, such as EU 2001.
	spacedOrderName = regexp.MustCompile(`^#?\p{Lu}{1,5} #?\d{3,}$`)
)

func isEmailAddress(text string) bool {
	return strings.Contains(text, "@") && emailAddress.MatchString(text)
}

// Of returns the form in which an identifier is stored and looked up, so that
// #1042 is 1042 and gid://shopify/Order/7 is 7. An email address becomes its digest.
// It is empty for text that cannot be an identifier.
func Of(text string) string {
	text = strings.TrimPrefix(strings.TrimSpace(text), "#")
	if isEmailAddress(text) {
		digest := sha256.Sum256([]byte(strings.ToLower(text)))
		return "@" + hex.EncodeToString(digest[:digestSize])
	}
	if strings.HasPrefix(text, "gid://") || strings.HasPrefix(text, "/") {
		text = text[strings.LastIndex(text, "/")+1:]
	}
	if len(text) > maxLength {
		return ""
	}
	return strings.ToLower(text)
}

// In returns the sorted, distinct search terms of the given identifiers and of the identifiers in body, if
// body is JSON.
func In(body []byte, identifiers ...string) []string {
	found := termSet{}
	for _, identifier := range identifiers {
		found.add(identifier)
	}
	found.walk("", gjson.ParseBytes(body), 0)
	return slices.Sorted(maps.Keys(found))
}

// IsOrderName reports whether a member called name holds something like #1042 or
// SO-7, rather than the name of a person or a product.
func IsOrderName(text string) bool {
	return strings.ContainsAny(text, "0123456789") && !strings.ContainsAny(text, " @")
}

type termSet map[string]struct{}

func (s termSet) add(text string) {
	if term := Of(text); term != "" && len(s) < Max {
		s[term] = struct{}{}
	}
}

func (s termSet) walk(name string, value gjson.Result, depth int) {
	switch {
	case value.Type == gjson.String && name == "query" && depth == 1:
		for _, argument := range inlineArgument.FindAllStringSubmatch(value.Str, -1) {
			s.addMember(argument[1], argument[2], false)
		}
	case value.Type == gjson.String:
		s.addMember(name, value.Str, depth == 1)
	case value.Type == gjson.Number:
		s.addMember(name, value.Raw, depth == 1) // as written, since a float would round it
	case value.Type == gjson.JSON && depth < maxDepth:
		isArray := value.IsArray()
		for key, inner := range value.ForEach {
			if !isArray {
				name = key.Str
			}
			s.walk(name, inner, depth+1)
		}
	}
}

// addMember adds a member's value if its name marks it as an identifier. A plain id counts only at the top
// level, since deeper ones belong to line items, taxes and the like.
func (s termSet) addMember(name, value string, top bool) {
	var isIdentifier bool
	switch string(appendPlainName(make([]byte, 0, 64), name)) {
	case "name":
		isIdentifier = IsOrderName(value) || top && spacedOrderName.MatchString(value)
	case "email", "contactemail":
		isIdentifier = isEmailAddress(strings.TrimSpace(value))
	case "id":
		isIdentifier = top || strings.HasPrefix(value, "gid://")
	case "barcode", "confirmationnumber", "externalid", "handle", "inventoryitemid", "invoicenumber", "ordername", "orderid",
		"ordernumber", "ponumber", "ref", "reference", "sku", "sourceidentifier", "trackingnumber":
		isIdentifier = true
	}
	if isIdentifier {
		s.add(value)
	}
}

// appendPlainName appends a member's name without separators, and in lower case. It runs for every
// member of every body, so it lets the caller supply a buffer.
func appendPlainName(plain []byte, name string) []byte {
	for _, c := range name {
		if c != '_' && c != '-' {
			plain = utf8.AppendRune(plain, unicode.ToLower(c))
		}
	}
	return plain
}
