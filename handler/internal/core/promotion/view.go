package promotion

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Chain is a deployment with all those that are promoted from it, at any remove.
type Chain struct {
	Stages []Stage `json:"stages" nullable:"false" doc:"Each comes after the one that it is promoted from."`
}

// Stage is one deployment of a chain, with the version that it has.
type Stage struct {
	Deployment  string             `json:"deployment"`
	Environment string             `json:"environment"`
	PromoteFrom string             `json:"promote_from,omitempty"`
	Status      deployment.Status  `json:"status" enum:"new,pending,applied,failed,unknown,destroyed"`
	Version     deployment.Version `json:"version,omitzero" doc:"Of its last successful apply."`
	Differs     bool               `json:"differs,omitempty" doc:"True if the deployment that it is promoted from has applied another version."`
	UnderReview int                `json:"under_review,omitempty"`
	// Scopes are where a role covers the deployment.
	Scopes []access.Scope `json:"-"`
}

// Chains returns a page of the chains, with only the deployments that the caller may see.
func (s *Service) Chains(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Chain], error) {
	all, err := s.Operations.Deployments.ListAll(ctx, caller)
	if err != nil {
		return store.Page[Chain]{}, err
	}
	visible, later := map[string]bool{}, map[string][]deployment.Summary{}
	for _, d := range all {
		visible[d.ID] = true
		later[d.PromoteFrom.ID] = append(later[d.PromoteFrom.ID], d)
	}
	firsts := slices.DeleteFunc(all, func(d deployment.Summary) bool {
		return visible[d.PromoteFrom.ID] || d.PromoteFrom.ID == "" && len(later[d.ID]) == 0
	})
	page, err := store.PageOf(firsts, func(d deployment.Summary) string { return d.Name }, paging)
	chains := store.Page[Chain]{Items: make([]Chain, len(page.Items)), NextCursor: page.NextCursor}
	for i, first := range page.Items {
		if err := s.addStages(ctx, caller.Tenant, &chains.Items[i], first, deployment.Version{}, later); err != nil {
			return store.Page[Chain]{}, err
		}
	}
	return chains, err
}

func (s *Service) addStages(
	ctx context.Context, tenant string, chain *Chain, d deployment.Summary, earlier deployment.Version,
	later map[string][]deployment.Summary,
) error {
	version := d.Version
	if version.Operation == 0 && d.LastApply != nil {
		record, err := s.Operations.Deployments.ByID(ctx, tenant, d.ID)
		if err != nil {
			return err
		}
		version, err = s.Operations.LastVersion(ctx, record)
		if err != nil {
			return err
		}
	}
	differs, err := s.differs(ctx, tenant, d, version, earlier)
	if err != nil {
		return err
	}
	chain.Stages = append(chain.Stages, Stage{
		Deployment: d.Name, Environment: d.Environment, PromoteFrom: d.PromoteFrom.Name, Status: d.Status,
		Version: version, Differs: differs, UnderReview: d.UnderReview, Scopes: d.Scopes(),
	})
	for _, next := range later[d.ID] {
		if err := s.addStages(ctx, tenant, chain, next, version, later); err != nil {
			return err
		}
	}
	return nil
}

// differs reports whether the earlier deployment's version is another than the one that a deployment has applied, by
// the gate's rules.
func (s *Service) differs(
	ctx context.Context, tenant string, d deployment.Summary, own, earlier deployment.Version,
) (bool, error) {
	if earlier.Operation == 0 || own.Operation == 0 {
		return earlier.Operation != 0, nil
	}
	if own.Commit != earlier.Commit {
		last, err := s.Operations.Load(ctx, deployment.Record{Summary: d, Tenant: tenant}, own.Operation)
		if err != nil || !countsAs(last.Op, d.PromoteFrom.ID, earlier.Commit) {
			return true, err
		}
	}
	lacking, err := s.lacking(ctx, tenant, earlier, withoutOwnModules(own, own, earlier))
	return lacking != "", err
}
