package dashboard

import (
	"context"
	"errors"
	"net/http"

	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/core/users"
)

const accountPath = "/account"

type accountView struct {
	IsUser      bool
	MinPassword int
	Changed     bool
	Refusal     string
}

func accountPage(v *pageRequest, status int, refusal string) *page {
	return &page{template: "account", status: status, Title: "Your account", Data: accountView{
		IsUser: v.isUser, MinPassword: users.MinPassword, Changed: v.URL.Query().Has("changed"), Refusal: refusal,
	}}
}

func (d *Dashboard) account(v *pageRequest) (*page, error) {
	return accountPage(v, http.StatusOK, ""), nil
}

func (d *Dashboard) changePassword(v *pageRequest) (*page, error) {
	err := d.replacePassword(v)
	if refusal, refused := errors.AsType[*usererr.Error](err); refused {
		return accountPage(v, http.StatusBadRequest, sentence(refusal.Message)), nil
	}
	return &page{redirect: link(accountPath, "changed", 1)}, err
}

func (d *Dashboard) replacePassword(v *pageRequest) error {
	wanted := v.PostFormValue("new")
	switch {
	case !v.isUser:
		return usererr.New(usererr.ErrInvalid, "you signed in with the operator's token, so you have no password to change")
	case wanted != v.PostFormValue("again"):
		return usererr.New(usererr.ErrInvalid, "the two new passwords differ; type them again")
	}
	check, err := d.checkPassword(v, v.person, v.PostFormValue("current"))
	if err != nil {
		return err
	}
	refusal := usererr.New(usererr.ErrInvalid, "that is not your current password, so nothing was changed")
	if check.user != nil {
		// A second click makes the browser drop this request, which must finish all the same.
		err = d.host.Users.ChangePassword(context.WithoutCancel(v.Context()), check.user, wanted, d.sessionOf(v))
		if !errors.Is(err, usererr.ErrConflict) {
			return err
		}
	}
	// The second request of a double click finds that the new password is already in force.
	check, err = d.checkPassword(v, v.person, wanted)
	if err != nil || check.user != nil {
		return err
	}
	return refusal
}
