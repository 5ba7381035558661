package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
)

// How many of a write's latest attempts and actions are shown in a timeline, and on its own page.
const (
	briefHistory = 10
	fullHistory  = 500
)

// writeHistory is a write, with its attempts and what people did to it, in order.
type writeHistory struct {
	*outbox.Write
	Entries []historyEntry
	Earlier int // entries that are left out
}

// historyEntry is one attempt at a write, or one action that a person took on the write.
type historyEntry struct {
	At      time.Time
	Attempt *outbox.Attempt
	Action  *outbox.Action
}

func (d *Dashboard) loadWriteHistory(ctx context.Context, w *outbox.Write, most int) (*writeHistory, error) {
	attempts, attemptsErr := d.Outbox.Attempts(ctx, w.ID)
	actions, actionsErr := d.Reports.Actions(ctx, w.ID, most)
	j := &writeHistory{Write: w}
	for _, action := range slices.Backward(actions) {
		j.Entries = append(j.Entries, historyEntry{At: action.At, Action: &action})
	}
	for _, attempt := range attempts {
		j.Entries = append(j.Entries, historyEntry{At: attempt.StartedAt, Attempt: &attempt})
	}
	slices.SortStableFunc(j.Entries, func(a, b historyEntry) int { return a.At.Compare(b.At) })
	j.Earlier = max(len(j.Entries)-most, 0)
	j.Entries = j.Entries[j.Earlier:]
	return j, errors.Join(attemptsErr, actionsErr)
}

func writeID(w *namedWrite) int64 { return w.ID }

func (d *Dashboard) newestWrites(ctx context.Context, scope report.Scope, before int64, limit int) ([]namedWrite, error) {
	writes, err := d.Reports.Newest(ctx, scope, before, limit)
	if err != nil {
		return nil, err
	}
	return d.nameWrites(ctx, writes)
}

func (d *Dashboard) writes(v *pageRequest) (*page, error) {
	scope := report.Scope{Target: v.FormValue("target"), State: outbox.State(v.FormValue("state")), Subject: v.FormValue("resource")}
	writes, err := d.newestWrites(v.Context(), scope, v.number(cursor), pageSize+1)
	if err != nil {
		return nil, err
	}
	title, err := d.titleOf(v.Context(), resourceRef{scope.Target, scope.Subject})
	targets := newFilter(v, []string{"state", "resource"}, newMenu(v, "target", targetNames(d.Config())))
	return &page{template: "writes", Title: "Writes", Section: "writes", Live: true, Data: struct {
		report.Scope
		Title  string // of the subject
		Filter filter
		Tabs   []tab
		List   list[namedWrite]
	}{scope, title, targets, tabs(v, "state", "All", outbox.States...), paginate(v, writes, pageSize, writeID)}}, err
}

type writeView struct {
	Record  *outbox.Record
	History *writeHistory
	About   resourceRef
	Summary writeSummary
	Advice  advice
}

func (d *Dashboard) write(v *pageRequest) (_ *page, err error) {
	ctx, view := v.Context(), writeView{}
	view.Record, err = d.Outbox.Get(ctx, v.id())
	if err != nil {
		return nil, err
	}
	w := &view.Record.Write
	view.History, err = d.loadWriteHistory(ctx, w, fullHistory)
	if err != nil {
		return nil, err
	}
	view.About, err = d.resourceOfWrite(ctx, w)
	if err != nil {
		return nil, err
	}
	view.Advice, err = d.advise(ctx, w)
	if err != nil {
		return nil, err
	}
	view.Summary, err = d.summarizeWrite(ctx, view.Record, view.Advice.IsFollowUp)
	return &page{template: "write", Title: fmt.Sprint("Write ", w.ID), Section: "writes", Live: true, Data: view}, err
}
