// Package config reads waybill.toml, fills in the defaults and checks it.
//
// The comment on a field that has a TOML key is written for users: `go generate ./internal/reference` puts it in
// docs/reference/configuration.md and in the JSON Schema. Its last line may be "Required." or start with "Default: ".
package config

import "github.com/waybill/waybill/internal/lib/jq"

// The kinds of target.
const (
	Shopify  = "shopify"
	REST     = "rest"
	Mercemur = "mercemur" // a REST target with the Mercemur API's settings as its defaults
)

// Config is a whole config file.
type Config struct {
	// The address of the gateway, the API and the dashboard.
	// Default: `"127.0.0.1:8470"`
	Listen string `toml:"listen"`
	// A SQLite file on a local disk, or a `postgres://` URL, which [several nodes](cluster.md) can share.
	// Default: `"waybill.db"`
	Database string `toml:"database"`
	// The operator's token, which may do everything. People can also have [credentials and roles of their own](users.md).
	// Required.
	Token string `toml:"token"`
	// The programs that have [a token of their own](#callers), by name.
	Callers map[string]*Caller `toml:"callers"`
	// The shops and REST APIs that Waybill [sends to](#every-target), by name.
	Targets map[string]*Target `toml:"targets"`
	// Sets of keys that targets can share by naming one in `template`. See [many shops](many-shops.md).
	Templates map[string]*Target `toml:"templates"`
	// A [certificate](#tls) that makes `listen` speak HTTPS.
	TLS TLS `toml:"tls"`
	// EncryptionKey comes from the environment, and may be empty.
	EncryptionKey string `toml:"-"`
	// Digest is the SHA-256 of the text of the file and its JQFiles, in hex. It is empty if there was no file.
	Digest string `toml:"-"`
	// File is the absolute path that the config was read from, or "".
	File string `toml:"-"`
	// NeedsRestart is the keys whose values here are not the file's, because KeepUntilRestart has replaced them.
	NeedsRestart []string `toml:"-"`
	written      sections
	fingerprint  string

	// Files of [jq definitions](jq.md#shared-definitions) that the config's expressions can call.
	JQFiles     []string        `toml:"jq_files"`
	definitions *jq.Definitions // read from JQFiles

	// The URL at which other nodes reach this one.
	// Default: Derived from `listen`
	Advertise string `toml:"advertise"`
	// A second address that serves only webhooks and probes, so that nothing else has to face the internet.
	WebhookListen string `toml:"webhook_listen"`
	// A [certificate](#tls) that makes `webhook_listen` speak HTTPS.
	WebhookTLS TLS `toml:"webhook_tls"`
	// The URL at which shops reach Waybill. With it, Waybill [subscribes](routes.md#subscriptions) to the topics that the routes
	// need.
	PublicURL string `toml:"public_url"`
	// The [routes](#routes) that turn events into writes, by name.
	Routes map[string]*Route `toml:"routes"`
	// Settings for the [reconciliations](#reconciliation) that find missed webhooks, by name. A routed resource is reconciled even
	// without them.
	Reconcile map[string]*Reconcile `toml:"reconcile"`
	// The [feeds](#feeds) that sync stock or prices on a schedule, by name.
	Feeds map[string]*Feed `toml:"feeds"`
	// SharedRoutes are the routes whose from is a pattern. Routes has a copy of each for every shop that
	// matches.
	SharedRoutes    map[string]*Route `toml:"-"`
	sharedReconcile map[string]*Reconcile

	// The [checks of an ERP's books](#books) against a shop, by name.
	Books map[string]*Books `toml:"books"`

	// Where [alerts](#alerts) are posted.
	Alerts Alerts `toml:"alerts"`
	// A token that can read [`/metrics`](metrics.md) and do nothing else.
	MetricsToken string `toml:"metrics_token"`
	// How long [finished work is kept](operations.md#retention). It is at least `"2d"`, so that a webhook which is sent again is
	// still recognised.
	// Default: `"30d"`
	Retention Duration `toml:"retention"`
}

