package deployment

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// ModuleUser is a deployment whose current revision uses a module.
type ModuleUser struct {
	Deployment  string      `json:"deployment"`
	Environment string      `json:"environment"`
	Owner       string      `json:"owner"`
	Status      Status      `json:"status" enum:"new,pending,applied,failed,unknown,destroyed" doc:"Unless the status is applied, the infrastructure may still be from an earlier revision."`
	Uses        []ModuleUse `json:"uses" nullable:"false"`
}

// ModuleUse is one use of a module's version.
type ModuleUse struct {
	Version  string `json:"version" doc:"For a range, this is the version that it resolved to. It is empty before the first plan."`
	Range    string `json:"range,omitempty"`
	Resource string `json:"resource,omitempty" doc:"Absent if a repository's code calls the module."`
}

// ModuleUsers returns a page of the deployments that use a module and that the caller may see.
func (s *Service) ModuleUsers(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[ModuleUser], error) {
	if _, err := s.Modules.Get(ctx, caller, name); err != nil {
		return store.Page[ModuleUser]{}, err
	}
	users, err := s.Records.Using(ctx, caller.Tenant, moduleNoun, name, paging)
	page := store.Page[ModuleUser]{Items: []ModuleUser{}, NextCursor: users.NextCursor}
	for _, user := range users.Items {
		record := user.Record
		if !caller.Has(access.Viewer, record.Scopes()...) {
			continue
		}
		ranged, err := s.rangedUses(ctx, user, name)
		if err != nil {
			return store.Page[ModuleUser]{}, err
		}
		page.Items = append(page.Items, ModuleUser{
			Deployment: record.Name, Environment: record.Environment, Owner: record.Owner, Status: record.Status,
			Uses: append(user.Content.usesOf(name), ranged...),
		})
	}
	return page, err
}

// rangedUses returns the calls in a repository's code that use a module by a range of versions.
func (s *Service) rangedUses(ctx context.Context, user WithContent, name string) (uses []ModuleUse, _ error) {
	if user.Content.Checkout == nil || len(user.Content.Checkout.Ranges) == 0 {
		return nil, nil
	}
	resolved, err := s.Artifacts.Resolution(ctx, user.Record.Tenant, user.Record.CurrentResolution())
	for _, call := range user.Content.Checkout.Ranges {
		if call.Module != name {
			continue
		}
		use := ModuleUse{Range: cmp.Or(call.Constraint, "any")}
		for _, m := range resolved.Modules {
			if m.Library == name && m.Constraint == call.Constraint {
				use.Version = m.Version
			}
		}
		uses = append(uses, use)
	}
	return uses, err
}

func (c Content) usesOf(name string) []ModuleUse {
	var uses []ModuleUse
	for _, r := range c.Resources {
		if r.Module == name {
			uses = append(uses, ModuleUse{Version: r.Version, Resource: r.Name})
		}
	}
	if c.Checkout != nil {
		for _, m := range c.Checkout.Library {
			if m.Module == name {
				uses = append(uses, ModuleUse{Version: m.Version})
			}
		}
	}
	return uses
}

// ResourceModules returns the module of each Resource by its key.
func (c Content) ResourceModules() map[string]string {
	modules := make(map[string]string, len(c.Resources))
	for _, r := range c.Resources {
		modules[r.Key] = r.Module
	}
	return modules
}
