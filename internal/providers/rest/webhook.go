package rest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/lib/jq"
)

const (
	// maxWebhookRecords bounds the one transaction that stores a webhook.
	maxWebhookRecords = 10_000
	maxPointers       = 1000
	// maxDeliveryID leaves room for a record's number in source.MaxName.
	maxDeliveryID = 200
)

// SecretHeader matches the names of headers that may hold a credential.
var SecretHeader = regexp.MustCompile(`(?i)auth|token|key|secret|password|signature|credential|cookie`)

// webhookReader makes events of a target's webhooks.
type webhookReader struct {
	settings *config.Webhooks
	baseURL  string
	secrets  []string
	proof    proof
	topic    *flow.Expression
	records  recordReader
	// items picks the records out of a webhook's body or, if the webhook is a pointer, out of each page that it leads to.
	items *picker
	// fetch gives a pointer's addresses, and pointedList reads the list at each. Both are nil unless the webhooks are pointers.
	fetch       *jq.Expr
	pointedList *Listing
}

func compileWebhookReader(t *config.Target) (w *webhookReader, err error) {
	settings, c := t.Webhooks, &flow.Compiler{Definitions: t.Definitions}
	w = &webhookReader{settings: settings, baseURL: t.URL, secrets: t.WebhookSecrets, topic: c.Expression("topic", settings.Topic, "$headers")}
	w.records, err = compileRecordReader(c, settings.RecordKeys)
	if err != nil {
		return nil, err
	}
	w.proof, err = newProof(settings, t.WebhookSecrets)
	if err != nil {
		return nil, err
	}
	w.items, err = compilePicker(cmp.Or(settings.Items, "."), t.Definitions)
	if err != nil || settings.Fetch == "" {
		return w, err
	}
	w.fetch, err = t.Definitions.Compile(settings.Fetch, "$headers")
	if err != nil {
		return nil, fmt.Errorf("fetch: %w", err)
	}
	w.pointedList, err = CompileListing(config.Listing{Path: "/", Next: settings.Next}, t.Definitions)
	if err != nil {
		return nil, err
	}
	w.pointedList.pager.picker, w.pointedList.pager.purpose = w.items, forPointer
	return w, nil
}

// split returns the events in a webhook whose body is valid JSON.
func (w *webhookReader) split(m source.Message, now time.Time) []source.Event {
	m.Header = m.Header.Clone()
	maps.DeleteFunc(m.Header, func(name string, values []string) bool {
		return SecretHeader.MatchString(name) || strings.EqualFold(name, w.settings.Header) || slices.ContainsFunc(values, w.holdsSecret)
	})
	topic, err := w.topicOf(m)
	unreadable := func(err error) []source.Event {
		whole := newEvent(topic, m, now)
		whole.BodyKind = source.WholeMessage
		return []source.Event{withProblem(whole, "a webhook cannot be read: %v", err)}
	}
	if err != nil {
		return unreadable(err)
	}
	if w.fetch != nil {
		if _, err := w.pathsOf(m); err != nil {
			return unreadable(err)
		}
		pointer := newEvent(topic, m, now)
		pointer.BodyKind, pointer.Resource = source.Pointer, pointer.Kind+"/pointer-"+rand.Text()
		return []source.Event{pointer}
	}
	records, err := w.items.pick(gjson.ParseBytes(m.Body))
	switch {
	case err != nil:
		return unreadable(err)
	case len(records) > maxWebhookRecords:
		return unreadable(fmt.Errorf("it has %d records, and the limit is %d", len(records), maxWebhookRecords))
	}
	return w.records.events(topic, records, now)
}

// holdsSecret reports whether a header's value may have a secret in it, as when a proxy copies the webhook's address there.
func (w *webhookReader) holdsSecret(value string) bool {
	unescaped, _ := url.PathUnescape(value) // It is empty if the value is not an address.
	text := value + "\n" + unescaped
	return strings.Contains(strings.ToLower(text), "token=") || slices.ContainsFunc(w.secrets, func(secret string) bool { return strings.Contains(text, secret) })
}

// addWebhookIDs gives a webhook's events their duplicate markers, where it has something to make them of.
func (w *webhookReader) addWebhookIDs(events []source.Event, header http.Header) {
	var delivery string
	if w.settings.Scheme == "standard" {
		delivery = header.Get(standardwebhooks.HeaderWebhookID)
	}
	if len(delivery) > maxDeliveryID || !isPrintable(delivery) {
		delivery = shortDigest([]byte(delivery))
	}
	for i := range events {
		switch e := &events[i]; {
		case e.Problem != "": // The same delivery must get through once the config has been mended.
		case delivery != "" && i == 0:
			e.WebhookID = delivery
		case delivery != "":
			e.WebhookID = fmt.Sprint(delivery, "#", i+1)
		case !e.IsUntimed: // With no time in it, the same body may also be a return to an earlier state.
			e.WebhookID = shortDigest(append([]byte(e.Topic+"\n"), jq.Canonical(e.Message.Body)...))
		}
	}
}

func (w *webhookReader) topicOf(m source.Message) (string, error) {
	value, err := w.topic.Only(m.Body, flow.Scope{"$headers": provider.HeadersAsJSON(m.Header)})
	if err != nil {
		return source.UnknownTopic, err
	}
	topic := strings.ToLower(gjson.ParseBytes(value).Str)
	if kindOf(topic) == "" || len(topic) > maxTopic || !isPrintable(topic) || strings.Contains(topic, " ") {
		return source.UnknownTopic, fmt.Errorf("topic: it must give up to %d bytes of text with no spaces, and gave %.80s", maxTopic, value)
	}
	return topic, nil
}
