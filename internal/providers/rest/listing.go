package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/lib/jq"
)

// pagingVariables are what any listing's request may use to name a page.
var pagingVariables = []string{"$offset", "$page", "$cursor"}

// maxEmptyPages is how many empty pages in a row a poll or a pointer reads. Some APIs give a new cursor with every reply, and so have no last page.
const maxEmptyPages = 100

var (
	usesPagingVariable = regexp.MustCompile(`\{[^{}]*\$(offset|page|cursor)\b[^{}]*\}`)
	// startsWithVariable matches braces such as {$parent} or {$parent.id}. It leaves out a filter's operator, such as {$ne:null}.
	startsWithVariable = regexp.MustCompile(`\{\s*\$[A-Za-z_]\w*\s*([.|\[/+][^{}]*)?\}`)
	usesBareCursor     = regexp.MustCompile(`\{\s*\$cursor\s*\}`)
	// namesInputField matches braces such as {.id}.
	namesInputField = regexp.MustCompile(`\{\s*\.[A-Za-z_][\w.]*\s*\}`)
)

// Listing is a list of a REST target, ready to be read. It is safe for concurrent use.
type Listing struct {
	request *flow.Template
	// literalPath is the first page's path if that is no template, and so may have braces of its own.
	literalPath string
	// pager is what each walk starts from.
	pager Pager
}

// CompileListing compiles a listing whose request may also use the given variables.
func CompileListing(settings config.Listing, definitions *jq.Definitions, variables ...string) (*Listing, error) {
	l, c := &Listing{}, &flow.Compiler{Definitions: definitions}
	if field := namesInputField.FindString(settings.Path); field != "" {
		return nil, fmt.Errorf("path: a listing reads all records, so there is no event for %s to come from; remove it", field)
	}
	if usesBareCursor.MatchString(settings.Path) {
		return nil, errors.New(`path: $cursor has no value on the first page; give one, as in {$cursor // "0"}, or remove it and set cursor_param`)
	}
	// A path with a variable is compiled, so that one which is not set here is refused, and not sent as text.
	if len(variables) == 0 && !usesPagingVariable.MatchString(settings.Path) && !startsWithVariable.MatchString(settings.Path) {
		l.literalPath, settings.Path = settings.Path, "/"
	}
	if settings.Transform != "" {
		settings.Method = cmp.Or(settings.Method, http.MethodPost)
	}
	l.request = c.Template(flow.Request{
		Method: cmp.Or(settings.Method, http.MethodGet), Path: settings.Path, Transform: settings.Transform, Headers: settings.Headers, IsRead: true,
	}, slices.Concat(variables, pagingVariables)...)
	l.pager = Pager{Cursor: settings.Cursor, Param: settings.CursorParam, next: c.Expression("next", settings.Next, "$headers")}
	switch {
	case c.Uses("$offset") || c.Uses("$page"):
		l.pager.paging = byCount
	case c.Uses("$cursor"):
		l.pager.paging = byCursor
	case l.pager.next != nil:
		l.pager.paging = byNext
	}
	var itemsErr error
	if isFieldPath(settings.Items) {
		l.pager.Items = settings.Items
	} else {
		l.pager.picker, itemsErr = compilePicker(settings.Items, definitions)
	}
	if l.pager.next != nil && l.pager.paging != byNext {
		return nil, errors.New("next: the request already names its page with $offset, $page or $cursor; remove one of the two")
	}
	return l, errors.Join(c.Err(), itemsErr)
}

// isFieldPath reports whether the value of items is a dotted path, such as data.orders, and not jq.
func isFieldPath(items string) bool {
	items = strings.TrimSpace(items)
	return !strings.HasPrefix(items, ".") && !strings.HasPrefix(items, "(") && !strings.HasPrefix(items, "[")
}

// Walk is one reading of a listing, from its first page to its last.
type Walk struct {
	// Path is the next page's, once a reply has named it. Path and Progress are all that another walk needs to go on from here.
	Path string
	Pager
	listing *Listing
	scope   flow.Scope
}

// Walk starts a reading. The scope has the values of the listing's own variables, and baseURL is the target's.
func (l *Listing) Walk(baseURL string, scope flow.Scope) *Walk {
	w := &Walk{Pager: l.pager, listing: l, scope: flow.Scope{}}
	w.baseURL = baseURL
	maps.Copy(w.scope, scope)
	return w
}

