package shopify

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/providers/rest"
)

// signatureHeader carries the signature of a webhook's body.
const signatureHeader = "X-Shopify-Hmac-Sha256"

// Webhook is one delivery from a shop. Only its body is signed.
type Webhook struct {
	Header http.Header
	Body   []byte
}

// field reads a header under its webhook name, or else its newer Events name.
func (w Webhook) field(name string) string {
	return strings.TrimSpace(cmp.Or(w.Header.Get("X-Shopify-"+name), w.Header.Get("Shopify-"+name)))
}

// Domain returns the shop that the delivery says it is from.
func (w Webhook) Domain() string { return w.field("Shop-Domain") }

// ID returns the delivery's id.
func (w Webhook) ID() string { return w.field("Webhook-Id") }

// EventID returns the id of the merchant's action, which may raise several topics. It can be empty.
func (w Webhook) EventID() string { return w.field("Event-Id") }

// Topic returns a topic such as orders/create. An Event's topic and action are
// joined the same way, as in product/update.
func (w Webhook) Topic() string {
	topic := w.field("Topic")
	if action := w.field("Action"); topic != "" && action != "" && !strings.Contains(topic, "/") {
		topic += "/" + action
	}
	return strings.ToLower(topic)
}

// UninstalledTopic is the topic that a shop sends as it revokes an app's credentials.
const UninstalledTopic = "app/uninstalled"

// Uninstall reports whether the webhook says that the app was uninstalled, and
// when. The body must name the shop too, as the headers are not signed.
func (w Webhook) Uninstall(receivedAt time.Time) (at time.Time, is bool) {
	is = w.Topic() == UninstalledTopic && strings.EqualFold(gjson.GetBytes(w.Body, "myshopify_domain").Str, w.Domain())
	return cmp.Or(parseTime(w.field("Triggered-At")), receivedAt), is
}

// CheckNesting refuses a body that nests too deeply to be parsed safely.
func (w Webhook) CheckNesting() error { return rest.CheckNesting(w.Body) }

// IsSignedBy reports whether any of the secrets signed the body, in a time that
// does not depend on how nearly the signature matches.
func (w Webhook) IsSignedBy(secrets []string) (valid bool) {
	claimed := []byte(w.field("Hmac-Sha256"))
	for _, secret := range secrets {
		valid = hmac.Equal(claimed, []byte(sign(w.Body, secret))) || valid
	}
	return valid
}

func sign(body []byte, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// withOwnHeaders returns the webhook with only Shopify's headers and Content-Type, without those that
// proxies added.
func (w Webhook) withOwnHeaders() Webhook {
	own := http.Header{}
	for name, values := range w.Header {
		isShopifys := strings.HasPrefix(name, "X-Shopify-") || strings.HasPrefix(name, "Shopify-")
		if isShopifys && name != TokenHeader || name == "Content-Type" {
			own[name] = values
		}
	}
	return Webhook{Header: own, Body: w.Body}
}

// Sender makes webhooks as a shop would, for the changes that it did not send.
type Sender struct {
	Domain, APIVersion, Secret string
}

// Compose returns a signed webhook.
func (s Sender) Compose(topic, id string, triggeredAt time.Time, body []byte) Webhook {
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set("X-Shopify-Topic", topic)
	header.Set("X-Shopify-Shop-Domain", s.Domain)
	header.Set("X-Shopify-API-Version", s.APIVersion)
	header.Set("X-Shopify-Webhook-Id", id)
	header.Set("X-Shopify-Event-Id", id)
	header.Set("X-Shopify-Triggered-At", triggeredAt.UTC().Format(time.RFC3339Nano))
	header.Set(signatureHeader, sign(body, s.Secret))
	return Webhook{Header: header, Body: body}
}
