package dashboard

import (
	"html/template"
	"net/http"

	"github.com/waybill/waybill/internal/core/users"
)

// route registers a page for the people who have signed in with at least a role.
func (d *Dashboard) route(needs users.Role, pattern string, handle handler) {
	d.open(pattern, d.requireSignIn(func(v *pageRequest) (*page, error) {
		if !v.may(needs) {
			return problem(http.StatusForbidden, "Your role does not allow this, so nothing was done."), nil
		}
		return handle(v)
	}))
}

// may reports whether the person may do what a role may.
func (v *pageRequest) may(needs users.Role) bool { return v.role.Includes(needs) }

// permissions are the functions with which a template leaves out what its reader may not do.
func permissions(role users.Role) template.FuncMap {
	return template.FuncMap{
		"maySync":    func() bool { return role.Includes(users.Syncer) },
		"mayOperate": func() bool { return role.Includes(users.Operator) },
	}
}
