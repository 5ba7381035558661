package rest

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// These are the names under which APIs commonly put a list's items and its paging fields.
// Each name is a gjson path, and is tried in each envelope.
var (
	envelopes   = []string{"", "meta.", "pagination.", "paging.", "page_info.", "pageInfo.", "meta.pagination.", "paging.cursors.", "paging.next.", "links.", "info.", "d."}
	itemNames   = []string{"data", "items", "results", "records", "value"}
	cursorNames = []string{"next_cursor", "nextCursor", "next_after", "end_cursor", "endCursor", "next", "after", "cursor"}
	linkNames   = []string{
		`\@odata\.nextLink`, `\@nextLink`, `odata\.nextLink`, "__next", // OData 4, 4.01, 3 and 2
		`links.#(rel=="next").href`, "links.next.href", "_links.next.href",
		"nextLink", "next_link", "nextRecordsUrl", "next_page_url", "nextPageUrl", "next_url", "nextUrl", "next_page", "nextPage",
	}
	moreNames      = []string{"has_more", "hasMore", "has_next_page", "hasNextPage", "has_next", "hasNext", "more_records", "more"}
	lastNames      = []string{"done", "is_last", "isLast"}
	pageNames      = []string{"page", "current_page", "currentPage"}
	pageCountNames = []string{"pages", "pageCount", "page_count", "total_pages", "totalPages", "last_page"}
	totalNames     = []string{
		`\@odata\.count`, `\@count`, `odata\.count`, "__count",
		"totalResults", "total_results", "totalCount", "total_count", "totalItems", "total_items", "totalSize", "itemCount", "total", "count",
	}
)

// These are the headers and query parameters that APIs commonly use for paging. Parameters are in lower case.
var (
	nextPageHeaders    = []string{"Next-Page", "X-Next-Page"}
	totalHeaders       = []string{"X-Total-Count", "Total-Count", "X-Total", "X-WP-Total"}
	sizeParameters     = []string{"limit", "$top", "pagesize", "page_size", "per_page", "limit_page_length", "maxresults"}
	positionParameters = []string{"after", "cursor", "page_info", "$skiptoken", "$skip", "offset", "limit_start"}
)

// defaultPageSizes are the lengths at which ERPNext and QuickBooks end a page without saying that more follow.
var defaultPageSizes = []int{20, 100}

var (
	nextRelation = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)
	pagingName   = regexp.MustCompile(`(?i)^next$|next[-_.]?(page|link|ur[il]|cursor|token|offset|start)|continuation`)
)

// pagingHints is what one reply says about the rest of its list.
type pagingHints struct {
	link   string // a URL, or the next page's number
	cursor gjson.Result
	more   gjson.Type // True, False, or Null if the reply does not say
	total  *int       // items in the whole list
	// pageCount is the number of pages in the whole list, or 0 if the reply does not number its pages.
	pageCount int
	// mentionsPaging means that the reply has a field or header for paging, if only an empty one.
	mentionsPaging bool
}

// readPagingHints collects a reply's paging fields and headers. If cursorField is empty, the cursor is
// looked for under its common names.
func readPagingHints(header http.Header, reply gjson.Result, cursorField string) (hints pagingHints) {
	hints.cursor = findField(reply, cursorNames)
	if cursorField != "" {
		hints.cursor = reply.Get(cursorField)
	}

	link, links := findField(reply, linkNames), strings.Join(header.Values("Link"), ",")
	if !link.IsBool() {
		hints.link = link.String()
	}
	if hints.link == "" {
		hints.link = firstHeader(header, nextPageHeaders)
	}
	if relation := nextRelation.FindStringSubmatch(links); relation != nil {
		hints.link = relation[1]
	}

	page, pages := findField(reply, pageNames), findField(reply, pageCountNames)
	isNumbered := page.Type == gjson.Number && pages.Type == gjson.Number
	if isNumbered {
		hints.pageCount = int(pages.Int())
	}
	if isNumbered && page.Int() < pages.Int() && hints.link == "" && hints.cursor.String() == "" {
		hints.link = strconv.FormatInt(page.Int()+1, 10)
	}

	more := findField(reply, moreNames)
	if more.IsBool() {
		hints.more = more.Type
	}
	if findField(reply, lastNames).Type == gjson.False {
		hints.more = gjson.True
	}
	hints.mentionsPaging = hints.cursor.Exists() || more.Exists() || link.Exists() || links != "" || isNumbered

	total := findField(reply, totalNames)
	if total.Type == gjson.Number {
		total.Str = total.Raw // as written, so that an amount such as 20.00 is no count
	}
	for _, text := range []string{total.Str, firstHeader(header, totalHeaders)} {
		if count, err := strconv.Atoi(text); err == nil && count >= 0 {
			hints.total = &count
		}
	}
	return hints
}

