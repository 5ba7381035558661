package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/jq"
	"github.com/waybill/waybill/internal/providers/rest"
)

// longestRead is how long a REST target may take to give all of a feed's data. A read waits out its target's outage,
// so without a limit the feed would say nothing for as long as that lasts.
const longestRead = time.Hour

// compiled is a feed's request to a REST target, ready to be made.
type compiled struct {
	listing *rest.Listing
	row     *jq.Expr // nil if the reply is a file
}

func (j job) compile(cfg *config.Config) (c compiled, err error) {
	definitions := cfg.Targets[j.From].Definitions
	c.listing, err = rest.CompileListing(j.Listing, definitions)
	if err != nil || j.Row == "" {
		return c, err
	}
	c.row, err = definitions.Compile(j.Row)
	if err != nil {
		return c, fmt.Errorf("row: %w", err)
	}
	return c, nil
}

// readTarget returns the file that the feed's REST target serves, or the rows of its listing as a CSV file.
func (j job) readTarget(ctx context.Context, s *state) (*snapshot, error) {
	cfg := j.Config()
	if cfg.Targets[j.From] == nil {
		return nil, target.NotFound(j.From)
	}
	c, err := j.compile(cfg)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	// The data is dated before it is asked for, since a count must not seem to include a sale that it missed.
	read := &snapshot{name: j.describeSource(), savedAt: time.Now().Truncate(time.Microsecond)}
	walk, through := c.listing.Walk(cfg.Targets[j.From].URL, nil), target.Read{Target: j.From, Priority: lane.Low}
	var content []byte
	if c.row != nil {
		content, err = j.readListing(limited, walk, through, c.row)
	} else {
		var reply provider.Reply
		reply, err = walk.File(limited, j.Targets, through)
		content = reply.Body
		if modified, err := http.ParseTime(reply.Header.Get("Last-Modified")); err == nil {
			read.savedAt = s.recordVersion(fmt.Sprint(modified.Unix(), " ", len(content)), modified, read.savedAt)
		}
	}
	_, isListError := errors.AsType[*rest.ListError](err)
	switch {
	case err != nil && limited.Err() != nil:
		return nil, usererr.New(usererr.ErrNoReply, "%s did not give all of its data within %s", j.From, english.Span(longestRead))
	case isListError:
		return nil, usererr.New(usererr.ErrNoReply, "could not read from %s: %v", j.From, err)
	case err != nil:
		return nil, err
	}
	read.open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	read.digest, err = digestOf(read)
	return read, err
}

func (j job) readListing(ctx context.Context, walk *rest.Walk, through target.Read, row *jq.Expr) ([]byte, error) {
	rows := newTable(row)
	err := walk.Each(ctx, j.Targets, through, func(page rest.Page) error {
		for _, record := range page.Items {
			if err := rows.add([]byte(record.Raw)); err != nil {
				return usererr.New(usererr.ErrInvalid, "feeds.%s.row, on record %d of %s: %v", j.name, rows.records, j.describeSource(), err)
			}
		}
		return nil
	})
	if err == nil && rows.headings == nil {
		return nil, usererr.New(usererr.ErrInvalid, "%s has %s, and gives no rows", j.describeSource(), english.Count(rows.records, "record"))
	}
	return rows.text.Bytes(), err
}

// describeSource names the feed's folder, or its target and path. It leaves out the query, which may hold a secret.
func (j job) describeSource() string {
	if j.Folder != "" {
		return j.Folder
	}
	path, _, _ := strings.Cut(j.Path, "?")
	return j.From + " " + path
}
