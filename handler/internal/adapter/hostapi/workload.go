package hostapi

import (
	"context"
	"sync"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Issuers verifies workload tokens, and keeps each issuer's keys. It is safe for concurrent use.
type Issuers struct {
	config Config

	mu        sync.Mutex
	verifiers map[string]*auth.Verifier
}

// NewIssuers returns a set that knows no issuer yet.
func NewIssuers(config Config) *Issuers {
	return &Issuers{config: config, verifiers: map[string]*auth.Verifier{}}
}

// Verify is [auth.Verifier.Verify] for an issuer, which must come from a runner's definition and never from a token.
func (i *Issuers) Verify(ctx context.Context, issuer string, token secret.Value, audiences []string, into any) error {
	i.mu.Lock()
	verifier := i.verifiers[issuer]
	if verifier == nil {
		verifier = auth.NewVerifier(issuer, PlainClient(i.config.Transport), i.config.Now)
		i.verifiers[issuer] = verifier
	}
	i.mu.Unlock()
	return verifier.Verify(ctx, token.Reveal(), audiences, into)
}

// Reach checks that an issuer describes itself under its own name.
func (i *Issuers) Reach(ctx context.Context, issuer string) error {
	if _, err := oidc.NewProvider(oidc.ClientContext(ctx, PlainClient(i.config.Transport)), issuer); err != nil {
		return problem.New(problem.Upstream, "issuer_unreachable", "The issuer %s has no discovery document that "+
			"Plangate can read. Check the runner's issuer, and that the service may connect to it.", issuer)
	}
	return nil
}

// Expect refuses a run unless one fact about it is as registered. An empty fact never is. The refusal does not name
// what is registered, because anyone can get a token from a platform's issuer.
func Expect(code, what, got, want, fix string) error {
	if got != "" && got == want {
		return nil
	}
	return Refuse(code, "The run's %s is %.200q, which this runner does not accept. %s", what, got, fix)
}

// Refuse returns the problem of a token that does not prove a run.
func Refuse(code, format string, args ...any) error {
	return problem.New(problem.Unauthenticated, code, format, args...)
}
