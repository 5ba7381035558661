package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxName is the length of the longest name of a section or a step. It is checked with len, because {0,63} makes a compiled pattern large.
const maxName = 64

var (
	nameSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	validToken = regexp.MustCompile(`^[!-~]+$`)
)

func isValidName(name string) bool { return len(name) <= maxName && nameSyntax.MatchString(name) }

// problems collects every mistake in a config, so that the user sees all of them at once.
type problems []error

// require records a mistake in the given key, with advice on how to mend it, unless ok is true.
func (p *problems) require(ok bool, key, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
	}
}

func (p *problems) requireName(name, key string) {
	p.require(isValidName(name), key, "a name has up to %d letters, digits, dots, dashes and underscores", maxName)
}

func (p *problems) requireToken(token, key, variable string) {
	p.require(validToken.MatchString(token), key, `set it to a secret with no spaces or line breaks, as in "${%s}"`, variable)
}

func (p *problems) requireAddress(address, key string) {
	_, _, err := net.SplitHostPort(address)
	p.require(err == nil, key, `write an address with a port, such as %q`, defaultListen)
}

// requireZone checks that zone is empty or names a time zone, and reports whether that is so.
func (p *problems) requireZone(zone, key string) bool {
	_, err := time.LoadLocation(zone)
	isZone := err == nil && zone != "Local"
	p.require(isZone, key, `%q is not a time zone; write one such as "America/Los_Angeles"`, zone)
	return isZone
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// Names formats a map's keys for a message, sorted and quoted. Past the first 20 it gives only a count.
func Names[T any](m map[string]T) string {
	const shown = 20
	if names := sortedKeys(m); len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", sortedKeys(m))
}

func (c *Config) validate() error {
	var p problems
	c.validateListeners(&p)
	scheme, _, isURL := strings.Cut(c.Database, "://")
	p.require(!isURL || scheme == "postgres" || scheme == "postgresql", "database", "give a file's path or a postgres:// URL")
	p.require(len(c.Targets)+len(c.Templates) > 0, "targets", "add at least one, as a [targets.NAME] section")
	for _, name := range sortedKeys(c.Targets) {
		c.validateTarget(&p, name)
	}
	for _, name := range sortedKeys(c.Templates) {
		c.Templates[name].validateTemplate(&p, "templates."+name)
	}

	c.validateRefreshTokens(&p)
	c.validateRenames(&p)
	c.validateRoutes(&p)
	c.validateReconcile(&p)
	c.validateFeeds(&p)
	c.validateBooks(&p)
	c.validateRetentionAndAlerts(&p)
	c.validateTokens(&p)
	return errors.Join(p...)
}

// validateTokens checks the callers, and that each token has one holder.
func (c *Config) validateTokens(p *problems) {
	p.requireToken(c.Token, "token", "WAYBILL_TOKEN")
	owners := map[string]string{c.Token: "the operator"}
	claim := func(token, owner, key, variable string) {
		p.requireToken(token, key, variable)
		p.require(token == "" || owners[token] == "", key, "%s has the same token; give each its own", owners[token])
		owners[token] = owner
	}
	for _, name := range sortedKeys(c.Callers) {
		caller, key := c.Callers[name], "callers."+name
		p.requireName(name, key)
		claim(caller.Token, "caller "+name, key+".token", "CALLER_TOKEN")
		p.require(len(caller.Targets) > 0, key+".targets", "list the targets that this caller may use")
		for _, target := range caller.Targets {
			p.require(c.Targets[target] != nil || validPattern(target), key+".targets", "there is no target %q", target)
		}
	}
	if c.MetricsToken != "" {
		claim(c.MetricsToken, "the scraper", "metrics_token", "METRICS_TOKEN")
	}
}

// requireURL checks that address is an https URL, or an http URL on loopback. It returns nil if address is
// not a URL at all.
func (p *problems) requireURL(address, key string) *url.URL {
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || base.Scheme != "https" && base.Scheme != "http" {
		p.require(false, key, "write a whole URL, starting with https://")
		return nil
	}
	p.require(base.Scheme == "https" || isLoopback(base.Hostname()), key, "use https; plain http is allowed only for loopback addresses")
	p.require(base.User == nil && !strings.ContainsAny(address, "?#"), key, "remove the user name, query or fragment; credentials go in headers")
	return base
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
