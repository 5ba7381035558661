package server

import (
	"net/http"
	"strings"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/users"
	"github.com/waybill/waybill/internal/interfaces/dashboard"
	"github.com/waybill/waybill/internal/lib/version"
)

func (s *server) newDashboard() *dashboard.Dashboard {
	return dashboard.New(s.Engine, dashboard.Host{
		Version: version.Current().Version, ViewRun: s.viewRun, Users: s.users,
		IsOperatorToken: func(token string) bool { return s.principals().find(token).origin == operator },
		Identify: func(r *http.Request) (users.Identity, error) {
			who, err := s.identify(r)
			return who.identity(), err
		},
	})
}

// isStrayBrowser reports whether a request that matches no page is a person's mistyped address, and not a program's call.
func isStrayBrowser(r *http.Request) bool {
	for _, prefix := range []string{api.Prefix + "/", api.GatewayPrefix, adminPrefix + "api/", metricsPath} {
		if strings.HasPrefix(r.URL.Path, prefix) {
			return false
		}
	}
	return r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") && len(tokensOf(r.Header)) == 0
}