func firstHeader(header http.Header, names []string) string {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// findField returns the value of the first name that holds a string, number, boolean or null, in any
// envelope. If no name does, the result does not exist.
func findField(reply gjson.Result, names []string) (null gjson.Result) {
	// A page may have megabytes of items, so it is searched only for the envelopes.
	present := slices.DeleteFunc(slices.Clone(envelopes), func(envelope string) bool {
		return envelope != "" && !reply.Get(strings.TrimSuffix(envelope, ".")).IsObject()
	})
	for _, name := range names {
		for _, envelope := range present {
			switch value := reply.Get(envelope + name); {
			case !value.Exists() || value.Type == gjson.JSON:
			case value.Type == gjson.Null:
				null = value
			default:
				return value
			}
		}
		if null.Exists() {
			return null // a vaguer name, such as cursor, may be the current page's
		}
	}
	return null
}

// unknownPagingName returns the name of a header or field that seems to lead to another page, or "".
func unknownPagingName(header http.Header, reply gjson.Result) string {
	for name := range header {
		if pagingName.MatchString(name) && header.Get(name) != "" {
			return name
		}
	}
	return unknownField(reply)
}

func unknownField(object gjson.Result) string {
	if !object.IsObject() {
		return ""
	}
	for name, value := range object.ForEach {
		isEmpty := value.Type == gjson.False || slices.Contains([]string{"", "0", "{}", "[]"}, value.String())
		if pagingName.MatchString(name.Str) && !isEmpty {
			return name.Str
		}
		if inner := unknownField(value); inner != "" {
			return name.Str + "." + inner
		}
	}
	return ""
}

// parametersOf returns a path's query parameters by their names in lower case.
func parametersOf(path string) map[string]string {
	_, query, _ := strings.Cut(path, "?")
	values, _ := url.ParseQuery(query) // it returns the parameters that it could read
	parameters := map[string]string{}
	for name := range values {
		parameters[strings.ToLower(name)] = values.Get(name)
	}
	return parameters
}

// startsMidway reports whether a path asks for a later page than the first.
func startsMidway(path, cursorParameter string) bool {
	parameters := parametersOf(path)
	page, _ := strconv.Atoi(parameters["page"])
	isSet := func(name string) bool { return parameters[name] != "" && parameters[name] != "0" }
	return page > 1 || slices.ContainsFunc(positionParameters, isSet) || !strings.EqualFold(cursorParameter, "page") && isSet(strings.ToLower(cursorParameter))
}

// askedPageSize returns the page size that a request names in its query, or at any depth of its JSON body.
func askedPageSize(path string, body []byte) (size int, isAsked bool) {
	parameters := parametersOf(path)
	for _, name := range sizeParameters {
		if size, err := strconv.Atoi(parameters[name]); err == nil {
			return size, true
		}
	}
	return pageSizeIn(gjson.ParseBytes(body))
}

func pageSizeIn(value gjson.Result) (size int, isAsked bool) {
	if value.Type != gjson.JSON {
		return 0, false
	}
	for name, member := range value.ForEach {
		if slices.Contains(sizeParameters, strings.ToLower(name.Str)) {
			if size, err := strconv.Atoi(member.String()); err == nil {
				return size, true
			}
		}
		if size, isAsked := pageSizeIn(member); isAsked {
			return size, true
		}
	}
	return 0, false
}
