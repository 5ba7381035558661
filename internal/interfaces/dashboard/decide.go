package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	maxEdit    = 1 << 20
	maxNote    = 1000
	maxFoundID = 255
	groupBatch = 500
)

var verbs = map[string]string{"retry": "Retry", "edit": "Edit and retry", "resolve": "Resolve", "cancel": "Cancel"}

// confirmation is the page that asks to confirm a decision, on one write or on a group.
type confirmation struct {
	Verb, Label string
	Write       *outbox.Write    // of a group, the newest
	Cause       *deadLetterGroup // nil for one write
	Advice      advice
	Back        string
	// Seen is when the last of the writes ended. A write that ends later is one
	// that the person has not seen, so the form leaves it alone.
	Seen int64

	Body, Note string
	Refusal    string // of the form as it was last sent
}

// Twice reports whether going ahead could apply a write twice.
func (p *confirmation) Twice() bool {
	return p.Verb == "retry" && p.Advice.Twice || p.Verb == "edit" && p.Advice.TwiceIfEdited
}

func (p *confirmation) page(status int) *page {
	title := fmt.Sprintf("%s write %d", p.Label, p.Write.ID)
	if p.Cause != nil {
		title = p.Label + " " + english.Count(p.Cause.Count, "dead letter")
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
	case verb == "edit" && (len(record.Request.Body) > maxEdit || !utf8.Valid(record.Request.Body)):
		return nil, nil, usererr.New(usererr.ErrInvalid, "this page edits text of up to 1 MiB; use waybill writes retry %d --body @FILE", record.ID)
	}
	p := &confirmation{Verb: verb, Label: verbs[verb], Write: &record.Write, Back: fmt.Sprint("/writes/", record.ID), Seen: micros(record.EndedAt)}
	p.Advice, err = d.advise(v.Context(), p.Write)
	return p, record, err
}

// isOutdated reports whether the write has moved on, so that the verb no longer applies.
func (p *confirmation) isOutdated() bool {
	return !p.Write.State.Dead() && (p.Verb != "cancel" || p.Write.State != outbox.Queued)
}

func (d *Dashboard) confirmOne(v *pageRequest) (*page, error) {
	p, record, err := d.confirmationOfWrite(v)
	if err != nil {
		return nil, err
	}
	if p.isOutdated() {
		return &page{redirect: p.Back}, nil
	}
	p.Body = indent(record.Request.Body)
	return p.page(http.StatusOK), nil
}

func (d *Dashboard) decideOne(v *pageRequest) (*page, error) {
	p, record, err := d.confirmationOfWrite(v)
	if err != nil {
		return nil, err
	}
	if p.isOutdated() {
		return nil, usererr.New(usererr.ErrConflict, "write %d is %s now, so nothing more was done", record.ID, record.State)
	}
	p.Body, p.Note = v.PostFormValue("body"), v.PostFormValue("note")
	var body []byte
	if p.Verb == "edit" {
		body = edited(record.Request.Body, p.Body)
	}
	err = d.decide(v, p.Write, body)
	if refusal, refused := errors.AsType[*usererr.Error](err); refused {
		p.Refusal = reword(refusal)
		return p.page(http.StatusConflict), nil
	}
	return &page{redirect: p.Back}, err
}

// reword removes from a refusal's message the mention of a flag that only the command line has.
func reword(refusal *usererr.Error) string {
	return sentence(strings.TrimSuffix(refusal.Message, ", or retry with --force"))
}

// edited undoes what showing a body in a form did to its white space.
func edited(original []byte, text string) []byte {
	if !bytes.Contains(original, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\r\n", "\n") // a browser sends every line break so
	}
	var compact bytes.Buffer
	if json.Valid(original) && json.Compact(&compact, []byte(text)) == nil {
		return compact.Bytes()
	}
	return append([]byte{}, text...)
}

