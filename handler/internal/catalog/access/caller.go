// Package access says who is calling and what they may do.
package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Role is a set of rights.
type Role string

// The roles. Every role includes Viewer, and Admin includes every role but BreakGlass, which is only held by name.
const (
	Viewer      Role = "viewer"
	Deployer    Role = "deployer"
	Approver    Role = "approver"
	ModuleOwner Role = "module-owner"
	PolicyAdmin Role = "policy-admin"
	Admin       Role = "admin"
	BreakGlass  Role = "break-glass"
)

// Roles lists every role.
func Roles() []Role {
	return []Role{Viewer, Deployer, Approver, ModuleOwner, PolicyAdmin, Admin, BreakGlass}
}

func (r Role) includes(other Role) bool {
	return r == other || other == Viewer || r == Admin && other != BreakGlass
}

// Identity is what a verified token says about its bearer.
type Identity struct {
	Tenant string `json:"tenant"`
	// Subject is stable and unique within the tenant: Entra's oid, or another issuer's sub.
	Subject string `json:"subject"`
	// Name is for display only.
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// Roles hold on the whole tenant. They come from the token's roles claim or from the service's settings.
	Roles []Role `json:"roles,omitempty"`
	// Service is true for a program's own identity, as opposed to a person's.
	Service bool `json:"service,omitempty"`
	// Epoch is how often the user had been disabled when the identity was vouched for.
	Epoch int `json:"epoch,omitempty"`
	// TokenMaker is set for the token of a service identity.
	TokenMaker evidence.TokenMaker `json:"token_maker,omitzero"`
}

// Caller is an identity with the roles granted to it and to its groups.
type Caller struct {
	Identity
	Grants []Grant `json:"grants,omitempty"`
	// ByToken is true if the caller came with an API token and not by signing in.
	ByToken bool `json:"by_token,omitempty"`
	// Listener is nil unless someone waits for the answer, and can be warned.
	Listener Listener `json:"-"`
}

// Actor names the caller in evidence.
func (c Caller) Actor() evidence.Actor {
	return evidence.Actor{ID: c.Subject, Name: c.Name, TokenMaker: c.TokenMaker}
}

// Has reports whether the caller holds a role on the tenant or on any of the scopes.
func (c Caller) Has(role Role, scopes ...Scope) bool {
	return slices.ContainsFunc(c.Roles, func(r Role) bool { return r.includes(role) }) ||
		slices.ContainsFunc(c.Grants, func(g Grant) bool {
			return g.Role.includes(role) && (g.Scope.Kind == OnTenant || slices.Contains(scopes, g.Scope))
		})
}

// Require refuses a caller who lacks a role on the tenant and on all of the scopes.
func (c Caller) Require(role Role, scopes ...Scope) error {
	if c.Has(role, scopes...) {
		return nil
	}
	where := make([]string, 0, len(scopes)+1)
	for _, scope := range scopes {
		if scope.Kind != OnTenant {
			where = append(where, scope.String())
		}
	}
	return c.forbidden(fmt.Sprintf("the %s role on %s", role, strings.Join(append(where, "the tenant"), " or ")))
}

// RequireMember refuses a caller who holds no role anywhere in the tenant. It guards what all teams share, such as
// the list of modules.
func (c Caller) RequireMember() error {
	if len(c.Roles)+len(c.Grants) > 0 {
		return nil
	}
	return c.forbidden("a role in this tenant")
}

func (c Caller) forbidden(need string) error {
	return problem.New(problem.Forbidden, "forbidden",
		"This needs %s. Ask a Plangate admin to grant it to %s.", need, User(c.Subject))
}

// Change names the caller as the one who changes a record of the catalog.
func (c Caller) Change(name string, ifMatch catalog.Edition) catalog.Change {
	return catalog.Change{Tenant: c.Tenant, Actor: c.Actor(), Name: name, IfMatch: ifMatch}
}
