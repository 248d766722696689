package module

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Connections refuses a use that a Connection does not allow.
type Connections interface {
	Use(ctx context.Context, tenant, name string, use connection.Use) (connection.Connection, error)
}

// Tenants knows a tenant's engines, and whether it wants a second person to approve a version.
type Tenants interface {
	Lookup(ctx context.Context, tenant string) (tenant.Settings, error)
}

// Service keeps modules and their versions.
type Service struct {
	// Address returns a module's address in the service's registry. It is nil if there is no registry.
	Address  func(name string) string
	Resolver Resolver

	ledger      *evidence.Ledger
	shelf       catalog.Repository[Module, *Module]
	blobs       store.Blobs
	artifacts   artifact.Store
	host        source.Host
	connections Connections
	runners     Runners
	tenants     Tenants
	// accounts is asked only about pushers and grants, which the ledger alone answers.
	accounts *access.Service
}

// NewService returns the service of the modules in a ledger.
func NewService(
	ledger *evidence.Ledger, blobs store.Blobs, host source.Host, connections Connections, tenants Tenants,
	runners Runners,
) *Service {
	return &Service{
		ledger: ledger, shelf: catalog.NewRepository[Module](ledger, Noun), blobs: blobs,
		host: host, connections: connections, tenants: tenants,
		accounts: access.NewService(ledger, nil), artifacts: artifact.NewStore(blobs), runners: runners,
	}
}

// Register adds a module without versions, once its repository has answered.
func (s *Service) Register(ctx context.Context, caller access.Caller, request New) (Module, error) {
	if err := caller.Require(access.ModuleOwner); err != nil {
		return Module{}, err
	}
	m, err := request.module()
	if err != nil {
		return Module{}, err
	}
	if err := s.requireReadable(ctx, caller.Tenant, &caller, m); err != nil {
		return Module{}, catalog.Referred("repository.connection", err)
	}
	if _, err := s.host.Tags(ctx, caller.Tenant, m.Repository); err != nil {
		return Module{}, err
	}
	return s.shelf.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), m)
}

// requireReadable comes before every read of a module's repository. Nobody asks for the read that follows a webhook.
func (s *Service) requireReadable(ctx context.Context, tenant string, by *access.Caller, m Module) error {
	if m.Repository.Connection == "" {
		return nil
	}
	_, err := s.connections.Use(ctx, tenant, m.Repository.Connection, connection.Use{By: by})
	return err
}

// Get returns one module.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Module, error) {
	if err := caller.RequireMember(); err != nil {
		return Module{}, err
	}
	return s.Lookup(ctx, caller.Tenant, name)
}

// Lookup returns one module to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Module, error) {
	m, err := s.shelf.Get(ctx, tenant, name)
	if err != nil {
		return Module{}, err
	}
	return s.withLatest(ctx, tenant, m)
}

// List returns a page of the modules that have every word of a search in their name, description or origin.
func (s *Service) List(
	ctx context.Context, caller access.Caller, search string, paging store.Paging,
) (store.Page[Module], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Module]{}, err
	}
	page, err := s.shelf.List(ctx, caller.Tenant, paging, func(m Module) bool { return m.matches(search) })
	if err != nil {
		return store.Page[Module]{}, err
	}
	all, err := store.LoadAll[latest](ctx, s.ledger.Table(), catalog.Partition(caller.Tenant),
		store.Range{Prefix: store.Prefix(latestRow)})
	byModule := byName(all, func(l latest) string { return l.Module })
	for i, m := range page.Items {
		page.Items[i].Latest = byModule[m.Name].Version
	}
	return page, err
}

// Update replaces a module's description.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, description string,
) (Module, error) {
	if err := caller.Require(access.ModuleOwner, access.Module(name)); err != nil {
		return Module{}, err
	}
	var faults problem.Fields
	checkText("description", description, &faults)
	if len(faults) > 0 {
		return Module{}, faults.Err()
	}
	m, err := s.shelf.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, m *Module) error {
		m.Description = description
		return nil
	})
	if err != nil {
		return Module{}, err
	}
	return s.withLatest(ctx, caller.Tenant, m)
}

// Delete removes a module that has no versions and no grants.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.ModuleOwner, access.Module(name)); err != nil {
		return err
	}
	_, err := s.shelf.Delete(ctx, caller.Change(name, ifMatch), func(*evidence.Tx, Module) error {
		records, err := s.records(ctx, caller.Tenant, name)
		if err == nil && len(records) > 0 {
			return problem.New(problem.Conflict, "has_versions",
				"The module %q has versions, which deployments and evidence refer to. Revoke them instead.", name)
		}
		return cmp.Or(err, catalog.Users(s.accounts.UsersOf).RequireUnused(ctx, caller.Tenant, Noun, name))
	})
	return err
}

// Users is the [catalog.Users] of modules: it lists those that read their repository through a Connection.
func (s *Service) Users(ctx context.Context, tenant, kind, name string) ([]string, error) {
	if kind != connection.Noun {
		return nil, nil
	}
	modules, err := s.shelf.All(ctx, tenant)
	var users []string
	for _, m := range modules {
		if m.Repository.Connection == name {
			users = append(users, fmt.Sprintf("the module %q", m.Name))
		}
	}
	return users, err
}

func (s *Service) withLatest(ctx context.Context, tenant string, m Module) (Module, error) {
	l, err := store.Load[latest](ctx, s.ledger.Table(), catalog.Partition(tenant), store.Key(latestRow, m.Name))
	m.Latest = l.Version
	if errors.Is(err, store.ErrNotFound) {
		return m, nil
	}
	return m, err
}
