package dashboard

import (
	"net/http"
	"path"
	"strings"
)

// ServeNotFound answers a browser that asked for an address which no page has.
func (d *Dashboard) ServeNotFound(w http.ResponseWriter, r *http.Request) {
	setSecurityHeaders(w)
	v := &pageRequest{Request: r}
	d.render(w, v, d.answer(v, d.notFound))
}

func (d *Dashboard) notFound(v *pageRequest) (*page, error) {
	// A slash at the end or a capital letter leaves no doubt about the page that was meant.
	meant := v.Clone(v.Context())
	meant.URL.RawPath = ""
	for _, tidied := range []string{path.Clean(v.URL.Path), strings.ToLower(path.Clean(v.URL.Path))} {
		meant.URL.Path = tidied
		if d.Serves(meant) && ownPath.MatchString(meant.URL.RequestURI()) {
			return &page{redirect: meant.URL.RequestURI()}, nil
		}
	}
	p := problem(http.StatusNotFound, "Waybill has no page at this address. Check it for a typing mistake, or start from the overview.")
	p.Title = "Page not found"
	return p, d.identify(v)
}