// Caller is a program that may send through the gateway and read its own writes.
type Caller struct {
	// The token that the program sends. No other caller may have the same one.
	// Required.
	Token string `toml:"token"`
	// The targets that the program may use. A `*` in a name matches any text.
	// Required.
	Targets []string `toml:"targets"`
}

// Target is one shop or one REST API.
type Target struct {
	// The kind of API: `"shopify"`, `"rest"` or `"mercemur"`.
	// Required.
	Kind string `toml:"kind" jsonschema:"enum=shopify,enum=rest,enum=mercemur"`
	// The address that each request's path is appended to. Plain `http` is allowed only for loopback.
	// Required.
	URL string `toml:"url"`

	// Added means that the target was added through the API, and is not in the config file.
	Added bool `toml:"-"`
	// The name of a `[templates.NAME]` section, from which the target takes the keys that it does not set itself.
	Template string `toml:"template"`
	// The name that the target had before.
	// [All that is stored under that name carries on](many-shops.md#renaming-or-removing-a-target).
	RenamedFrom string `toml:"renamed_from"`
	// Says that the target is new, although it resembles one that was removed.
	// Default: `false`
	StartAfresh bool `toml:"start_afresh"`

	// How many requests may be in flight at once.
	// Default: 64 for a shop, and 8 for a REST target
	Concurrency int `toml:"concurrency"`
	// How long one attempt may take.
	// Default: `"30s"`
	Timeout Duration `toml:"timeout"`
	// How often and how soon a request that failed is [tried again](#retry).
	Retry Retry `toml:"retry"`
	// How long the gateway holds a caller before it answers 504.
	// Default: `"60s"`
	Wait Duration `toml:"wait"`
	// How long a request whose outcome is unknown may still take to have its effect.
	// Default: `"30s"`
	Settle Duration `toml:"settle"`
	// How long a write may wait before it becomes a dead letter.
	// Default: `"72h"`
	GiveUpAfter Duration `toml:"give_up_after"`
	// How long the target remembers an idempotency key. For a shop it is at most `"24h"`.
	// Default: `"24h"`
	KeyTTL Duration `toml:"key_ttl"`
	// Refuses a write that comes without an idempotency key.
	// Default: `false`
	RequireKey bool `toml:"require_key"`
	// How many writes may be queued before the gateway [refuses more](operations.md#a-full-queue).
	// Default: `1_000_000`
	MaxQueue int `toml:"max_queue"`
	// Headers that are sent with every request. They are never stored, so they may hold [secrets](#secret-headers).
	Headers map[string]string `toml:"headers"`
	// Your word that the target finishes or abandons any request within this time. It lets Waybill
	// [send again](#sending-again-after-an-empty-check) a write that a check did not find.
	LongestRequest Duration `toml:"longest_request"`
	// Says which writes are [safe to repeat](#safety), by a mutation's name or by `"METHOD /path"`.
	Safety map[string]string `toml:"safety"`
	// Reads that [tell whether a write took effect](#checks), by a mutation's name or by `"METHOD /path"`.
	Checks map[string]*Check `toml:"checks"`
	// Definitions come from the config's jq_files, and are nil if it has none.
	Definitions *jq.Definitions `toml:"-"`

	// The app's client id, with which Waybill [gets its own tokens](credentials.md).
	ClientID string `toml:"client_id"`
	// The secret that goes with `client_id`.
	ClientSecret string `toml:"client_secret"`
	// The first of a chain of [rotating tokens](credentials.md#rotating-refresh-tokens). From then on, nothing but Waybill may use
	// that chain.
	RefreshToken string `toml:"refresh_token"`
	// The secrets that may sign the target's webhooks. List the old and the new while you change one. Waybill signs a shop's
	// repaired webhooks with the first.
	// Default: A shop's `client_secret`
	WebhookSecrets []string `toml:"webhook_secrets"`

	// The keys from here to ResendStamped are for shops only.

	// The version of the Admin API for Waybill's own queries, and for requests whose path names none.
	// Default: `"2026-10"`
	APIVersion string `toml:"api_version"`
	// A permanent Admin API token, in place of `client_id` and `client_secret`.
	AccessToken string `toml:"access_token"`
	// Names other than `domain` by which a request's `Host` header [chooses this shop](gateway.md).
	Hosts []string `toml:"hosts"`
	// The shop's name as its webhooks give it, such as `"acme.myshopify.com"`.
	// Default: The host of `url`
	Domain string `toml:"domain"`
	// The mutations whose records get a [stamp](checks.md), by which Waybill finds the record after a lost reply.
	Stamp []string `toml:"stamp"`
	// The stamped mutations to send again when no record is found. [Confirm first](checks.md) that the shop refuses a second
	// record.
	ResendStamped []string `toml:"resend_stamped"`

	// The remaining keys are for REST targets only.

	// The header that takes an idempotency key. Set it only if the API answers a repeat with its stored reply.
	KeyHeader string `toml:"key_header"`
	// The query parameter that takes an idempotency key, such as QuickBooks' `requestid`. A [long key](limits.md#requests-and-replies)
	// is sent as a UUID.
	KeyParam string `toml:"key_param"`
	// [Rules](#reply-rules) for replies whose status does not tell what happened.
	Replies []*ReplyRule `toml:"replies"`
	// Text in a 409 reply which means that the first request with this key is still running.
	InProgressCode string `toml:"in_progress_code"`
	// The path of a harmless GET, with which Waybill tells an outage from a bad request.
	// Default: `"/"`
	Probe string `toml:"probe"`
	// The API's [rate limit](#rate). Without it, only `concurrency` limits the requests.
	Rate Rate `toml:"rate"`
	// The address of OAuth's token endpoint. See [client credentials](credentials.md#client-credentials).
	TokenURL string `toml:"token_url"`
	// How the client's id and secret reach `token_url`: `"basic"` uses the `Authorization` header, and `"body"` the form.
	// Default: `"basic"`
	ClientAuth string `toml:"client_auth" jsonschema:"enum=basic,enum=body"`
	// The scopes to ask `token_url` for.
	Scopes []string `toml:"scopes"`
	// More fields for the request to `token_url`, such as `audience`.
	TokenParams map[string]string `toml:"token_params"`
	// A private key that [signs a JWT](#client_jwt), in place of `client_secret`.
	ClientJWT *ClientJWT `toml:"client_jwt"`
	// A [call that gives a session](#login), in place of OAuth.
	Login *Login `toml:"login"`
	// A credential that [travels in each JSON body](#body_secret).
	BodySecret *BodySecret `toml:"body_secret"`
	// How the target's [webhooks](#webhooks) are verified and read.
	Webhooks *Webhooks `toml:"webhooks"`
	// The lists that Waybill [polls](#polls) for changed records. A poll's name is the topic of its events.
	Polls map[string]*Poll `toml:"polls"`
}

