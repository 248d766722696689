// Package audit lists and exports evidence, seals each apply into a signed bundle, and verifies both offline.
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

// Document is a signed stretch of evidence: an export, or the bundle of an apply.
type Document struct {
	Format int `json:"format"`
	// Signature is a compact JWS. Its payload is a statement of all the rest.
	Signature string           `json:"signature"`
	Entries   []evidence.Entry `json:"entries" nullable:"false"`
	// Parts are what a bundle holds beside its entries, by name.
	Parts      map[string]json.RawMessage `json:"parts,omitempty" doc:"For an apply: operation, and the plan and report as reviewed."`
	NextCursor string                     `json:"next_cursor,omitempty" doc:"For an export: present if there is more."`
}

// Statement is what is signed. It lists each entry and part, so that a verifier can name the one that differs.
type Statement struct {
	Tenant string `json:"tenant"`
	// About says what the document is of, in words.
	About    string    `json:"about"`
	SignedAt time.Time `json:"signed_at"`
	// First and Last are set if the document is to hold every entry between them.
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

// sign completes a statement with a document's content, and signs the document.
func (d *Document) sign(statement Statement, keyID string, key ed25519.PrivateKey) error {
	d.Format, statement.Parts = documentFormat, map[string]string{}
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

// digestOfPart is of the part's compact form, so that indenting a document does not alter it.
func digestOfPart(part json.RawMessage) string {
	compact, err := json.Marshal(part)
	if err != nil {
		return "not JSON"
	}
	sum := sha256.Sum256(compact)
	return hex.EncodeToString(sum[:])
}
