package dashboard

import (
	"fmt"

	"github.com/waybill/waybill/internal/core/inbox"
)

type eventsView struct {
	Place  resourceRef // if they are those of one resource
	Tabs   []tab
	List   list[inbox.Event]
	States writeStates
	// IsFiltered means that an empty list does not show that no event has come.
	IsFiltered bool
}

func (d *Dashboard) events(v *pageRequest) (_ *page, err error) {
	view := eventsView{Place: resourceRef{v.FormValue("target"), v.FormValue("resource")}}
	var events []inbox.Event
	if view.Place.Resource != "" {
		events, err = d.Inbox.NewestOfOrderKey(v.Context(), view.Place.Target, view.Place.Resource, v.number(cursor), pageSize+1)
	} else {
		view.Tabs = tabs(v, "outcome", "All", inbox.Outcomes...)
		events, err = d.Inbox.Newest(v.Context(), inbox.Outcome(v.FormValue("outcome")), v.number(cursor), pageSize+1)
	}
	if err != nil {
		return nil, err
	}
	view.IsFiltered = v.FormValue("outcome")+v.FormValue("target")+v.FormValue("topic")+v.FormValue("resource")+v.FormValue(cursor) != ""
	view.States, err = d.loadWriteStates(v.Context(), events...)
	view.List = paginate(v, events, pageSize, func(e *inbox.Event) int64 { return e.ID })
	return &page{template: "events", Title: "Events", Section: "events", Live: true, Data: view}, err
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
		Place  resourceRef
		Title  string
	}{record, routedEvent{record.Event, record.Deliveries, states}, at, title}}, err
}
