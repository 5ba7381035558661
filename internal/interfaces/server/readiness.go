package server

import (
	"net/http"

	"github.com/waybill/waybill/internal/core/db"
)

type statusReply struct {
	Status string `json:"status"`
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	if s.Targets.Stopping() {
		writeProblem(w, newProblem(http.StatusServiceUnavailable, "Waybill is shutting down"))
		return
	}
	if s.Node != nil && !s.Node.Leased() {
		writeProblem(w, newProblem(http.StatusServiceUnavailable, "this node has lost touch with the database"))
		return
	}
	if err := s.DB.Write(r.Context(), func(*db.Tx) error { return nil }); err != nil {
		writeProblem(w, s.problemFor(err))
		return
	}
	writeJSON(w, http.StatusOK, statusReply{Status: "ok"})
}
