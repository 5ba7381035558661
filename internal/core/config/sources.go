package config

import (
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zones of its own.

	"golang.org/x/net/http/httpguts"
)

const defaultPollEvery = time.Minute

var validRESTTopic = regexp.MustCompile(`^[^\s/*]+(/[^\s*]+|/\*)?$`)

// RecordKeys says how to read the id and the time of a REST target's record.
type RecordKeys struct {
	// An expression that gives a record's id, as a number or as text. `17`, `17.0` and `"17"` are one id.
	// Default: `".id"`
	ID string `toml:"id"`
	// An expression that gives the [time of a record's last change](sources.md#records). Without it, states count in their order of
	// arrival.
	UpdatedAt string `toml:"updated_at"`
	// The time zone of times that have no offset, such as `"America/Los_Angeles"`.
	// Default: `"UTC"`
	Zone string `toml:"zone"`
}

// Webhooks says how to verify and read a REST target's webhooks.
type Webhooks struct {
	// How a webhook [proves its sender](sources.md#webhooks): `"standard"`, `"hmac"` or `"token"`.
	// Required.
	Scheme string `toml:"scheme" jsonschema:"enum=standard,enum=hmac,enum=token"`
	// The header that holds the proof. The scheme `hmac` needs it.
	// Default: `Authorization`, for the scheme `token`
	Header string `toml:"header"`
	// How the scheme `hmac` writes its signature: `"base64"` or `"hex"`.
	// Default: `"base64"`
	Encoding string `toml:"encoding" jsonschema:"enum=base64,enum=hex"`

	// An expression over the body, with `$headers`, that gives the topic. A topic has no spaces, and is put in lower case.
	// Required.
	Topic string `toml:"topic"`
	// For a webhook that is only a [pointer](sources.md#pointers), an expression over the body, with `$headers`, that gives one or
	// more addresses to read.
	Fetch string `toml:"fetch"`
	// An expression that gives the body's records, or one list of them. With `fetch` it runs on the reply.
	// Default: `"."`
	Items string `toml:"items"`
	// As in a [listing](#listings), for the pages that `fetch` leads to.
	Next string `toml:"next"`
	RecordKeys
}

// Poll is a listing that is read again and again, for the records that have changed.
type Poll struct {
	Listing
	RecordKeys
	// The pause between polls. After a failure the pause is at most five minutes.
	// Default: `"1m"`
	Every Duration `toml:"every"`
	// How far each poll reaches back before the last. Set it above the longest that a change can take to show in the list.
	// Default: `"10m"`
	Overlap Duration `toml:"overlap"`
	// Since is read from SinceValue, which is text or one of TOML's own kinds of date.
	Since time.Time `toml:"-"`
	// The date or time from which the first poll reads. Change it to an earlier one to read again from there.
	// Default: When `serve` first had the poll
	SinceValue any `toml:"since"`
}

// IsRESTSource reports whether the target has webhooks or polls of its own, and so can be a route's from.
func (t *Target) IsRESTSource() bool { return t != nil && (t.Webhooks != nil || len(t.Polls) > 0) }

func (t *Target) fillSourceDefaults() {
	if w := t.Webhooks; w != nil {
		w.Scheme, w.Encoding = strings.ToLower(w.Scheme), strings.ToLower(w.Encoding)
		setDefault(&w.ID, ".id")
	}
	for _, poll := range t.Polls {
		setDefault(&poll.ID, ".id")
		setDefault(&poll.Every.Duration, defaultPollEvery)
		setDefault(&poll.Overlap.Duration, defaultOverlap)
	}
}

func (t *Target) validateSource(p *problems, key string) {
	p.require(!t.Added || !t.IsRESTSource(), key, "a route can take webhooks and polls only from a target in the config file; move it there")
	p.require(t.Webhooks != nil || t.WebhookSecrets == nil, key+".webhook_secrets", "add [%s.webhooks], to say how its webhooks are read", key)
	if t.Webhooks != nil {
		p.require(len(t.WebhookSecrets) > 0, key+".webhooks", "add webhook_secrets to %s", key)
		t.Webhooks.validate(p, key+".webhooks")
	}
	for _, secret := range t.WebhookSecrets {
		p.requireToken(secret, key+".webhook_secrets", "WEBHOOK_SECRET")
	}
	for _, name := range sortedKeys(t.Polls) {
		poll, key := t.Polls[name], key+".polls."+name
		p.require(isValidName(name) && name == strings.ToLower(name),
			key, "its name is its topic, so give it up to %d small letters, digits, dots, dashes and underscores", maxName)
		poll.Listing.validate(p, key)
		poll.RecordKeys.validate(p, key)
		var err error
		poll.Since, err = parseDateOrTime(poll.SinceValue)
		p.require(err == nil, key+".since", "%v", err)
	}
}

func (w *Webhooks) validate(p *problems, key string) {
	p.require(slices.Contains([]string{"standard", "hmac", "token"}, w.Scheme), key+".scheme", `use "standard", "hmac" or "token"`)
	p.require(w.Scheme != "standard" || w.Header == "", key+".header", "Standard Webhooks has its own headers; remove it")
	p.require(httpguts.ValidHeaderFieldName(w.Header) || w.Header == "" && w.Scheme != "hmac", key+".header", `name the header that holds the proof, such as "X-Signature"`)
	p.require(w.Encoding == "" || w.Scheme == "hmac" && (w.Encoding == "base64" || w.Encoding == "hex"), key+".encoding", `use "base64" or "hex", and only with scheme = "hmac"`)
	p.require(w.Topic != "", key+".topic", `add a jq expression that gives the topic, such as '"shipments"' or ".type"`)
	p.require(w.Next == "" || w.Fetch != "", key+".next", "it leads through the pages of fetch; add that, or remove it")
	w.RecordKeys.validate(p, key)
}

func (k RecordKeys) validate(p *problems, key string) {
	p.requireZone(k.Zone, key+".zone")
}

// validateRouteFromREST checks what is particular to a route from a REST target.
func (c *Config) validateRouteFromREST(p *problems, key string, r *Route) {
	source := c.Targets[r.From]
	for _, topic := range r.Topics {
		p.require(validRESTTopic.MatchString(topic), key+".topics", `%q is not a topic; write one such as "shipments"`, topic)
		p.require(source.Webhooks != nil || source.Polls[strings.TrimSuffix(topic, "/*")] != nil,
			key+".topics", "%s has no poll %q, and no webhooks; it has %s", r.From, topic, Names(source.Polls))
	}
	p.require(r.Fetch == "", key+".fetch", "it reads from a shop; use a step with find, or fetch in targets.%s.webhooks", r.From)
	p.require(r.CreatedAfterValue == nil, key+".created_after", "a route takes each record that %s reports; use a poll's since, or when", r.From)
	p.require(r.Compare.Path == "", key+".compare", "it is part of a shop's reconciliation, and %s is not a shop", r.From)
	p.require(r.writtenTo != sameShop && !slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.To == sameShop }),
		key, "%s is not a shop, so name the target in place of %s", r.From, sameShop)
	if parent := c.Routes[r.After]; parent != nil && len(parent.Topics) > 0 {
		isOtherKind := func(topic string) bool { return topicFamily(topic) != topicFamily(parent.Topics[0]) }
		p.require(r.Parent != "" || !slices.ContainsFunc(r.Topics, isOtherKind), key+".parent", "add an expression that gives the id of the record in routes.%s", r.After)
	}
}

func topicFamily(topic string) string {
	family, _, _ := strings.Cut(topic, "/")
	return family
}
