// Package auth turns an OpenID Connect bearer token into an identity.
//
// A token's own claims choose among the configured issuers and nothing more: no address in a token is ever called.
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
	// sources is keyed by the iss claim.
	sources map[string]source
	// admins is keyed by tenant.
	admins map[string][]access.Principal
}

// source is one issuer, and the way to read an identity from its tokens.
type source struct {
	verifier  *Verifier
	audiences []string
	identify  func(claims) (access.Identity, error)
}

// New returns an authenticator, or the faults that [Config.Check] finds. It calls no issuer.
func New(config Config) (*Authenticator, error) {
	if err := errors.Join(config.Check()...); err != nil {
		return nil, err
	}
	a := &Authenticator{sources: map[string]source{}, admins: map[string][]access.Principal{}}
	for _, issuer := range config.entraIssuers() {
		verifier := NewVerifier(issuer.url, config.Client, config.Now)
		a.sources[issuer.url] = source{verifier, config.Audiences, issuer.identify}
	}
	for _, issuer := range config.Issuers {
		verifier := NewVerifier(issuer.URL, config.Client, config.Now)
		a.sources[issuer.URL] = source{verifier, config.audiencesOf(issuer), issuer.identify}
	}
	for _, entry := range config.Admins {
		tenant, principal, err := config.admin(entry)
		if err != nil {
			return nil, err
		}
		a.admins[tenant] = append(a.admins[tenant], principal)
	}
	return a, nil
}

// Authenticate returns the identity of a token's bearer. Its errors are [problem.Unauthenticated], or
// [problem.Unavailable] while the issuer's keys cannot be had.
func (a *Authenticator) Authenticate(ctx context.Context, bearer string) (access.Identity, error) {
	issuer, err := IssuerOf(bearer)
	if err != nil {
		return access.Identity{}, err
	}
	source, ok := a.sources[issuer]
	if !ok {
		return access.Identity{}, notConfigured(issuer)
	}
	var token claims
	if err := source.verifier.Verify(ctx, bearer, source.audiences, &token); err != nil {
		return access.Identity{}, err
	}
	identity, err := source.identify(token)
	if err != nil {
		return access.Identity{}, err
	}
	if slices.ContainsFunc(a.admins[identity.Tenant], identity.Is) && !slices.Contains(identity.Roles, access.Admin) {
		identity.Roles = append(identity.Roles, access.Admin)
	}
	if token.hidesGroups() {
		return withoutGroups(ctx, identity)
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

// withoutGroups admits someone whose groups the issuer left out only if they hold a role regardless. Anyone else
// would lose their groups' grants, and be refused on every route with no hint of the cause.
func withoutGroups(ctx context.Context, identity access.Identity) (access.Identity, error) {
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
