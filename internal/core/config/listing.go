package config

import (
	"net/http"
	"strings"
)

// Listing says how to read a list from a REST target.
type Listing struct {
	// The request's method, GET or POST.
	// Default: POST if there is a `transform`, and otherwise GET
	Method string `toml:"method"`
	// The list's path, with `{…}` parts as on a route, in which `.` is null.
	Path string `toml:"path"`
	// An expression that gives the body, for an API that is read by POST. The request must still change nothing.
	Transform string `toml:"transform"`
	// More headers for the request, with `{…}` parts as on a route.
	Headers map[string]string `toml:"headers"`
	// An expression that starts with `.`, `(` or `[` and gives the page's records or one list of them, or else a dotted path such
	// as `data.orders`.
	// Default: The reply's only list
	Items string `toml:"items"`
	// An expression over the reply, with `$headers`, that gives the next page's address, or null after the last page. The address
	// must be under the target's `url`.
	Next string `toml:"next"`
	// The dotted path of the next page's cursor in the reply.
	Cursor string `toml:"cursor"`
	// The query parameter that takes the cursor.
	// Default: `"after"`
	CursorParam string `toml:"cursor_param"`
}

func (l Listing) validate(p *problems, key string) {
	method := strings.ToUpper(l.Method)
	p.require(strings.HasPrefix(l.Path, "/"), key+".path", "write the list's path, starting with /")
	p.require(method == "" || method == http.MethodPost || method == http.MethodGet && l.Transform == "", key+".method", "use GET, or POST if the read has a transform")
}
