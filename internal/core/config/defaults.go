package config

import (
	"cmp"
	"net/url"
	"strings"
	"time"
)

const (
	defaultListen     = "127.0.0.1:8470"
	defaultDatabase   = "waybill.db"
	defaultAPIVersion = "2026-10"

	shopifyConcurrency = 64
	restConcurrency    = 8
	defaultAttempts    = 5
	defaultRetryBase   = time.Second
	defaultTimeout     = 30 * time.Second
	defaultWait        = time.Minute
	defaultSettle      = 30 * time.Second
	defaultGiveUpAfter = 72 * time.Hour
	defaultKeyTTL      = 24 * time.Hour
	defaultMaxQueue    = 1_000_000
)

func (c *Config) fillDefaults() {
	setDefault(&c.Listen, defaultListen)
	setDefault(&c.Database, defaultDatabase)
	for _, target := range c.Targets {
		target.inherit(c.Templates[target.Template])
		target.fillDefaults()
	}
	c.PublicURL, c.Advertise = strings.TrimRight(c.PublicURL, "/"), strings.TrimRight(c.Advertise, "/")
	for _, route := range c.Routes {
		route.fillDefaults(c.Targets[route.From].IsRESTSource())
	}
	c.fillReconcile()
	c.fillFeeds()
	c.fillBooks()
	c.fillRetentionAndAlerts()
}

func (t *Target) fillDefaults() {
	t.Kind = strings.ToLower(t.Kind)
	switch t.Kind {
	case Shopify:
		setDefault(&t.APIVersion, defaultAPIVersion)
		setDefault(&t.Concurrency, shopifyConcurrency)
		if base, err := url.Parse(t.URL); err == nil {
			setDefault(&t.Domain, base.Hostname())
		}
		t.WebhookSecrets = t.SigningSecrets()
	case Mercemur:
		setDefault(&t.URL, "https://api.mercemur.com")
		setDefault(&t.KeyHeader, "Idempotency-Key")
		setDefault(&t.InProgressCode, "idempotency_key_in_progress")
		fallthrough
	case REST:
		setDefault(&t.Probe, "/")
		setDefault(&t.Concurrency, restConcurrency)
		t.fillSourceDefaults()
	}
	t.URL = strings.TrimRight(t.URL, "/")
	setDefault(&t.MaxQueue, defaultMaxQueue)
	setDefault(&t.Retry.Attempts, defaultAttempts)
	setDefault(&t.Retry.Base.Duration, defaultRetryBase)
	setDefault(&t.Timeout.Duration, defaultTimeout)
	setDefault(&t.Wait.Duration, defaultWait)
	setDefault(&t.Settle.Duration, defaultSettle)
	setDefault(&t.GiveUpAfter.Duration, defaultGiveUpAfter)
	setDefault(&t.KeyTTL.Duration, defaultKeyTTL)
}

// setDefault gives a setting the fallback value if the setting is zero.
func setDefault[T comparable](setting *T, fallback T) {
	*setting = cmp.Or(*setting, fallback)
}
