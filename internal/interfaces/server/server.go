// Package server is Waybill over HTTP: the gateway, the API, webhooks and health checks.
package server

import (
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/cluster"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/interfaces/dashboard"
)

const (
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

type server struct {
	*engine.Engine
	knownPrincipals atomic.Pointer[principalsOfConfig]
	api             *http.ServeMux
	access          map[string]access // by the pattern of an API route
	users           *users.Store
	guesses         *users.Throttle
	newTokens       *users.TokenThrottle
	pages           *dashboard.Dashboard
}

// New returns an HTTP server for an engine. It sets no write timeout, as a
// caller may be held for as long as its target's wait.
func New(e *engine.Engine) *http.Server {
	s := &server{Engine: e, api: http.NewServeMux(), access: map[string]access{}, users: users.NewStore(e.DB), guesses: users.NewThrottle(), newTokens: users.NewTokenThrottle()}
	s.registerAPI()
	s.pages = s.newDashboard()
	return s.httpServer(s)
}

// NewForWebhooks returns a server that takes only webhooks, and so can face the internet.
func NewForWebhooks(e *engine.Engine) *http.Server {
	s := &server{Engine: e}
	return s.httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.serveOpenRoute(w, r) {
			writeProblem(w, newProblem(http.StatusNotFound, "this port takes only POST %sTARGET", api.WebhookPrefix))
		}
	}))
}

func (s *server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
}

// ServeHTTP routes the gateway by hand, since a ServeMux would redirect a path
// with // in it and decode %2F.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.serveOpenRoute(w, r) {
		return
	}
	if s.pages.Serves(r) {
		s.pages.ServeHTTP(w, r)
		return
	}
	if isStrayBrowser(r) {
		s.pages.ServeNotFound(w, r)
		return
	}
	who, err := s.identify(r)
	if err != nil {
		writeProblem(w, s.problemFor(err))
		return
	}
	if who.origin == "" {
		w.Header().Set("WWW-Authenticate", `Bearer realm="waybill"`)
		writeProblem(w, newProblem(http.StatusUnauthorized,
			"send a Waybill token, not the target's, as Authorization: Bearer or as X-Shopify-Access-Token"))
		return
	}
	if digest := r.Header.Get(api.HeaderConfig); digest != "" && who.isOperator() && s.Config().DiffersFrom(digest) {
		w.Header().Set(api.HeaderConfig, api.ConfigDiffers)
	}
	if path := r.URL.EscapedPath(); strings.HasPrefix(path, api.GatewayPrefix) || strings.HasPrefix(path, adminPrefix) {
		s.gateway(w, r, who)
		return
	}
	if r.URL.Path == cluster.Path && s.Node != nil && who.isOperator() {
		s.Node.ServeHTTP(w, r)
		return
	}
	s.serveAPI(w, r, who)
}

// serveOpenRoute serves the routes that need no token, and reports whether this was one.
func (s *server) serveOpenRoute(w http.ResponseWriter, r *http.Request) bool {
	switch path := r.URL.EscapedPath(); {
	case path == "/healthz":
		writeJSON(w, http.StatusOK, statusReply{Status: "ok"})
	case path == "/readyz":
		s.ready(w, r)
	case strings.HasPrefix(path+"/", api.WebhookPrefix):
		s.webhook(w, r, strings.Trim(strings.TrimPrefix(path+"/", api.WebhookPrefix), "/"))
	default:
		return false
	}
	return true
}
