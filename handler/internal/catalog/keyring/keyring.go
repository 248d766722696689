// Package keyring keeps a tenant's long-lived keys, one for each purpose.
//
// A key is in the vault, and its reference in the tenant's catalog. It never changes, so every instance may cache it.
package keyring

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// KeySize is the size of a key in bytes.
const KeySize = 32

const keyRow = "key"

// ErrNoKey means that the tenant has never needed a key for the purpose, so nothing can have been signed with one.
var ErrNoKey = errors.New("no such key")

// Keyring hands out keys. It is safe for concurrent use.
type Keyring struct {
	ledger *evidence.Ledger
	vault  secret.Vault

	mu    sync.RWMutex
	cache map[name]secret.Value
}

type name struct{ tenant, purpose string }

func (n name) row() string { return store.Key(keyRow, n.purpose) }

type record struct {
	Ref secret.Ref `json:"ref"`
}

// New returns the keyring of the tenants in a ledger.
func New(ledger *evidence.Ledger, vault secret.Vault) *Keyring {
	return &Keyring{ledger: ledger, vault: vault, cache: map[name]secret.Value{}}
}

// Key returns a tenant's key for a purpose, and makes it on first need. The tenant must come from a verified caller.
func (k *Keyring) Key(ctx context.Context, tenant, purpose string) ([]byte, error) {
	key, err := k.Lookup(ctx, tenant, purpose)
	if !errors.Is(err, ErrNoKey) {
		return key, err
	}
	if err := k.create(ctx, name{tenant, purpose}); err != nil {
		return nil, fmt.Errorf("making the key for %s: %w", purpose, err)
	}
	return k.Lookup(ctx, tenant, purpose)
}

// Lookup returns a key that exists, or [ErrNoKey]. It writes nothing, so the tenant may come from a request that is
// yet to be verified.
func (k *Keyring) Lookup(ctx context.Context, tenant, purpose string) ([]byte, error) {
	n := name{tenant, purpose}
	k.mu.RLock()
	value, cached := k.cache[n]
	k.mu.RUnlock()
	if !cached {
		var err error
		value, err = k.load(ctx, n)
		if err != nil {
			return nil, fmt.Errorf("reading the key for %s: %w", purpose, err)
		}
	}
	key, err := hex.DecodeString(value.Reveal())
	if err != nil || len(key) != KeySize {
		return nil, fmt.Errorf("the key for %s has been altered in the vault", purpose)
	}
	if !cached {
		k.mu.Lock()
		k.cache[n] = value
		k.mu.Unlock()
	}
	return key, nil
}

func (k *Keyring) load(ctx context.Context, n name) (secret.Value, error) {
	r, err := store.Load[record](ctx, k.ledger.Table(), catalog.Partition(n.tenant), n.row())
	if errors.Is(err, store.ErrNotFound) {
		err = ErrNoKey
	}
	if err != nil {
		return secret.Value{}, err
	}
	return k.vault.Get(ctx, n.tenant, r.Ref)
}

// create leaves the tenant with a key: this one, unless another instance stores its own first.
func (k *Keyring) create(ctx context.Context, n name) error {
	key := make([]byte, KeySize)
	rand.Read(key)
	values := map[string]secret.Value{n.purpose: secret.New(hex.EncodeToString(key))}
	staged := staging.New(k.ledger, k.vault).Begin(n.tenant, catalog.Partition(n.tenant))
	defer staged.Close(ctx)
	return k.ledger.Transact(ctx, catalog.Partition(n.tenant), func(tx *evidence.Tx) error {
		if _, exists, err := store.Read[record](ctx, tx.Tx, n.row()); err != nil || exists {
			return err
		}
		refs, err := staged.Stage(ctx, tx.Tx, values)
		tx.Put(n.row(), record{Ref: refs[n.purpose]})
		tx.Record(evidence.Event{Actor: evidence.System(), Action: "key.created", Subject: n.purpose})
		return err
	})
}
