// Package backup copies one tenant, with its secrets, to an encrypted file, and restores that file into any store and
// vault.
package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const format = 1

// Site is a store and its vault.
type Site struct {
	Store  store.Store
	Vault  *Vault
	Ledger *evidence.Ledger
}

// item is one line of a backup. A backup is JSON lines, compressed with gzip and encrypted with age. The first line is
// a header.
type item struct {
	Format int    `json:"format,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	// RunnerKey signs the runner. It belongs to the whole service, but the tenant's pipelines run nothing without it.
	RunnerKey []byte `json:"runner_key,omitempty"`

	Partition string     `json:"partition,omitempty"`
	Row       string     `json:"row,omitempty"`
	Blob      string     `json:"blob,omitempty"`
	Ref       secret.Ref `json:"ref,omitempty"`
	Data      []byte     `json:"data,omitempty"`
}

// Count is how much a backup holds.
type Count struct{ Rows, Blobs, Secrets int }

func (c *Count) add(i item) {
	switch {
	case i.Row != "":
		c.Rows++
	case i.Blob != "":
		c.Blobs++
	case i.Ref != "":
		c.Secrets++
	}
}

func (c Count) String() string {
	return fmt.Sprintf("%d rows, %d blobs and %d secrets", c.Rows, c.Blobs, c.Secrets)
}

// Write copies a tenant to w. The service may be running meanwhile. Each partition is copied as it was at one moment.
// The service stores blobs and secrets before the rows that refer to them, so copying the rows first misses none.
func (s Site) Write(ctx context.Context, tenant string, to age.Recipient, w io.Writer) (count Count, err error) {
	partitions, err := s.Store.Table.Partitions(ctx, store.Prefix(tenant))
	if err != nil {
		return count, err
	}
	if !slices.Contains(partitions, catalog.Partition(tenant)) {
		return count, fmt.Errorf("this store has no tenant %q. Check it against `plangate whoami`, and that the "+
			"settings name the service's own store", tenant)
	}
	runnerKey, err := keyring.New(s.Ledger, s.Vault).LookupRunnerKey(ctx)
	if err != nil && !errors.Is(err, keyring.ErrNoKey) {
		return count, err
	}
	encrypted, err := age.Encrypt(w, to)
	if err != nil {
		return count, fmt.Errorf("encrypting: %w", err)
	}
	compressed := gzip.NewWriter(encrypted)
	encoder := json.NewEncoder(compressed)
	emit := func(i item) error {
		count.add(i)
		return encoder.Encode(i)
	}
	if err := emit(item{Format: format, Tenant: tenant, RunnerKey: runnerKey}); err != nil {
		return count, err
	}
	// A restore rebuilds the indexes of secrets and objects, and sessions that have since ended must not come back. The
	// catalog is copied last, below.
	excluded := []string{
		indexPartition(tenant), inventory.Partition(tenant), store.Key(tenant, "sessions"), catalog.Partition(tenant),
	}
	partitions = slices.DeleteFunc(partitions, func(p string) bool { return slices.Contains(excluded, p) })
	rows := rowCopier{Site: s, tenant: tenant, emit: emit, shared: map[[3]string]bool{}}
	if err := rows.copy(ctx, partitions); err != nil {
		return count, err
	}
	if err := rows.copy(ctx, []string{catalog.Partition(tenant)}); err != nil {
		return count, err
	}
	if err := s.writeBlobs(ctx, tenant, emit); err != nil {
		return count, err
	}
	if err := s.writeSecrets(ctx, tenant, emit); err != nil {
		return count, err
	}
	return count, errors.Join(compressed.Close(), encrypted.Close())
}

func (s Site) writeBlobs(ctx context.Context, tenant string, emit func(item) error) error {
	names, err := s.Store.Blobs.List(ctx, store.BlobName(tenant))
	for _, name := range names {
		// These blobs belong to the local vault, and are encrypted with a key that the backup does not include.
		if strings.HasPrefix(name, store.BlobName(tenant, "secrets")+"/") {
			continue
		}
		data, err := s.Store.Blobs.Get(ctx, name)
		if err == nil {
			err = emit(item{Blob: name, Data: data})
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return err
}

func (s Site) writeSecrets(ctx context.Context, tenant string, emit func(item) error) error {
	entries, err := store.LoadAll[indexEntry](ctx, s.Store.Table, indexPartition(tenant), store.Range{})
	for _, entry := range entries {
		value, err := s.Vault.Get(ctx, tenant, entry.Ref)
		if err == nil {
			err = emit(item{Ref: entry.Ref, Data: []byte(value.Reveal())})
		}
		if err != nil && !errors.Is(err, secret.ErrNotFound) {
			return err
		}
	}
	return err
}
