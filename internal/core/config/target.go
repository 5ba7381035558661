package config

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	shopSuffix     = ".myshopify.com"
	maxConcurrency = 1024
	maxAttempts    = 100
)

var (
	validHost    = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9])?$`)
	validVersion = regexp.MustCompile(`^(\d{4}-(01|04|07|10)|unstable)$`)
)

// Shop returns the myshopify.com name that a target's requests go to, or "" if its settings show none.
func (t *Target) Shop() string {
	names := []string{t.Domain}
	if base, err := url.Parse(t.URL); err == nil {
		names = []string{base.Hostname(), t.Domain}
	}
	for _, name := range names {
		name = strings.ToLower(name)
		if strings.HasSuffix(name, shopSuffix) {
			return name
		}
	}
	return ""
}

// ShopsAt returns the shops that a Host header names, with or without a port.
func (c *Config) ShopsAt(host string) (shops []string) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	for name, t := range c.Targets {
		if t.Kind == Shopify && (isHost(t.Domain) || slices.ContainsFunc(t.Hosts, isHost)) {
			shops = append(shops, name)
		}
	}
	slices.Sort(shops)
	return shops
}

func (c *Config) isShop(name string) bool {
	return c.Targets[name] != nil && c.Targets[name].Kind == Shopify
}

// sendsToShop reports whether the value of a route's or a step's to is a shop, by its name or as $shop.
func (c *Config) sendsToShop(to string) bool { return to == sameShop || c.isShop(to) }

// shopNames returns the names of the targets that are shops, in order.
func (c *Config) shopNames() []string {
	return slices.DeleteFunc(sortedKeys(c.Targets), func(name string) bool { return !c.isShop(name) })
}

func (c *Config) validateTarget(p *problems, name string) {
	target, key := c.Targets[name], "targets."+name
	p.requireName(name, key)
	if target.Template != "" && c.Templates[target.Template] == nil {
		p.require(false, key+".template", "there is no template %q; the config has %s", target.Template, Names(c.Templates))
		return
	}
	if target.RenamedFrom != "" {
		p.requireName(target.RenamedFrom, key+".renamed_from")
		p.require(target.RenamedFrom != name, key+".renamed_from", "give the name that the target had before")
		p.require(!target.StartAfresh, key, "give either renamed_from or start_afresh")
	}
	target.validate(p, key)
}

// validateRenames refuses two targets that would each take over the same history.
func (c *Config) validateRenames(p *problems) {
	renamedTo := map[string]string{}
	for _, name := range sortedKeys(c.Targets) {
		if old := c.Targets[name].RenamedFrom; old != "" {
			p.require(renamedTo[old] == "", "targets."+name+".renamed_from", "targets.%s is renamed from %s too; keep one", renamedTo[old], old)
			renamedTo[old] = name
		}
	}
}

// validateTemplate refuses the keys that belong to one shop. In a template they would give that shop's
// writes, webhooks or token to every target that uses the template.
func (t *Target) validateTemplate(p *problems, key string) {
	p.require(t.Template == "", key+".template", "a template cannot have one")
	p.require(t.RenamedFrom == "" && !t.StartAfresh, key, "renamed_from and start_afresh are about one target; move them to it")
	p.require(t.Shop() == "" && t.Domain == "" && t.Hosts == nil && t.AccessToken == "" && t.RefreshToken == "",
		key, "a shop's url, domain, hosts, access_token and refresh_token are its own; move them to its target")
}

func (t *Target) validate(p *problems, key string) {
	switch t.Kind {
	case Shopify:
		t.validateShopify(p, key)
	case REST, Mercemur:
		t.validateREST(p, key)
	default:
		p.require(false, key+".kind", `use "shopify", "rest" or "mercemur"`)
		return // The other keys and their defaults depend on the kind.
	}
	if base := p.requireURL(t.URL, key+".url"); base != nil {
		p.require(t.Kind != Shopify || base.Path == "", key+".url", "give the shop's address alone, with no path")
	}
	p.require(t.Concurrency > 0 && t.Concurrency <= maxConcurrency, key+".concurrency", "use 1 to %d", maxConcurrency)
	p.require(t.MaxQueue > 0, key+".max_queue", "use 1 or more")
	p.require(t.Retry.Attempts > 0 && t.Retry.Attempts <= maxAttempts, key+".retry.attempts", "use 1 to %d", maxAttempts)
	for _, name := range sortedKeys(t.Headers) {
		p.require(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(t.Headers[name]),
			key+".headers."+name, "this is not a valid HTTP header; look for a space in its name or a line break in its value")
	}
	for _, name := range sortedKeys(t.Safety) {
		p.require(t.Safety[name] == "repeatable" || t.Safety[name] == "once", key+".safety."+name, `use "repeatable" or "once"`)
	}
	for _, name := range sortedKeys(t.Checks) {
		p.require(t.Checks[name].Found != "", key+".checks."+name, "add found, a jq expression that picks the record out of the reply")
	}
}

func (t *Target) validateShopify(p *problems, key string) {
	p.require(validVersion.MatchString(t.APIVersion), key+".api_version", "write a version such as %q", defaultAPIVersion)
	t.validateShopifyCredentials(p, key)
	p.require(t.KeyHeader == "" && t.InProgressCode == "" && t.Probe == "" && t.Rate == Rate{},
		key, "key_header, in_progress_code, probe and rate are for REST targets; remove them")
	p.require(t.KeyParam == "" && t.Replies == nil, key, "key_param and replies are for REST targets; remove them")
	p.require(!t.IsRESTSource(), key, "webhooks and polls are for REST targets; a shop needs neither")
	p.require(!strings.ContainsAny(t.Domain, "/: "), key+".domain", `write the bare name, such as "acme.myshopify.com"`)
	for _, host := range t.Hosts {
		p.require(validHost.MatchString(host), key+".hosts", `write bare names with no port, such as "acme.waybill.internal"`)
	}
	for _, secret := range t.WebhookSecrets {
		p.requireToken(secret, key+".webhook_secrets", "SHOPIFY_SECRET")
	}
	p.require(t.KeyTTL.Duration <= defaultKeyTTL, key+".key_ttl", "Shopify keeps a key for 24h; use that or less")
}

func (t *Target) validateREST(p *problems, key string) {
	p.require(t.APIVersion == "" && t.AccessToken == "" && t.Domain == "" && t.Hosts == nil,
		key, "api_version, access_token, domain and hosts are for Shopify targets; put a fixed token in headers")
	t.validateSource(p, key)
	t.validateRESTCredentials(p, key)
	p.require(t.Stamp == nil && t.ResendStamped == nil, key, "stamp and resend_stamped are for Shopify targets; give a REST write a check instead")
	p.require(t.KeyHeader == "" || httpguts.ValidHeaderFieldName(t.KeyHeader), key+".key_header", `write a header's name, such as "Idempotency-Key"`)
	p.require(t.KeyParam == url.QueryEscape(t.KeyParam), key+".key_param", `write a query parameter's name, such as "requestid"`)
	p.require(t.KeyParam == "" || t.KeyHeader == "", key+".key_param", "the key travels in one place; remove key_param or key_header")
	t.validateReplies(p, key)
	p.require(strings.HasPrefix(t.Probe, "/"), key+".probe", "write a path that starts with /")
	p.require(t.Rate.PerSecond >= 0 && t.Rate.Burst >= 0 && (t.Rate.Burst == 0 || t.Rate.PerSecond > 0),
		key+".rate", "write it as { per_second = 10 }, with a burst if the API allows one")
}
