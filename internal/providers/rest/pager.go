package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/lib/jq"
)

const defaultCursorParam = "after"

// Pager walks a list that is paged by cursor, by link or by number. Fields are
// dotted paths; one left empty is looked for under its common names.
type Pager struct {
	Items  string
	Cursor string
	Param  string // the query parameter that takes the cursor

	// Progress is the state to save so that a new Pager can continue the list.
	Progress Progress

	// A Listing sets these.
	paging  paging
	purpose purpose
	picker  *picker          // takes the place of Items, unless it is nil
	next    *flow.Expression // for byNext

	// A Walk sets these.
	baseURL     string
	requestBody []byte // of the request whose reply is being read

	visited map[string]bool
}

// paging is how the next page of a list is asked for.
type paging int

const (
	byHints  paging = iota // with the link or the cursor that is found in the reply
	byNext                 // at the address that the listing's next gives
	byCursor               // with $cursor in the listing's request
	byCount                // with $offset or $page in the listing's request
)

// purpose is what a list is read for, where that changes the checks of its end.
type purpose int

const (
	forAnyUse  purpose = iota
	forPoll            // A list that is wrongly taken as whole loses records for good, so the checks are stricter.
	forPointer         // The target gave the first address, so advice cannot be to change the request.
)

// Progress is what the pages read so far say of a list's length.
type Progress struct {
	Pages int `json:"pages"`
	Items int `json:"items"`
	// Total is the lowest item count that any page stated, as the list may change while it is read. It is nil
	// if no page stated one.
	Total *int `json:"total,omitempty"`
	// Midway means that the walk began after the first page, so it cannot reach the total.
	Midway bool `json:"midway,omitempty"`
	// Cursor is the value of $cursor, and LastPage a digest of the items of the page before.
	Cursor   json.RawMessage `json:"cursor,omitempty"`
	LastPage string          `json:"last_page,omitempty"`
}

func (p *Progress) add(items int, total *int) {
	p.Pages++
	p.Items += items
	if total != nil && (p.Total == nil || *total < *p.Total) {
		p.Total = total
	}
}

// checkTotal returns an error if fewer items have been read than the list said that it has.
func (p *Progress) checkTotal() error {
	if p.Total != nil && !p.Midway && p.Items < *p.Total {
		return fmt.Errorf("the list says that it has %d items, but only %d were read and no next page was found; name the field that holds the cursor, or ask for a larger page",
			*p.Total, p.Items)
	}
	return nil
}

// Page is one page of a list.
type Page struct {
	Items  []gjson.Result
	Header http.Header // set by Walk.Next
	// Next is the next page's path. It is empty on the last, and if the listing's own request names the page.
	Next   string
	IsLast bool
	// Unmarked means that the reply has no field or header for paging at all.
	Unmarked bool
}

