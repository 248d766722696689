package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const maxKeySetSize = 1 << 20

var errInsecureURL = errors.New("the URL must start with https:// (http:// is accepted for loopback only)")

// CheckIssuerURL returns an error that says why text cannot be an issuer's URL, or nil if it can.
func CheckIssuerURL(text string) error {
	issuer, err := url.Parse(text)
	switch {
	case err != nil || !isSecure(issuer):
		return errInsecureURL
	case issuer.User != nil || strings.ContainsAny(text, "?# ") || strings.Contains(text, "/.well-known/"):
		return errors.New("give the URL exactly as it stands in the iss claim of the issuer's tokens")
	}
	return nil
}

func isSecure(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	loopback := address.IsLoopback() || u.Hostname() == "localhost"
	return (u.Scheme == "https" && u.Hostname() != "") || (u.Scheme == "http" && loopback)
}

// secureTransport refuses every unencrypted request: to the issuer, to its jwks_uri, or after a redirect.
type secureTransport struct{ next http.RoundTripper }

func (t secureTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isSecure(request.URL) {
		return nil, errInsecureURL
	}
	return t.next.RoundTrip(request)
}

// discoverKeys returns the signing keys that an issuer publishes.
func discoverKeys(ctx context.Context, base *http.Client, issuer string) ([]jose.JSONWebKey, error) {
	client := *cmp.Or(base, http.DefaultClient)
	client.Transport = secureTransport{cmp.Or(client.Transport, http.DefaultTransport)}

	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &client), issuer)
	if err != nil {
		return nil, fmt.Errorf("discovery: %w", err)
	}
	var document oidc.ProviderConfig
	if err := provider.Claims(&document); err != nil {
		return nil, fmt.Errorf("discovery: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, document.JWKSURL, http.NoBody)
	if err != nil {
		return nil, fmt.Errorf("jwks_uri: %w", err)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("jwks_uri: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", document.JWKSURL, response.Status)
	}
	return readKeys(io.LimitReader(response.Body, maxKeySetSize))
}

// readKeys skips keys that it cannot use, as RFC 7517 asks, so that a key of a new type does not lock everyone out.
func readKeys(from io.Reader) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(from).Decode(&set); err != nil {
		return nil, fmt.Errorf("read the key set: %w", err)
	}
	if set.Keys == nil {
		return nil, errors.New("the answer at jwks_uri is not a key set")
	}
	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
