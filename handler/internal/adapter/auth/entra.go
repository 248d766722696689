package auth

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

var guidPattern = regexp.MustCompile(`(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// entraIssuer issues one version of one Entra tenant's tokens.
type entraIssuer struct {
	url     string
	tenant  string
	version string
	// clientClaim names the application that asked for an access token. An ID token lacks it.
	clientClaim string
}

// entraIssuersOf returns a tenant's issuers of v1 and v2 tokens. Both must be trusted, because the application's
// manifest decides which version a caller gets.
func entraIssuersOf(tenant string) []entraIssuer {
	return []entraIssuer{
		{"https://sts.windows.net/" + tenant + "/", tenant, "1.0", "appid"},
		{"https://login.microsoftonline.com/" + tenant + "/v2.0", tenant, "2.0", "azp"},
	}
}

// entraTenantOf returns the tenant that an issuer belongs to, if the issuer is Entra.
func entraTenantOf(url string) (string, bool) {
	for part := range strings.SplitSeq(url, "/") {
		if guidPattern.MatchString(part) {
			return part, slices.ContainsFunc(entraIssuersOf(part), func(e entraIssuer) bool { return e.url == url })
		}
	}
	return "", false
}

func (e entraIssuer) identify(token claims) (access.Identity, error) {
	client, subject := token.text(e.clientClaim), token.text("oid")
	switch {
	// Entra signs the tokens of all tenants with the same keys, so the signature does not prove the tenant.
	case token.text("tid") != e.tenant || token.text("ver") != e.version:
		return access.Identity{}, refuse("wrong_issuer",
			"The token's tid and ver claims do not match its issuer, %s. Get a new token.", e.url)
	case client == "":
		return access.Identity{}, refuse("not_access_token",
			"The token is an ID token. Send an access token for this service's application instead.")
	case subject == "":
		return access.Identity{}, refuse("token_incomplete",
			"The token has no oid claim, so it does not identify anyone. Request the profile scope too.")
	}
	identity := access.Identity{
		Tenant:  e.tenant,
		Subject: subject,
		Name:    cmp.Or(token.displayName(), subject),
		Groups:  token.list("groups"),
		Roles:   token.roles("roles"),
		// The idtyp claim is optional. Without it, a token with no scopes is an application's, because only a token
		// issued for a person has scopes.
		Service: token.text("idtyp") == "app" || token.text("scp") == "",
	}
	if identity.Service {
		identity.Name = "application " + client
	}
	return identity, nil
}
