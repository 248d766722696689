package deployment

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// The rows of this file are in the tenant's catalog. They are written before the deployment's own partition, and are
// hints: whoever reads one checks it against the deployment's record.

// reservationGrace is how long a row may be ahead of the record that it announces.
const reservationGrace = 5 * time.Minute

// listing reserves a deployment's name, and carries what lists are filtered by.
type listing struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Environment string `json:"environment"`
	Owner       string `json:"owner"`
	Project     string `json:"project"`
	Status      Status `json:"status"`
	Drifted     bool   `json:"drifted,omitempty"`
	Attention   bool   `json:"attention,omitempty"`
}

func listingKey(name string) string { return store.Key(Noun, name) }

func (r Record) listing() listing {
	return listing{
		ID: r.ID, Name: r.Name, Environment: r.Environment, Owner: r.Owner, Project: r.Project, Status: r.Status,
		Drifted: r.Drift.Found(), Attention: r.UnderReview != 0 || len(r.BreakGlass)+len(r.Gated)+len(r.Violations) > 0,
	}
}

// reserveName takes a name for a deployment that is about to be written.
func (r *Records) reserveName(ctx context.Context, record Record) error {
	return store.Transact(ctx, r.ledger.Table(), catalog.Partition(record.Tenant), func(tx *store.Tx) error {
		holder, found, err := store.Read[listing](ctx, tx, listingKey(record.Name))
		if err != nil {
			return err
		}
		if found && holder.ID != record.ID {
			if gone, err := r.bury(ctx, record.Tenant, holder.ID); err != nil {
				return err
			} else if !gone {
				return catalog.Taken(Noun, record.Name)
			}
		}
		tx.Put(listingKey(record.Name), record.listing())
		return nil
	})
}

// bury reports whether a deployment is gone for good. If its record was never written it leaves a tombstone, so that
// a slow creator cannot write it after all.
func (r *Records) bury(ctx context.Context, tenant, id string) (gone bool, err error) {
	err = store.Transact(ctx, r.ledger.Table(), Partition(tenant, id), func(tx *store.Tx) error {
		record, found, err := store.Read[Record](ctx, tx, recordRow)
		gone = !found || record.Deleted
		if err == nil && !found {
			tx.Put(recordRow, Record{Summary: Summary{ID: id}, Tenant: tenant, Deleted: true})
		}
		return err
	})
	return gone, err
}

// relist brings a deployment's listing up to date. A failure costs only the accuracy of filters until the next change.
func (r *Records) relist(ctx context.Context, record Record) {
	if err := r.syncListing(ctx, record.Tenant, record.Name, record.ID); err != nil {
		slog.WarnContext(ctx, "updating the list of deployments failed", "deployment", record.Name, "error", err)
	}
}

func (r *Records) syncListing(ctx context.Context, tenant, name, id string) error {
	return store.Transact(ctx, r.ledger.Table(), catalog.Partition(tenant), func(tx *store.Tx) error {
		entry, found, err := store.Read[listing](ctx, tx, listingKey(name))
		if !found || entry.ID != id {
			return err
		}
		// Read after the listing, so that a write of older facts loses the race.
		record, err := r.ByID(ctx, tenant, id)
		if err == nil {
			tx.Put(listingKey(name), record.listing())
		}
		return err
	})
}

// Filter narrows a list of deployments.
type Filter struct {
	Search      string `query:"search" maxLength:"200" doc:"Part of the name, owner or project."`
	Environment string `query:"environment" maxLength:"63"`
	Status      Status `query:"status" enum:"new,pending,applied,failed,unknown,destroyed"`
	Drifted     bool   `query:"drifted" doc:"Only those whose latest check found changes made outside."`
	Attention   bool   `query:"attention" doc:"Only those with a plan under review, one at the gate before plan, a violation, or an unreviewed break-glass apply."`
}

func (f Filter) admits(caller access.Caller, l listing) bool {
	return caller.Has(access.Viewer, access.Deployment(l.Name, l.ID), access.Environment(l.Environment)) &&
		(f.Environment == "" || f.Environment == l.Environment) && (f.Status == "" || f.Status == l.Status) &&
		(!f.Drifted || l.Drifted) && (!f.Attention || l.Attention) &&
		strings.Contains(strings.ToLower(l.Name+"\n"+l.Owner+"\n"+l.Project), strings.ToLower(f.Search))
}

// List returns a page of the deployments that the caller may see, by name.
func (r *Records) List(
	ctx context.Context, caller access.Caller, filter Filter, paging store.Paging,
) (store.Page[Record], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Record]{}, err
	}
	hints, err := store.LoadPage(ctx, r.ledger.Table(), catalog.Partition(caller.Tenant), store.Prefix(Noun), paging,
		func(l listing) bool { return filter.admits(caller, l) })
	if err != nil {
		return store.Page[Record]{}, err
	}
	records := make([]Record, len(hints.Items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, hint := range hints.Items {
		group.Go(func() (err error) {
			records[i], err = r.ByID(ctx, caller.Tenant, hint.ID)
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return store.Page[Record]{}, err
	}
	page := store.Page[Record]{Items: []Record{}, NextCursor: hints.NextCursor}
	for _, record := range records {
		if record.ID != "" && !record.Deleted && filter.admits(caller, record.listing()) {
			page.Items = append(page.Items, record)
		}
	}
	return page, nil
}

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
