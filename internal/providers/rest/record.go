package rest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/lib/jq"
)

// A target's name, a topic and an id together fit in source.MaxName.
const (
	maxTopic = 64
	maxID    = 120
)

// kind is the part of a topic before any slash. Records of one kind and id are one resource, named as in shipments/17.
type kind string

func kindOf(topic string) kind {
	family, _, _ := strings.Cut(topic, "/")
	return kind(family)
}

func (k kind) Name() string              { return string(k) }
func (k kind) UpdateTopic() string       { return string(k) }
func (kind) AsEvent(topic string) string { return topic }
func (kind) CanReturn() bool             { return true }

// IDOf returns the resource that an id in JSON names, or "" if it cannot be an id. It takes 17, 17.0 and "17"
// for the same one, since a webhook and a list may write it differently.
func (k kind) IDOf(value []byte) string {
	id := gjson.ParseBytes(value)
	if id.Type == gjson.Number {
		id.Str = plainNumber(id.Raw)
	}
	if strings.TrimSpace(id.Str) == "" || len(id.Str) > maxID || !isPrintable(id.Str) {
		return ""
	}
	return string(k) + "/" + id.Str
}

// plainNumber writes a JSON number exactly, with no exponent and no zeros at the end of its fraction. It returns "" for one too long for an id.
func plainNumber(number string) string {
	const longestExponent = len("+999") // A longer one would be slow to expand.
	if _, exponent, _ := strings.Cut(strings.ToLower(number), "e"); len(number) > maxID || len(exponent) > longestExponent {
		return ""
	}
	value, isNumber := new(big.Rat).SetString(number)
	if !isNumber {
		return ""
	}
	decimals, _ := value.FloatPrec()
	return value.FloatString(decimals)
}

func (k kind) ParseID(id string) (resource string, valid bool) {
	resource = k.IDOf(gjson.AppendJSONString(nil, strings.TrimPrefix(id, string(k)+"/")))
	return resource, resource != ""
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// recordReader reads the id and the time of records.
type recordReader struct {
	id, updatedAt *flow.Expression
	zone          *time.Location
	// header is the header of each event that it makes.
	header http.Header
}

func compileRecordReader(c *flow.Compiler, keys config.RecordKeys) (r recordReader, err error) {
	r = recordReader{id: c.Expression("id", keys.ID), updatedAt: c.Expression("updated_at", keys.UpdatedAt), header: http.Header{"Content-Type": {"application/json"}}}
	r.zone, err = time.LoadLocation(keys.Zone)
	return r, errors.Join(err, c.Err())
}

// events returns an event for each record.
func (r recordReader) events(topic string, records []gjson.Result, now time.Time) []source.Event {
	events := make([]source.Event, len(records))
	for i, record := range records {
		events[i] = r.event(topic, []byte(record.Raw), now)
	}
	return events
}

// event returns a record's event, which has a Problem if its id or its time cannot be read.
func (r recordReader) event(topic string, record []byte, now time.Time) source.Event {
	e := newEvent(topic, source.Message{Header: r.header, Body: record}, now)
	id, err := r.id.Only(record, nil)
	e.Resource = kindOf(topic).IDOf(id)
	switch {
	case errors.Is(err, jq.ErrNoValue):
		return withProblem(e, "a record has no id: %v", err)
	case err != nil:
		return withProblem(e, "a record's id cannot be read: %v", err)
	case e.Resource == "":
		return withProblem(e, "a record has no id: it must be a number or up to %d bytes of text, and is %.80s", maxID, id)
	case r.updatedAt == nil:
		return e
	}
	value, err := r.updatedAt.Only(record, nil)
	var changedAt time.Time
	if err == nil {
		changedAt, err = parseRecordTime(gjson.ParseBytes(value), r.zone)
	}
	if err != nil && !errors.Is(err, jq.ErrNoValue) {
		return withProblem(e, "the updated_at of %s cannot be read: %v", e.Resource, err)
	}
	if !changedAt.IsZero() {
		e.ChangedAt, e.IsUntimed = changedAt, false
	}
	return e
}

// newEvent returns an event that has no resource yet, and no time of its own.
func newEvent(topic string, m source.Message, now time.Time) source.Event {
	return source.Event{Topic: topic, Message: m, Identity: source.Identity{Kind: kindOf(topic).Name(), ChangedAt: now, IsUntimed: true, Whole: true}}
}

// withProblem marks an event as unreadable. Its resource is named for its body, so that it holds up no other and is reported once.
func withProblem(e source.Event, format string, args ...any) source.Event {
	e.Problem, e.Resource = provider.ClipReason(fmt.Sprintf(format, args...)), e.Kind+"/unreadable-"+shortDigest(e.Message.Body)
	return e
}

func shortDigest(text []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(text)) }
