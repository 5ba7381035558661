package outbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/provider"
)

// Record is everything stored about a write.
type Record struct {
	Write
	Request  provider.Request // as received, or as last edited
	History  []Attempt
	Actions  []Action
	Response *provider.Reply // nil unless the write ended on a reply
}

// Action is something that a person did to a write.
type Action struct {
	WriteID      int64
	At           time.Time
	Actor        string
	Action       string
	Note         string
	ReplacedBody []byte // by an edit
}

// IsEdit reports whether a person gave the write a body of their own.
func (a Action) IsEdit() bool { return strings.HasPrefix(a.Action, editAndRetry) }

// Get returns a write with its history.
func (o *Outbox) Get(ctx context.Context, id int64) (*Record, error) {
	r := o.db.Read(ctx)
	w, err := Load(r, id)
	if err != nil {
		return nil, err
	}
	record := &Record{Write: *w}
	if record.Request, err = loadRequest(r, id); err != nil {
		return nil, err
	}
	if record.History, err = o.Attempts(ctx, id); err != nil {
		return nil, fmt.Errorf("read the attempts of write %d: %w", id, err)
	}
	if record.Response, err = o.Reply(ctx, id); err != nil {
		return nil, err
	}
	record.Actions, err = db.All(
		r.Query(`SELECT write_id, taken_at, actor, action, note, replaced_body FROM actions WHERE write_id = $1 ORDER BY id`, id),
		func(a *Action) []any { return []any{&a.WriteID, &a.At, &a.Actor, &a.Action, &a.Note, &a.ReplacedBody} })
	if err != nil {
		return nil, fmt.Errorf("read the actions on write %d: %w", id, err)
	}
	return record, nil
}
