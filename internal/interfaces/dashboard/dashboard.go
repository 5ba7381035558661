// Package dashboard is Waybill's pages for the person on call. They are rendered
// on the server, and work without their one script, which keeps them live.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"path"
	"strconv"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/engine"
	"github.com/waybill/waybill/internal/jobs/run"
)

const (
	pageSize = 50
	// maxForm allows for an edited body in which every byte is percent-encoded.
	maxForm = 4 * maxEdit
	// Nothing inline may run, so markup that slipped through escaping would still do nothing.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets templates
var files embed.FS

// Host is what the dashboard shares with the API.
type Host struct {
	Version string
	Users   *users.Store
	// IsOperatorToken reports whether a text is the config's token.
	IsOperatorToken func(string) bool
	// Identify returns the person whose token is in a request's headers, or nobody.
	Identify func(*http.Request) (users.Identity, error)
	ViewRun  func(context.Context, *run.Run) (api.Run, error)
}

// Dashboard serves the pages.
type Dashboard struct {
	*engine.Engine
	host    Host
	routes  *http.ServeMux
	origins http.CrossOriginProtection
	// roles has the least role that may use each route, by its pattern.
	roles   map[string]users.Role
	guesses *users.Throttle
}

// New returns the dashboard of an engine.
func New(e *engine.Engine, host Host) *Dashboard {
	d := &Dashboard{Engine: e, host: host, routes: http.NewServeMux(), roles: map[string]users.Role{}, guesses: users.NewThrottle()}
	d.routes.HandleFunc("GET /assets/{name}", serveAsset)
	d.open("GET /sign-in", d.askToSignIn)
	d.open("POST /sign-in", d.signIn)
	d.open("POST /sign-out", d.signOut)
	d.addPages()
	return d
}

// Serves reports whether a request is for the dashboard.
func (d *Dashboard) Serves(r *http.Request) bool {
	if path.Clean(r.URL.Path) != r.URL.Path { // the mux would redirect it
		return false
	}
	_, pattern := d.routes.Handler(r)
	return pattern != ""
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSecurityHeaders(w)
	r.Body = http.MaxBytesReader(w, r.Body, bodyLimit(r))
	d.routes.ServeHTTP(w, r)
}

func setSecurityHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=300")
	http.FileServerFS(files).ServeHTTP(w, r)
}

// pageRequest is an HTTP request for a page, with the person who made it.
type pageRequest struct {
	*http.Request
	person string // empty until the person has signed in
	role   users.Role
	isUser bool // the person has a password, and did not use the operator's token

	connection *http.ResponseController
}

// withContext returns the same person's request under another context.
func (v *pageRequest) withContext(ctx context.Context) *pageRequest {
	copied := *v
	copied.Request = v.WithContext(ctx)
	return &copied
}

// id returns the id in the path. It returns 0, which no record has, if the id is not a number.
func (v *pageRequest) id() int64 {
	id, _ := strconv.ParseInt(v.PathValue("id"), 10, 64)
	return id
}

// number returns a numeric parameter, or 0 if the parameter is absent, negative or not a number.
func (v *pageRequest) number(name string) int64 {
	n, err := strconv.ParseInt(v.FormValue(name), 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

type handler func(*pageRequest) (*page, error)

// open registers a page that needs no sign-in.
func (d *Dashboard) open(pattern string, handle handler) {
	d.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &pageRequest{Request: r, connection: http.NewResponseController(w)}
		d.render(w, v, d.answer(v, handle))
	})
}

// answer checks a request's origin and form, calls its handler, and turns any error into a page.
func (d *Dashboard) answer(v *pageRequest, handle handler) *page {
	if d.origins.Check(v.Request) != nil {
		return problem(http.StatusForbidden, "That form came from another site, so nothing was done.")
	}
	if v.ParseForm() != nil {
		return problem(http.StatusBadRequest, "That request is malformed or too large, so nothing was done.")
	}
	p, err := handle(v)
	if err == nil {
		return p
	}
	if refusal, refused := errors.AsType[*usererr.Error](err); refused {
		if errors.Is(err, usererr.ErrNotFound) {
			return problem(http.StatusNotFound, refusalSentence(refusal))
		}
		return problem(http.StatusConflict, refusalSentence(refusal))
	}
	if v.Context().Err() == nil {
		d.Log.Error("could not answer a dashboard request", "error", err)
	}
	return problem(http.StatusServiceUnavailable, db.Explain(err)+". Its log has the details.")
}

func problem(status int, message string) *page {
	title := http.StatusText(status)
	if status == http.StatusConflict {
		title = "Nothing more was done"
	}
	return &page{template: "problem", status: status, Title: title, Data: message}
}
