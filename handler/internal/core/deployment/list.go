package deployment

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// parallelReads bounds the records that one list reads at a time.
const parallelReads = 16

// Filter narrows a list of deployments.
type Filter struct {
	Search      string `query:"search" maxLength:"200" doc:"Part of the name, owner or project."`
	Environment string `query:"environment" maxLength:"63"`
	Status      Status `query:"status" enum:"new,pending,applied,failed,unknown,destroyed"`
	Drifted     bool   `query:"drifted" doc:"Only those whose latest check found changes made outside."`
	Attention   bool   `query:"attention" doc:"Only those with a plan under review, one at the plan gate, a violation, or an unreviewed break-glass apply."`
}

// Matches reports whether a deployment passes the filter, and the caller may see it.
func (f Filter) Matches(caller access.Caller, d Summary) bool {
	return f.matches(caller, d.reservation())
}

func (f Filter) matches(caller access.Caller, l listing) bool {
	return caller.Has(access.Viewer, access.Deployment(l.Name, l.ID), access.Environment(l.Environment)) &&
		(f.Environment == "" || f.Environment == l.Environment) && (f.Status == "" || f.Status == l.Status) &&
		(!f.Drifted || l.Drifted) && (!f.Attention || l.Attention) &&
		strings.Contains(strings.ToLower(l.Name+"\n"+l.Owner+"\n"+l.Project), strings.ToLower(f.Search))
}

// List returns a page of the deployments that the caller may see, by name. It reads only their listings.
func (r *Records) List(
	ctx context.Context, caller access.Caller, filter Filter, paging store.Paging,
) (store.Page[Summary], error) {
	page, err := r.listings(ctx, caller, filter, paging)
	return store.MapPage(page, func(l listing) Summary { return *l.Summary }), err
}

// ListAll returns every page of [Records.List], without a filter.
func (r *Records) ListAll(ctx context.Context, caller access.Caller) ([]Summary, error) {
	return store.LoadEvery(func(paging store.Paging) (store.Page[Summary], error) {
		return r.List(ctx, caller, Filter{}, paging)
	})
}

// ListRecords is [Records.List] for work that needs each deployment's current record, which costs a read for each.
func (r *Records) ListRecords(
	ctx context.Context, caller access.Caller, paging store.Paging,
) (store.Page[Record], error) {
	listed, err := r.List(ctx, caller, Filter{}, paging)
	if err != nil {
		return store.Page[Record]{}, err
	}
	records := make([]Record, len(listed.Items))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, summary := range listed.Items {
		group.Go(func() (err error) {
			records[i], err = r.ByID(ctx, caller.Tenant, summary.ID)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return store.Page[Record]{}, err
	}
	records = slices.DeleteFunc(records, func(d Record) bool {
		return d.Deleted || !caller.Has(access.Viewer, d.Scopes()...)
	})
	return store.Page[Record]{Items: records, NextCursor: listed.NextCursor}, nil
}

// listings returns a page of the listings that match a filter, each with its summary.
func (r *Records) listings(
	ctx context.Context, caller access.Caller, filter Filter, paging store.Paging,
) (store.Page[listing], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[listing]{}, err
	}
	page, err := store.LoadPage(ctx, r.ledger.Table(), catalog.Partition(caller.Tenant), store.Prefix(Noun), paging,
		func(l listing) bool { return filter.matches(caller, l) })
	if err != nil {
		return store.Page[listing]{}, err
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i := range page.Items {
		if page.Items[i].Summary == nil {
			group.Go(func() error { return r.completeListing(ctx, caller.Tenant, &page.Items[i]) })
		}
	}
	if err := group.Wait(); err != nil {
		return store.Page[listing]{}, err
	}
	page.Items = slices.DeleteFunc(page.Items, func(l listing) bool {
		return l.Summary == nil || !filter.matches(caller, l)
	})
	return page, nil
}

// completeListing fills in a listing that has no summary, if its deployment exists, and stores it for the next list.
func (r *Records) completeListing(ctx context.Context, tenant string, entry *listing) error {
	record, err := r.ByID(ctx, tenant, entry.ID)
	if errors.Is(err, store.ErrNotFound) || record.Deleted {
		return nil
	}
	if err != nil {
		return err
	}
	*entry = record.reservation()
	entry.Summary = &record.Summary
	if err := r.Relist(ctx, record); err != nil {
		slog.WarnContext(ctx, "completing a listing failed; the next list will try again", "error", err)
	}
	return nil
}

// ScopesByID implements [access.Deployments], with one query for every thousand listings between the names.
func (r *Records) ScopesByID(ctx context.Context, tenant string, names []string) (map[string][]access.Scope, error) {
	scopes := map[string][]access.Scope{}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if len(names) == 0 {
		return scopes, nil
	}
	listings, err := store.LoadAll[listing](ctx, r.ledger.Table(), catalog.Partition(tenant), rangeOf(names, listingKey))
	for _, entry := range listings {
		scopes[entry.ID] = []access.Scope{access.Deployment(entry.Name, entry.ID), access.Environment(entry.Environment)}
	}
	return scopes, err
}

// rangeOf returns a range that has the key of each of some names.
func rangeOf(names []string, keyOf func(string) string) store.Range {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = keyOf(name)
	}
	return store.Through(slices.Min(keys), slices.Max(keys))
}
