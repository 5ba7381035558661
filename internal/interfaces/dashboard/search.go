package dashboard

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/lib/english"
	"github.com/waybill/waybill/internal/lib/term"
)

// maxHits is how many of each kind of record a search looks at.
const maxHits = 25

var (
	// ownID is one of Waybill's own numbers, as in "write 42". Without the space it could be a key.
	ownID = regexp.MustCompile(`^(?i)(write|event|run) +#?(\d{1,18})$`)
	// orderLike matches a spelling that is surely meant as an order.
	orderLike = regexp.MustCompile(`^(#\S+|\d+|gid://shopify/Order/\d+)$`)
)

// hit is something that a search has led to: a resource's timeline or, failing that, a lone record.
type hit struct {
	resourceRef
	Link, Title string
	// The newest record that matched.
	Record string
	Status status
	At     time.Time
}

type results struct {
	Hits             []hit
	Partial          bool  // there are older matches too
	IsOrder, IsEmail bool  // what the query seems to be, if it found nothing
	Number           int64 // the query, if it could be one of Waybill's own numbers
}

func (d *Dashboard) search(v *pageRequest) (*page, error) {
	query := english.Shorten(outbox.MaxKey+1, strings.TrimSpace(v.FormValue("q")))
	if own := ownID.FindStringSubmatch(query); own != nil {
		return &page{redirect: "/" + strings.ToLower(own[1]) + "s/" + own[2]}, nil
	}
	found, err := d.findAnySpelling(v.Context(), query)
	if err != nil {
		return nil, err
	}
	if len(found.Hits) == 1 {
		return &page{redirect: found.Hits[0].Link}, nil
	}
	if n, err := strconv.ParseInt(query, 10, 32); err == nil && n > 0 {
		found.Number = n
	}
	return &page{template: "search", Title: "Search", Query: query, Data: found}, nil
}

// findAnySpelling returns the results for the first spelling of a query that has any.
func (d *Dashboard) findAnySpelling(ctx context.Context, query string) (results, error) {
	spellings := spellingsOf(query)
	for _, spelling := range spellings {
		found, err := d.find(ctx, spelling)
		if err != nil || len(found.Hits) > 0 {
			return found, err
		}
	}
	return results{IsOrder: slices.ContainsFunc(spellings, orderLike.MatchString), IsEmail: emailInText.MatchString(query)}, nil
}

// find searches every kind of record, and keeps the newest hit for each resource.
func (d *Dashboard) find(ctx context.Context, query string) (found results, err error) {
	var hits []hit
	for _, source := range []func(context.Context, string) ([]hit, error){d.findEvents, d.findWrites, d.findFindings, d.findRows} {
		more, err := source(ctx, query)
		if err != nil {
			return found, err
		}
		hits, found.Partial = append(hits, more...), found.Partial || len(more) >= maxHits
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return b.At.Compare(a.At) })
	for _, h := range hits {
		if h.Resource != "" {
			if slices.ContainsFunc(found.Hits, func(other hit) bool { return other.resourceRef == h.resourceRef }) {
				continue
			}
			h.Title, err = d.titleOf(ctx, h.resourceRef)
			if err != nil {
				return found, err
			}
		}
		found.Hits = append(found.Hits, h)
	}
	found.Hits = exactMatchesFirst(found.Hits, query)
	return found, nil
}

func (d *Dashboard) findEvents(ctx context.Context, query string) (hits []hit, err error) {
	events, err := d.Inbox.Search(ctx, query, maxHits)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	states, err := d.loadWriteStates(ctx, events...)
	for _, e := range events {
		at := resourceRef{e.Target, e.OrderKey}
		hits = append(hits, hit{resourceRef: at, Link: at.linkMarking("event", e.ID), Record: e.Topic, Status: states.OfEvent(e), At: e.ReceivedAt})
	}
	return hits, err
}

func (d *Dashboard) findWrites(ctx context.Context, query string) (hits []hit, err error) {
	writes, err := d.Reports.Search(ctx, query, maxHits)
	for _, w := range writes {
		at, err := d.resourceOfWrite(ctx, &w)
		if err != nil {
			return nil, err
		}
		h := hit{resourceRef: at, Link: at.linkMarking("write", w.ID), Record: w.Operation, Status: statusOf(w.State), At: w.AcceptedAt}
		if at.Resource == "" {
			h.Title, h.Link = fmt.Sprint("Write ", w.ID), fmt.Sprint("/writes/", w.ID)
		}
		hits = append(hits, h)
	}
	return hits, err
}

func (d *Dashboard) findFindings(ctx context.Context, query string) (hits []hit, err error) {
	findings, err := d.Reconciler.Search(ctx, query, maxHits)
	for _, f := range findings {
		at := resourceRef{f.Target, f.Resource}
		hits = append(hits, hit{resourceRef: at, Link: at.Link(), Record: "finding: " + words(f.Kind), Status: statusOf(f.Status), At: f.At})
	}
	return hits, err
}

func (d *Dashboard) findRows(ctx context.Context, query string) (hits []hit, err error) {
	rows, err := d.Runner.SearchRows(ctx, query, maxHits)
	for _, row := range rows {
		at := resourceRef{row.Target, row.Subject}
		h := hit{resourceRef: at, Link: at.Link(), Record: fmt.Sprintf("run %d, %s", row.RunID, row.RunName), Status: statusOf(row.Result), At: row.At}
		if row.Pending {
			h.Status = statusOf("planned")
		}
		if at.Resource == "" {
			h.Title, h.Link = row.Name, link(fmt.Sprint("/runs/", row.RunID), cursor, row.Number-1)
		}
		hits = append(hits, h)
	}
	return hits, err
}

// exactMatchesFirst moves to the front the hits that the query names exactly. It drops the other hits if the query can
// mean nothing else, as with #1042 or a global id.
func exactMatchesFirst(hits []hit, query string) []hit {
	var named, others []hit
	for _, h := range hits {
		resource, _, _ := strings.Cut(h.Resource, "?") // an item's id names its stock at every location
		order, isOrder := strings.CutPrefix(h.Title, "Order ")
		if h.Resource != "" && (h.Resource == query || resource == query || isOrder && term.Of(order) == term.Of(query)) {
			h.Link = h.resourceRef.Link() // no one entry is the match
			named = append(named, h)
		} else {
			others = append(others, h)
		}
	}
	if len(named) > 0 && (strings.HasPrefix(query, "#") || strings.Contains(query, "/")) {
		return named
	}
	return append(named, others...)
}
