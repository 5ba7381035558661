package dashboard

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/waybill/waybill/internal/providers/shopify"
)

// punctuation is what comes with a number that is copied out of a sentence.
const punctuation = ` .,;:!?¿()[]<>*"'“”„‘’«»` + "`"

var (
	adminAddress = regexp.MustCompile(`(?i)(?:admin\.shopify\.com/store/[^/\s]+|/admin)/(orders|products|customers)/(\d+)`)
	adminKinds   = map[string]shopify.Kind{"orders": shopify.Order, "products": shopify.Product, "customers": "Customer"}

	emailInText = regexp.MustCompile(`[^\s<>:;,()"“”]+@[^\s<>:;,()"“”?]+`)
	// orderInText finds what follows the word "order" or a #, as in "order no. 1042" and "where is # 1042?".
	orderInText = regexp.MustCompile(`(?i)(?:\border(?: ?(?:number|no|nr|id)\b)?[ .:#]*|# ?)((?:\pL{1,5} )?[^\s#]*\d\S*)`)
	// nameParts matches the runs of letters and of digits in a name such as EU-2001.
	nameParts = regexp.MustCompile(`\pL+|\d+`)
)

// spellingsOf returns what a person may mean by the text that they typed or pasted, the most literal first.
func spellingsOf(query string) []string {
	spellings := []string{query}
	text := strings.Join(strings.Fields(strings.Map(withoutInvisibles, query)), " ")
	if address := adminAddress.FindStringSubmatch(text); address != nil {
		return append(spellings, adminKinds[strings.ToLower(address[1])].Resource(address[2]))
	}
	if email := emailInText.FindString(text); email != "" {
		return slices.Compact(append(spellings, strings.Trim(email, punctuation)))
	}
	name, prefix := strings.Trim(text, punctuation), ""
	if order := orderInText.FindStringSubmatch(text); order != nil {
		name, prefix = strings.Trim(order[1], punctuation), "#"
	}
	spellings = append(spellings, prefix+name)
	if parts := nameParts.FindAllString(name, -1); len(parts) == 2 && strings.ContainsAny(name, "0123456789") {
		for _, separator := range []string{"", "-", " ", "#", "_"} {
			spellings = append(spellings, prefix+strings.Join(parts, separator))
		}
	}
	return slices.Compact(spellings)
}

// withoutInvisibles drops the marks that chat and mail programs put around a number, and narrows a full-width #.
func withoutInvisibles(r rune) rune {
	switch {
	case unicode.Is(unicode.Cf, r):
		return -1
	case r == '＃':
		return '#'
	}
	return r
}
