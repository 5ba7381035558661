package server

import (
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
)

func (s *server) registerBackup(routes huma.API) {
	s.registerStream(routes, operatorOnly, huma.Operation{
		OperationID: "backup", Method: http.MethodGet, Path: "/backup", Summary: "Download a consistent copy of the database.",
		Responses: map[string]*huma.Response{"200": {Description: "A SQLite file."}},
	}, s.backup)
}

func (s *server) backup(w http.ResponseWriter, r *http.Request) error {
	return s.DB.Backup(r.Context(), func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", api.BackupType)
		w.Header().Set("Content-Length", fmt.Sprint(info.Size()))
		_, _ = io.Copy(w, file) // the length tells the client if it is cut short
		return nil
	})
}
