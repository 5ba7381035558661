package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/waybill/waybill/internal/core/users"
)

const cookieName = "waybill_session"

// requireSignIn shows the sign-in form in place of a page, at the page's own address, until the person has signed in.
func (d *Dashboard) requireSignIn(handle handler) handler {
	return func(v *pageRequest) (*page, error) {
		if err := d.identify(v); err != nil {
			return nil, err
		}
		if v.person == "" {
			return signInPage(http.StatusUnauthorized, signInBefore(v)), nil
		}
		return handle(v)
	}
}

// identify fills in who made a request. A session comes first, so no header changes the name or the role of its holder.
func (d *Dashboard) identify(v *pageRequest) error {
	who, err := d.host.Users.FindSession(v.Context(), d.sessionOf(v))
	if err == nil && who == (users.Identity{}) {
		who, err = d.host.Identify(v.Request)
	}
	v.person, v.role, v.isUser = who.Name, who.Role, who.IsUser
	return err
}

// actor returns the name under which the person's actions are recorded.
func (v *pageRequest) actor() string { return v.person + " (dashboard)" }

// sessionOf returns the digest by which the store knows a request's session.
func (d *Dashboard) sessionOf(v *pageRequest) []byte {
	var secret string
	if cookie, err := v.Cookie(cookieName); err == nil {
		secret = cookie.Value
	}
	return d.digest(secret)
}

// digest is keyed by the operator's token, so that a new token ends every session.
func (d *Dashboard) digest(secret string) []byte {
	mac := hmac.New(sha256.New, []byte(d.Config().Token))
	mac.Write([]byte(secret))
	return mac.Sum(nil)
}

func (d *Dashboard) signOut(v *pageRequest) (*page, error) {
	err := d.host.Users.EndSession(v.Context(), d.sessionOf(v))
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
