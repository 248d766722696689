package step

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Service manages a tenant's steps. Every member can see them, and only admins change them.
type Service struct {
	repository  catalog.Repository[Step, *Step]
	connections *connection.Service
	users       catalog.Users
}

// NewService returns a service that stores steps in the ledger.
func NewService(ledger *evidence.Ledger, connections *connection.Service, users catalog.Users) *Service {
	return &Service{repository: catalog.NewRepository[Step](ledger, Noun), connections: connections, users: users}
}

// Create adds a step. It runs nowhere until an environment or a deployment requires it.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Step, error) {
	settings, err := s.check(ctx, caller, request.Name, request.Settings)
	if err != nil {
		return Step{}, err
	}
	created := Step{Settings: settings, Editors: []Editor{{Actor: caller.Actor(), Edition: 1}}}
	return s.repository.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), created)
}

// Update replaces a step's settings. Plans that ran its earlier definition can no longer be applied.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Step, error) {
	settings, err := s.check(ctx, caller, name, settings)
	if err != nil {
		return Step{}, err
	}
	return s.repository.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, stored *Step) error {
		if settings.Digest() != stored.Digest() {
			others := slices.DeleteFunc(stored.Editors, func(e Editor) bool { return e.Actor == caller.Actor() })
			stored.Editors = slices.Concat(others, []Editor{{Actor: caller.Actor(), Edition: stored.Edition + 1}})
		}
		stored.Settings = settings
		return nil
	})
}

func (s *Service) check(ctx context.Context, caller access.Caller, name string, settings Settings) (Settings, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Settings{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", name, &faults)
	if err := faults.Err(); err != nil {
		return Settings{}, err
	}
	settings, err := settings.Complete()
	if err != nil || settings.Connection == "" {
		return settings, err
	}
	c, err := s.connections.Lookup(ctx, caller.Tenant, settings.Connection)
	if err == nil && c.Kind != connection.Env {
		err = problem.InField("connection", "%q is of the kind %s; give a connection of the kind env, or set "+
			"cloud_credentials to pass on the deployment's own", c.Name, c.Kind)
	}
	return settings, catalog.AsFieldError("connection", err)
}

// Delete removes a step that nothing requires.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.repository, s.users, name, ifMatch)
}

// Get returns a step.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Step, error) {
	if err := caller.RequireMember(); err != nil {
		return Step{}, err
	}
	return s.Lookup(ctx, caller.Tenant, name)
}

// List returns a page of steps.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Step], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Step]{}, err
	}
	return s.repository.List(ctx, caller.Tenant, paging, nil)
}

// Lookup returns a step without checking roles. It is for services that have already authorized the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Step, error) {
	return s.repository.Get(ctx, tenant, name)
}

// LookupEach is [Service.Lookup] for several steps.
func (s *Service) LookupEach(ctx context.Context, tenant string, names []string) (steps []Step, _ error) {
	for _, name := range names {
		found, err := s.Lookup(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
		steps = append(steps, found)
	}
	return steps, nil
}

// Pins returns some steps as an operation would run them now.
func (s *Service) Pins(ctx context.Context, tenant string, names []string) (pins []Pin, _ error) {
	steps, err := s.LookupEach(ctx, tenant, names)
	for _, step := range steps {
		pins = append(pins, step.Pin())
	}
	return pins, err
}

// CheckRequired checks the steps that an environment or a deployment is to require. Whoever adds one must be allowed to
// use its connection, because the deployment's code runs on the same machine.
func (s *Service) CheckRequired(
	ctx context.Context, caller access.Caller, environment string, before, after []string,
) error {
	if len(after) > MaxRequired || len(slices.Compact(slices.Sorted(slices.Values(after)))) < len(after) {
		return problem.InField("steps", "name at most %d steps, each once", MaxRequired)
	}
	added, err := s.LookupEach(ctx, caller.Tenant, Dropped(after, before))
	if err != nil {
		return catalog.AsFieldError("steps", err)
	}
	use := connection.Use{By: &caller, Environment: environment, Purpose: connection.ToLink}
	for _, step := range added {
		if _, err := s.connections.Use(ctx, caller.Tenant, step.Connection, use); err != nil {
			return err
		}
	}
	return nil
}

// UsersOf names the steps that use a connection.
func (s *Service) UsersOf(ctx context.Context, tenant, connectionName string) ([]string, error) {
	return s.repository.Naming(ctx, tenant, func(step Step) bool { return step.Connection == connectionName })
}
