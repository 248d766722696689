package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Issuer is an OpenID Connect issuer other than Entra. All of its tokens belong to one tenant.
type Issuer struct {
	// URL is the iss claim of its tokens, to the letter.
	URL string `json:"url"`
	// Tenant is fixed here. No claim can change it.
	Tenant string `json:"tenant"`
	// Audiences replaces [Config.Audiences] for this issuer.
	Audiences []string `json:"audiences,omitempty"`
	// GroupsClaim is the name or dotted path of the claim that lists groups. The default is "groups".
	GroupsClaim string `json:"groups_claim,omitempty"`
	// RolesClaim is the name or dotted path of the claim that lists tenant-wide roles. There is no default, because
	// an "admin" of some other application must not become one here.
	RolesClaim string `json:"roles_claim,omitempty"`
}

func (i Issuer) identify(token claims) (access.Identity, error) {
	subject := token.text("sub")
	if subject == "" {
		return access.Identity{}, refuse("token_incomplete",
			"The token has no sub claim, so it names nobody. Have the issuer add it to access tokens.")
	}
	identity := access.Identity{
		Tenant:  i.Tenant,
		Subject: subject,
		Name:    cmp.Or(token.displayName(), subject),
		Groups:  token.list(cmp.Or(i.GroupsClaim, "groups")),
		Service: isClientsOwn(token),
	}
	if i.RolesClaim != "" {
		identity.Roles = token.roles(i.RolesClaim)
	}
	return identity, nil
}

// isClientsOwn recognizes a token of the client credentials grant: its subject is the client itself (RFC 9068), which
// Auth0 writes as "ID@clients", or it has the user name that Keycloak gives to a client.
func isClientsOwn(token claims) bool {
	clients := []string{token.text("client_id"), token.text("azp"), token.text("cid")}
	return slices.Contains(clients, strings.TrimSuffix(token.text("sub"), "@clients")) ||
		strings.HasPrefix(token.text("preferred_username"), "service-account-")
}
