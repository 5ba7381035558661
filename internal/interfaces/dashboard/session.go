package dashboard

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	cookieName  = "waybill_session"
	sessionLife = 12 * time.Hour
	maxPerson   = 60
	anonymous   = "operator"

	// Past this many wrong tokens, and one more a minute, every sign-in waits.
	wrongTokens = 10
	signInDelay = 2 * time.Second
)

// ownPath is a path that no browser could take for another site's address.
var ownPath = regexp.MustCompile(`^/([a-z?][!-\[\]-~]*)?$`)

type signInForm struct {
	Next, Person    string
	Refused, Slowed bool
}

// requireSignIn shows the sign-in form in place of a page, at the page's own address, until the person has signed in.
func (d *Dashboard) requireSignIn(handle handler) handler {
	return func(v *pageRequest) (_ *page, err error) {
		v.person, err = d.identify(v)
		if err != nil {
			return nil, err
		}
		if v.person != "" {
			v.role = users.Operator
			return handle(v)
		}
		var form signInForm
		if v.Method == http.MethodGet { // a form's address need not be a page
			form.Next = v.URL.RequestURI()
		}
		return signInPage(http.StatusUnauthorized, form), nil
	}
}

func (d *Dashboard) identify(v *pageRequest) (person string, err error) {
	if d.host.IsOperator(v.Header) {
		return anonymous, nil
	}
	err = d.DB.Read(v.Context()).Query(`SELECT person FROM sessions WHERE digest = $1 AND expires_at > $2`,
		d.digest(secretOf(v)), time.Now()).Scan(&person)
	return person, db.Optional(err)
}

func secretOf(v *pageRequest) string {
	if cookie, err := v.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

func (d *Dashboard) digest(secret string) []byte {
	mac := hmac.New(sha256.New, []byte(d.Config().Token))
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

// actor returns the name under which the person's actions are recorded.
func (v *pageRequest) actor() string { return v.person + " (dashboard)" }

func signInPage(status int, form signInForm) *page {
	return &page{template: "sign-in", status: status, Title: "Sign in", Data: form}
}

func (d *Dashboard) askToSignIn(*pageRequest) (*page, error) {
	return signInPage(http.StatusOK, signInForm{}), nil
}

func (d *Dashboard) signIn(v *pageRequest) (*page, error) {
	form := signInForm{Next: v.PostFormValue("next"), Person: english.Shorten(maxPerson, strings.Join(strings.Fields(v.PostFormValue("name")), " "))}
	if !ownPath.MatchString(form.Next) {
		form.Next = "/"
	}
	// The right token waits too, or silence would tell a guesser that theirs is wrong. It is never
	// refused, or anyone could keep the operator out.
	if d.refusals.Tokens() < 1 && !loop.Sleep(v.Context(), signInDelay) {
		return nil, v.Context().Err()
	}
	if !d.host.IsOperator(http.Header{"Authorization": {"Bearer " + v.PostFormValue("token")}}) {
		return d.refuse(v, form), nil
	}
	secret, now := rand.Text(), time.Now()
	err := d.DB.Write(v.Context(), func(tx *db.Tx) error {
		if err := tx.Exec(`DELETE FROM sessions WHERE expires_at <= $1`, now); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO sessions (digest, person, expires_at) VALUES ($1, $2, $3)`,
			d.digest(secret), cmp.Or(form.Person, anonymous), now.Add(sessionLife))
	})
	return &page{redirect: form.Next, cookie: sessionCookie(v, secret, int(sessionLife.Seconds()))}, err
}

func (d *Dashboard) refuse(v *pageRequest, form signInForm) *page {
	form.Refused = true
	form.Slowed = !d.refusals.Allow()
	if form.Slowed {
		return signInPage(http.StatusTooManyRequests, form)
	}
	d.Log.Warn("refused a sign-in", "from", v.RemoteAddr)
	return signInPage(http.StatusUnauthorized, form)
}

func (d *Dashboard) signOut(v *pageRequest) (*page, error) {
	err := d.DB.Write(v.Context(), func(tx *db.Tx) error {
		return tx.Exec(`DELETE FROM sessions WHERE digest = $1`, d.digest(secretOf(v)))
	})
	return &page{redirect: "/sign-in", cookie: sessionCookie(v, "", -1)}, err
}

func sessionCookie(v *pageRequest, secret string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: cookieName, Value: secret, Path: "/", MaxAge: maxAge, HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // so that a link in an alert opens its page
		// The origin tells of HTTPS even where a proxy has ended it.
		Secure: strings.HasPrefix(v.Header.Get("Origin"), "https://"),
	}
}
