package engine

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

func buildTargets(cfg *config.Config) (targets []target.Settings, err error) {
	for name, settings := range cfg.Targets {
		built, err := buildCheckedTarget(name, settings)
		if err != nil {
			return nil, err
		}
		targets = append(targets, built)
	}
	return targets, nil
}

// buildCheckedTarget is buildTarget with the checks that the registry would make, and an error that names the target.
func buildCheckedTarget(name string, settings *config.Target) (target.Settings, error) {
	built, err := buildTarget(name, settings)
	if err == nil {
		err = target.Check(built)
	}
	if err != nil {
		return built, fmt.Errorf("targets.%s: %w", name, err)
	}
	return built, nil
}

func buildTarget(name string, settings *config.Target) (built target.Settings, err error) {
	built = target.Settings{
		Name: name, URL: settings.URL, Header: http.Header{},
		Concurrency: settings.Concurrency, RequireKey: settings.RequireKey, MaxQueue: settings.MaxQueue,
		Policy: target.Policy{
			Attempts: settings.Retry.Attempts, RetryBase: settings.Retry.Base.Duration,
			Timeout: settings.Timeout.Duration, Settle: settings.Settle.Duration,
			KeyTTL: settings.KeyTTL.Duration, GiveUpAfter: settings.GiveUpAfter.Duration,
			LongestRequest: settings.LongestRequest.Duration,
		},
	}
	for header, value := range settings.Headers {
		built.Header.Set(header, value)
	}
	if settings.AccessToken != "" {
		built.Header.Set(shopify.TokenHeader, settings.AccessToken)
	}
	if settings.Kind == config.Shopify {
		built.Limits = shopify.Limits()
		built.Provider, err = newShopify(name, settings)
	} else {
		built.Limits = map[string]lane.Limit{rest.Bucket: {Rate: settings.Rate.PerSecond, Size: float64(settings.Rate.Burst)}}
		built.Provider, err = rest.New(restOptions(name, settings, func(string) bool { return true }))
	}
	if settings.KeyHeader != "" && built.Header.Get(settings.KeyHeader) != "" {
		return built, fmt.Errorf("headers sets %s, which would give every write the same key; remove it", settings.KeyHeader)
	}
	for header, values := range built.Header {
		if words := strings.Fields(values[0]); len(words) > 0 && rest.SecretHeader.MatchString(header) {
			built.Secrets = append(built.Secrets, words[len(words)-1]) // the last word leaves out a scheme such as Bearer
		}
	}
	if err == nil {
		err = addCredentials(&built, settings)
	}
	return built, err
}

func restOptions(name string, settings *config.Target, applies func(rule string) bool) rest.Options {
	options := rest.Options{
		Name: name, KeyHeader: settings.KeyHeader, KeyParam: settings.KeyParam, InProgressCode: settings.InProgressCode, Probe: settings.Probe,
		Safety: safetyRules(settings, applies), Checks: map[string]rest.Check{}, Definitions: settings.Definitions,
	}
	for _, rule := range settings.Replies {
		options.Replies = append(options.Replies, rest.ReplyRule{When: rule.When, Verdict: provider.Verdict(rule.Verdict), Reason: rule.Reason, Wait: rule.Wait})
	}
	for rule, check := range settings.Checks {
		if applies(rule) {
			options.Checks[rule] = rest.Check{Path: check.Path, Found: check.Found, Unique: check.Unique}
		}
	}
	return options
}

func newShopify(name string, settings *config.Target) (*shopify.Provider, error) {
	base, err := url.Parse(settings.URL)
	if err != nil {
		return nil, err
	}
	isPattern := func(rule string) bool { return strings.Contains(rule, " ") }
	options := shopify.Options{
		Domain: base.Hostname(), APIVersion: settings.APIVersion,
		Safety: safetyRules(settings, func(rule string) bool { return !isPattern(rule) }),
		Checks: map[string]shopify.Check{}, REST: restOptions(name, settings, isPattern),
		Stamp: settings.Stamp, ResendStamped: settings.ResendStamped, Definitions: settings.Definitions,
	}
	for rule, check := range settings.Checks {
		if !isPattern(rule) {
			options.Checks[rule] = shopify.Check{Query: check.Query, Variables: check.Variables, Found: check.Found, Unique: check.Unique}
		}
	}
	return shopify.New(options)
}

func safetyRules(settings *config.Target, applies func(rule string) bool) map[string]provider.Safety {
	rules := map[string]provider.Safety{}
	for rule, class := range settings.Safety {
		if applies(rule) {
			rules[rule] = provider.Safety(class)
		}
	}
	return rules
}
