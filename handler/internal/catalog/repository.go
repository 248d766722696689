// Package catalog stores the records that a tenant's deployments share, such as connections, modules and guardrails.
//
// A tenant's catalog is one partition, so all its changes form one chain of evidence. This package does not check
// roles. The service that owns each [Repository] does that.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Partition returns the key of a tenant's catalog.
func Partition(tenant string) string { return store.Key(tenant, "catalog") }

// IsPartition reports whether a partition is the catalog of a tenant.
func IsPartition(partition string) bool {
	_, rest, _ := strings.Cut(partition, "|")
	return rest == "catalog"
}

// Record is a pointer to a struct that embeds [Meta].
type Record[T any] interface {
	*T
	meta() *Meta
}

// Repository stores the named records of one kind. Every change writes an evidence entry that includes the record.
//
// The functions that CreateWith, Update and Delete take run inside a transaction, which starts again after a conflict.
// They must be safe to repeat, and must not call an outside system. One that needs such a call returns a
// [store.Prerequisite].
type Repository[T any, P Record[T]] struct {
	ledger *evidence.Ledger
	kind   string
}

// NewRepository returns the repository for one kind of record. The kind appears in keys, evidence and messages.
func NewRepository[T any, P Record[T]](ledger *evidence.Ledger, kind string) Repository[T, P] {
	return Repository[T, P]{ledger: ledger, kind: kind}
}

// Kind returns the kind of record that the repository stores.
func (r Repository[T, P]) Kind() string { return r.kind }

// Change says who changes which record.
type Change struct {
	Tenant  string
	Actor   evidence.Actor
	Name    string
	IfMatch Edition
	// Verb replaces "created", "updated" or "deleted" in the evidence.
	Verb string
}

// Get returns one record.
func (r Repository[T, P]) Get(ctx context.Context, tenant, name string) (T, error) {
	record, err := store.Load[T](ctx, r.ledger.Table(), Partition(tenant), r.key(name))
	if errors.Is(err, store.ErrNotFound) {
		err = NotFound(r.kind, name)
	}
	return record, err
}

// List returns a page of records in name order. If keep is not nil, it selects the records to return.
func (r Repository[T, P]) List(
	ctx context.Context, tenant string, paging store.Paging, keep func(T) bool,
) (store.Page[T], error) {
	return store.LoadPage(ctx, r.ledger.Table(), Partition(tenant), store.Prefix(r.kind), paging, keep)
}

// All returns every record in name order.
func (r Repository[T, P]) All(ctx context.Context, tenant string) ([]T, error) {
	return store.LoadAll[T](ctx, r.ledger.Table(), Partition(tenant), store.Range{Prefix: store.Prefix(r.kind)})
}

// Naming returns a phrase such as `the runner "ci"` for each record that keep selects. It serves a [Users].
func (r Repository[T, P]) Naming(ctx context.Context, tenant string, keep func(T) bool) (phrases []string, _ error) {
	all, err := r.All(ctx, tenant)
	for _, record := range all {
		if keep(record) {
			phrases = append(phrases, fmt.Sprintf("the %s %q", r.kind, P(&record).meta().Name))
		}
	}
	return phrases, err
}

// Create stores a record under a name that is not taken.
func (r Repository[T, P]) Create(ctx context.Context, c Change, record T) (T, error) {
	return r.CreateWith(ctx, c, record, func(*evidence.Tx, *T) error { return nil })
}

// CreateWith is like Create, but first calls complete inside the transaction to finish the record.
func (r Repository[T, P]) CreateWith(
	ctx context.Context, c Change, start T, complete func(*evidence.Tx, *T) error,
) (record T, err error) {
	err = r.ledger.Transact(ctx, Partition(c.Tenant), func(tx *evidence.Tx) error {
		record = start
		_, taken, err := store.Read[T](ctx, tx.Tx, r.key(c.Name))
		if err != nil {
			return err
		}
		if taken {
			return NameTaken(r.kind, c.Name)
		}
		if err := complete(tx, &record); err != nil {
			return err
		}
		r.put(tx, c, "created", &record, Meta{Name: c.Name, CreatedAt: tx.Now})
		return nil
	})
	return record, err
}

// Update reads a record, lets edit change it, and stores the result.
func (r Repository[T, P]) Update(ctx context.Context, c Change, edit func(*evidence.Tx, *T) error) (T, error) {
	return r.change(ctx, c, func(tx *evidence.Tx, record *T) error {
		before := *P(record).meta()
		if err := edit(tx, record); err != nil {
			return err
		}
		r.put(tx, c, "updated", record, before)
		return nil
	})
}

// Delete removes a record and returns it. If allow is not nil, it can prevent the deletion by returning an error.
func (r Repository[T, P]) Delete(ctx context.Context, c Change, allow func(*evidence.Tx, T) error) (T, error) {
	return r.change(ctx, c, func(tx *evidence.Tx, record *T) error {
		if allow != nil {
			if err := allow(tx, *record); err != nil {
				return err
			}
		}
		tx.Record(r.event(c, "deleted", nil))
		return tx.Delete(ctx, r.key(c.Name))
	})
}

func (r Repository[T, P]) change(
	ctx context.Context, c Change, apply func(*evidence.Tx, *T) error,
) (record T, err error) {
	err = r.ledger.Transact(ctx, Partition(c.Tenant), func(tx *evidence.Tx) error {
		var found bool
		record, found, err = store.Read[T](ctx, tx.Tx, r.key(c.Name))
		if err != nil {
			return err
		}
		if !found {
			return NotFound(r.kind, c.Name)
		}
		if err := c.IfMatch.Match(P(&record).meta().Edition, r.kind, c.Name); err != nil {
			return err
		}
		return apply(tx, &record)
	})
	return record, err
}

func (r Repository[T, P]) put(tx *evidence.Tx, c Change, verb string, record P, meta Meta) {
	meta.Edition++
	meta.UpdatedAt = tx.Now
	meta.UpdatedBy = c.Actor
	*record.meta() = meta
	tx.Put(r.key(c.Name), record)
	tx.Record(r.event(c, verb, record))
}

func (r Repository[T, P]) event(c Change, verb string, detail any) evidence.Event {
	if c.Verb != "" {
		verb = c.Verb
	}
	return evidence.Event{Actor: c.Actor, Action: r.kind + "." + verb, Subject: c.Name, Detail: detail}
}

func (r Repository[T, P]) key(name string) string { return store.Key(r.kind, name) }