// Request returns the request for the next page.
func (w *Walk) Request() (provider.Request, error) {
	w.scope["$offset"], w.scope["$page"] = json.RawMessage(strconv.Itoa(w.Progress.Items)), json.RawMessage(strconv.Itoa(w.Progress.Pages+1))
	w.scope["$cursor"] = w.Progress.Cursor
	request, err := w.listing.request.Render([]byte("null"), w.scope, nil)
	request.Path, request.IsListing = cmp.Or(w.Path, w.listing.literalPath, request.Path), true
	return request, err
}

// Accept takes a successful reply to the last request, and moves on. It fails if the list may be incomplete, and then
// still returns the items that it could read.
func (w *Walk) Accept(request provider.Request, reply provider.Reply) (Page, error) {
	if reply.Status == http.StatusNoContent || reply.Status == http.StatusNotModified {
		if w.Progress.Pages > 0 && w.paging != byCount {
			return Page{}, fmt.Errorf("the page before named this one as the next, but it has status %d and no list", reply.Status)
		}
		return Page{IsLast: true}, w.Progress.checkTotal()
	}
	w.requestBody = request.Body
	page, err := w.Read(request.Path, reply.Header, reply.Body)
	w.Path = page.Next
	return page, err
}

// ListError means that the target did not give a whole list.
type ListError struct {
	Request, Reason string
}

func (e *ListError) Error() string { return provider.ClipReason(e.Request + ": " + e.Reason) }

func listErrorOf(request provider.Request, reason string) *ListError {
	return &ListError{Request: request.Method + " " + request.Path, Reason: reason}
}

// fetch sends the next page's request through the target's lane, and returns it with its successful reply.
func (w *Walk) fetch(ctx context.Context, targets *target.Registry, read target.Read) (request provider.Request, reply provider.Reply, err error) {
	request, err = w.Request()
	if err != nil {
		name := "the first request"
		if w.Progress.Pages > 0 {
			name = fmt.Sprint("page ", w.Progress.Pages+1)
		}
		return request, reply, &ListError{name, err.Error()}
	}
	read.Request = request
	outcome, err := targets.Read(ctx, read)
	switch {
	case errors.Is(err, usererr.ErrNoReply), errors.Is(err, usererr.ErrInvalid):
		return request, reply, listErrorOf(request, err.Error())
	case err != nil:
		return request, reply, err
	case outcome.Verdict != provider.Applied:
		return request, reply, listErrorOf(request, outcome.Reason)
	}
	return request, outcome.Response, nil
}

// Next reads the next page through the target's lane. The read gives the target and the priority.
func (w *Walk) Next(ctx context.Context, targets *target.Registry, read target.Read) (Page, error) {
	request, reply, err := w.fetch(ctx, targets, read)
	if err != nil {
		return Page{}, err
	}
	page, err := w.Accept(request, reply)
	page.Header = reply.Header
	if err != nil {
		return page, listErrorOf(request, err.Error())
	}
	return page, nil
}

// File is Next for a listing whose one reply is a whole file, such as a CSV export.
func (w *Walk) File(ctx context.Context, targets *target.Registry, read target.Read) (provider.Reply, error) {
	request, reply, err := w.fetch(ctx, targets, read)
	if err == nil && reply.Status != http.StatusOK {
		return provider.Reply{}, listErrorOf(request, fmt.Sprintf("the reply has status %d, and a whole file has 200", reply.Status))
	}
	return reply, err
}

// Each calls visit for every page that is left. That includes a page which fails the checks of a list's end, so that its records need not wait.
func (w *Walk) Each(ctx context.Context, targets *target.Registry, read target.Read, visit func(Page) error) error {
	for emptyPages := 0; emptyPages < maxEmptyPages; {
		itemsBefore := w.Progress.Items
		page, failure := w.Next(ctx, targets, read)
		if failure == nil || len(page.Items) > 0 {
			if err := visit(page); err != nil {
				return err
			}
		}
		if failure != nil || page.IsLast {
			return failure
		}
		emptyPages++
		if w.Progress.Items > itemsBefore {
			emptyPages = 0
		}
	}
	return &ListError{
		fmt.Sprint("page ", w.Progress.Pages),
		fmt.Sprintf("%d pages in a row were empty, and each named another; have next give null after an empty page", maxEmptyPages),
	}
}
