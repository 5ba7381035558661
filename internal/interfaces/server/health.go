package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/jobs/health"
)

const metricsPath = "/metrics"

func (s *server) registerHealth(routes huma.API) {
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "audit", Method: http.MethodGet, Path: "/audit", Summary: "Answer six questions about the integration from stored evidence.",
	}, func(ctx context.Context, in *struct {
		Hours int `query:"hours" minimum:"1" maximum:"87600" doc:"How far back to look; seven days by default."`
	}) (api.Audit, error) {
		return s.Monitor.Audit(ctx, cmp.Or(time.Duration(in.Hours)*time.Hour, health.AuditPeriod))
	})
	route(s, routes, anyViewer, huma.Operation{
		OperationID: "list-alerts", Method: http.MethodGet, Path: "/alerts", Summary: "List the alerts that have not been resolved.",
	}, func(ctx context.Context, _ *struct{}) (api.Page[api.Alert], error) {
		alerts, err := s.Monitor.Alerts(ctx)
		return api.Page[api.Alert]{Items: alerts}, err
	})
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "test-alert", Method: http.MethodPost, Path: "/alerts/test", Summary: "Queue a test message for the alerts' URL.",
	}, func(ctx context.Context, _ *struct{}) (api.Write, error) {
		id, err := s.Monitor.TestAlert(ctx)
		if err != nil {
			return api.Write{}, err
		}
		return s.showWrite(ctx, id)
	})

	metrics := s.Monitor.Metrics()
	s.access["GET "+metricsPath] = anyCaller
	s.api.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, r *http.Request) {
		if who := principalOf(r.Context()); !who.seesEverything() && who.origin != metricsOrigin {
			writeProblem(w, newProblem(http.StatusForbidden, "this needs the config's metrics_token, or the operator's token"))
			return
		}
		metrics.ServeHTTP(w, r)
	})
}
