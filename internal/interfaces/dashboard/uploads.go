package dashboard

import (
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/run"
	"github.com/waybill/waybill/internal/lib/english"
)

const (
	// maxParts and maxField bound what a form with files holds beside them.
	maxParts = 10
	maxField = 1 << 10
)

var errUploadCutShort = usererr.New(usererr.ErrInvalid, "the upload was cut short; send it again")

func isUpload(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/")
}

// bodyLimit is large for a form with files. Only saveUploads reads such a body, after the person's role is checked.
func bodyLimit(r *http.Request) int64 {
	if isUpload(r) {
		return api.MaxFile + maxForm
	}
	return maxForm
}

// saveUploads stores a form's files as they arrive, and returns them by field. It adds the other fields to the request's.
func (d *Dashboard) saveUploads(v *pageRequest) (map[string]*run.File, error) {
	saved := map[string]*run.File{}
	if !isUpload(v.Request) {
		return saved, nil
	}
	if v.ContentLength > bodyLimit(v.Request) {
		return nil, explainUploadError(&http.MaxBytesError{})
	}
	if err := d.Runner.CheckMayUpload(v.Context(), v.role); err != nil {
		return nil, err
	}
	_ = v.connection.SetReadDeadline(time.Now().Add(api.UploadTimeout)) // a host program's server may not allow it
	parts, err := v.MultipartReader()
	if err != nil {
		return nil, errUploadCutShort
	}
	for range maxParts + 1 {
		part, err := parts.NextPart()
		if err == io.EOF { // A wrapped EOF would mean that the body ended early.
			return saved, nil
		}
		if err != nil {
			return nil, explainUploadError(err)
		}
		if err := d.savePart(v, part, saved); err != nil {
			return nil, err
		}
	}
	return nil, usererr.New(usererr.ErrInvalid, "the form has over %d fields", maxParts)
}

func (d *Dashboard) savePart(v *pageRequest, part *multipart.Part, saved map[string]*run.File) (err error) {
	if part.FileName() == "" {
		value, err := io.ReadAll(io.LimitReader(uploadReader{part}, maxField))
		v.Form.Set(part.FormName(), string(value))
		return err
	}
	name := strings.ToValidUTF8(strings.ReplaceAll(part.FileName(), "\x00", ""), "?")
	saved[part.FormName()], err = d.Runner.SaveFile(v.Context(), english.Clip(name, api.MaxFileName), uploadReader{part})
	return err
}

// uploadReader tells the sender's failures from those of storage, by making each a refusal.
type uploadReader struct{ io.Reader }

func (r uploadReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = explainUploadError(err)
	}
	return n, err
}

func explainUploadError(err error) error {
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return usererr.New(usererr.ErrInvalid, "the file is over the limit of %d MiB; split it", api.MaxFile>>20)
	}
	return errUploadCutShort
}
