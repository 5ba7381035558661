package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/sheet"
)

const (
	partSize = 1 << 20
	// fileRetention is how long a file is kept, which matches how long Shopify keeps a bulk result. A run reads its
	// input at its first iteration, and does not need the file after that.
	fileRetention = 7 * 24 * time.Hour
)

// File is an upload or a result that is kept in the database, so that a run outlives the request that brought it.
type File struct {
	ID        int64
	Name      string
	Size      int64
	Digest    string
	CreatedAt time.Time

	reader db.Reader
}

// SaveFile stores a stream as a file. If it fails, no part of the file is kept.
func (r *Runner) SaveFile(ctx context.Context, name string, from io.Reader) (*File, error) {
	file := &File{Name: name, CreatedAt: time.Now(), reader: r.db.Read(ctx)}
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Query(`INSERT INTO files (name, created_at) VALUES ($1, $2) RETURNING id`, name, file.CreatedAt).Scan(&file.ID)
	})
	if err != nil {
		return nil, fmt.Errorf("create the file: %w", err)
	}
	if err := r.saveParts(ctx, file, from); err != nil {
		return nil, errors.Join(err, r.removeFile(context.WithoutCancel(ctx), file.ID))
	}
	return file, nil
}

func (r *Runner) saveParts(ctx context.Context, file *File, from io.Reader) error {
	hash := sha256.New()
	for number := 0; ; number++ {
		part, err := io.ReadAll(io.LimitReader(io.TeeReader(from, hash), partSize))
		if err != nil {
			return err
		}
		file.Size, file.Digest = file.Size+int64(len(part)), fmt.Sprintf("%x", hash.Sum(nil))
		err = r.db.Write(ctx, func(tx *db.Tx) error {
			if len(part) == 0 {
				return tx.Exec(`UPDATE files SET size = $2, digest = $3 WHERE id = $1`, file.ID, file.Size, file.Digest)
			}
			return tx.Exec(`INSERT INTO file_parts (file_id, number, bytes) VALUES ($1, $2, $3)`, file.ID, number, part)
		})
		if err != nil {
			return fmt.Errorf("store part %d of the file: %w", number, err)
		}
		if len(part) == 0 {
			return nil
		}
	}
}

// File returns a stored file, which can be read until ctx ends.
func (r *Runner) File(ctx context.Context, id string) (*File, error) {
	file := &File{reader: r.db.Read(ctx)}
	file.ID, _ = strconv.ParseInt(id, 10, 64) // an id that is not a number finds no file
	err := file.reader.Query(`SELECT name, size, digest, created_at FROM files WHERE id = $1 AND size >= 0`, file.ID).
		Scan(&file.Name, &file.Size, &file.Digest, &file.CreatedAt)
	if errors.Is(err, db.ErrNoRows) {
		return nil, usererr.New(usererr.ErrNotFound, "there is no file %q; files are kept for 7 days, so upload it again", id)
	}
	if err != nil {
		return nil, fmt.Errorf("look up file %d: %w", file.ID, err)
	}
	return file, nil
}

// RefuseFile turns a fault in a file's contents into an error for the user that names the file. It returns any
// other error as it is.
func RefuseFile(file *File, err error) error {
	if _, isFault := errors.AsType[*sheet.Error](err); isFault {
		return usererr.New(usererr.ErrInvalid, "%s: %v", file.Name, err)
	}
	return err
}

// Open reads the file from its start.
func (f *File) Open() io.Reader { return &fileReader{file: f} }

// Source returns the file with the encoding and the sheet that a sync's options choose.
func (f *File) Source(options api.SyncOptions) sheet.Source {
	return sheet.Source{Open: f.Open, Encoding: options.Encoding, Sheet: options.Sheet}
}

type fileReader struct {
	file   *File
	parts  int64 // read so far
	unread []byte
}

func (r *fileReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.parts*partSize >= r.file.Size {
			return 0, io.EOF
		}
		if err := r.file.reader.Query(`SELECT bytes FROM file_parts WHERE file_id = $1 AND number = $2`, r.file.ID, r.parts).Scan(&r.unread); err != nil {
			return 0, fmt.Errorf("read part %d of file %d: %w", r.parts, r.file.ID, err)
		}
		r.parts++
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
