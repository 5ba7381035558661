package rest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
)

// headerTopic holds the topic of a message that Waybill has composed.
const headerTopic = "Waybill-Topic"

// Source is a REST target that has webhooks or polls. It implements source.Reporter.
type Source struct {
	name, baseURL string
	targets       *target.Registry
	webhooks      *webhookReader // nil if it has none
	polls         map[string]pollReader
}

// NewSource compiles a target's webhooks and polls. An error is a fault in the config.
func NewSource(name string, settings *config.Target, targets *target.Registry) (s *Source, err error) {
	s = &Source{name: name, baseURL: settings.URL, targets: targets, polls: map[string]pollReader{}}
	if settings.Webhooks != nil {
		s.webhooks, err = compileWebhookReader(settings)
		if err != nil {
			return nil, fmt.Errorf("targets.%s.webhooks: %w", name, err)
		}
	}
	for _, poll := range slices.Sorted(maps.Keys(settings.Polls)) {
		s.polls[poll], err = compilePollReader(poll, settings.Polls[poll], settings.Definitions)
		if err != nil {
			return nil, fmt.Errorf("targets.%s.polls.%s: %w", name, poll, err)
		}
	}
	return s, nil
}

// Verify refuses a webhook that has no proof of its sender, or is not JSON.
func (s *Source) Verify(m source.Message) error {
	if s.webhooks == nil {
		return usererr.New(usererr.ErrNotFound, "target %s takes no webhooks; add [targets.%[1]s.webhooks]", s.name)
	}
	if err := s.webhooks.proof(m); err != nil {
		return usererr.New(source.ErrUnverified, "%v", err)
	}
	if err := CheckJSON(m.Body); err != nil {
		return usererr.New(usererr.ErrInvalid, "%v", err)
	}
	return nil
}

// Split returns the events in a verified webhook.
func (s *Source) Split(m source.Message, receivedAt time.Time) []source.Event {
	events := s.webhooks.split(m, receivedAt)
	s.webhooks.addWebhookIDs(events, m.Header)
	return events
}

// Reread returns what today's config makes of a stored event.
func (s *Source) Reread(e source.Event, now time.Time) []source.Event {
	poll, wasPolled := s.polls[e.Message.Header.Get(headerPoll)]
	switch {
	case wasPolled:
		return []source.Event{poll.records.event(e.Topic, e.Message.Body, now)}
	case s.webhooks == nil || e.Message.Header.Get(headerPoll) != "":
		return []source.Event{withProblem(e, "the poll or the webhooks that it came by have left the config")}
	case e.BodyKind == source.OneRecord:
		return []source.Event{s.webhooks.records.event(e.Topic, e.Message.Body, now)}
	}
	return s.webhooks.split(e.Message, now)
}

// Identify reads a composed message as one record: as a webhook's if it can, and otherwise as one from the topic's poll.
func (s *Source) Identify(m source.Message, receivedAt time.Time) (source.Event, error) {
	topic := m.Header.Get(headerTopic)
	e := source.Event{Problem: fmt.Sprintf("%s has no poll %q", s.name, topic)}
	if s.webhooks != nil {
		e = s.webhooks.records.event(topic, m.Body, receivedAt)
	}
	if poll, isPolled := s.polls[kindOf(topic).Name()]; isPolled && e.Problem != "" {
		e = poll.records.event(topic, m.Body, receivedAt)
	}
	if e.Problem != "" {
		return e, usererr.New(usererr.ErrInvalid, "%s", e.Problem)
	}
	e.WebhookID = m.Header.Get("Webhook-Id")
	return e, nil
}

// Compose returns the message of one record.
func (*Source) Compose(topic, webhookID string, _ time.Time, body []byte) source.Message {
	return source.Message{Header: http.Header{headerTopic: {topic}, "Webhook-Id": {webhookID}}, Body: body}
}

// Sample returns the first record of a sample that is a whole webhook, and any other sample as it is.
func (s *Source) Sample(topic string, saved []byte) ([]byte, error) {
	if err := CheckJSON(saved); err != nil {
		return nil, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	if s.webhooks != nil {
		records, _ := s.webhooks.items.pick(gjson.ParseBytes(saved)) // It fails on most samples that are a record.
		if len(records) > 0 && s.webhooks.records.event(topic, []byte(records[0].Raw), time.Time{}).Problem == "" {
			return []byte(records[0].Raw), nil
		}
	}
	return saved, nil
}

// Fetch answers that the target cannot be asked for a record.
func (s *Source) Fetch(context.Context, source.Identity, string, *target.Tries) (source.Fetched, error) {
	return source.Fetched{Problem: s.name + " cannot be asked for one record"}, nil
}

// Stub returns the least body that names a resource.
func (*Source) Stub(id source.Identity) []byte {
	return fmt.Appendf(nil, `{"id":%s}`, gjson.AppendJSONString(nil, id.Resource[len(id.Kind)+1:]))
}

// Domain returns the host of the target's URL.
func (s *Source) Domain() string {
	base, err := url.Parse(s.baseURL)
	if err != nil {
		return ""
	}
	return base.Hostname()
}

// CheckBody passes any body, as a record's headers claim nothing about it.
func (*Source) CheckBody(source.Message) error { return nil }

// Redaction returns nil, as a REST target makes no demands for erasure.
func (*Source) Redaction(source.Message) *source.Redaction { return nil }

// IsPrivacyTopic returns false, for the same reason.
func (*Source) IsPrivacyTopic(string) bool { return false }

// KindOf returns the kind of resource that a topic concerns.
func (*Source) KindOf(topic string) source.Kind { return kindOf(topic) }

// Kind returns the kind that has a name.
func (*Source) Kind(name string) source.Kind { return kind(name) }
