package outbox

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/waybill/waybill/internal/lib/english"
)

const maxCause = 300

var (
	// particular is what may differ between two reasons with one cause: text in quotes, or a word with a
	// digit or an @ in it. A status, and a letter that JSON has escaped, are matched only to be kept.
	particular = regexp.MustCompile(`HTTP \d{3}|\\u[0-9a-fA-F]{4}|\\"[^"]*\\"|\B'[^']*'\B|[\w#./+-]*[\d@](?:[\w#./@+-]*\w)?`)
	// unanswered is the many ways in which one flaky connection fails.
	unanswered = regexp.MustCompile(`(?:HTTP 50[234]|no reply)[^;]*`)

	// fieldName matches names such as email, address1 and lines[0].taxCode.
	fieldName = regexp.MustCompile(`^[A-Za-z_]+\d?(?:\.[A-Za-z_]+\d?|\[\d+\])*$`)
	listIndex = regexp.MustCompile(`\[\d+\]`)
	// These match the words around quoted text that tell whether it is a field's name or a value.
	beforeField = regexp.MustCompile(`(?i)\b(?:field|property|attribute|parameter|argument|column|member|missing|required|value for)\W{0,3}$`)
	afterField  = regexp.MustCompile(`(?i)^ (?:field|property|is (?:a )?(?:required|missing)|must|cannot be (?:blank|empty|null))\b`)
	beforeValue = regexp.MustCompile(`(?i)\b(?:sku|value|code|item|product|customer|user|handle|name|id|tag|got)\W{0,3}$`)
)

// Cause is a dead letter's reason less its particulars, so that "unknown SKU A-1" and "unknown SKU B-2" have
// the same one, while "'email' is required" and "'zip' is required" do not. It is empty for any other write.
func (w *Write) Cause() string {
	if !w.State.Dead() {
		return ""
	}
	reason := unanswered.ReplaceAllString(w.Reason, "no answer, or a gateway's error")
	var cause strings.Builder
	copied := 0
	for _, at := range particular.FindAllStringIndex(reason, -1) {
		before, match, after := reason[copied:at[0]], reason[at[0]:at[1]], reason[at[1]:]
		cause.WriteString(before)
		switch {
		case strings.HasPrefix(match, "HTTP "), strings.HasPrefix(match, `\u`):
			cause.WriteString(match)
		case isQuotedField(before, match, after):
			cause.WriteString(listIndex.ReplaceAllString(match, "[…]"))
		default:
			cause.WriteString("…")
		}
		copied = at[1]
	}
	return cmp.Or(english.Clip(cause.String()+reason[copied:], maxCause), "no reason was given")
}

// isQuotedField reports whether a match is the name of a field in quotes. Where the words around
// it do not tell, a capital letter marks a value, since that could be the name of a customer.
func isQuotedField(before, match, after string) bool {
	name := strings.Trim(match, `\"'`)
	switch {
	case name == match || !fieldName.MatchString(name):
		return false
	case beforeField.MatchString(before):
		return true
	case beforeValue.MatchString(before):
		return false
	}
	return afterField.MatchString(after) || name[0] >= 'a'
}
