package feed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/loop"
)

const (
	// The bounds of the default time for which a file must stay the same before it is read.
	shortestSettle = 2 * time.Second
	longestSettle  = 30 * time.Second
	// longestWaitByHand is how long `feeds run` waits for a file that keeps growing.
	longestWaitByHand = time.Minute
)

var (
	// dataExtensions are those of the files that a feed takes by default. They include .xls, which no sync
	// reads, so that such a file gets an error with advice and is not passed over.
	dataExtensions = []string{".csv", ".tsv", ".txt", ".xlsx", ".xls", ".jsonl", ".ndjson", ".json"}
	// partialExtensions are what programs name a file while they transfer it.
	partialExtensions = []string{".tmp", ".part", ".partial", ".filepart", ".crdownload"}
)

// unsettledError means that the newest file may still be being written, and can be looked at again at a time.
type unsettledError struct {
	name  string
	until time.Time
}

func (e *unsettledError) Error() string { return e.name + " is still being written" }

// settleTime returns how long a file must stay the same before the schedule reads it. The default is a tenth of the
// interval, so that a file which is rewritten at that interval has time to settle.
func (j job) settleTime() time.Duration {
	switch {
	case j.Settle.Duration > 0:
		return j.Settle.Duration
	case j.Cron != "":
		return longestSettle
	}
	return min(max(j.Every.Duration/10, shortestSettle), longestSettle)
}

// readFolder returns the folder's newest file, or nil if it has none.
func (j job) readFolder(ctx context.Context, s *state, settle time.Duration) (*snapshot, error) {
	newest, err := NewestFile(j.Feed)
	if err != nil {
		return nil, usererr.New(usererr.ErrInvalid, "could not read the folder: %v", err)
	}
	if newest == nil {
		return nil, nil
	}
	now, path := time.Now(), filepath.Join(j.Folder, newest.Name())
	read := &snapshot{name: strings.ToValidUTF8(newest.Name(), "?"), savedAt: s.recordVersion(versionOf(newest), newest.ModTime(), now)}
	if settledAt := read.savedAt.Add(settle); settledAt.After(now) {
		return nil, &unsettledError{name: read.name, until: settledAt}
	}
	if newest.Size() > api.MaxFile {
		return nil, usererr.New(usererr.ErrInvalid, "%s is over the limit of %d GiB", read.name, api.MaxFile>>30)
	}
	read.open = func() (io.ReadCloser, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, usererr.New(usererr.ErrInvalid, "could not read the newest file: %v", err)
		}
		return file, nil
	}
	read.digest, err = digestOf(read)
	if err != nil {
		return nil, err
	}
	// A file server whose clock is behind makes a growing file look old, so a new file is also watched by this clock.
	if !loop.Sleep(ctx, time.Until(s.seenAt.Add(min(settle, shortestSettle)))) {
		return nil, ctx.Err()
	}
	if after, err := os.Stat(path); err != nil || versionOf(after) != s.version {
		return nil, &unsettledError{name: read.name, until: time.Now().Add(settle)}
	}
	return read, nil
}

// NewestFile returns the file in a feed's folder that was changed last, or nil. Of files with one time, the last by name wins.
func NewestFile(feed *config.Feed) (newest fs.FileInfo, err error) {
	entries, err := os.ReadDir(feed.Folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !isFeedFile(entry.Name(), feed.Files) {
			continue
		}
		info, err := os.Stat(filepath.Join(feed.Folder, entry.Name())) // Stat follows a link, such as latest.csv.
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() && (newest == nil || !info.ModTime().Before(newest.ModTime())) {
			newest = info
		}
	}
	return newest, nil
}

// isFeedFile reports whether a name fits a pattern in any letter case or, with no pattern, is that of a data file.
// Hidden files, a spreadsheet's lock files and unfinished transfers never fit.
func isFeedFile(name, pattern string) bool {
	name = strings.ToLower(name)
	if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~") || slices.Contains(partialExtensions, filepath.Ext(name)) {
		return false
	}
	if pattern == "" {
		return slices.Contains(dataExtensions, filepath.Ext(name))
	}
	fits, _ := filepath.Match(strings.ToLower(pattern), name) // The config has checked the pattern.
	return fits
}

func (j job) describeEmptyFolder() string {
	if j.Files != "" {
		return fmt.Sprintf("%s has no file named like %s", j.Folder, j.Files)
	}
	return fmt.Sprintf("%s has no CSV, .xlsx or JSONL file", j.Folder)
}

func versionOf(file fs.FileInfo) string {
	return fmt.Sprintf("%+q %d %d", file.Name(), file.Size(), file.ModTime().UnixNano())
}

func digestOf(read *snapshot) (string, error) {
	content, err := read.open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return "", usererr.New(usererr.ErrInvalid, "could not read %s: %v", read.name, err)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
