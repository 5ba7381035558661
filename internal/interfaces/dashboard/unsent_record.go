package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/route"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// unsentRecordForm asks what a route is to do about a record that it has not sent, as its destination may have it already.
// The answer is a backfill of that one record, an adoption, or the undoing of an adoption.
type unsentRecordForm struct {
	Route          *route.Route
	Resource, Only string
	Name           string // of the record
	Finding        string // what reconciliation last said of it, if anything
	FollowUps      []string
	NeedsID        bool // a follow-up uses the record's id at the destination
	CanLook        bool
	IsAdopted      bool
	IsTaken        bool // the route has made a request for it, whatever became of that
	// HasSiblings means that its order may have more records of its kind, which a backfill covers too.
	HasSiblings bool
	LastChange  *inbox.AdoptionChange // nil if no person has made one

	// These are the form as it was last sent.
	Answer, FoundID string
}

func (d *Dashboard) openUnsentRecord(v *pageRequest) (*page, *unsentRecordForm, error) {
	routes, err := d.requestedRoutes(v)
	if err != nil {
		return nil, nil, err
	}
	query := v.URL.Query()
	form := &unsentRecordForm{
		Route: routes[0], Resource: query.Get("resource"), Only: query.Get("only"), CanLook: reconcile.CanLook(routes[0]),
		Answer: v.PostFormValue("answer"), FoundID: strings.TrimSpace(v.PostFormValue("id")),
	}
	if _, isID := form.Route.Kind().ParseID(form.Resource); !isID || form.Only == "" || form.Route.Deliver != route.Once {
		return nil, nil, usererr.New(usererr.ErrNotFound, "this address names no record that a route sends once; open the form again from its finding")
	}
	form.HasSiblings = form.Route.Kind().Name() == shopify.Refund.Name()
	for _, followUp := range routes[1:] {
		form.FollowUps = append(form.FollowUps, followUp.Name)
	}
	form.NeedsID = slices.ContainsFunc(routes[1:], func(r *route.Route) bool { return r.After == form.Route.Name && r.UsesParent() })
	standing, err := inbox.StandingOf(d.DB.Read(v.Context()), form.Route, form.Resource)
	if err != nil {
		return nil, nil, err
	}
	form.IsAdopted, form.IsTaken = standing.ChosenEvent == route.Adopted, standing.ChosenEvent > 0 && !standing.AwaitsParent
	changes, err := d.Inbox.AdoptionChanges(v.Context(), form.Route.From, form.Resource)
	if err != nil {
		return nil, nil, err
	}
	// A backfill may have adopted it since a person undid an adoption.
	if i := slices.IndexFunc(changes, func(c inbox.AdoptionChange) bool { return c.Route == form.Route.Name && c.IsUndone != form.IsAdopted }); i >= 0 {
		form.LastChange = &changes[i]
	}
	findings, err := d.Reconciler.FindingsAbout(v.Context(), form.Resource, maxFindingsAndRows)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(findings, func(f reconcile.FindingInRun) bool { return f.Route == form.Route.Name }); i >= 0 {
		form.Finding = findings[i].Detail
	}
	form.Name, err = d.titleOf(v.Context(), resourceRef{form.Route.From, form.Resource})
	title := fmt.Sprintf("Should route %s send %s?", form.Route.Name, form.Name)
	return &page{template: "unsent-record", Title: title, Section: "runs", Data: form}, form, err
}

func (d *Dashboard) askAboutUnsentRecord(v *pageRequest) (*page, error) {
	p, _, err := d.openUnsentRecord(v)
	return p, err
}

func (d *Dashboard) decideUnsentRecord(v *pageRequest) (*page, error) {
	p, form, err := d.openUnsentRecord(v)
	if err != nil {
		return nil, err
	}
	next := &page{redirect: link(v.URL.Path, "route", form.Route.Name, "resource", form.Resource, "only", form.Only)}
	switch {
	case form.IsTaken || form.IsAdopted != (form.Answer == "undo"):
		err = usererr.New(usererr.ErrConflict, "it has been dealt with since you opened this form")
	case form.Answer == "plan":
		next, err = d.planBackfill(v, form)
	case form.Answer == "there" || form.Answer == "undo":
		err = d.changeAdoption(v, form)
	default:
		err = usererr.New(usererr.ErrInvalid, "say what you found in %s", form.Route.To)
	}
	if err != nil {
		return p.refuse(err, plainReason)
	}
	return next, nil
}

// planBackfill starts a backfill of the one record, which stops at its plan.
func (d *Dashboard) planBackfill(v *pageRequest, form *unsentRecordForm) (*page, error) {
	options := api.BackfillOptions{Only: []string{form.Only}}
	// By default a backfill does not send a follow-up that it cannot look for. Here the person has looked for it.
	if !form.CanLook && form.Route.ParentRoute != nil {
		options.Unseen = "send"
	}
	id, err := d.Reconciler.Backfill(v.Context(), form.Route.Name, v.actor(), options)
	return redirectToRun(id), err
}

// changeAdoption records that the destination has the record, or takes that back.
func (d *Dashboard) changeAdoption(v *pageRequest, form *unsentRecordForm) error {
	change := d.Reconciler.Adopt
	switch {
	case form.IsAdopted:
		change = d.Reconciler.Unadopt
	case form.NeedsID && form.FoundID == "":
		return usererr.New(usererr.ErrInvalid, "give the id that it has in %s, because what follows it cannot be sent without that", form.Route.To)
	case len(form.FoundID) > maxFoundID:
		return errLongID
	}
	result, err := change(v.Context(), form.Route.Name, v.actor(), []api.Adoption{{ID: form.Resource, DestinationID: form.FoundID}})
	if reason, isRefused := result.Refused[form.Resource]; isRefused && err == nil {
		return usererr.New(usererr.ErrConflict, "%s", reason)
	}
	return err
}
