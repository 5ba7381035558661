package server

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
)

var idInPath = &huma.Param{Name: "id", In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeInteger}}

func (s *server) registerFiles(routes huma.API) {
	// A viewer may upload, since a check of the books can read an export. A file changes nothing by itself.
	s.registerStream(routes, anyViewer, huma.Operation{
		OperationID: "upload-file", Method: http.MethodPost, Path: "/files", Summary: "Store a file for a run, for 7 days. The reply has its id.",
		Parameters:  []*huma.Param{{Name: "name", In: "query", Schema: &huma.Schema{Type: huma.TypeString}}},
		RequestBody: &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/octet-stream": {}}},
		Responses:   map[string]*huma.Response{"201": {Description: "{id, name, size}"}},
	}, s.upload)
	s.registerStream(routes, operatorOnly, huma.Operation{
		OperationID: "download-file", Method: http.MethodGet, Path: "/files/{id}", Summary: "Download a file, such as a bulk query's result.",
		Parameters: []*huma.Param{idInPath}, Responses: map[string]*huma.Response{"200": {Description: "Its bytes."}},
	}, s.download)
}

func (s *server) upload(w http.ResponseWriter, r *http.Request) error {
	tooLarge := newProblem(http.StatusRequestEntityTooLarge, "the file is over the limit of %d MiB; split it", api.MaxFile>>20)
	if r.ContentLength > api.MaxFile {
		return tooLarge
	}
	if err := s.Runner.CheckMayUpload(r.Context(), principalOf(r.Context()).role); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(api.UploadTimeout)) // a host program's server may not allow it
	name := strings.ToValidUTF8(strings.ReplaceAll(r.URL.Query().Get("name"), "\x00", ""), "?")
	if len(name) > api.MaxFileName {
		return newProblem(http.StatusBadRequest, "the file's name is over the limit of %d bytes", api.MaxFileName)
	}
	file, err := s.Runner.SaveFile(r.Context(), cmp.Or(name, "the file"), http.MaxBytesReader(w, r.Body, api.MaxFile))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return tooLarge
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return newProblem(http.StatusBadRequest, "the upload was cut short; send it again")
	}
	if err == nil {
		writeJSON(w, http.StatusCreated, api.File{ID: formatID(file.ID), Name: file.Name, Size: file.Size})
	}
	return err
}

func (s *server) download(w http.ResponseWriter, r *http.Request) error {
	file, err := s.Runner.File(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	asAttachment(w, "application/octet-stream", file.Name)
	w.Header().Set("Content-Length", strconv.FormatInt(file.Size, 10)) // so that a reply cut short is seen to be
	_, _ = io.Copy(w, file.Open())
	return nil
}

func asAttachment(w http.ResponseWriter, contentType, name string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}
