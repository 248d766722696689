// Package local stores secrets as encrypted blobs in the service's own store. The encryption key is kept outside the
// store.
package local

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// ErrWrongKey means that a secret was encrypted with a different key from the vault's.
var ErrWrongKey = errors.New("the vault key is not the one that this secret was written with; " +
	"restore that key, or enter the secret again")

// Vault implements [secret.Vault] with AES-256-GCM.
type Vault struct {
	blobs store.Blobs
	aead  cipher.AEAD
	keyID string
}

// sealed is a stored secret. Like every record, it is stored with a format version.
type sealed struct {
	// KeyID identifies the key, so that a wrong key can be told apart from damaged data.
	KeyID string `json:"key_id"`
	// Box is the nonce, the ciphertext and the tag.
	Box []byte `json:"box"`
}

// New returns a vault that stores secrets in blobs. The key must have [KeySize] bytes.
func New(blobs store.Blobs, key []byte) (*Vault, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("the vault key has %d bytes, and must have %d", len(key), KeySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(append([]byte("plangate vault key id\n"), key...))
	return &Vault{blobs: blobs, aead: aead, keyID: hex.EncodeToString(id[:8])}, nil
}

// Put implements [secret.Vault].
func (v *Vault) Put(ctx context.Context, tenant, id string, value secret.Value) (secret.Ref, error) {
	if err := secret.Check(value); err != nil {
		return "", err
	}
	ref := secret.Ref(id)
	name := blobName(tenant, ref)
	box := v.aead.Seal(nil, nil, []byte(value.Reveal()), []byte(name)) // The AEAD makes its own nonce.
	if err := store.SaveBlob(ctx, v.blobs, name, sealed{KeyID: v.keyID, Box: box}); err != nil {
		return "", fmt.Errorf("storing a secret: %w", err)
	}
	return ref, nil
}

// Get implements [secret.Vault].
func (v *Vault) Get(ctx context.Context, tenant string, ref secret.Ref) (secret.Value, error) {
	name := blobName(tenant, ref)
	stored, err := store.LoadBlob[sealed](ctx, v.blobs, name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return secret.Value{}, secret.ErrNotFound
	case err != nil:
		return secret.Value{}, fmt.Errorf("reading secret %s: %w", ref, err)
	case stored.KeyID != v.keyID:
		return secret.Value{}, fmt.Errorf("reading secret %s: %w", ref, ErrWrongKey)
	}
	text, err := v.aead.Open(nil, nil, stored.Box, []byte(name))
	if err != nil {
		return secret.Value{}, fmt.Errorf("secret %s was altered or moved in the store; enter it again: %w", ref, err)
	}
	return secret.New(string(text)), nil
}

// Delete implements [secret.Vault].
func (v *Vault) Delete(ctx context.Context, tenant string, ref secret.Ref) error {
	return v.blobs.Delete(ctx, blobName(tenant, ref))
}

// blobName returns the name of a secret's blob. The name is also the encryption's additional authenticated data, so a
// blob that is copied to another tenant or reference cannot be decrypted there.
func blobName(tenant string, ref secret.Ref) string {
	return store.BlobName(tenant, "secrets", string(ref))
}
