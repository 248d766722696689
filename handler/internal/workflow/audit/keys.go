package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const keysRow = "evidence-keys"

// Keys is a JWK set of every key that has signed a tenant's evidence. The last key is the current one.
type Keys struct {
	Keys []Key `json:"keys"`
}

// Key is the public half of a signing key.
type Key struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	ID    string `json:"kid"`
	X     string `json:"x"`
}

// Keys returns the tenant's published keys.
func (s *Service) Keys(ctx context.Context, caller access.Caller) (Keys, error) {
	if err := caller.RequireMember(); err != nil {
		return Keys{}, err
	}
	return s.publishedKeys(ctx, caller.Tenant)
}

// RotateKey adds a new signing key. Earlier keys stay published, so what they signed can still be verified.
func (s *Service) RotateKey(ctx context.Context, caller access.Caller) (Keys, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Keys{}, err
	}
	return s.addKey(ctx, caller.Tenant, caller.Actor(), true)
}

// publishedKeys returns a tenant's keys, and creates the first key if there is none.
func (s *Service) publishedKeys(ctx context.Context, tenant string) (Keys, error) {
	keys, err := store.Load[Keys](ctx, s.Ledger.Table(), catalog.Partition(tenant), keysRow)
	if errors.Is(err, store.ErrNotFound) {
		return s.addKey(ctx, tenant, evidence.System(), false)
	}
	return keys, err
}

// addKey publishes a new key and returns all the keys. Unless rotate is true, it adds one only if there is none yet.
func (s *Service) addKey(ctx context.Context, tenant string, by evidence.Actor, rotate bool) (keys Keys, err error) {
	privateKeys := map[int]ed25519.PrivateKey{}
	err = s.Ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) error {
		var found bool
		keys, found, err = store.Read[Keys](ctx, tx.Tx, keysRow)
		if err != nil || found && !rotate {
			return err
		}
		number := len(keys.Keys) + 1
		private, made := privateKeys[number]
		if !made {
			return store.Prerequisite(func() (err error) {
				privateKeys[number], err = s.privateKey(ctx, tenant, number)
				return err
			})
		}
		public := private[ed25519.SeedSize:]
		sum := sha256.Sum256(public)
		encode := base64.RawURLEncoding.EncodeToString
		key := Key{Type: "OKP", Curve: "Ed25519", ID: encode(sum[:12]), X: encode(public)}
		keys.Keys = append(keys.Keys, key)
		tx.Put(keysRow, keys)
		tx.Record(evidence.Event{Actor: by, Action: "evidence.key_published", Subject: key.ID, Detail: key})
		return nil
	})
	return keys, err
}

func (s *Service) privateKey(ctx context.Context, tenant string, number int) (ed25519.PrivateKey, error) {
	seed, err := s.Keyring.Key(ctx, tenant, fmt.Sprint("evidence-", number))
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func (s *Service) sign(ctx context.Context, d *Document, statement Statement) error {
	keys, err := s.publishedKeys(ctx, statement.Tenant)
	if err != nil {
		return err
	}
	private, err := s.privateKey(ctx, statement.Tenant, len(keys.Keys))
	if err != nil {
		return err
	}
	statement.SignedAt = s.Ledger.Now()
	return d.sign(statement, keys.Keys[len(keys.Keys)-1].ID, private)
}
