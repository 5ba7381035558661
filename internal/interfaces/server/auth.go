package server

import (
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	operator      = "operator"
	metricsOrigin = "metrics" // may read the metrics, and nothing else
)

// principal is the holder of a token.
type principal struct {
	origin  string // "operator" or "caller:NAME"
	targets []string
}

func (p principal) isOperator() bool { return p.origin == operator }

func (p principal) mayUse(target string) bool {
	return p.isOperator() || slices.ContainsFunc(p.targets, func(pattern string) bool { return config.Matches(pattern, target) })
}

// principals is keyed by a token's hash, so that the time of a lookup tells
// nothing of the token.
type principals map[[sha256.Size]byte]principal

type principalsOfConfig struct {
	config *config.Config
	principals
}

// principals returns those of the config in force. It hashes the tokens again only after the config has been replaced.
func (s *server) principals() principals {
	cfg, known := s.Config(), s.knownPrincipals.Load()
	if known == nil || known.config != cfg {
		known = &principalsOfConfig{config: cfg, principals: newPrincipals(cfg)}
		s.knownPrincipals.Store(known)
	}
	return known.principals
}

func newPrincipals(cfg *config.Config) principals {
	all := principals{sha256.Sum256([]byte(cfg.Token)): {origin: operator}}
	if cfg.MetricsToken != "" {
		all[sha256.Sum256([]byte(cfg.MetricsToken))] = principal{origin: metricsOrigin}
	}
	for name, caller := range cfg.Callers {
		all[sha256.Sum256([]byte(caller.Token))] = principal{origin: "caller:" + name, targets: caller.Targets}
	}
	return all
}

func (all principals) identify(header http.Header) (principal, bool) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if who, known := all[sha256.Sum256([]byte(strings.TrimSpace(token)))]; known && strings.EqualFold(scheme, "Bearer") {
		return who, true
	}
	who, known := all[sha256.Sum256([]byte(header.Get(shopify.TokenHeader)))]
	return who, known
}

type principalKey struct{}

func withPrincipal(ctx context.Context, who principal) context.Context {
	return context.WithValue(ctx, principalKey{}, who)
}

func principalOf(ctx context.Context) principal {
	who, _ := ctx.Value(principalKey{}).(principal)
	return who
}
