package shopify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/providers/rest"
)

// Source is one shop as a source of events. It implements source.Source.
type Source struct {
	// Secrets is all that may have signed the shop's webhooks. The first signs those that Waybill composes.
	Secrets    []string
	ShopDomain string
	Client     Client
	Log        *slog.Logger
}

// Verify refuses a webhook that is not signed for this shop, nests too deeply, or whose body does not fit its headers.
func (s Source) Verify(m source.Message) error {
	w := Webhook(m)
	if !w.IsSignedBy(s.Secrets) {
		return usererr.New(source.ErrUnverified, "the signature does not match the body under any of the target's webhook_secrets")
	}
	// One app's secret signs for all its shops, so the signature alone does not tell them apart.
	if !strings.EqualFold(w.Domain(), s.ShopDomain) {
		return usererr.New(source.ErrUnverified, "the webhook is from %.80q, and the target's domain is %q; set domain if it is the same shop", w.Domain(), s.ShopDomain)
	}
	if err := w.CheckNesting(); err != nil {
		return usererr.New(usererr.ErrInvalid, "%v", err)
	}
	switch err := w.CheckBody(); {
	case err == nil:
		return nil
	case w.Topic() == UninstalledTopic:
		// A subscription's include_fields can leave the shop's domain out of a real one, so it is kept for a person to see.
		s.Log.Warn("stored an uninstall, and will not act on it", "target", s.Client.Target, "reason", err)
		return nil
	case errors.Is(err, errOtherShop):
		return usererr.New(source.ErrUnverified, "%v", err)
	default:
		return usererr.New(usererr.ErrInvalid, "%v", err)
	}
}

// Identify reads a webhook of any topic.
func (Source) Identify(m source.Message, receivedAt time.Time) (source.Event, error) {
	w := Webhook(m)
	e := source.Event{Topic: w.Topic(), WebhookID: w.ID(), EventID: w.EventID(), Identity: w.Identify(receivedAt), Message: source.Message(w.withOwnHeaders())}
	e.Related = w.related(e.Identity)
	longest := max(len(e.Topic), len(e.WebhookID), len(e.EventID), len(e.Resource), len(e.OrderKey), len(e.Customer))
	if e.Topic == "" || e.WebhookID == "" || longest > source.MaxName {
		return e, usererr.New(usererr.ErrInvalid,
			"a webhook needs the headers X-Shopify-Topic and X-Shopify-Webhook-Id, and these and its ids have at most %d characters", source.MaxName)
	}
	return e, nil
}

// Fetch reads a selection through GraphQL or, with none, a webhook's body through REST.
func (s Source) Fetch(ctx context.Context, id source.Identity, selection string, tries *target.Tries) (fetched source.Fetched, err error) {
	client := s.Client
	client.Tries = tries
	if selection == "" {
		fetched.Body, err = client.Body(ctx, id)
	} else {
		fetched, err = client.Fetch(ctx, id.Resource, selection)
	}
	failure, hasFailed := errors.AsType[*ReadError](err)
	switch {
	case hasFailed && selection == "":
		return source.Fetched{Problem: fmt.Sprintf("the shop's REST API would not say which is right (%s)", failure)}, nil
	case hasFailed:
		return source.Fetched{Problem: failure.Reason}, nil
	case err == nil && fetched.Body == nil && Kind(id.Kind) == FulfillmentOrder:
		return source.Fetched{IsAbsent: true, Problem: "the shop does not show " + id.Resource +
			"; its order was deleted or is too old, or the app lacks the scope for its location, which `waybill doctor` shows"}, nil
	case err == nil && fetched.Body == nil:
		return source.Fetched{IsAbsent: true, Problem: "the shop does not show " + id.Resource + "; it was deleted, or is an order too old for the app's scopes"}, nil
	}
	return fetched, err
}

// Compose returns a signed webhook, as the shop would have sent it.
func (s Source) Compose(topic, webhookID string, changedAt time.Time, body []byte) source.Message {
	sender := Sender{Domain: s.ShopDomain, APIVersion: s.Client.Version}
	if len(s.Secrets) > 0 {
		sender.Secret = s.Secrets[0]
	}
	return source.Message(sender.Compose(topic, webhookID, changedAt, body))
}

// Sample takes a record out of the envelope in which the REST Admin API gives it,
// as that is where most samples come from. A webhook has none.
func (Source) Sample(topic string, saved []byte) ([]byte, error) {
	if err := rest.CheckNesting(saved); err != nil {
		return nil, usererr.New(usererr.ErrInvalid, "%v", err)
	}
	members := gjson.ParseBytes(saved).Map()
	if record := members[strings.ToLower(string(KindOf(topic)))]; len(members) == 1 && record.IsObject() {
		return []byte(record.Raw), nil
	}
	return saved, nil
}

// CheckBody returns an error if Shopify would not send a webhook's body under its headers.
func (Source) CheckBody(m source.Message) error { return Webhook(m).CheckBody() }

// Redaction returns what a webhook demands to have erased, or nil.
func (Source) Redaction(m source.Message) *source.Redaction { return Webhook(m).Redaction() }

// Stub returns the least body that names a resource, as a deletion's webhook has.
func (Source) Stub(id source.Identity) []byte {
	if Kind(id.Kind) == InventoryLevel {
		item, location := SplitLevel(id.Resource)
		return fmt.Appendf(nil, `{"inventory_item_id":%s,"location_id":%s}`, Number(item), Number(location))
	}
	if Kind(id.Kind) == FulfillmentOrder {
		return fmt.Appendf(nil, `{"fulfillment_order":{"id":%s}}`, JSON(id.Resource))
	}
	return fmt.Appendf(nil, `{"id":%s}`, Number(id.Resource))
}

// Domain returns the shop's domain.
func (s Source) Domain() string { return s.ShopDomain }

// KindOf returns the kind of resource that a topic concerns.
func (Source) KindOf(topic string) source.Kind { return KindOf(topic) }

// Kind returns the kind that has a name, such as Order.
func (Source) Kind(name string) source.Kind { return Kind(name) }

// IsPrivacyTopic reports whether a topic is one of Shopify's mandatory privacy webhooks.
func (Source) IsPrivacyTopic(topic string) bool { return isPrivacyTopic(topic) }
