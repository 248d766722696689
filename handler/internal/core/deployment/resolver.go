package deployment

import (
	"context"
	"errors"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// ForResolution returns the deployment and the content with which a module version is resolved. Resolving runs as an
// operation of a hidden deployment that belongs to the module, with the version as its root module. That deployment is
// not listed, has no environment or state, and cannot be opened by name. It exists so that the operation has a key, a
// partition and a chain of evidence, like any other operation.
func (s *Service) ForResolution(ctx context.Context, tenant string, job module.ResolveJob) (Record, Pin, error) {
	id := "module-" + job.Module
	record, err := s.Records.ByID(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		record, err = s.insertUnlisted(ctx,
			Record{Tenant: tenant, Summary: Summary{ID: id, Name: "module " + job.Module, Status: StatusNew}})
	}
	if err != nil {
		return Record{}, Pin{}, err
	}
	sum, err := s.Records.saveContent(ctx, record, Content{
		Definition: Definition{
			Runner: job.Resolution.Runner, Engine: job.Resolution.Engine,
			Source: &Source{Spec: checkout.Spec{Repository: job.Repository, Path: job.Path}},
		},
		Checkout: &checkout.Checkout{Commit: job.Commit, Digest: job.Digest, Archive: job.WholeCommitDigest},
	})
	return record, Pin{Digest: sum}, err
}

// insertUnlisted writes a record with a new key and returns it. If the record exists already, it returns that one.
func (s *Service) insertUnlisted(ctx context.Context, record Record) (stored Record, err error) {
	values := map[string]secret.Value{"key": newKey()}
	staged := s.beginStaging(record)
	defer staged.Close(ctx)
	err = s.Records.ledger.Transact(ctx, record.Partition(), func(tx *evidence.Tx) (err error) {
		var found bool
		stored, found, err = store.Read[Record](ctx, tx.Tx, recordRow)
		if err != nil || found {
			return err
		}
		refs, err := staged.Stage(ctx, tx.Tx, values)
		stored = record
		stored.Key = refs["key"]
		tx.Put(recordRow, stored)
		return err
	})
	return stored, err
}
