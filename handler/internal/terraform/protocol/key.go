package protocol

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	minKeyBits = 3072
	maxKeyBits = 8192
	// maxKeyJSON is enough for the largest key, and keeps the service from parsing anything much larger.
	maxKeyJSON = 8 << 10
)

// PublicKey is the key that the service encrypts a runner's envelopes with. It marshals as a JWK, or as null if it is
// the zero value.
type PublicKey struct {
	rsa        *rsa.PublicKey
	thumbprint string
}

// ParseKey reads the JWK of a public RSA key of 3072 to 8192 bits. Anything else is a problem.
func ParseKey(jwk json.RawMessage) (PublicKey, error) {
	var parsed jose.JSONWebKey
	if len(jwk) > maxKeyJSON || parsed.UnmarshalJSON(jwk) != nil {
		return PublicKey{}, badKey("is not a JWK")
	}
	key, ok := parsed.Key.(*rsa.PublicKey)
	if !ok {
		return PublicKey{}, badKey("is a private key, or not an RSA key")
	}
	if bits := key.N.BitLen(); bits < minKeyBits || bits > maxKeyBits {
		return PublicKey{}, badKey(fmt.Sprintf("has %d bits", bits))
	}
	if key.N.Bit(0) == 0 || key.E%2 == 0 || key.E < 3 || key.E > math.MaxInt32 {
		return PublicKey{}, badKey("has a modulus or an exponent that RSA cannot use")
	}
	return newPublicKey(key)
}

func badKey(fault string) error {
	return problem.InField("public_key", "%s. Send the JWK of a public RSA key of %d to %d bits.",
		fault, minKeyBits, maxKeyBits)
}

func newPublicKey(key *rsa.PublicKey) (PublicKey, error) {
	sum, err := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	if err != nil {
		return PublicKey{}, fmt.Errorf("taking the key's thumbprint: %w", err)
	}
	return PublicKey{rsa: key, thumbprint: base64.RawURLEncoding.EncodeToString(sum)}, nil
}

// Thumbprint returns the key's SHA-256 thumbprint (RFC 7638) in base64url.
func (k PublicKey) Thumbprint() string { return k.thumbprint }

// IsZero reports whether k holds no key.
func (k PublicKey) IsZero() bool { return k.rsa == nil }

// MarshalJSON implements [json.Marshaler].
func (k PublicKey) MarshalJSON() ([]byte, error) {
	if k.IsZero() {
		return []byte("null"), nil
	}
	return jose.JSONWebKey{Key: k.rsa}.MarshalJSON()
}

// UnmarshalJSON implements [json.Unmarshaler], with the checks of [ParseKey].
func (k *PublicKey) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*k, err = ParseKey(data)
	}
	return err
}

// PrivateKey opens the envelopes of one operation. It exists only in the runner's memory.
type PrivateKey struct {
	rsa    *rsa.PrivateKey
	public PublicKey
}

// NewKey generates a 3072-bit RSA key, which takes a few tenths of a second.
func NewKey() (*PrivateKey, error) {
	key, err := rsa.GenerateKey(rand.Reader, minKeyBits)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	public, err := newPublicKey(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	return &PrivateKey{rsa: key, public: public}, nil
}

// Public returns the public key, which the runner sends in its claim.
func (k *PrivateKey) Public() PublicKey { return k.public }
