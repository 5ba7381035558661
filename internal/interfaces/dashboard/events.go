package dashboard

import (
	"fmt"

	"github.com/waybill/waybill/internal/core/inbox"
)

type eventsView struct {
	About  resourceRef // if they are those of one resource
	Tabs   []tab
	Filter filter
	Titles titles
	List   list[inbox.Event]
	States writeStates
	// IsFiltered means that an empty list does not show that no event has come.
	IsFiltered bool
}

func (d *Dashboard) events(v *pageRequest) (_ *page, err error) {
	view := eventsView{About: resourceRef{v.FormValue("target"), v.FormValue("resource")}}
	var events []inbox.Event
	if view.About.Resource != "" {
		events, err = d.Inbox.NewestOfOrderKey(v.Context(), view.About.Target, view.About.Resource, v.number(cursor), pageSize+1)
	} else {
		view.Tabs = tabs(v, "outcome", "All", inbox.Outcomes...)
		view.Filter, err = d.eventFilter(v)
		if err != nil {
			return nil, err
		}
		scope := inbox.Scope{Topic: v.FormValue("topic"), Target: v.FormValue("target"), Outcome: inbox.Outcome(v.FormValue("outcome"))}
		events, err = d.Inbox.NewestIn(v.Context(), scope, v.number(cursor), pageSize+1)
	}
	if err != nil {
		return nil, err
	}
	view.Titles, err = titlesOf(v.Context(), d, events, func(e *inbox.Event) resourceRef { return resourceRef{e.Target, e.OrderKey} })
	if err != nil {
		return nil, err
	}
	view.IsFiltered = v.FormValue("outcome")+v.FormValue("target")+v.FormValue("topic")+v.FormValue("resource")+v.FormValue(cursor) != ""
	view.States, err = d.loadWriteStates(v.Context(), events...)
	view.List = paginate(v, events, pageSize, func(e *inbox.Event) int64 { return e.ID })
	return &page{template: "events", Title: "Events", Section: "events", Live: true, Data: view}, err
}

func (d *Dashboard) eventFilter(v *pageRequest) (filter, error) {
	topics, err := d.Inbox.Topics(v.Context())
	return newFilter(v, []string{"outcome"}, newMenu(v, "topic", topics), newMenu(v, "target", sourceNames(d.Config()))), err
}

func (d *Dashboard) event(v *pageRequest) (*page, error) {
	record, err := d.Inbox.Get(v.Context(), v.id())
	if err != nil {
		return nil, err
	}
	states, err := d.loadWriteStates(v.Context(), record.Event)
	if err != nil {
		return nil, err
	}
	at := resourceRef{record.Target, record.OrderKey}
	title, err := d.titleOf(v.Context(), at)
	return &page{template: "event", Title: fmt.Sprint("Event ", record.ID), Section: "events", Live: true, Data: struct {
		Record *inbox.Record
		Routed routedEvent
		About  resourceRef
		Title  string
	}{record, routedEvent{record.Event, record.Deliveries, states}, at, title}}, err
}
