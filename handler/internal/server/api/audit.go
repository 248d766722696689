package api

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

type (
	evidenceSearch struct {
		audit.Query
		store.Paging
		NewestFirst bool `query:"newest_first" doc:"List the newest entries first."`
	}
	exportRequest struct {
		audit.Query
		Cursor string `query:"cursor" maxLength:"20" doc:"The next_cursor of the previous export."`
	}
	bundleByID struct {
		Identified
		Number int `path:"n" minimum:"1"`
	}
	identifiedListRequest struct {
		Identified
		store.Paging
	}
)

func (r *Router) mountAudit() {
	handle(r, at("GET /evidence", "list-evidence", "List the evidence of the tenant or of a deployment"),
		func(ctx context.Context, c access.Caller, in *evidenceSearch) (store.Page[evidence.Entry], error) {
			if in.NewestFirst {
				return r.Audit.Latest(ctx, c, in.Query, in.Paging)
			}
			return r.Audit.List(ctx, c, in.Query, in.Paging)
		})
	handle(r, at("GET /evidence/export", "export-evidence", "Export evidence as a signed document"),
		func(ctx context.Context, c access.Caller, in *exportRequest) (audit.Document, error) {
			return r.Audit.Export(ctx, c, in.Query, in.Cursor)
		})
	handle(r, at("GET /evidence/keys", "list-evidence-keys", "Get the public keys that evidence is signed with"),
		func(ctx context.Context, c access.Caller, _ *struct{}) (audit.Keys, error) {
			return r.Audit.Keys(ctx, c)
		})
	handle(r, at("POST /evidence/keys", "rotate-evidence-key", "Rotate the key that signs evidence").creates(),
		func(ctx context.Context, c access.Caller, _ *struct{}) (audit.Keys, error) {
			return r.Audit.RotateKey(ctx, c)
		})
	handle(r, at("GET /deployments/{name}/operations/{n}/bundle", "get-bundle", "Get the signed bundle of an apply"),
		func(ctx context.Context, c access.Caller, in *OfOperation) (audit.Document, error) {
			return r.Audit.Bundle(ctx, c, audit.Chain{Deployment: in.Name}, in.Number)
		})

	const byID = "GET /evidence/deployments/{id}"
	handle(r, at(byID, "list-evidence-by-id", "List a deployment's evidence, also after its deletion"),
		func(ctx context.Context, c access.Caller, in *identifiedListRequest) (store.Page[evidence.Entry], error) {
			return r.Audit.List(ctx, c, audit.Query{Chain: audit.Chain{DeploymentID: in.ID}}, in.Paging)
		})
	handle(r, at(byID+"/bundles/{n}", "get-bundle-by-id", "Get an apply's bundle, also after its deployment's deletion"),
		func(ctx context.Context, c access.Caller, in *bundleByID) (audit.Document, error) {
			return r.Audit.Bundle(ctx, c, audit.Chain{DeploymentID: in.ID}, in.Number)
		})
}
