package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Issuer is an OpenID Connect issuer other than Entra. All of its tokens belong to one tenant.
type Issuer struct {
	// URL must exactly match the iss claim of the issuer's tokens.
	URL string `json:"url"`
	// Tenant is the Plangate tenant of everyone who signs in with this issuer. No claim can change it.
	Tenant string `json:"tenant"`
	// Audiences replaces [Config.Audiences] for this issuer.
	Audiences []string `json:"audiences,omitempty"`
	// GroupsClaim is the name or dotted path of the claim that lists groups. The default is "groups".
	GroupsClaim string `json:"groups_claim,omitempty"`
	// RolesClaim is the name or dotted path of the claim that lists tenant-wide roles. There is no default, because an
	// "admin" of some other application must not become a Plangate admin.
	RolesClaim string `json:"roles_claim,omitempty"`
}

func (i Issuer) identify(token claims) (access.Identity, error) {
	subject := token.text("sub")
	if subject == "" {
		return access.Identity{}, refuse("token_incomplete",
			"The token has no sub claim, so it does not identify anyone. Configure the issuer to add it to access tokens.")
	}
	identity := access.Identity{
		Tenant:  i.Tenant,
		Subject: subject,
		Name:    cmp.Or(token.displayName(), subject),
		Groups:  token.list(cmp.Or(i.GroupsClaim, "groups")),
		Service: isApplicationToken(token),
	}
	if i.RolesClaim != "" {
		identity.Roles = token.roles(i.RolesClaim)
	}
	return identity, nil
}

// isApplicationToken reports whether a token was issued to an application, by the client credentials flow. In such a
// token the subject is the client id (RFC 9068), which Auth0 writes as "ID@clients". Keycloak gives the token a user
// name that starts with "service-account-".
func isApplicationToken(token claims) bool {
	clients := []string{token.text("client_id"), token.text("azp"), token.text("cid")}
	return slices.Contains(clients, strings.TrimSuffix(token.text("sub"), "@clients")) ||
		strings.HasPrefix(token.text("preferred_username"), "service-account-")
}
