package octopus

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

const maxCredentialLength = 16 << 10

// Caller is a user of an allowed Octopus server, with the credential that they sent.
type Caller struct {
	Server Server
	// User is the same for every token and API key of one Octopus user.
	User string

	credential credential
	router     Router
}

// Credential returns the caller's token or API key.
func (c Caller) Credential() secret.Value { return c.credential.value }

// Secrets returns every secret in [Caller.Environment].
func (c Caller) Secrets() []string {
	return []string{c.credential.value.Reveal(), c.router.Key.Reveal()}
}

// Environment returns the KEY=value entries that make the provider act as the caller.
func (c Caller) Environment() []string {
	token, key := "", c.credential.value.Reveal()
	if c.credential.bearer {
		token, key = key, token
	}
	return append(c.router.environment(c.Server.Host()),
		"OCTOPUS_URL="+c.Server.String(), "OCTOPUS_API_KEY="+key, "OCTOPUS_ACCESS_TOKEN="+token)
}

type credential struct {
	value  secret.Value
	bearer bool
}

func credentialOf(header http.Header) (credential, error) {
	value, bearer := strings.TrimSpace(header.Get("X-Octopus-ApiKey")), false
	scheme, token, _ := strings.Cut(strings.TrimSpace(header.Get("Authorization")), " ")
	token = strings.TrimSpace(token)
	if strings.EqualFold(scheme, "Bearer") && token != "" {
		value, bearer = token, true
	}
	invalid := func(r rune) bool { return r <= ' ' || r > '~' }
	if value == "" || len(value) > maxCredentialLength || strings.ContainsFunc(value, invalid) {
		return credential{}, problem.New(problem.Unauthenticated, "no_credential",
			"Send an Octopus access token as \"Authorization: Bearer TOKEN\", or an API key in X-Octopus-ApiKey.")
	}
	return credential{value: secret.New(value), bearer: bearer}, nil
}

func (c credential) sign(header http.Header) {
	if c.bearer {
		header.Set("Authorization", "Bearer "+c.value.Reveal())
	} else {
		header.Set("X-Octopus-ApiKey", c.value.Reveal())
	}
}

// claimedUser identifies a caller when validation is turned off. It uses the subject that a token claims, so that a
// renewed token counts as the same user. For any other credential it uses a hash of the credential.
func (c credential) claimedUser() string {
	identity := c.value.Reveal()
	var claims jwt.Claims
	token, err := jwt.ParseSigned(identity, []jose.SignatureAlgorithm{jose.PS256, jose.RS256, jose.ES256, jose.HS256})
	if err == nil && token.UnsafeClaimsWithoutVerification(&claims) == nil && claims.Subject != "" {
		identity = "subject " + claims.Subject
	}
	sum := sha256.Sum256([]byte(identity))
	return "unverified-" + hex.EncodeToString(sum[:16])
}
