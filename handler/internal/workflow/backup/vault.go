package backup

import (
	"context"
	"errors"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Vault wraps a vault so that its secrets can be backed up, and restored into another vault. It keeps an index of the
// references in the store, because a vault cannot be searched by tenant. A restored secret has a new location while
// immutable revisions keep the old reference, so the index also maps each reference to its location.
type Vault struct {
	vault secret.Vault
	table store.Table
	// locations saves a table read for each read of a secret. A secret's location never changes within one store.
	locations *lru.Cache[tenantRef, secret.Ref]
}

type tenantRef struct {
	tenant string
	ref    secret.Ref
}

const maxCachedLocations = 10_000

// NewVault returns a vault that keeps its secrets in another vault, and their index in a table.
func NewVault(vault secret.Vault, table store.Table) *Vault {
	locations, _ := lru.New[tenantRef, secret.Ref](maxCachedLocations) // It fails only for a size that is not positive.
	return &Vault{vault: vault, table: table, locations: locations}
}

type indexEntry struct {
	// Ref is the reference that records hold, and At is the secret's location in the wrapped vault.
	Ref secret.Ref `json:"ref"`
	At  secret.Ref `json:"at"`
}

func indexPartition(tenant string) string { return store.Key(tenant, "secrets") }

// Put implements [secret.Vault]. The reference is the id, so that deleting by the id finds the entry in the index.
func (v *Vault) Put(ctx context.Context, tenant, id string, value secret.Value) (secret.Ref, error) {
	return secret.Ref(id), v.put(ctx, tenant, id, secret.Ref(id), value)
}

// restore stores a value under its original reference, unless an earlier attempt has done that.
func (v *Vault) restore(ctx context.Context, tenant string, ref secret.Ref, value secret.Value) error {
	_, err := store.Load[indexEntry](ctx, v.table, indexPartition(tenant), store.Key(string(ref)))
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return v.put(ctx, tenant, store.NewID(), ref, value)
}

func (v *Vault) put(ctx context.Context, tenant, id string, ref secret.Ref, value secret.Value) error {
	at, err := v.vault.Put(ctx, tenant, id, value)
	if err != nil {
		return err
	}
	err = store.Save(ctx, v.table, indexPartition(tenant), store.Key(string(ref)), indexEntry{Ref: ref, At: at})
	if err == nil {
		v.locations.Add(tenantRef{tenant, ref}, at)
	}
	return err
}

// Get implements [secret.Vault].
func (v *Vault) Get(ctx context.Context, tenant string, ref secret.Ref) (secret.Value, error) {
	at, err := v.locate(ctx, tenant, ref)
	if err != nil {
		return secret.Value{}, err
	}
	return v.vault.Get(ctx, tenant, at)
}

// Delete implements [secret.Vault].
func (v *Vault) Delete(ctx context.Context, tenant string, ref secret.Ref) error {
	at, err := v.locate(ctx, tenant, ref)
	if err == nil {
		err = v.vault.Delete(ctx, tenant, at)
	}
	if err != nil {
		return err
	}
	v.locations.Remove(tenantRef{tenant, ref})
	return store.Remove(ctx, v.table, indexPartition(tenant), store.Key(string(ref)))
}

func (v *Vault) locate(ctx context.Context, tenant string, ref secret.Ref) (secret.Ref, error) {
	if at, known := v.locations.Get(tenantRef{tenant, ref}); known {
		return at, nil
	}
	entry, err := store.Load[indexEntry](ctx, v.table, indexPartition(tenant), store.Key(string(ref)))
	if errors.Is(err, store.ErrNotFound) {
		return ref, nil
	}
	if err != nil {
		return "", err
	}
	v.locations.Add(tenantRef{tenant, ref}, entry.At)
	return entry.At, nil
}
