package deployment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// The rows of this file say which deployments use which records of the catalog. Each is written before the revision
// that it announces, so whoever reads one checks it against the deployment's current content.

// reservationGrace is how long a row may be ahead of the record that it announces.
const reservationGrace = 5 * time.Minute

// claim says that a deployment uses something, or is about to.
type claim struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

func useKey(u use, id string) string { return store.Key("use", u.kind, u.name, id) }

// announce writes the uses that content has and the content before lacked.
func (r *Records) announce(ctx context.Context, record Record, before, content Content) error {
	had := before.uses()
	for u := range content.uses() {
		if had[u] {
			continue
		}
		row := claim{ID: record.ID, At: r.ledger.Now()}
		if err := store.Save(ctx, r.ledger.Table(), catalog.Partition(record.Tenant), useKey(u, record.ID), row); err != nil {
			return err
		}
	}
	return nil
}

// User is a deployment that uses something, with its current content.
type User struct {
	Record  Record
	Content Content
}

// Using returns a page of the deployments that use a record of the catalog.
func (r *Records) Using(ctx context.Context, tenant, kind, name string, paging store.Paging) (store.Page[User], error) {
	table, partition := r.ledger.Table(), catalog.Partition(tenant)
	claims, err := store.LoadPage[claim](ctx, table, partition, store.Prefix("use", kind, name), paging, nil)
	if err != nil {
		return store.Page[User]{}, err
	}
	page := store.Page[User]{NextCursor: claims.NextCursor}
	for _, c := range claims.Items {
		record, err := r.ByID(ctx, tenant, c.ID)
		var content Content
		if err == nil && !record.Deleted {
			content, err = r.Content(ctx, record, record.Pin())
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return store.Page[User]{}, err
		}
		if u := (use{kind, name}); content.uses()[u] {
			page.Items = append(page.Items, User{Record: record, Content: content})
		} else if err := r.dropStale(ctx, tenant, useKey(u, c.ID)); err != nil {
			return store.Page[User]{}, err
		}
	}
	return page, nil
}

func (r *Records) dropStale(ctx context.Context, tenant, key string) error {
	return store.Transact(ctx, r.ledger.Table(), catalog.Partition(tenant), func(tx *store.Tx) error {
		c, found, err := store.Read[claim](ctx, tx, key)
		if !found || r.ledger.Now().Sub(c.At) < reservationGrace {
			return err
		}
		return tx.Delete(ctx, key)
	})
}

// UsersOf names the first few deployments that use a record of the catalog. It is a [catalog.Users].
func (r *Records) UsersOf(ctx context.Context, tenant, kind, name string) ([]string, error) {
	var names []string
	for paging := (store.Paging{Limit: 5}); ; {
		page, err := r.Using(ctx, tenant, kind, name, paging)
		if err != nil {
			return nil, err
		}
		for _, user := range page.Items {
			names = append(names, fmt.Sprintf("the deployment %q", user.Record.Name))
		}
		paging.Cursor = page.NextCursor
		if len(names) > 0 || paging.Cursor == "" {
			return names, nil
		}
	}
}
