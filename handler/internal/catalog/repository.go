// Package catalog keeps what a tenant's deployments share, such as connections, modules and guardrails.
//
// All of it is in one partition per tenant, so its changes form one chain of evidence. The package checks no roles:
// the service that owns a shelf does.
package catalog

import (
	"context"
	"errors"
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

// Repository holds the named records of one kind. Every change leaves evidence with the record as its detail.
type Repository[T any, P Record[T]] struct {
	ledger *evidence.Ledger
	kind   string
}

// NewRepository returns the shelf of a kind, which names it in keys, evidence and messages.
func NewRepository[T any, P Record[T]](ledger *evidence.Ledger, kind string) Repository[T, P] {
	return Repository[T, P]{ledger: ledger, kind: kind}
}

// Kind returns what the shelf holds.
func (s Repository[T, P]) Kind() string { return s.kind }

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
func (s Repository[T, P]) Get(ctx context.Context, tenant, name string) (T, error) {
	record, err := store.Load[T](ctx, s.ledger.Table(), Partition(tenant), s.key(name))
	if errors.Is(err, store.ErrNotFound) {
		err = NotFound(s.kind, name)
	}
	return record, err
}

// List returns a page of records by name. A keep that is not nil filters them.
func (s Repository[T, P]) List(
	ctx context.Context, tenant string, paging store.Paging, keep func(T) bool,
) (store.Page[T], error) {
	return store.LoadPage(ctx, s.ledger.Table(), Partition(tenant), store.Prefix(s.kind), paging, keep)
}

// All returns every record by name.
func (s Repository[T, P]) All(ctx context.Context, tenant string) ([]T, error) {
	return store.LoadAll[T](ctx, s.ledger.Table(), Partition(tenant), store.Range{Prefix: store.Prefix(s.kind)})
}

// Create stores a record under a name that is not taken.
func (s Repository[T, P]) Create(ctx context.Context, c Change, record T) (T, error) {
	return s.CreateWith(ctx, c, record, func(*evidence.Tx, *T) error { return nil })
}

// CreateWith is Create for a record that is completed in its transaction. Complete may run more than once.
func (s Repository[T, P]) CreateWith(
	ctx context.Context, c Change, start T, complete func(*evidence.Tx, *T) error,
) (record T, err error) {
	err = s.ledger.Transact(ctx, Partition(c.Tenant), func(tx *evidence.Tx) error {
		record = start
		_, taken, err := store.Read[T](ctx, tx.Tx, s.key(c.Name))
		if err != nil {
			return err
		}
		if taken {
			return Taken(s.kind, c.Name)
		}
		if err := complete(tx, &record); err != nil {
			return err
		}
		s.put(tx, c, "created", &record, Meta{Name: c.Name, CreatedAt: tx.Now})
		return nil
	})
	return record, err
}

// Update stores what edit makes of a record. Edit may run more than once.
func (s Repository[T, P]) Update(ctx context.Context, c Change, edit func(*evidence.Tx, *T) error) (T, error) {
	return s.change(ctx, c, func(tx *evidence.Tx, record *T) error {
		before := *P(record).meta()
		if err := edit(tx, record); err != nil {
			return err
		}
		s.put(tx, c, "updated", record, before)
		return nil
	})
}

// Delete removes a record and returns it. An allow that is not nil can refuse.
func (s Repository[T, P]) Delete(ctx context.Context, c Change, allow func(*evidence.Tx, T) error) (T, error) {
	return s.change(ctx, c, func(tx *evidence.Tx, record *T) error {
		if allow != nil {
			if err := allow(tx, *record); err != nil {
				return err
			}
		}
		tx.Record(s.event(c, "deleted", nil))
		return tx.Delete(ctx, s.key(c.Name))
	})
}

func (s Repository[T, P]) change(ctx context.Context, c Change, apply func(*evidence.Tx, *T) error) (record T, err error) {
	err = s.ledger.Transact(ctx, Partition(c.Tenant), func(tx *evidence.Tx) error {
		var found bool
		record, found, err = store.Read[T](ctx, tx.Tx, s.key(c.Name))
		if err != nil {
			return err
		}
		if !found {
			return NotFound(s.kind, c.Name)
		}
		if err := c.IfMatch.Match(P(&record).meta().Edition, s.kind, c.Name); err != nil {
			return err
		}
		return apply(tx, &record)
	})
	return record, err
}

func (s Repository[T, P]) put(tx *evidence.Tx, c Change, verb string, record P, meta Meta) {
	meta.Edition++
	meta.UpdatedAt, meta.UpdatedBy = tx.Now, c.Actor
	*record.meta() = meta
	tx.Put(s.key(c.Name), record)
	tx.Record(s.event(c, verb, record))
}

func (s Repository[T, P]) event(c Change, verb string, detail any) evidence.Event {
	if c.Verb != "" {
		verb = c.Verb
	}
	return evidence.Event{Actor: c.Actor, Action: s.kind + "." + verb, Subject: c.Name, Detail: detail}
}

func (s Repository[T, P]) key(name string) string { return store.Key(s.kind, name) }
