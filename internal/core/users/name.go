package users

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/waybill/waybill/internal/core/usererr"
)

// MaxName is the most characters that a name may have.
const MaxName = 60

// validName leaves out the brackets, commas and colons with which Waybill says how an action was made.
// Its Unicode classes make it large, so it is compiled at its first use.
var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN .'@+_-]*$`) })

// tidyName undoes what keyboards do to a name. A phone, for one, types a curly apostrophe.
func tidyName(typed string) string {
	return norm.NFC.String(strings.ReplaceAll(strings.Join(strings.Fields(typed), " "), "’", "'"))
}

// parseName returns the name that a new user gets.
func parseName(typed string) (string, error) {
	name := tidyName(typed)
	switch {
	case utf8.RuneCountInString(name) > MaxName:
		return "", usererr.New(usererr.ErrInvalid, "the name is over the limit of %d characters", MaxName)
	case !validName().MatchString(name):
		return "", usererr.New(usererr.ErrInvalid,
			"%q cannot be a name; start with a letter or a digit, and use only those, spaces and . ' @ + _ -", name)
	case strings.EqualFold(name, string(Operator)):
		return "", usererr.New(usererr.ErrInvalid, "%q is what the config's token is called; use the person's own name", name)
	}
	return name, nil
}

// keyOf returns what all the ways to type one name have in common. It is empty for text that no user can have as a name.
func keyOf(typed string) string {
	name, err := parseName(typed)
	if err != nil {
		return ""
	}
	return cases.Fold().String(name)
}
