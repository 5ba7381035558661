package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/jq"
)

// headerPoll names the poll that found a stored record.
const headerPoll = "Waybill-Poll"

// recordsAtOnce is how many of a page's records are made into events and stored together.
const recordsAtOnce = 250

// pollReader makes events of one poll's list.
type pollReader struct {
	listing *Listing
	records recordReader
}

func compilePollReader(name string, settings *config.Poll, definitions *jq.Definitions) (p pollReader, err error) {
	if !settings.Since.IsZero() && !strings.Contains(fmt.Sprint(settings.Path, settings.Transform, settings.Headers), "$since") {
		return p, errors.New("since: the request does not use $since, so it lists the same records whatever this says")
	}
	p.listing, err = CompileListing(settings.Listing, definitions, "$since", "$since_local")
	if err != nil {
		return p, err
	}
	p.listing.pager.purpose = forPoll
	p.records, err = compileRecordReader(&flow.Compiler{Definitions: definitions}, settings.RecordKeys)
	p.records.header.Set(headerPoll, name)
	return p, err
}

// Listed is what one complete reading of a poll's list has shown.
type Listed struct {
	// BeganAt is when the first page was asked for: by the target's clock if that is behind, and otherwise by Waybill's.
	BeganAt time.Time
	// Pages counts the requests. An empty page counts, as it may be empty only because its records have moved to an earlier one.
	Pages int
}

// Poll lists the records that have changed since a time, and gives their events to store a few at a time.
func (s *Source) Poll(ctx context.Context, name string, since time.Time, store func([]source.Event) error) (Listed, error) {
	p, listed := s.polls[name], Listed{BeganAt: time.Now()}
	walk := p.listing.Walk(s.baseURL, flow.Scope{
		"$since":       gjson.AppendJSONString(nil, since.UTC().Format(time.RFC3339)),
		"$since_local": gjson.AppendJSONString(nil, earliestWallClock(since, p.records.zone)),
	})
	err := walk.Each(ctx, s.targets, target.Read{Target: s.name, Priority: lane.Low, WaitsIfPaused: true}, func(page Page) error {
		if date, err := http.ParseTime(page.Header.Get("Date")); err == nil && date.Before(listed.BeganAt) {
			listed.BeganAt = date
		}
		listed.Pages++
		for records := range slices.Chunk(page.Items, recordsAtOnce) {
			if err := store(p.records.events(name, records, time.Now())); err != nil {
				return err
			}
		}
		return nil
	})
	return listed, err
}
