package dashboard

import (
	"bytes"
	"cmp"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/waybill/waybill/internal/core/users"
)

// deadBadgeLimit is where the count beside "Dead letters" stops, since every page pays for it.
const deadBadgeLimit = 1000

// page is the answer to a request: a template and its data, a redirect or a download.
type page struct {
	template string
	status   int // 200 unless set
	redirect string
	download *download
	cookie   *http.Cookie

	Title   string
	Section string // of the navigation
	Live    bool   // the script keeps it up to date
	Query   string // in the search box
	Repeat  bool   // it is the result of an earlier submission of the same form
	Refusal string // why the form on it was not carried out
	Data    any
}

// frame is a page, with what surrounds every page.
type frame struct {
	*page
	Person, Version string
	Dead            int
}

// templatesByRole is parsed for each role when first needed, as a template's functions are fixed once it has run.
var templatesByRole = func() map[users.Role]func() map[string]*template.Template {
	byRole := map[users.Role]func() map[string]*template.Template{}
	for _, role := range users.Roles {
		byRole[role] = sync.OnceValue(func() map[string]*template.Template { return parseTemplates(role) })
	}
	return byRole
}()

// parseTemplates returns one set for each page, as each defines its own "content".
func parseTemplates(role users.Role) map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(formats).Funcs(permissions(role)).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	sets := map[string]*template.Template{}
	for _, name := range names {
		sets[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return sets
}

func (d *Dashboard) render(w http.ResponseWriter, v *pageRequest, p *page) {
	w.Header().Set("Cache-Control", "no-store")
	if p.cookie != nil {
		http.SetCookie(w, p.cookie)
	}
	if p.redirect != "" {
		http.Redirect(w, v.Request, p.redirect, http.StatusSeeOther)
		return
	}
	if p.download != nil {
		d.send(w, p.download)
		return
	}
	p.Repeat = p.Repeat || v.URL.Query().Has(repeatParameter)
	f := frame{page: p, Person: v.person, Version: d.host.Version}
	if v.person != "" {
		f.Dead, _ = d.Reports.CountDeadLettersUpTo(v.Context(), deadBadgeLimit) // the page may be the one that says storage has failed
	}
	var html bytes.Buffer
	templates := templatesByRole[cmp.Or(v.role, users.Viewer)]()
	if err := templates[p.template].Execute(&html, f); err != nil {
		d.Log.Error("could not render a page", "page", p.template, "error", err)
		http.Error(w, "This page could not be rendered, which is a bug; the log has the cause.", http.StatusInternalServerError)
		return
	}
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="waybill"`)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // fails only if the visitor has left
}
