package hostapi

import (
	"context"

	"github.com/coreos/go-oidc/v3/oidc"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

// maxIssuers is how many issuers' signing keys stay in memory.
const maxIssuers = 512

// Issuers verifies workload tokens, which a CI platform gives to a job to prove which run it is. It caches each
// issuer's signing keys, and is safe for concurrent use.
type Issuers struct {
	config Config

	verifiers *lru.Cache[string, *auth.Verifier]
}

// NewIssuers returns a verifier of workload tokens with an empty cache.
func NewIssuers(config Config) *Issuers {
	verifiers, _ := lru.New[string, *auth.Verifier](maxIssuers) // The size is valid.
	return &Issuers{config: config, verifiers: verifiers}
}

// Verify is [auth.Verifier.Verify] for an issuer, which must come from a runner's definition and never from a token.
func (i *Issuers) Verify(ctx context.Context, issuer string, token secret.Value, audiences []string, into any) error {
	verifier, cached := i.verifiers.Get(issuer)
	if !cached {
		verifier = auth.NewVerifier(issuer, PlainClient(i.config.Transport), i.config.Now)
		// Concurrent callers share one verifier, so that they fetch the issuer's keys only once.
		if earlier, found, _ := i.verifiers.PeekOrAdd(issuer, verifier); found {
			verifier = earlier
		}
	}
	return verifier.Verify(ctx, token.Reveal(), audiences, into)
}

// CheckDiscovery checks that an issuer serves an OpenID Connect discovery document that names the same issuer.
func (i *Issuers) CheckDiscovery(ctx context.Context, issuer string) error {
	if _, err := oidc.NewProvider(oidc.ClientContext(ctx, PlainClient(i.config.Transport)), issuer); err != nil {
		return problem.New(problem.Upstream, "issuer_unreachable", "The issuer %s has no discovery document that "+
			"Plangate can read. Check the runner's issuer, and that the service may connect to it.", issuer)
	}
	return nil
}

// Expectation compares one fact about a run, such as its branch, with the runner's definition.
type Expectation struct {
	// Code is the problem code of a mismatch, and Fact names the fact in the message.
	Code, Fact string
	Got, Want  string
	// Fix tells the user what to do about a mismatch.
	Fix string
}

// Expect returns a refusal for the first expectation that is not met. An empty fact never meets one. The refusal does
// not reveal the expected value, because anyone can get a token from a CI platform's issuer and send it here.
func Expect(expectations ...Expectation) error {
	for _, e := range expectations {
		if e.Got == "" || e.Got != e.Want {
			return Refuse(e.Code, "The run's %s is %.200q, which this runner does not accept. %s", e.Fact, e.Got, e.Fix)
		}
	}
	return nil
}

// Refuse returns the problem of a workload token or a webhook delivery that does not prove where it came from.
func Refuse(code, format string, args ...any) error {
	return problem.New(problem.Unauthenticated, code, format, args...)
}
