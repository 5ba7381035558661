// Package users keeps the people who may use the dashboard and the API, with their roles and credentials.
package users

import (
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/usererr"
)

// Role is what a person may do. Each role may do all that the roles before it may.
type Role string

const (
	// Viewer may look at everything, and changes nothing at a target.
	Viewer Role = "viewer"
	// Syncer may also run, approve and undo syncs and feeds.
	Syncer Role = "syncer"
	// Operator may do everything.
	Operator Role = "operator"
)

// Roles lists the roles, from the one that may do least.
var Roles = []Role{Viewer, Syncer, Operator}

// Includes reports whether the role may do what another may. It is false if either is not a role.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(Roles, other)
	return needed >= 0 && slices.Index(Roles, r) >= needed
}

// ParseRole reads a role as a person types it.
func ParseRole(text string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Roles, role) {
		return "", usererr.New(usererr.ErrInvalid, "%.40q is not a role; use viewer, syncer or operator", text)
	}
	return role, nil
}
