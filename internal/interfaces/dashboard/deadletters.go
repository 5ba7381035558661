package dashboard

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/outbox/report"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	groupsPerPage = 20
	latestActions = 10
)

// deadLetterGroup is a group of dead letters with one cause, and the advice for the newest of them.
type deadLetterGroup struct {
	report.DeadLetterGroup
	Newest *outbox.Write
	Title  string // of the newest write's resource
	Advice advice
}

// Link returns the address of the group's page, or of one of its verbs.
func (g deadLetterGroup) Link(verb string) string {
	path := "/dead-letters/group"
	if verb != "" {
		path += "/" + verb
	}
	return link(path, "target", g.Target, "operation", g.Operation, "cause", g.Cause, "state", g.State)
}

// Form returns the address of the form for a verb. A group of one gets its write's own form, which says more and can take an id.
func (g deadLetterGroup) Form(verb string) string {
	if g.Count == 1 {
		return fmt.Sprintf("/writes/%d/%s", g.NewestID, verb)
	}
	return g.Link(verb)
}

// namedAction is a decision with the name of the resource that its write is about.
type namedAction struct {
	outbox.Action
	Title string
}

func (d *Dashboard) loadLatestActions(ctx context.Context) ([]namedAction, error) {
	actions, err := d.Reports.Actions(ctx, 0, latestActions)
	if err != nil {
		return nil, err
	}
	named := make([]namedAction, len(actions))
	for i, action := range actions {
		named[i].Action = action
		named[i].Title, err = d.titleOfWriteID(ctx, action.WriteID)
		if err != nil {
			return nil, err
		}
	}
	return named, nil
}

func (d *Dashboard) describeGroup(ctx context.Context, group report.DeadLetterGroup) (g deadLetterGroup, err error) {
	g.DeadLetterGroup = group
	g.Newest, err = outbox.Load(d.DB.Read(ctx), group.NewestID)
	if err != nil {
		return g, err
	}
	g.Title, err = d.titleOfWrite(ctx, g.Newest)
	if err != nil {
		return g, err
	}
	g.Advice, err = d.advise(ctx, g.Newest)
	return g, err
}

// requestedGroup returns the group that a request names, or nil if the group has no dead letters left.
func (d *Dashboard) requestedGroup(v *pageRequest) (*deadLetterGroup, error) {
	group, err := d.Reports.DeadLetterGroup(v.Context(), report.GroupKey{
		Target: v.FormValue("target"), Operation: v.FormValue("operation"), Cause: v.FormValue("cause"), State: outbox.State(v.FormValue("state")),
	})
	if err != nil || group.Count == 0 {
		return nil, err
	}
	g, err := d.describeGroup(v.Context(), group)
	return &g, err
}

func (d *Dashboard) deadLetters(v *pageRequest) (*page, error) {
	ctx, target, skip := v.Context(), v.FormValue("target"), v.number(cursor)
	groups, err := d.Reports.DeadLetterGroups(ctx, target, int(skip), groupsPerPage+1)
	if err != nil {
		return nil, err
	}
	groupViews := make([]deadLetterGroup, len(groups))
	for i, group := range groups {
		groupViews[i], err = d.describeGroup(ctx, group)
		if err != nil {
			return nil, err
		}
	}
	actions, err := d.loadLatestActions(ctx)
	return &page{template: "dead-letters", Title: "Dead letters", Section: "dead-letters", Live: true, Data: struct {
		Target  string
		List    list[deadLetterGroup]
		Actions []namedAction
	}{target, paginate(v, groupViews, groupsPerPage, func(*deadLetterGroup) int64 { return skip + groupsPerPage }), actions}}, err
}

func (d *Dashboard) group(v *pageRequest) (*page, error) {
	g, err := d.requestedGroup(v)
	if g == nil || err != nil {
		return &page{redirect: "/dead-letters"}, err
	}
	members, err := d.Reports.DeadLettersIn(v.Context(), g.GroupKey, v.number(cursor), pageSize+1)
	if err != nil {
		return nil, err
	}
	named, err := d.nameWrites(v.Context(), members)
	return &page{template: "group", Title: english.Count(g.Count, "dead letter"), Section: "dead-letters", Live: true, Data: struct {
		Group *deadLetterGroup
		List  list[namedWrite]
	}{g, paginate(v, named, pageSize, writeID)}}, err
}
