package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/forms"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

// A form that changes something acts once. Its token is in its address, and not in a hidden field,
// because Back fetches the page again: the browser would fill the old answers in beside a new token.

const (
	// tokenParameter tells one opening of a form from another.
	tokenParameter = "form"
	// repeatParameter makes a page say that it is the result of an earlier submission.
	repeatParameter = "repeat"

	// A repeat waits this long, from the first submission, for that to finish.
	resultWait = 30 * time.Second
	resultPoll = 100 * time.Millisecond
)

// formResult is the stored result of a submitted form. If neither field is set, an error interrupted the form.
type formResult struct {
	Redirect string       `json:"redirect,omitempty"`
	Group    *groupResult `json:"group,omitempty"`
}

// withToken returns an address that names a new form.
func withToken(path string) string { return link(path, tokenParameter, rand.Text()) }

// formAddress names the form that a request opens or submits. It is empty if the request has no token.
func (v *pageRequest) formAddress() string {
	query := v.URL.Query()
	if query.Get(tokenParameter) == "" {
		return ""
	}
	return v.URL.Path + "?" + query.Encode()
}

// offerOnce gives a form's page an address of its own. Once the form has been submitted, that address shows its result.
func (d *Dashboard) offerOnce(show handler) handler {
	return func(v *pageRequest) (*page, error) {
		if v.formAddress() == "" {
			return &page{redirect: v.with(tokenParameter, rand.Text())}, nil
		}
		first, err := d.firstResult(v)
		if first != nil || err != nil {
			return first, err
		}
		return show(v)
	}
}

// actOnce carries a form out the first time that it is submitted, and shows that result every other time.
func (d *Dashboard) actOnce(act handler) handler {
	return func(v *pageRequest) (*page, error) {
		if v.formAddress() == "" { // a script posted it, without opening a form
			return act(v)
		}
		// A second click makes the browser drop the first request, which must finish all the same.
		lasting := v.withContext(context.WithoutCancel(v.Context()))
		for {
			isFirst, err := forms.Claim(lasting.Context(), d.DB, v.formAddress())
			if err != nil {
				return nil, err
			}
			if isFirst {
				return d.runClaimedForm(lasting, act)
			}
			first, err := d.firstResult(v)
			if first != nil || err != nil {
				return first, err
			}
			// The first submission was refused and changed nothing, so this one gets its turn.
		}
	}
}

// runClaimedForm runs a form that has been claimed, and records what came of it.
func (d *Dashboard) runClaimedForm(v *pageRequest, act handler) (*page, error) {
	p, err := act(v)
	_, refused := errors.AsType[*usererr.Error](err)
	var recordErr error
	switch {
	case refused || err == nil && p.status == http.StatusConflict:
		recordErr = forms.Release(v.Context(), d.DB, v.formAddress())
	case err != nil:
		recordErr = forms.Finish(v.Context(), d.DB, v.formAddress(), formResult{})
	default:
		group, _ := p.Data.(*groupResult)
		recordErr = forms.Finish(v.Context(), d.DB, v.formAddress(), formResult{Redirect: p.redirect, Group: group})
	}
	if recordErr != nil { // the claim stands, so a repeat still does nothing
		d.Log.Error("could not record what came of a form", "error", recordErr)
	}
	return p, err
}

// firstResult returns the page for a form that has been submitted, and nil for one that has not.
func (d *Dashboard) firstResult(v *pageRequest) (*page, error) {
	for {
		first, err := forms.Find[formResult](d.DB.Read(v.Context()), v.formAddress())
		switch {
		case first == nil || err != nil:
			return nil, err
		case first.Result != nil:
			return first.Result.page(), nil
		case time.Since(first.At) > resultWait:
			return problem(http.StatusConflict, "This form had already been sent, so nothing more was done. "+
				"It is still being carried out, or Waybill stopped before it had finished. Reload this page to look again."), nil
		}
		if !loop.Sleep(v.Context(), resultPoll) {
			return nil, v.Context().Err()
		}
	}
}

func (r formResult) page() *page {
	switch {
	case r.Group != nil:
		p := r.Group.page()
		p.Repeat = true
		return p
	case r.Redirect != "":
		path, query, _ := strings.Cut(r.Redirect, "?")
		return &page{redirect: strings.TrimSuffix(link(path, repeatParameter, 1)+"&"+query, "&")}
	}
	return problem(http.StatusConflict, "This form had already been sent, so nothing more was done. "+
		"An error cut it short, perhaps after it had made some changes. See what is left, and open a new form for that.")
}
