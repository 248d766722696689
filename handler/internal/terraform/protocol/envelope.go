package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Purpose says what an envelope holds, so that one kind of envelope cannot be used in place of another.
type Purpose string

// The purposes of envelopes.
const (
	PurposeCredentials Purpose = "credentials"
	PurposeInput       Purpose = "input"
	PurposeGrant       Purpose = "grant"
)

const (
	// MaxEnvelopeLife is how far in the future an envelope may expire.
	MaxEnvelopeLife = 10 * time.Minute
	// clockSkew is how far the clocks of the service and a runner may differ.
	clockSkew = 30 * time.Second
)

// The members of the protected header, in addition to alg, enc and kid. kid is the key's thumbprint.
const (
	headerOperation jose.HeaderKey = "operation"
	headerPurpose   jose.HeaderKey = "purpose"
	headerExpiry    jose.HeaderKey = "exp"
)

// Seal encrypts payload, as JSON, into an envelope: a compact JWE that can be opened only with the matching private
// key, and only for one operation and purpose.
func Seal(key PublicKey, handle string, purpose Purpose, expires time.Time, payload any) (string, error) {
	if key.IsZero() {
		return "", errors.New("sealing an envelope: there is no key")
	}
	plain, err := json.Marshal(payload)
	if err != nil {
		return "", fmt.Errorf("encoding the %s: %w", purpose, err)
	}
	header := new(jose.EncrypterOptions).
		WithHeader(headerOperation, handle).
		WithHeader(headerPurpose, purpose).
		WithHeader(headerExpiry, expires.Unix())
	recipient := jose.Recipient{Algorithm: jose.RSA_OAEP_256, Key: key.rsa, KeyID: key.thumbprint}
	encrypter, err := jose.NewEncrypter(jose.A256GCM, recipient, header)
	if err != nil {
		return "", fmt.Errorf("sealing the %s: %w", purpose, err)
	}
	sealed, err := encrypter.Encrypt(plain)
	if err != nil {
		return "", fmt.Errorf("sealing the %s: %w", purpose, err)
	}
	return sealed.CompactSerialize()
}

// Open decrypts an envelope and decodes its payload into the last argument. It refuses an envelope that was altered,
// has expired, or was sealed for another key, operation or purpose. Its errors never quote the payload.
func (k *PrivateKey) Open(envelope, handle string, purpose Purpose, now time.Time, into any) error {
	if err := k.open(envelope, handle, purpose, now, into); err != nil {
		return fmt.Errorf("the %s envelope was refused: %w", purpose, err)
	}
	return nil
}

func (k *PrivateKey) open(envelope, handle string, purpose Purpose, now time.Time, into any) error {
	// In the compact form every header is protected, so a successful decryption also authenticates what checkHeader
	// read.
	sealed, err := jose.ParseEncryptedCompact(envelope,
		[]jose.KeyAlgorithm{jose.RSA_OAEP_256}, []jose.ContentEncryption{jose.A256GCM})
	if err != nil {
		return errors.New("it is not a compact JWE with RSA-OAEP-256 and A256GCM")
	}
	if err := k.checkHeader(sealed.Header, handle, purpose, now); err != nil {
		return err
	}
	plain, err := sealed.Decrypt(k.rsa)
	if err != nil {
		return errors.New("it was altered")
	}
	if json.Unmarshal(plain, into) != nil {
		return errors.New("its content cannot be read; use a runner of the same version as the service")
	}
	return nil
}

func (k *PrivateKey) checkHeader(header jose.Header, handle string, purpose Purpose, now time.Time) error {
	seconds, hasExpiry := header.ExtraHeaders[headerExpiry].(float64)
	left := seconds - float64(now.Unix())
	switch {
	case header.KeyID != k.public.thumbprint:
		return errors.New("it was sealed for another key")
	case header.ExtraHeaders[headerOperation] != handle:
		return errors.New("it belongs to another operation")
	case header.ExtraHeaders[headerPurpose] != string(purpose):
		return errors.New("it was sealed for another purpose")
	case header.ExtraHeaders["zip"] != nil:
		return errors.New("it is compressed")
	case !hasExpiry:
		return errors.New("it has no expiry")
	case left < -clockSkew.Seconds():
		return errors.New("it has expired; check this machine's clock")
	case left > (MaxEnvelopeLife + clockSkew).Seconds():
		return errors.New("its expiry is more than 10 minutes away; check this machine's clock")
	}
	return nil
}
