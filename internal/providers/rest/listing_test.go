package rest

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/provider"
)

const testBase = "https://wms.example/v1"

// walkThrough answers a listing with the pages in turn, and returns each request with the items of its reply.
func walkThrough(settings config.Listing, pages ...string) (trail string, err error) {
	settings.Path = cmp.Or(settings.Path, "/s")
	listing, err := CompileListing(settings, nil)
	if err != nil {
		return "", err
	}
	walk := listing.Walk(testBase, nil)
	for _, body := range pages {
		request, err := walk.Request()
		if err != nil {
			return trail, err
		}
		reply := provider.Reply{Status: http.StatusOK, Body: []byte(body)}
		if body == "" {
			reply.Status = http.StatusNoContent
		}
		page, err := walk.Accept(request, reply)
		if err != nil {
			return trail, err
		}
		trail += request.Method + " " + request.Path + string(request.Body) + " ->"
		for _, item := range page.Items {
			trail += " " + item.Raw
		}
		if page.IsLast {
			return trail + ".", nil
		}
		trail += "; "
	}
	return trail, nil
}

func TestAListingIsReadToItsEndOrRefused(t *testing.T) {
	type listing = config.Listing
	for name, c := range map[string]struct {
		listing      listing
		pages        []string
		want, refuse string
	}{
		"offsets": {listing: listing{Path: "/s?skip={$offset}"}, pages: []string{`[1,2]`, `[3]`, `[]`},
			want: "GET /s?skip=0 -> 1 2; GET /s?skip=2 -> 3; GET /s?skip=3 ->."},
		"page numbers by POST": {listing: listing{Transform: "{p: $page}", Items: ".result"}, pages: []string{`{"result":[1],"total":1}`, `{"result":[],"total":0}`},
			want: `POST /s{"p":1} -> 1; POST /s{"p":2} ->.`},
		"no content after the last": {listing: listing{Path: "/s?p={$page}"}, pages: []string{`[1]`, ``}, want: "GET /s?p=1 -> 1; GET /s?p=2 ->."},
		"a page of which none is picked": {listing: listing{Path: "/s?skip={$offset}", Items: ".o[].parts[]"},
			pages: []string{`{"o":[{"parts":[]}],"x":[]}`, `{"o":[{"parts":[1,2]}],"total":2}`, `{"o":[]}`}, want: "GET /s?skip=0 ->; GET /s?skip=1 -> 1 2; GET /s?skip=2 ->."},
		"a filter that starts with no path": {listing: listing{Path: "/s?skip={$offset}", Items: "(.data[] | select(. > 1))"},
			pages: []string{`{"data":[1]}`, `{"data":[2]}`, `{"data":[]}`}, want: "GET /s?skip=0 ->; GET /s?skip=1 -> 2; GET /s?skip=2 ->."},
		"a cursor in the body": {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"next_cursor":"a"}`, `{"data":[2],"next_cursor":null}`},
			want: `POST /s{"c":null} -> 1; POST /s{"c":"a"} -> 2.`},
		"a link after a POST": {listing: listing{Transform: "{q: 1}"}, pages: []string{`{"items":[1],"links":[{"rel":"next","href":"?offset=1"}]}`, `{"items":[2]}`},
			want: `POST /s{"q":1} -> 1; POST /s?offset=1{"q":1} -> 2.`},
		"a link with no query":     {pages: []string{`{"records":[1],"nextRecordsUrl":"/v1/s/01g-2"}`, `{"records":[2]}`}, want: "GET /s -> 1; GET /s/01g-2 -> 2."},
		"next":                     {listing: listing{Next: ".onward"}, pages: []string{`{"data":[1],"onward":"` + testBase + `/t?a=b"}`, `{"data":[2]}`}, want: "GET /s -> 1; GET /t?a=b -> 2."},
		"braces of the path's own": {listing: listing{Path: `/s?filter={"a":1}`, Items: "d.rows"}, pages: []string{`{"d":{"rows":[1]}}`}, want: `GET /s?filter={"a":1} -> 1.`},
		"one record with a total":  {listing: listing{Items: "."}, pages: []string{`{"total":25}`}, want: `GET /s -> {"total":25}.`},
		"a list inside what items starts from": {listing: listing{Path: "/s?skip={$offset}", Items: ".r | .o[].parts[]"},
			pages: []string{`{"r":{"o":[{"parts":[]}]},"x":[]}`, `{"r":{"o":[{"parts":[1,2]}]}}`, `{"r":{"o":[]},"x":[1]}`}, want: "GET /s?skip=0 ->; GET /s?skip=1 -> 1 2; GET /s?skip=2 ->."},
		"a nested list, and no path": {listing: listing{Path: "/s?p={$page}", Items: "(.r.o[].parts[])"},
			pages: []string{`{"r":{"o":[{"parts":[]}]}}`, `{"r":{"o":[{"parts":[1]}]}}`, `{"r":{"o":[]},"x":[]}`}, want: "GET /s?p=1 ->; GET /s?p=2 -> 1; GET /s?p=3 ->."},
		"records beside an empty list": {listing: listing{Path: "/s?p={$page}", Items: ".a[], .b[]"},
			pages: []string{`{"a":[],"b":[1]}`, `{"a":[],"b":[]}`}, want: "GET /s?p=1 -> 1; GET /s?p=2 ->."},
		"a cursor beside pages from 0": {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"next":"a","page":0,"pages":2}`, `{"data":[2],"next":null,"page":1,"pages":2}`},
			want: `POST /s{"c":null} -> 1; POST /s{"c":"a"} -> 2.`},
		"room left in the body's limit": {listing: listing{Transform: "{limit: 2}"}, pages: []string{`[1]`}, want: `POST /s{"limit":2} -> 1.`},
		"no content at all":             {pages: []string{``}, want: "GET /s ->."},

		"several lists that may be counted": {listing: listing{Path: "/s?p={$page}", Items: "(.o[].parts[])"}, pages: []string{`{"o":[{"parts":[]}],"x":[]}`}, refuse: "start with the path"},
		"an empty page, though more":        {listing: listing{Path: "/s?p={$page}"}, pages: []string{`{"data":[],"has_more":true}`}, refuse: "there is more"},
		"the body's limit is reached":       {listing: listing{Transform: "{params: [{pageSize: 2}]}"}, pages: []string{`[1,2]`}, refuse: "page is full"},
		"no cursor, though more pages":      {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"page":1,"pages":3}`}, refuse: "names a later page"},
		"no cursor, though a link":          {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"nextLink":"?p=2"}`}, refuse: "names a later page"},
		"no next, though more pages":        {listing: listing{Next: ".onward"}, pages: []string{`{"data":[1],"page":1,"pages":3}`}, refuse: "names a later page"},
		"no content after a link":           {pages: []string{`{"data":[1],"nextLink":"?p=2"}`, ``}, refuse: "status 204"},
		"no content after a cursor":         {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"next":"a"}`, ``}, refuse: "status 204"},
		"an offset that is ignored":         {listing: listing{Path: "/s?skip={$offset}"}, pages: []string{`[1]`, `[1]`}, refuse: "same as the one before"},
		"an early empty page":               {listing: listing{Path: "/s?p={$page}"}, pages: []string{`{"data":[1],"total":2}`, `{"data":[]}`}, refuse: "has 2 items, but only 1"},
		"a cursor that is ignored":          {listing: listing{Transform: "{c: $cursor}"}, pages: []string{`{"data":[1],"next":"a"}`, `{"data":[1],"next":"a"}`}, refuse: "leads back"},
		"next on another host":              {listing: listing{Next: ".onward"}, pages: []string{`{"data":[1],"onward":"https://other.example/v1/s"}`}, refuse: "not under the target's url"},
		"no next, though more":              {listing: listing{Next: ".onward"}, pages: []string{`{"data":[1],"has_more":true}`}, refuse: "there is more"},
		"next beside an offset":             {listing: listing{Path: "/s?skip={$offset}", Next: ".onward"}, refuse: "remove one of the two"},
		"items that are not there":          {listing: listing{Items: ".rows"}, pages: []string{`{"data":[1]}`}, refuse: "it gives null"},
		"a variable that is unknown":        {listing: listing{Transform: "{s: $since}"}, refuse: "here there are $offset"},
	} {
		got, err := walkThrough(c.listing, c.pages...)
		if c.refuse == "" && (err != nil || got != c.want) || c.refuse != "" && (err == nil || !strings.Contains(err.Error(), c.refuse)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

// addresses gives each address the path that it stands for, or "" if it is refused.
var addresses = map[string]string{
	testBase + "/s?a=b c": "/s?a=b%20c", "HTTPS://WMS.example:443/v1/s#top": "/s", "/v1/s": "/s", "/s/a%2Fb": "/s/a%2Fb", "?p=2": "/list/all?p=2", "next": "/list/next",

	"http://wms.example/v1/s": "", "https://wms.example:8443/v1/s": "", "https://wms.example.other.example/v1/s": "", "//other.example/v1/s": "",
	"https://user@wms.example/v1/s": "", "https://wms.example/v10/s": "", testBase + "/../admin": "", "/../admin": "", "mailto:a@wms.example": "", "": "", "%": "",
}

func TestAListingsPathMayUseOnlyVariablesThatAreSet(t *testing.T) {
	for path, want := range map[string]string{
		"/s/{$parent}":               "variable not defined: $parent; here there are $offset, $page, $cursor",
		"/s/{$parent.id}":            "variable not defined: $parent",
		"/s?skip={$ofset}":           "variable not defined: $ofset",
		"/s?since={$since|.[:10]}":   "variable not defined: $since",
		"/s?ref={.name}":             "there is no event for {.name}",
		"/s?after={$cursor}":         "no value on the first page",
		`/s?after={$cursor//"0"}`:    "GET /s?after=0 ->",
		"/s?$filter=a&$top=5":        "GET /s?$filter=a&$top=5 ->",
		"/s?q={ref:{$ne:null}}":      "GET /s?q={ref:{$ne:null}} ->",
		`/s?q={"ref":{"$gt":"a"}}`:   `GET /s?q={"ref":{"$gt":"a"}} ->`,
		"/s?fields=items{id,number}": "GET /s?fields=items{id,number} ->",
	} {
		got, err := walkThrough(config.Listing{Path: path}, "[]")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAnAddressIsFollowedOnlyUnderItsTarget(t *testing.T) {
	for address, want := range addresses {
		if got, err := pathOnTarget(testBase, "/list/all?p=1", address); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", address, got, err, want)
		}
	}
}

func FuzzAFollowedAddressStaysOnItsTarget(f *testing.F) {
	for address := range addresses {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		path, err := pathOnTarget(testBase, "/list", address)
		if err != nil {
			return
		}
		if sent, err := url.Parse(testBase + path); err != nil || sent.Host != "wms.example" || !strings.HasPrefix(sent.Path, "/v1/") {
			t.Errorf("%q became %q: %v", address, path, err)
		}
	})
}
