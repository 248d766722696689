// Package devauth stands in for the issuers of people's and runners' tokens in dev mode. Nothing else may use it.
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

// The tenants of dev mode. The second shows that tenants see nothing of each other.
const (
	Tenant      = "dev"
	OtherTenant = "other"
)

// Login is a ready-made identity and the bearer token that proves it.
type Login struct {
	Identity access.Identity
	Token    secret.Value
}

// Identities are the people of dev mode: one for each role, and some to try approvals and isolation with.
type Identities struct{ adminToken secret.Value }

// NewIdentities derives every token from the admin's, so they all last for as long as that one does, and none reveals
// another. An empty admin token admits nobody.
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
		Token:    secret.New(seal([]byte(i.adminToken.Reveal()), name)),
	}
}

// Authenticate returns the identity whose token the bearer holds.
func (i *Identities) Authenticate(_ context.Context, bearer string) (access.Identity, error) {
	for _, login := range i.List() {
		if !i.adminToken.IsZero() && same(bearer, login.Token.Reveal()) {
			return login.Identity, nil
		}
	}
	return access.Identity{}, problem.New(problem.Unauthenticated, "token_unknown",
		"Send one of the tokens that `plangate dev` printed, in the header \"Authorization: Bearer TOKEN\".")
}

// seal returns the name followed by a proof that only the key's holder can make.
func seal(key []byte, name string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(name))
	return name + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// same compares digests, so that the time it takes tells nothing of either token, not even its length.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}
