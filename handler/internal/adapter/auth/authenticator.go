// Package auth turns an OpenID Connect bearer token into an identity.
//
// A token's claims are used only to choose one of the configured issuers. The package never calls an address that it
// found in a token.
package auth

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Authenticator accepts the tokens of the configured issuers. It is safe for concurrent use.
type Authenticator struct {
	// issuers is keyed by the iss claim.
	issuers map[string]trustedIssuer
	// admins is keyed by tenant.
	admins map[string][]access.Principal
}

// trustedIssuer is one configured issuer, with the function that reads an identity from its tokens.
type trustedIssuer struct {
	verifier  *Verifier
	audiences []string
	identify  func(claims) (access.Identity, error)
}

// New returns an authenticator, or the errors that [Config.Check] finds. It makes no network call.
func New(config Config) (*Authenticator, error) {
	if err := errors.Join(config.Check()...); err != nil {
		return nil, err
	}
	a := &Authenticator{issuers: map[string]trustedIssuer{}, admins: map[string][]access.Principal{}}
	for _, issuer := range config.entraIssuers() {
		verifier := NewVerifier(issuer.url, config.Client, config.Now)
		a.issuers[issuer.url] = trustedIssuer{verifier, config.Audiences, issuer.identify}
	}
	for _, issuer := range config.Issuers {
		verifier := NewVerifier(issuer.URL, config.Client, config.Now)
		a.issuers[issuer.URL] = trustedIssuer{verifier, config.audiencesOf(issuer), issuer.identify}
	}
	for _, entry := range config.Admins {
		tenant, principal, err := config.parseAdmin(entry)
		if err != nil {
			return nil, err
		}
		a.admins[tenant] = append(a.admins[tenant], principal)
	}
	return a, nil
}

// Authenticate returns the identity of a token's bearer. Its errors are [problem.Unauthenticated], or
// [problem.Unavailable] while the issuer's keys cannot be fetched.
func (a *Authenticator) Authenticate(ctx context.Context, bearer string) (access.Identity, error) {
	issuer, err := IssuerOf(bearer)
	if err != nil {
		return access.Identity{}, err
	}
	trusted, ok := a.issuers[issuer]
	if !ok {
		return access.Identity{}, notConfigured(issuer)
	}
	var token claims
	if err := trusted.verifier.Verify(ctx, bearer, trusted.audiences, &token); err != nil {
		return access.Identity{}, err
	}
	identity, err := trusted.identify(token)
	if err != nil {
		return access.Identity{}, err
	}
	isConfiguredAdmin := slices.ContainsFunc(a.admins[identity.Tenant], identity.Is)
	if isConfiguredAdmin && !slices.Contains(identity.Roles, access.Admin) {
		identity.Roles = append(identity.Roles, access.Admin)
	}
	if token.hasGroupsOverage() {
		return handleGroupsOverage(ctx, identity)
	}
	return identity, nil
}

func notConfigured(issuer string) error {
	if tenant, ok := entraTenantOf(issuer); ok {
		return refuse("tenant_not_allowed", "The token is from the Entra tenant %s, which may not use this service. "+
			"Sign in to another tenant, or ask the service's operator to allow this one.", tenant)
	}
	return refuse("issuer_not_allowed", "The token was issued by %.200q, which this service does not trust. "+
		"Get a token from your organization's issuer.", issuer)
}

// handleGroupsOverage handles a token from which the issuer left out the groups. The token is accepted only if it
// carries a role of its own. Without one, the caller would lose every role granted to their groups, and every route
// would refuse them with no hint of the cause.
func handleGroupsOverage(ctx context.Context, identity access.Identity) (access.Identity, error) {
	const cause = "The issuer left the groups out of the token because there are too many (groups overage), so " +
		"roles granted to groups do not apply. In the application's token configuration, emit only the groups " +
		"assigned to the application, or assign an application role."
	if len(identity.Roles) == 0 {
		return access.Identity{}, refuse("groups_overage", cause)
	}
	slog.WarnContext(ctx, cause, "tenant", identity.Tenant, "subject", identity.Subject)
	return identity, nil
}

func refuse(code, format string, args ...any) error {
	return problem.New(problem.Unauthenticated, code, format, args...)
}
