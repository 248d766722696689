package authtest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
)

// TokenLifetime is how long a token lasts unless its claims say otherwise.
const TokenLifetime = time.Hour

// Claims are a token's claims. A nil value removes a claim that the token would have by default.
type Claims map[string]any

// Issuer publishes a discovery document and one RS256 key, and signs tokens with that key.
type Issuer struct {
	// URL is the iss claim of its tokens.
	URL string

	server *Server
	key    atomic.Pointer[jose.JSONWebKey]
}

// Issuer adds an issuer with a key of its own, such as "https://token.actions.githubusercontent.com".
func (s *Server) Issuer(url string) *Issuer {
	s.t.Helper()
	return s.addIssuer(url, strings.TrimSuffix(url, "/")+"/keys", firstKeyOf(url))
}

func (s *Server) addIssuer(url, keysURL string, key func() (*jose.JSONWebKey, error)) *Issuer {
	s.t.Helper()
	i := &Issuer{URL: url, server: s}
	i.setKey(key)
	s.Handle(i.DiscoveryURL(), JSON(map[string]any{
		"issuer":                                url,
		"jwks_uri":                              keysURL,
		"id_token_signing_alg_values_supported": []string{"RS256"},
	}))
	s.Handle(keysURL, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		JSON(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.PublicKey()}}).ServeHTTP(w, r)
	}))
	return i
}

// DiscoveryURL returns the address of the issuer's OpenID Connect discovery document.
func (i *Issuer) DiscoveryURL() string {
	return strings.TrimSuffix(i.URL, "/") + "/.well-known/openid-configuration"
}

// PublicKey returns the key that the issuer publishes.
func (i *Issuer) PublicKey() jose.JSONWebKey { return i.key.Load().Public() }

// Rotate withdraws the issuer's key and publishes a new one.
func (i *Issuer) Rotate() { i.setKey(newKey) }

func (i *Issuer) setKey(source func() (*jose.JSONWebKey, error)) {
	key, err := source()
	require.NoError(i.server.t, err)
	i.key.Store(key)
}

// Token signs a token. It has iss, iat, nbf and exp by default, and each set of claims overrides those before it.
func (i *Issuer) Token(claims ...Claims) string {
	t, now := i.server.t, i.server.now()
	t.Helper()
	all := map[string]any{"iss": i.URL, "iat": now.Unix(), "nbf": now.Unix(), "exp": now.Add(TokenLifetime).Unix()}
	for _, more := range claims {
		maps.Copy(all, more)
	}
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: jose.RS256, Key: i.key.Load()}, new(jose.SignerOptions).WithType("JWT"))
	require.NoError(t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	require.NoError(t, err)
	return token
}

// JSON returns a handler that answers with the value.
func JSON(value any) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(value); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func newKey() (*jose.JSONWebKey, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	return &jose.JSONWebKey{Key: key, KeyID: rand.Text(), Use: "sig"}, err
}

// firstKeys holds the source of each issuer's first key, by the issuer's URL.
var firstKeys sync.Map

// firstKeyOf lets the tests of one process share an issuer's first key, because making a key takes long.
func firstKeyOf(url string) func() (*jose.JSONWebKey, error) {
	stored, _ := firstKeys.LoadOrStore(url, sync.OnceValues(newKey))
	source, _ := stored.(func() (*jose.JSONWebKey, error))
	return source
}

// entraKey signs the tokens of every tenant and both token versions, as Entra's own keys do.
var entraKey = sync.OnceValues(newKey)
