package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	maxEdit = 1 << 20
	// giveID is the verb that gives a follow-up the id of the record that it belongs to.
	giveID = "give-id"
	// replace is the verb that cancels a write, and sends its event through a route that has changed since.
	replace = "replace"
)

var verbs = map[string]string{"retry": "Retry", "edit": "Edit and retry", "resolve": "Resolve", "cancel": "Cancel", giveID: "Give the id for", replace: "Replace"}

// confirmation is the page that asks to confirm a decision, on one write or on a group.
type confirmation struct {
	Verb, Label string
	Write       *outbox.Write    // of a group, the newest
	Group       *deadLetterGroup // nil for one write
	Summary     writeSummary     // of one write
	Names       []string         // of the first resources of a group
	Dependents  groupDependents  // of a group that is to be cancelled
	Advice      advice
	Back        string
	// Seen is when the last of the writes ended. A write that ends later is one
	// that the person has not seen, so the form leaves it alone.
	Seen int64

	// NeedsFile means that the body is edited as a file, as it is too large for a text box or is not text.
	NeedsFile bool

	// The rest are the form as it was last sent, and why that was refused.
	Body, Note, Applied, FoundID string
	Refusal                      string
	Mistake                      *editMistake
	Render, Force                bool
	IsRouteChanged               bool
}

// Twice reports whether going ahead could apply a write twice.
func (p *confirmation) Twice() bool {
	return p.Verb == "retry" && p.Advice.Twice || p.Verb == "edit" && p.Advice.TwiceIfEdited
}

func (p *confirmation) page(status int) *page {
	title := fmt.Sprintf("%s write %d", p.Label, p.Write.ID)
	switch {
	case p.Group != nil:
		title = p.Label + " " + english.Count(p.Group.Count, "dead letter")
	case p.Verb == giveID:
		title = p.Label + " " + p.Summary.Title
	case p.Summary.Title != "":
		title += " for " + p.Summary.Title
	}
	return &page{template: "confirm", status: status, Title: title, Section: "dead-letters", Data: p}
}

func micros(t time.Time) int64 { return max(t.UnixMicro(), 0) }

func (d *Dashboard) confirmationOfWrite(v *pageRequest) (*confirmation, *outbox.Record, error) {
	verb := v.PathValue("verb")
	record, err := d.Outbox.Get(v.Context(), v.id())
	switch {
	case err != nil:
		return nil, nil, err
	case verbs[verb] == "":
		return nil, nil, usererr.New(usererr.ErrNotFound, "a write can be retried, edited, resolved or cancelled")
	}
	p := &confirmation{Verb: verb, Label: verbs[verb], Write: &record.Write, Back: fmt.Sprint("/writes/", record.ID), Seen: micros(record.EndedAt)}
	p.NeedsFile = verb == "edit" && needsFile(record.Request.Body)
	p.Advice, err = d.advise(v.Context(), p.Write)
	if err != nil {
		return nil, nil, err
	}
	p.Summary, err = d.summarizeWrite(v.Context(), record, p.Advice.IsFollowUp)
	return p, record, err
}

// IsOutdated reports whether the write has moved on, so that the verb no longer applies.
func (p *confirmation) IsOutdated() bool {
	if p.Verb == giveID && p.Advice.Parent == nil {
		return true
	}
	return !p.Write.State.Dead() && (p.Verb != "cancel" || p.Write.State != outbox.Queued)
}

func (d *Dashboard) confirmOne(v *pageRequest) (*page, error) {
	p, record, err := d.confirmationOfWrite(v)
	if err != nil {
		return nil, err
	}
	if p.IsOutdated() {
		return &page{redirect: p.Back}, nil
	}
	if !p.NeedsFile {
		p.Body = indent(record.Request.Body)
	}
	return p.page(http.StatusOK), nil
}

// decideOne carries out a form. If that is refused, it shows the form again with all that the person entered.
func (d *Dashboard) decideOne(v *pageRequest) (*page, error) {
	p, record, err := d.confirmationOfWrite(v)
	if err != nil {
		return nil, err
	}
	var body []byte
	if p.NeedsFile {
		body, err = readBodyFile(v)
	}
	p.Body, p.Note, p.Applied, p.FoundID = v.PostFormValue("body"), v.PostFormValue("note"), v.PostFormValue("applied"), v.PostFormValue("id")
	p.Render, p.Force = v.PostForm.Has("render"), v.PostForm.Has("force")
	if p.IsOutdated() {
		p.Refusal = describeOutdated(record)
		return p.page(http.StatusConflict), nil
	}
	switch {
	case err != nil:
		p.Seen = cmp.Or(v.number("seen"), p.Seen) // A file that is too large leaves the other fields unread.
		return p.refuse(err)
	case p.NeedsFile:
		p.Mistake = findMistake(record.Request.Body, string(body))
	case p.Verb == "edit":
		body, p.Mistake = edited(record.Request.Body, p.Body), findMistake(record.Request.Body, p.Body)
	}
	if p.Mistake != nil {
		if strings.TrimSpace(p.Body) == "" && !p.NeedsFile {
			p.Body = indent(record.Request.Body)
		}
		p.Seen = v.number("seen") // What a colleague has done meanwhile has still to be pointed out.
		return p.page(http.StatusConflict), nil
	}
	next := &page{redirect: p.Back}
	if p.Verb == replace {
		var replayID int64
		replayID, err = d.Inbox.ReplaceWrite(v.Context(), record.ID, v.attribution())
		next = redirectToEvent(replayID)
	} else {
		err = d.decide(v, p.Write, body)
	}
	if err != nil {
		return p.refuse(err)
	}
	return next, nil
}

// refuse shows the form again with the reason for a refusal. It returns any other error.
func (p *confirmation) refuse(err error) (*page, error) {
	refusal, isRefusal := errors.AsType[*usererr.Error](err)
	if !isRefusal {
		return nil, err
	}
	p.Refusal = refusalSentence(refusal)
	_, p.IsRouteChanged = errors.AsType[*inbox.RouteChangedError](err)
	return p.page(http.StatusConflict), nil
}

// describeOutdated says that a write has moved on since its form was opened, and who acted on it last.
func describeOutdated(record *outbox.Record) string {
	message := fmt.Sprintf("Write %d is %s now, so nothing more was done.", record.ID, words(record.State))
	if len(record.Actions) > 0 {
		last := slices.MaxFunc(record.Actions, func(a, b outbox.Action) int { return a.At.Compare(b.At) })
		message += fmt.Sprintf(" The last decision on it was “%s”, by %s, %s.", last.Action, last.Actor, ago(last.At))
	}
	return message
}