// Read parses the reply to a request for path. It fails if it cannot tell whether more pages follow, since
// a list that was read only in part would look like a short list.
func (p *Pager) Read(path string, header http.Header, body []byte) (page Page, err error) {
	if err := CheckNesting(body); err != nil {
		return page, err
	}
	if !gjson.ValidBytes(body) {
		return page, errors.New("the reply is not JSON, so it has no items to list")
	}
	reply := gjson.ParseBytes(body)
	// The length of a page is that of the target's own list, however many records are picked out of it.
	var listed []gjson.Result
	page.Items, listed, err = p.itemsAndList(reply)
	if err != nil {
		return page, err
	}
	if p.picker.namesOneRecord(reply) && p.paging == byHints { // A record's own total is no count of a list.
		page.IsLast = true
		return page, nil
	}

	hints := readPagingHints(header, reply, p.Cursor)
	if p.paging == byCount {
		page.IsLast = len(listed) == 0
		if page.IsLast && hints.more == gjson.True {
			return page, errors.New("the page is empty, but the reply says that there is more; page through the list by its cursor or link, and not by $offset or $page")
		}
		return page, p.countPage(listed, hints.total)
	}
	// A poll always starts at the first page, though it may name its window with a parameter such as after.
	if p.Progress.Pages == 0 && p.purpose != forPoll {
		p.Progress.Midway = startsMidway(path, p.Param)
	}
	p.Progress.add(len(listed), hints.total)
	// A page is known by its cursor or by its path, so that a list which leads in a circle is noticed.
	current, following := path, ""
	switch p.paging {
	case byCursor:
		current = string(p.Progress.Cursor)
		if hints.more != gjson.False && hints.cursor.String() != "" && !hints.cursor.IsBool() {
			following, p.Progress.Cursor = hints.cursor.Raw, json.RawMessage(hints.cursor.Raw)
		}
	case byNext:
		page.Next, err = p.givenNext(path, header, body)
	default:
		page.Next, err = p.foundNext(path, hints)
	}
	if err != nil {
		return page, err
	}
	following = cmp.Or(following, page.Next)
	if following == "" {
		page.IsLast, page.Unmarked = true, !hints.mentionsPaging && hints.total == nil && p.paging != byNext
		return page, p.checkEnd(path, header, reply, hints)
	}

	if p.visited == nil {
		p.visited = map[string]bool{}
	}
	p.visited[current] = true
	if p.visited[following] {
		return page, fmt.Errorf("the cursor leads back to a page already read; check that the API takes it as %q", cmp.Or(p.Param, defaultCursorParam))
	}
	return page, nil
}

// countPage records a page that was asked for by $offset or $page.
func (p *Pager) countPage(items []gjson.Result, total *int) error {
	if len(items) == 0 && p.Progress.Pages > 0 { // Past the end, some APIs give a total of 0.
		return p.Progress.checkTotal()
	}
	p.Progress.add(len(items), total)
	if len(items) == 0 {
		return p.Progress.checkTotal()
	}
	var all []byte
	for _, item := range items {
		all = append(all, item.Raw...)
	}
	digest := shortDigest(all)
	if digest == p.Progress.LastPage {
		return errors.New("this page is the same as the one before; check that the API takes $offset or $page where the request has it")
	}
	p.Progress.LastPage = digest
	return nil
}

// givenNext returns the path that the listing's next gives, or "" if it gives none.
func (p *Pager) givenNext(path string, header http.Header, body []byte) (string, error) {
	value, err := p.next.Only(body, flow.Scope{"$headers": provider.HeadersAsJSON(header)})
	switch address := gjson.ParseBytes(value); {
	case err != nil && !errors.Is(err, jq.ErrNoValue):
		return "", err
	case address.String() == "" || address.Type == gjson.False:
		return "", nil
	case address.Type != gjson.String:
		return "", fmt.Errorf("next: it must give an address, and gave %.80s", value)
	default:
		return pathOnTarget(p.baseURL, path, address.Str)
	}
}

// foundNext returns the path of the page after this one, or "" if the reply leads to none.
func (p *Pager) foundNext(path string, hints pagingHints) (string, error) {
	cursor := hints.cursor
	_, notANumber := strconv.ParseUint(hints.link, 10, 64)
	// A cursor that the user named comes before a link.
	useLink := hints.link != "" && (p.Cursor == "" || !cursor.Exists())
	switch {
	case useLink && strings.Contains(hints.link, "?"):
		return withQueryOf(path, hints.link)
	case hints.more == gjson.False:
		return "", nil
	case strings.Contains(cursor.Str, "?"):
		return withQueryOf(path, cursor.Str)
	case cursor.Type == gjson.Number:
		return withPagingParameter(path, p.Param, cursor.Raw), nil
	case cursor.Str != "":
		return withPagingParameter(path, p.Param, cursor.Str), nil
	case useLink && hints.link == "0": // no page comes after the last
		return "", nil
	case useLink && notANumber == nil:
		return withPagingParameter(path, "page", hints.link), nil
	case useLink && p.baseURL != "" && strings.Contains(hints.link, "/"):
		return pathOnTarget(p.baseURL, path, hints.link)
	case useLink:
		return withQueryOf(path, hints.link)
	}
	return "", nil
}

