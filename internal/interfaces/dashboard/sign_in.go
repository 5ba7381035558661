package dashboard

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// anonymous is the name of someone who signs in with the operator's token and types none.
	anonymous = "operator"
	// keptPrefix marks the fields of an unsent form among those of the sign-in form.
	keptPrefix = "kept."
)

// ownPath is a path that no browser could take for another site's address.
var ownPath = regexp.MustCompile(`^/([a-z?][!-\[\]-~]*)?$`)

type signInForm struct {
	Next, Person    string
	Refused, Slowed bool
	// Interrupted means that the person sent a form after their session had ended.
	Interrupted bool
	Unsent      *unsentForm
}

// unsentForm is a form that came after its session had ended. It travels through
// the sign-in page, so that nothing that was typed is lost and nothing is stored.
type unsentForm struct {
	Address string
	Fields  url.Values
}

// Subject says which form it is, in the words of its address, as in "targets › erp › pause".
func (f *unsentForm) Subject() string {
	path, _, _ := strings.Cut(f.Address, "?")
	return strings.ReplaceAll(strings.Trim(path, "/"), "/", " › ")
}

// signInBefore returns the sign-in form for a request that has no session.
func signInBefore(v *pageRequest) signInForm {
	if v.Method != http.MethodPost {
		return signInForm{Next: v.URL.RequestURI()}
	}
	form := signInForm{Interrupted: true}
	isFilledIn := v.formAddress() != "" || len(v.PostForm) > 0
	if isFilledIn && !isUpload(v.Request) && v.URL.Path != accountPath { // a password is never written into a page
		form.Unsent = &unsentForm{Address: v.URL.RequestURI(), Fields: v.PostForm}
	}
	return form
}

func readSignIn(v *pageRequest) signInForm {
	form := signInForm{Next: "/", Person: english.Shorten(users.MaxName, strings.Join(strings.Fields(v.PostFormValue("name")), " "))}
	if next := v.PostFormValue("next"); ownPath.MatchString(next) {
		form.Next = next
	}
	if address := v.PostFormValue("unsent"); ownPath.MatchString(address) {
		form.Interrupted, form.Unsent = true, &unsentForm{Address: address, Fields: url.Values{}}
		for field, values := range v.PostForm {
			if name, isKept := strings.CutPrefix(field, keptPrefix); isKept {
				form.Unsent.Fields[name] = values
			}
		}
	}
	return form
}

func signInPage(status int, form signInForm) *page {
	return &page{template: "sign-in", status: status, Title: "Sign in", Data: form}
}

func (d *Dashboard) askToSignIn(*pageRequest) (*page, error) {
	return signInPage(http.StatusOK, signInForm{}), nil
}

// signIn takes the operator's token or a user's password, in one field.
func (d *Dashboard) signIn(v *pageRequest) (*page, error) {
	form, credential, secret := readSignIn(v), v.PostFormValue("token"), rand.Text()
	if d.host.IsOperatorToken(credential) {
		err := d.startTokenSession(v, secret, form.Person)
		return afterSignIn(v, form, secret), err
	}
	check, err := d.checkPassword(v, form.Person, credential)
	if err != nil {
		return nil, err
	}
	if check.user == nil {
		form.Refused, form.Slowed = true, check.isSlowed
		if form.Slowed {
			return signInPage(http.StatusTooManyRequests, form), nil
		}
		return signInPage(http.StatusUnauthorized, form), nil
	}
	err = d.host.Users.StartSession(v.Context(), d.digest(secret), check.user)
	return afterSignIn(v, form, secret), err
}

func (d *Dashboard) startTokenSession(v *pageRequest, secret, typedName string) error {
	// The right token waits too. Otherwise a guesser could take any slow answer for a refusal, and not wait for it.
	if err := d.guesses.Wait(v.Context()); err != nil {
		return err
	}
	namesake, err := d.host.Users.Find(v.Context(), typedName)
	if err != nil {
		return err
	}
	// A typed name must not pass for the user who has it, or for an origin such as feed:stock.
	if namesake != nil || strings.Contains(typedName, ":") {
		typedName = anonymous + ", as " + typedName
	}
	return d.host.Users.StartTokenSession(v.Context(), d.digest(secret), cmp.Or(typedName, anonymous))
}

type passwordCheck struct {
	user     *users.User // nil if the password is wrong
	isSlowed bool        // it was wrong, and past the allowance of guesses
}

// checkPassword checks a password at the pace that recent wrong guesses allow, and counts it if it is wrong.
func (d *Dashboard) checkPassword(v *pageRequest, name, password string) (check passwordCheck, err error) {
	err = d.guesses.InTurn(v.Context(), name, func() (err error) {
		check.user, err = d.host.Users.CheckPassword(v.Context(), name, password)
		if err != nil || check.user != nil {
			return err
		}
		check.isSlowed = d.guesses.CountWrong()
		if !check.isSlowed { // the name stays out of the log, as people type passwords into that field
			d.Log.Warn("refused a sign-in", "from", v.RemoteAddr)
		}
		return nil
	})
	return check, err
}

// afterSignIn leads on to where the person was going. It asks before it sends an unsent
// form, since whoever signs in need not be the one who filled that in.
func afterSignIn(v *pageRequest, form signInForm, secret string) *page {
	cookie := sessionCookie(v, secret, int(users.SessionLife.Seconds()))
	if form.Unsent != nil {
		return &page{template: "unsent", Title: "Your form has not been sent yet", cookie: cookie, Data: form.Unsent}
	}
	return &page{redirect: form.Next, cookie: cookie}
}
