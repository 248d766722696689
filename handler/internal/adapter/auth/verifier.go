package auth

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	// MaxTokenSize is the size in bytes of the largest accepted token. A token that lists 200 groups is about 12 KB.
	MaxTokenSize = 64 << 10
	// clockSkew is how far an issuer's clock may differ from ours.
	clockSkew = time.Minute
)

// algorithms has no HMAC algorithm, because anyone could sign such a token with the issuer's public key as the secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Verifier checks the tokens of one issuer. It discovers the issuer's keys when it first needs them and caches them, so
// create one Verifier for each issuer and share it. It is safe for concurrent use.
type Verifier struct {
	issuer string
	keys   *keyCache
	now    func() time.Time
}

// NewVerifier returns a verifier for the issuer with this iss claim, which must come from configuration and never
// from a token. A nil client is [http.DefaultClient], and a nil now is [time.Now].
func NewVerifier(issuer string, client *http.Client, now func() time.Time) *Verifier {
	if now == nil {
		now = time.Now
	}
	fetch := func(ctx context.Context) ([]jose.JSONWebKey, error) { return discoverKeys(ctx, client, issuer) }
	return &Verifier{issuer: issuer, keys: &keyCache{issuer: issuer, fetch: fetch, now: now}, now: now}
}

// Verify checks that the issuer signed the token for one of the audiences and that it is valid now. Only then does it
// decode the token's claims into the value that into points to. Its errors are those of [Authenticator.Authenticate].
func (v *Verifier) Verify(ctx context.Context, token string, audiences []string, into any) error {
	signed, registered, err := parse(token)
	if err != nil {
		return err
	}
	if registered.Issuer != v.issuer {
		return refuse("wrong_issuer", "The token was issued by %.200q, but must come from %s.", registered.Issuer, v.issuer)
	}
	var payload []byte
	found, err := v.keys.find(ctx, func(key jose.JSONWebKey) (ok bool) {
		payload, ok = verifyWith(signed, key)
		return ok
	})
	if err != nil {
		return err
	}
	if !found {
		return refuse("bad_signature", "The token is not signed by a current key of %s. Get a new token, "+
			"and check that it is for this service rather than for another API.", v.issuer)
	}
	if err := CheckClaims(registered, audiences, v.now()); err != nil {
		return err
	}
	if err := json.Unmarshal(payload, into); err != nil {
		return refuse("token_malformed", "A claim of the token has an unexpected type: %v.", err)
	}
	return nil
}

func verifyWith(signed *jose.JSONWebSignature, key jose.JSONWebKey) (payload []byte, ok bool) {
	header := signed.Signatures[0].Header
	otherKey := header.KeyID != "" && header.KeyID != key.KeyID
	otherAlgorithm := key.Algorithm != "" && key.Algorithm != header.Algorithm
	if otherKey || otherAlgorithm {
		return nil, false
	}
	payload, err := signed.Verify(key)
	return payload, err == nil
}

// CheckClaims refuses a token unless it is for one of the audiences and is valid at the given time. The caller must
// already have verified the token's signature.
func CheckClaims(token jwt.Claims, audiences []string, now time.Time) error {
	if !slices.ContainsFunc(audiences, func(a string) bool { return a != "" && token.Audience.Contains(a) }) {
		return refuse("wrong_audience", "The token is for the audience %.200q. Ask its issuer for a token for one of %q.",
			[]string(token.Audience), audiences)
	}
	if token.Expiry == nil {
		return refuse("token_incomplete", "The token has no exp claim. Get a token that expires.")
	}
	switch err := token.ValidateWithLeeway(jwt.Expected{Time: now}, clockSkew); {
	case errors.Is(err, jwt.ErrExpired):
		return refuse("token_expired", "The token expired at %s. Get a new one.",
			token.Expiry.Time().UTC().Format(time.RFC3339))
	case err != nil:
		return refuse("token_not_yet_valid", "The token is not valid yet. Check the clocks of its issuer and this service.")
	}
	return nil
}

// IssuerOf returns a token's iss claim without verifying the token. Use it only to choose among configured verifiers.
func IssuerOf(token string) (string, error) {
	_, registered, err := parse(token)
	return registered.Issuer, err
}

func parse(token string) (*jose.JSONWebSignature, jwt.Claims, error) {
	var registered jwt.Claims
	if token == "" {
		return nil, registered, refuse("token_missing", `Send a token in the header "Authorization: Bearer TOKEN".`)
	}
	if len(token) > MaxTokenSize {
		return nil, registered, refuse("token_malformed",
			"The token is larger than %d KiB. Have its issuer put fewer claims in it.", MaxTokenSize>>10)
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err == nil {
		err = json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &registered)
	}
	if err != nil {
		// The parser's error is left out, because it may quote the token.
		return nil, jwt.Claims{}, refuse("token_malformed",
			"The token is not a JWT signed with a public-key algorithm. Send the whole access token, without quotes.")
	}
	return signed, registered, nil
}
