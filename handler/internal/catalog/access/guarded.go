package access

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Guarded is a record that lists who may use it. It is visible to those callers, and to viewers of the whole tenant.
type Guarded interface {
	Audience() Audience
}

// GetGuarded returns a record if the caller may see it.
func GetGuarded[T Guarded, P catalog.Record[T]](
	ctx context.Context, caller Caller, repository catalog.Repository[T, P], name string,
) (T, error) {
	var none T
	if err := caller.RequireMember(); err != nil {
		return none, err
	}
	record, err := repository.Get(ctx, caller.Tenant, name)
	if err != nil {
		return none, err
	}
	if !caller.maySee(record) {
		return none, record.Audience().Require(caller, repository.Kind(), name)
	}
	return record, nil
}

// ListGuarded returns a page of the records that the caller may see.
func ListGuarded[T Guarded, P catalog.Record[T]](
	ctx context.Context, caller Caller, repository catalog.Repository[T, P], paging store.Paging,
) (store.Page[T], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[T]{}, err
	}
	return repository.List(ctx, caller.Tenant, paging, func(record T) bool { return caller.maySee(record) })
}

// DeleteUnused deletes a record, provided that the caller is an admin and nothing depends on the record.
func DeleteUnused[T any, P catalog.Record[T]](
	ctx context.Context, caller Caller, repository catalog.Repository[T, P], users catalog.Users,
	name string, ifMatch catalog.Edition,
) error {
	if err := caller.Require(Admin); err != nil {
		return err
	}
	_, err := repository.Delete(ctx, caller.Change(name, ifMatch), func(*evidence.Tx, T) error {
		return users.RequireUnused(ctx, caller.Tenant, repository.Kind(), name)
	})
	return err
}

func (c Caller) maySee(record Guarded) bool { return c.Has(Viewer) || record.Audience().Includes(c) }