// Retry says how often, and how soon, a request that failed is tried again.
type Retry struct {
	// How many attempts a write gets before it becomes a dead letter. Waiting for a rate limit or an outage uses none.
	// Default: `5`
	Attempts int `toml:"attempts"`
	// The first pause between attempts. It doubles each time, up to five minutes.
	// Default: `"1s"`
	Base Duration `toml:"base"`
}

// Rate is a REST API's limit, in requests.
type Rate struct {
	// How many requests the API allows in a second. Waybill spaces them evenly.
	PerSecond float64 `toml:"per_second"`
	// The size of the bucket, for an API whose limit is a leaky bucket.
	Burst int `toml:"burst"`
}

// Check is a read that tells whether a write without a key took effect.
type Check struct {
	// For a REST target, the path to GET. Each `{…}` is an expression over the write's body, and its value is escaped.
	Path string `toml:"path"`
	// For a shop, the GraphQL query that looks for the record.
	Query string `toml:"query"`
	// An expression that makes the variables of `query` from the mutation's arguments.
	Variables string `toml:"variables"`
	// An expression that picks the record out of the reply. The caller gets its value as the mutation's payload, or as the REST
	// body.
	// Required.
	Found string `toml:"found"`
	// Says that the target itself refuses a second such record, so a write that the check does not find is sent again.
	// Default: `false`
	Unique bool `toml:"unique"`
}