// checkEnd returns an error if a page that names no next page may still not be the last.
func (p *Pager) checkEnd(path string, header http.Header, reply gjson.Result, hints pagingHints) error {
	read := p.Progress
	hasTotal := read.Total != nil && !read.Midway
	switch short := read.checkTotal(); {
	case hints.more == gjson.True:
		return errors.New("the reply says that there is more, but no cursor was found; name the field that holds it, such as data.@reverse.0.id for the last item's id")
	case short != nil:
		return short
	case p.missesNextPage(hints):
		return errors.New("the reply names a later page, which the request's $cursor or next does not lead to; use $page or $offset, or mend cursor or next")
	case p.paging == byNext || hints.more == gjson.False || hints.cursor.Exists():
		return nil
	}
	if name := unknownPagingName(header, reply); name != "" {
		return fmt.Errorf("the reply's %.80q may lead to another page; name the field that holds the cursor, and the parameter that takes it", name)
	}
	if read.Pages == 1 && !hints.mentionsPaging && !hasTotal && p.isFull(path, reply) {
		advice := `page through it with $offset or $page, or set next to "null" if the API always gives the whole list`
		if p.purpose == forPointer {
			advice = `set the webhooks' next to the next page's address, or to "null" if the API always gives the whole list`
		}
		return fmt.Errorf("the page is full, with %d items, and does not say whether more follow; %s", read.Items, advice)
	}
	return nil
}

// missesNextPage reports whether the last page of a listing that is paged by $cursor or next shows a later page in another way.
func (p *Pager) missesNextPage(hints pagingHints) bool {
	switch {
	case hints.more == gjson.False, p.paging != byCursor && p.paging != byNext:
		return false
	case hints.pageCount > 0: // The pages read are counted, as some APIs number theirs from 0.
		return !p.Progress.Midway && p.Progress.Pages < hints.pageCount
	}
	// A link is no sign of a missed page if next is set, since next is how a user ends a list whose every page has a link.
	return p.paging == byCursor && hints.link != "" && hints.link != "0"
}

// isFull reports whether the first page has as many items as its request asked for, or as an API commonly gives at most.
func (p *Pager) isFull(path string, reply gjson.Result) bool {
	size, isAsked := askedPageSize(path, p.requestBody)
	if isAsked && size > 0 && p.Progress.Items == size {
		return true
	}
	// An API may cap a page below the size that was asked for. Only a poll allows for that, because there a false alarm
	// ends as soon as its window has one more record.
	if isAsked && p.purpose != forPoll {
		return false
	}
	isOData := reply.Get(`\@odata\.context`).Exists() // An OData server must give a link when it cuts a page short.
	return !isOData && slices.Contains(defaultPageSizes, p.Progress.Items)
}

// withQueryOf returns path with the query of link. Only the query is taken, so that a reply cannot send
// the next request to another host or path.
func withQueryOf(path, link string) (string, error) {
	next, err := url.Parse(link)
	if err != nil {
		return "", fmt.Errorf("the link to the next page is not a URL: %w", err)
	}
	if next.RawQuery == "" {
		return "", fmt.Errorf("the link to the next page, %.200q, has no query, and only a link's query is followed; narrow the list to one page", next.Path)
	}
	path, _, _ = strings.Cut(path, "?")
	return path + "?" + strings.ReplaceAll(next.RawQuery, " ", "%20"), nil
}

// withPagingParameter returns path with the query parameter set to value. The name may be empty, for the default.
// Unlike withQueryParameter, it also replaces a parameter whose name has another letter case.
func withPagingParameter(path, name, value string) string {
	name = url.QueryEscape(cmp.Or(name, defaultCursorParam))
	path, query, _ := strings.Cut(path, "?")
	others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		return pair == "" || strings.HasPrefix(strings.ToLower(pair), strings.ToLower(name)+"=")
	})
	return path + "?" + strings.Join(append(others, name+"="+url.QueryEscape(value)), "&")
}
