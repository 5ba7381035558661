package dashboard

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/reconcile"
)

// sendAgainForm asks whether a route is to send a record a second time, as when the destination has lost it.
type sendAgainForm struct {
	Event *inbox.Event
	Route *route.Route
	About resourceRef
	Name  string // of the record
	// SentAgainBy is the event that has done so already, or 0.
	SentAgainBy int64
	// IsMissing means that the latest reconciliation has found the record missing. An older run's page still links to the form.
	IsMissing bool
}

func (d *Dashboard) openSendAgain(v *pageRequest) (*page, *sendAgainForm, error) {
	record, err := d.Inbox.Get(v.Context(), v.id())
	if err != nil {
		return nil, nil, err
	}
	routes, err := d.requestedRoutes(v)
	if err != nil {
		return nil, nil, err
	}
	form := &sendAgainForm{Event: &record.Event, Route: routes[0], About: resourceRef{record.Target, record.OrderKey}}
	form.SentAgainBy, err = inbox.SentAgainBy(d.DB.Read(v.Context()), form.Route, form.Event)
	if err != nil {
		return nil, nil, err
	}
	findings, err := d.Reconciler.FindingsAbout(v.Context(), record.Resource, maxFindingsAndRows)
	if err != nil {
		return nil, nil, err
	}
	form.IsMissing = slices.ContainsFunc(findings, func(f reconcile.FindingInRun) bool {
		return f.Latest && f.Status == reconcile.Open && f.Route == form.Route.Name && f.LostEventID == record.ID
	})
	form.Name, err = d.titleOf(v.Context(), resourceRef{record.Target, record.Resource})
	title := fmt.Sprintf("Send %s to %s again", form.Name, form.Route.To)
	return &page{template: "send-again", Title: title, Section: "events", Data: form}, form, err
}

func (d *Dashboard) confirmSendAgain(v *pageRequest) (*page, error) {
	p, _, err := d.openSendAgain(v)
	return p, err
}

func (d *Dashboard) sendAgain(v *pageRequest) (*page, error) {
	p, form, err := d.openSendAgain(v)
	if err != nil {
		return nil, err
	}
	if !form.IsMissing {
		return p.refuse(usererr.New(usererr.ErrConflict, "it is no longer missing"), plainReason)
	}
	if !v.PostForm.Has("looked") {
		return p.refuse(usererr.New(usererr.ErrInvalid, "look for it in %s first, and tick the box", form.Route.To), plainReason)
	}
	replayID, err := d.Inbox.SendAgain(v.Context(), form.Event.ID, form.Route.Name, v.attribution())
	if err != nil {
		return p.refuse(err, plainReason)
	}
	return redirectToEvent(replayID), nil
}

func redirectToEvent(id int64) *page { return &page{redirect: fmt.Sprint("/events/", id)} }
