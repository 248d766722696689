// Package devauth issues the tokens of people and runners in dev mode, in place of real issuers. Only dev mode may use
// it.
package devauth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// The tenants of dev mode. The second exists to show that tenants cannot see each other's data.
const (
	Tenant      = "dev"
	OtherTenant = "other"
)

// Login is a ready-made identity and the bearer token that proves it.
type Login struct {
	Identity access.Identity
	Token    secret.Value
}

// Identities are the users of dev mode: one for each role, and a few more for trying approvals and tenant isolation.
type Identities struct{ adminToken secret.Value }

// NewIdentities derives every user's token from the admin's token. The tokens stay the same as long as the admin's
// does, and no other user's token reveals anyone else's. If the admin's token is empty, nobody can sign in.
func NewIdentities(adminToken secret.Value) *Identities { return &Identities{adminToken} }

// List returns the identities, the admin first.
func (i *Identities) List() []Login {
	admin := i.login(Tenant, "admin", access.Admin)
	admin.Token = i.adminToken
	return []Login{
		admin,
		i.login(Tenant, "deployer", access.Deployer),
		i.login(Tenant, "approver", access.Approver),
		i.login(Tenant, "second-approver", access.Approver),
		i.login(Tenant, "module-owner", access.ModuleOwner),
		i.login(Tenant, "policy-admin", access.PolicyAdmin),
		i.login(Tenant, "viewer", access.Viewer),
		i.login(Tenant, "newcomer"),
		i.login(OtherTenant, "other-admin", access.Admin),
	}
}

func (i *Identities) login(tenant, name string, roles ...access.Role) Login {
	return Login{
		Identity: access.Identity{Tenant: tenant, Subject: name, Name: name, Roles: roles},
		Token:    secret.New(signName([]byte(i.adminToken.Reveal()), name)),
	}
}

// Authenticate returns the identity whose token the bearer holds.
func (i *Identities) Authenticate(_ context.Context, bearer string) (access.Identity, error) {
	for _, login := range i.List() {
		if !i.adminToken.IsZero() && equalTokens(bearer, login.Token.Reveal()) {
			return login.Identity, nil
		}
	}
	return access.Identity{}, problem.New(problem.Unauthenticated, "token_unknown",
		"Send one of the tokens that `plangate dev` printed, in the header \"Authorization: Bearer TOKEN\".")
}

// signName returns the name followed by an HMAC of the name, which only a holder of the key can compute.
func signName(key []byte, name string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(name))
	return name + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// equalTokens compares digests, so that its timing reveals nothing about either token, not even the length.
func equalTokens(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}