// decide applies the form to one write. body is nil unless it was edited.
func (d *Dashboard) decide(v *pageRequest, w *outbox.Write, body []byte) (err error) {
	who := outbox.Decision{Actor: v.actor(), Note: english.Shorten(maxNote, strings.TrimSpace(v.PostFormValue("note"))), AsOf: time.UnixMicro(v.number("seen"))}
	switch v.PathValue("verb") {
	case "resolve":
		found := outbox.Resolution{Decision: who, Applied: v.PostFormValue("applied") == "yes"}
		if found.Applied {
			found.FoundID = strings.TrimSpace(v.PostFormValue("id"))
		}
		if !found.Applied && v.PostFormValue("applied") != "no" || len(found.FoundID) > maxFoundID {
			return usererr.New(usererr.ErrInvalid, "say whether it took effect, and keep any id to %d characters", maxFoundID)
		}
		_, err = d.Outbox.Resolve(v.Context(), w.ID, found)
	case "cancel":
		_, err = d.Outbox.Cancel(v.Context(), w.ID, who)
	default:
		retry := outbox.Retry{Decision: who, Body: body, Force: v.PostForm.Has("force")}
		err = d.Inbox.Retry(v.Context(), w.ID, retry, body == nil && v.PostForm.Has("render"))
	}
	return err
}

func (d *Dashboard) confirmationOfGroup(v *pageRequest) (*confirmation, error) {
	verb := v.PathValue("verb")
	if verbs[verb] == "" || verb == "edit" {
		return nil, usererr.New(usererr.ErrNotFound, "a group can be retried, resolved or cancelled")
	}
	c, err := d.requestedGroup(v)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, usererr.New(usererr.ErrConflict, "no dead letters are left in that group, so nothing more was done")
	}
	return &confirmation{Verb: verb, Label: verbs[verb], Write: c.Newest, Cause: c, Advice: c.Advice, Back: c.Link(""), Seen: micros(c.Last)}, nil
}

func (d *Dashboard) confirmGroup(v *pageRequest) (*page, error) {
	p, err := d.confirmationOfGroup(v)
	if err != nil {
		return nil, err
	}
	return p.page(http.StatusOK), nil
}

// outcome is what came of a decision on a group.
type outcome struct {
	Verb     string         `json:"verb"`
	Changed  int            `json:"changed"`
	Left     int            `json:"left"`
	Refusals []refusedWrite `json:"refusals"` // the first of those left
}

// refusedWrite is why one write of a group was left as it was.
type refusedWrite struct {
	WriteID int64  `json:"write_id"`
	Message string `json:"message"`
}

func (o *outcome) page() *page {
	return &page{template: "decided", Title: "Decision recorded", Section: "dead-letters", Data: o}
}

// decideGroup applies a decision to each write of a group, oldest first so that retries keep their order. A write that
// is refused does not stop the rest.
func (d *Dashboard) decideGroup(v *pageRequest) (*page, error) {
	p, err := d.confirmationOfGroup(v)
	if err != nil {
		return nil, err
	}
	v.PostForm.Del("id") // an id could fit only one write of the group
	result := &outcome{Verb: p.Verb}
	for after := int64(0); ; {
		members, err := d.Reports.DeadLettersIn(v.Context(), p.Cause.GroupKey, after, groupBatch)
		if err != nil || len(members) == 0 {
			return result.page(), err
		}
		for _, w := range members {
			after = w.ID
			err := d.decide(v, &w, nil)
			if err == nil && p.Verb == "retry" {
				err = d.requireQueuedAgain(v.Context(), &w)
			}
			if err := result.add(w.ID, err); err != nil {
				return nil, err
			}
		}
	}
}

// add counts the result of the decision on one write. It returns any error that is not a refusal.
func (o *outcome) add(id int64, err error) error {
	refusal, refused := errors.AsType[*usererr.Error](err)
	if !refused {
		o.Changed++
		return err
	}
	o.Left++
	if o.Left <= pageSize {
		o.Refusals = append(o.Refusals, refusedWrite{WriteID: id, Message: reword(refusal)})
	}
	return nil
}
