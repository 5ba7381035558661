package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/jobs/run"
)

// access is who may use an API route.
type access int

const (
	operatorOnly access = iota // the zero value, so that it holds for a route that states nothing
	anySyncer
	anyViewer
	// anyCaller admits every known token. The route itself limits what each one sees.
	anyCaller
)

// role returns the least role that the access admits.
func (a access) role() users.Role {
	switch a {
	case anySyncer:
		return users.Syncer
	case anyViewer, anyCaller:
		return users.Viewer
	default:
		return users.Operator
	}
}

// grant completes an operation's path, and states who may use it, both to serveAPI and in the OpenAPI document.
func (s *server) grant(who access, op *huma.Operation) {
	op.Path = api.Prefix + op.Path
	op.Extensions = map[string]any{"x-role": who.role()}
	s.access[op.Method+" "+op.Path] = who
}

// serveAPI is the only way to an API route, so none can lack the check of its access.
func (s *server) serveAPI(w http.ResponseWriter, r *http.Request, who principal) {
	_, pattern := s.api.Handler(r)
	allowed := s.access[pattern]
	if strings.HasPrefix(pattern, "GET "+openAPIPath) { // huma registers these itself
		allowed = anyCaller
	}
	if allowed != anyCaller && !who.role.Includes(allowed.role()) {
		writeProblem(w, who.refusal(allowed.role()))
		return
	}
	if allowed != anyCaller && r.Method != http.MethodGet && r.Method != http.MethodHead {
		s.Log.Info("action requested", "by", who.origin, "request", r.Method+" "+r.URL.Path)
	}
	s.api.ServeHTTP(w, r.WithContext(withPrincipal(r.Context(), who)))
}

// refusal is the answer to a request that needs a role which the principal lacks.
func (p principal) refusal(needs users.Role) *api.Problem {
	if p.user == "" {
		return newProblem(http.StatusForbidden, "this needs the operator's token")
	}
	return newProblem(http.StatusForbidden, "this needs the role %s, and %s has the role %s; ask an operator", needs, p.user, p.role)
}

// runToResumeOrCancel returns a run, unless the request's role could not have started it.
func (s *server) runToResumeOrCancel(ctx context.Context, id int64) (*run.Run, error) {
	r, err := s.Runner.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if who := principalOf(ctx); r.Kind != run.SyncKind && !who.isOperator() {
		return nil, who.refusal(users.Operator)
	}
	return r, nil
}
