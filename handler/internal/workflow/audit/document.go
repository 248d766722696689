// Package audit lists and exports evidence, signs a bundle of evidence for each apply, and verifies exports and bundles
// offline.
package audit

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

const (
	documentFormat = 1
	signatureType  = "plangate-evidence+json"
)

// Document is signed evidence: an export, or the bundle of an apply.
type Document struct {
	Format int `json:"format"`
	// Signature is a compact JWS. Its payload is a [Statement] that describes the entries and the parts.
	Signature string           `json:"signature"`
	Entries   []evidence.Entry `json:"entries" nullable:"false"`
	// Parts holds a bundle's other contents, by name.
	Parts      map[string]json.RawMessage `json:"parts,omitempty" doc:"In the bundle of an apply: the operation, and the plan and the report that were reviewed."`
	NextCursor string                     `json:"next_cursor,omitempty" doc:"In an export: the cursor for the next part. It is absent if there are no more entries."`
}

// Statement is what is signed. It lists each entry and part, so that a verifier can name the one that differs.
type Statement struct {
	Tenant string `json:"tenant"`
	// About describes the document in words.
	About    string    `json:"about"`
	SignedAt time.Time `json:"signed_at"`
	// First and Last are set if the document must hold every entry between these two sequence numbers.
	First   int64             `json:"first,omitempty"`
	Last    int64             `json:"last,omitempty"`
	Entries []Listed          `json:"entries"`
	Parts   map[string]string `json:"parts,omitempty"`
}

// Listed is one entry of a statement.
type Listed struct {
	Sequence int64  `json:"sequence"`
	Hash     string `json:"hash"`
}

// sign adds the hashes of the document's entries and parts to a statement, and signs it.
func (d *Document) sign(statement Statement, keyID string, key ed25519.PrivateKey) error {
	d.Format = documentFormat
	statement.Parts = map[string]string{}
	for _, entry := range d.Entries {
		statement.Entries = append(statement.Entries, Listed{Sequence: entry.Sequence, Hash: entry.Hash})
	}
	for name, part := range d.Parts {
		statement.Parts[name] = digestOfPart(part)
	}
	payload, err := json.Marshal(statement)
	if err != nil {
		return fmt.Errorf("encoding a statement: %w", err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: keyID}},
		new(jose.SignerOptions).WithType(signatureType))
	if err != nil {
		return fmt.Errorf("preparing to sign: %w", err)
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return fmt.Errorf("signing: %w", err)
	}
	d.Signature, err = signed.CompactSerialize()
	return err
}

// digestOfPart hashes the part's compact JSON, so that indenting a document does not change the digest.
func digestOfPart(part json.RawMessage) string {
	compact, err := json.Marshal(part)
	if err != nil {
		return "not JSON"
	}
	sum := sha256.Sum256(compact)
	return hex.EncodeToString(sum[:])
}
