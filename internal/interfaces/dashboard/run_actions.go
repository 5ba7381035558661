package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/jobs/reconcile"
	"github.com/waybill/waybill/internal/jobs/run"
)

// runAction is something that a person can do to a run. Each has a form that asks first.
type runAction struct {
	Verb, Label string
	IsMain      bool // it is the usual next step
	isPossible  func(runSummary) bool
	// do returns the id of the run to show next.
	do func(*Dashboard, *pageRequest, *run.Run) (int64, error)
}

// Approving and resuming are one operation, and so are discarding and stopping. They are separate actions so that a
// form which was opened for a held plan does nothing to a run that a colleague has since approved.
var runActions = []runAction{
	{"approve", "Approve", true, func(s runSummary) bool { return s.is(run.Held) && !s.IsOutdated() }, (*Dashboard).resumeRun},
	{"discard", "Discard", false, func(s runSummary) bool { return s.is(run.Held) }, (*Dashboard).cancelRun},
	{"resume", "Resume", true, func(s runSummary) bool { return s.is(run.Failed) }, (*Dashboard).resumeRun},
	{"stop", "Stop", false, func(s runSummary) bool { return s.is(run.Running, run.Failed) && s.Kind != reconcile.RunKind }, (*Dashboard).cancelRun},
	{"undo", "Undo", false, runSummary.canBeUndone, (*Dashboard).undoRun},
}

// canBeUndone reports whether the run is a sync that has ended, may have changed the shop, and has not been undone.
func (s runSummary) canBeUndone() bool {
	if s.Kind != run.SyncKind || !s.is(run.Done, run.Cancelled) || s.Sync.DryRun || s.FileName == "" || s.Undoes != "" || s.UndoneBy != "" {
		return false
	}
	return s.Sync.Created+s.Sync.Updated+s.Sync.Failed+s.Sync.InDoubt > 0
}

// roleToAct returns the least role that may act on the run.
func (s runSummary) roleToAct() users.Role {
	if s.Kind == run.SyncKind {
		return users.Syncer
	}
	return users.Operator
}

// WhoMayAct names the roles that may act on the run, as the start of a sentence.
func (s runSummary) WhoMayAct() string { return capitalize(holdersOf(s.roleToAct())) }

// actionsOn returns what a role can do to a run as it stands.
func actionsOn(summary runSummary, role users.Role) []runAction {
	if !role.Includes(summary.roleToAct()) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(runActions), func(a runAction) bool { return !a.isPossible(summary) })
}

type runActionForm struct {
	runAction
	Run runSummary
	// IsTooLate means that the run is no longer in a state for the action.
	IsTooLate bool
	stored    *run.Run
}

// openRunAction returns the form for the action that the path names. The page's status is set if it cannot be taken.
func (d *Dashboard) openRunAction(v *pageRequest) (*page, *runActionForm, error) {
	i := slices.IndexFunc(runActions, func(a runAction) bool { return a.Verb == v.PathValue("verb") })
	if i < 0 {
		return nil, nil, usererr.New(usererr.ErrNotFound, "there is no such page")
	}
	r, summary, err := d.findRun(v)
	if err != nil {
		return nil, nil, err
	}
	if !v.may(summary.roleToAct()) {
		return notAllowed(summary.roleToAct()), nil, nil
	}
	form := &runActionForm{runAction: runActions[i], Run: summary, IsTooLate: !runActions[i].isPossible(summary), stored: r}
	p := &page{template: "run-action", Title: fmt.Sprint(form.Label, " run ", r.ID), Section: "runs", Data: form}
	if r.Kind == run.SyncKind {
		p.Section = "files"
	}
	if form.IsTooLate {
		p.status = http.StatusConflict
	}
	return p, form, nil
}

func (d *Dashboard) confirmRunAction(v *pageRequest) (*page, error) {
	p, _, err := d.openRunAction(v)
	return p, err
}

func (d *Dashboard) actOnRun(v *pageRequest) (*page, error) {
	p, form, err := d.openRunAction(v)
	if err != nil || p.status != 0 {
		return p, err
	}
	next, err := form.do(d, v, form.stored)
	return redirectToRun(next), err
}

func redirectToRun(id int64) *page { return &page{redirect: fmt.Sprint("/runs/", id)} }

func (d *Dashboard) resumeRun(v *pageRequest, r *run.Run) (int64, error) {
	return r.ID, d.Runner.Resume(v.Context(), r.ID, v.actor())
}

func (d *Dashboard) cancelRun(v *pageRequest, r *run.Run) (int64, error) {
	// The cancellation outlives the request. If it stopped halfway, a cancelled run would still have writes queued.
	return r.ID, d.Runner.Cancel(context.WithoutCancel(v.Context()), r.ID, outbox.Attribution{Actor: v.actor()})
}

// undoRun only plans the undo, which then waits for approval as an uploaded file does.
func (d *Dashboard) undoRun(v *pageRequest, sync *run.Run) (int64, error) {
	service, err := d.Syncs.Of(sync)
	if err != nil {
		return 0, err
	}
	var request api.Undo
	if v.PostFormValue("on_conflict") == "delta" {
		request.OnConflict = "delta"
	}
	return service.Undo(v.Context(), v.actor(), sync, request)
}
