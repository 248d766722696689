package api

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

type objectSearch struct {
	inventory.Query
	store.Paging
}

// mountEstate adds the routes about what lies between deployments, and about their end.
func (r *Router) mountEstate() {
	const one = "/deployments/{name}"
	handle(r, at("GET "+one+"/dependencies", "get-dependencies", "Get what a deployment uses, and what uses it"),
		getting(r.Dependencies.Overview))
	handle(r, at("GET /promotions", "list-promotions", "List the version of each deployment that takes part in promotion"),
		listing(r.Promotions.Chains))

	handle(r, at("GET "+one+"/objects", "list-objects", "List a deployment's objects"), listingOf(r.Inventory.List))
	handle(r, at("GET /objects", "find-objects", "Find objects by their id, or search them"),
		func(ctx context.Context, c access.Caller, in *objectSearch) (store.Page[inventory.Found], error) {
			return r.Inventory.Find(ctx, c, in.Query, in.Paging)
		})

	handle(r, at("PUT "+one+"/expiry", "set-expiry", "Set or move a deployment's end date"),
		acting(r.Deployments.SetEndDate))
	handle(r, at("DELETE "+one+"/expiry", "remove-expiry", "Remove a deployment's end date"),
		getting(r.Deployments.RemoveEndDate))
}
