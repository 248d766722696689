package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Service keeps a tenant's runners. Only admins can change runners. Other users see the runners that they may use.
type Service struct {
	runners   catalog.Repository[Runner, *Runner]
	platforms map[Kind]Platform
	users     catalog.Users
}

// NewService returns the service of the runners in a ledger.
func NewService(ledger *evidence.Ledger, platforms map[Kind]Platform, users catalog.Users) *Service {
	return &Service{runners: catalog.NewRepository[Runner](ledger, Noun), platforms: platforms, users: users}
}

// New is a request for a runner.
type New struct {
	Name string `json:"name"`
	Definition
}

// Create adds a runner, after checking its definition with its platform.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Runner, error) {
	if err := s.prepare(ctx, caller, request.Name, &request.Definition); err != nil {
		return Runner{}, err
	}
	start := Runner{Meta: catalog.Meta{Name: request.Name}, Definition: request.Definition}
	return s.runners.CreateWith(ctx, caller.Change(request.Name, catalog.AnyEdition), start,
		func(_ *evidence.Tx, r *Runner) error { return s.checkReadOnly(ctx, caller.Tenant, *r) })
}

// Update replaces a runner's definition. Operations in progress keep the definition that they started with.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition Definition,
) (Runner, error) {
	if err := s.prepare(ctx, caller, name, &definition); err != nil {
		return Runner{}, err
	}
	saved := Runner{Meta: catalog.Meta{Name: name}, Definition: definition}
	if err := s.checkAgainstHost(ctx, caller.Tenant, saved); err != nil {
		return Runner{}, err
	}
	return s.runners.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, r *Runner) error {
		if r.Kind != definition.Kind {
			return problem.InField("kind", "a runner keeps its kind; create a new runner, and move the deployments to it")
		}
		r.Definition = definition
		return s.checkReadOnly(ctx, caller.Tenant, *r)
	})
}

// Delete removes a runner that nothing uses.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.runners, s.users, name, ifMatch)
}

// Get returns a runner.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Runner, error) {
	return access.GetGuarded(ctx, caller, s.runners, name)
}

// List returns the runners that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Runner], error) {
	return access.ListGuarded(ctx, caller, s.runners, paging)
}

// Lookup returns a runner without checking permissions. It is for other services, which have already checked the
// caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Runner, error) {
	return s.runners.Get(ctx, tenant, name)
}

// Choose returns the runner for work that belongs to no deployment. That is the named runner, or else the tenant's
// default, or else the only runner that the caller may use.
func (s *Service) Choose(ctx context.Context, caller access.Caller, named, tenantDefault string) (Runner, error) {
	if name := cmp.Or(named, tenantDefault); name != "" {
		r, err := s.Lookup(ctx, caller.Tenant, name)
		if err != nil || name == tenantDefault {
			return r, catalog.AsFieldError("runner", err)
		}
		return r, r.UsableBy.Require(caller, Noun, name)
	}
	runners, err := s.runners.All(ctx, caller.Tenant)
	if err != nil {
		return Runner{}, err
	}
	runners = slices.DeleteFunc(runners, func(r Runner) bool { return !r.UsableBy.Includes(caller) })
	switch len(runners) {
	case 1:
		return runners[0], nil
	case 0:
		return Runner{}, problem.InField("runner",
			"this needs a runner, and there is none to use; ask an admin to add one, or to set the tenant's default_runner")
	}
	names := make([]string, len(runners))
	for i, r := range runners {
		names[i] = r.Name
	}
	return Runner{}, problem.InField("runner",
		"name one of %s, or ask an admin to set the tenant's default_runner", strings.Join(names, ", "))
}

// UsersOf lists the runners that start their runs with a connection.
func (s *Service) UsersOf(ctx context.Context, tenant, connection string) ([]string, error) {
	return s.runners.Naming(ctx, tenant, func(r Runner) bool { return r.Connection == connection })
}

// Platform returns the platform of a kind of runner, if this service has it.
func (s *Service) Platform(kind Kind) (Platform, error) {
	platform, ok := s.platforms[kind]
	if !ok {
		return nil, problem.InField("kind", "this service has no runners of kind %q; choose one of %v. "+
			"Local runners exist only in `plangate dev`", kind, slices.Sorted(maps.Keys(s.platforms)))
	}
	return platform, nil
}

func (s *Service) prepare(ctx context.Context, caller access.Caller, name string, definition *Definition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	platform, err := s.Platform(definition.Kind)
	if err != nil {
		return err
	}
	var faults problem.Fields
	catalog.CheckName("name", name, &faults)
	definition.UsableBy.Check("usable_by", &faults)
	if (definition.Connection == "") != (definition.Kind == Local) {
		faults.Add("connection", "name the connection that starts runs; only a local runner has none")
	}
	if (definition.Workflow != nil) != (definition.Kind == GitHub) {
		faults.Add("workflow", "this is required for a runner of kind github, and not allowed for other kinds")
	}
	if (definition.Pipeline != nil) != (definition.Kind == AzureDevOps) {
		faults.Add("pipeline", "this is required for a runner of kind azure-devops, and not allowed for other kinds")
	}
	if err := faults.Err(); err != nil {
		return err
	}
	return platform.Prepare(ctx, caller.Tenant, definition)
}

// Audience implements [access.Guarded].
func (r Runner) Audience() access.Audience { return r.UsableBy }
