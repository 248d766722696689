package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// restoringRow marks a restore that has begun and not finished. Such a restore may be run again.
const restoringRow = "restoring"

// Restore copies a backup into a site that does not have its tenant. It reads the whole file before it writes anything,
// so a damaged file changes nothing.
func (s Site) Restore(
	ctx context.Context, key age.Identity, file io.ReadSeeker,
) (tenant string, count Count, err error) {
	header, err := read(key, file, func(_ string, i item) error {
		count.add(i)
		return nil
	})
	if err != nil {
		return "", Count{}, err
	}
	tenant = header.Tenant
	if err := s.beginRestore(ctx, tenant); err != nil {
		return "", Count{}, err
	}
	// The key comes first, because a restored task may start a run, which would make the service create another.
	err = s.restoreRunnerKey(ctx, header.RunnerKey)
	if err == nil {
		err = s.putAll(ctx, key, file)
	}
	var deployments []string
	prefix := store.Prefix(tenant, deployment.Noun)
	if err == nil {
		deployments, err = s.Store.Table.Partitions(ctx, prefix)
	}
	if err != nil {
		return "", Count{}, fmt.Errorf("the restore stopped half way, and can be run again: %w", err)
	}
	return tenant, count, s.Ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) error {
		tx.Record(evidence.Event{
			Actor: evidence.System(), Action: "tenant.restored", Subject: tenant, Detail: count.String(),
		})
		for _, partition := range deployments {
			id := strings.TrimPrefix(partition, prefix)
			tx.Schedule(tasks.Task{At: tx.Now, Kind: deployment.InventoryTask, Tenant: tenant, Subject: id})
		}
		return tx.Delete(ctx, restoringRow)
	})
}

func (s Site) beginRestore(ctx context.Context, tenant string) error {
	return store.Transact(ctx, s.Store.Table, catalog.Partition(tenant), func(tx *store.Tx) error {
		if _, resumed, err := store.Read[bool](ctx, tx, restoringRow); resumed || err != nil {
			return err
		}
		length, err := s.Ledger.Length(ctx, catalog.Partition(tenant))
		if err == nil && length > 0 {
			return fmt.Errorf("this store already has the tenant %q, and a restore never overwrites one. "+
				"Restore into a new store, such as one with another PLANGATE_STORAGE_NAME", tenant)
		}
		tx.Put(restoringRow, true)
		return err
	})
}

func (s Site) restoreRunnerKey(ctx context.Context, key []byte) error {
	if key == nil {
		return nil
	}
	restored, err := keyring.New(s.Ledger, s.Vault).RestoreRunnerKey(ctx, key)
	if err == nil && !restored {
		slog.WarnContext(ctx, "this service already signs its runner with another key, and keeps it: "+
			"set PLANGATE_RUNNER_KEY in the tenant's pipelines to the key at /api/runner/key")
	}
	return err
}

// putAll writes a backup's items in an order that is safe while the service runs. The heads of the evidence chains come
// after the rows that they vouch for, or the service would cache rows as missing. Tasks come last, or the service would
// find their records missing and drop them.
func (s Site) putAll(ctx context.Context, key age.Identity, file io.ReadSeeker) error {
	var heads, shared []item
	header, err := read(key, file, func(tenant string, i item) error {
		switch {
		case slices.Contains(sharedPartitions, i.Partition):
			shared = append(shared, i)
		case evidence.IsHead(i.Row):
			heads = append(heads, i)
		default:
			return s.put(ctx, tenant, i)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, i := range slices.Concat(heads, shared) {
		if err := s.put(ctx, header.Tenant, i); err != nil {
			return err
		}
	}
	return nil
}

func (s Site) put(ctx context.Context, tenant string, i item) error {
	switch {
	case i.Blob != "":
		return s.Store.Blobs.Put(ctx, i.Blob, i.Data)
	case i.Ref != "":
		return s.Vault.restore(ctx, tenant, i.Ref, secret.New(string(i.Data)))
	default:
		row, err := deployment.WithNewNotice(tenant, i.Partition, store.Row{Key: i.Row, Data: i.Data}, s.Ledger.Now())
		if err == nil {
			_, err = s.Store.Table.Commit(ctx, i.Partition, store.Write{Action: store.Upsert, Row: row})
		}
		return err
	}
}

// read visits every item of a backup, and returns its header.
func read(key age.Identity, file io.ReadSeeker, visit func(tenant string, i item) error) (item, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return item{}, err
	}
	encrypted, err := age.Decrypt(file, key)
	if err != nil {
		return item{}, fmt.Errorf("this is not a backup, or not one with this passphrase: %w", err)
	}
	damaged := func(err error) error {
		return fmt.Errorf("the backup is cut off or damaged; use another copy: %w", err)
	}
	compressed, err := gzip.NewReader(encrypted)
	if err != nil {
		return item{}, damaged(err)
	}
	decoder := json.NewDecoder(compressed)
	var header item
	if err := decoder.Decode(&header); err != nil {
		return item{}, damaged(err)
	}
	if header.Format != format || header.Tenant == "" {
		return item{}, fmt.Errorf("the backup has format %d and this release reads %d; use the release that wrote it",
			header.Format, format)
	}
	for {
		var i item
		err := decoder.Decode(&i)
		if errors.Is(err, io.EOF) {
			return header, nil
		}
		if err != nil {
			return item{}, damaged(err)
		}
		if err := visit(header.Tenant, i); err != nil {
			return item{}, err
		}
	}
}
