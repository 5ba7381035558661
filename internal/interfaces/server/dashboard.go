package server

import (
	"net/http"

	"github.com/waybill/waybill/internal/interfaces/dashboard"
	"github.com/waybill/waybill/internal/lib/version"
)

func (s *server) newDashboard() *dashboard.Dashboard {
	return dashboard.New(s.Engine, dashboard.Host{Version: version.Current().Version, ViewRun: s.viewRun, IsOperator: func(header http.Header) bool {
		who, _ := s.principals().identify(header)
		return who.isOperator()
	}})
}
