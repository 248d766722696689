package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Service keeps a tenant's runners. Admins change them; others see those that they may use.
type Service struct {
	shelf     catalog.Repository[Runner, *Runner]
	platforms map[Kind]Platform
	users     catalog.Users
}

// NewService returns the service of the runners in a ledger.
func NewService(ledger *evidence.Ledger, platforms map[Kind]Platform, users catalog.Users) *Service {
	return &Service{shelf: catalog.NewRepository[Runner](ledger, Noun), platforms: platforms, users: users}
}

// New is a request for a runner.
type New struct {
	Name string `json:"name"`
	Definition
}

// Create adds a runner, once its platform has confirmed it.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Runner, error) {
	if err := s.prepare(ctx, caller, request.Name, &request.Definition); err != nil {
		return Runner{}, err
	}
	return s.shelf.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), Runner{Definition: request.Definition})
}

// Update replaces a runner's definition. Operations in flight keep the one that they started with.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition Definition,
) (Runner, error) {
	if err := s.prepare(ctx, caller, name, &definition); err != nil {
		return Runner{}, err
	}
	return s.shelf.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, r *Runner) error {
		if r.Kind != definition.Kind {
			return problem.InField("kind", "a runner keeps its kind; create another, and move the deployments to it")
		}
		r.Definition = definition
		return nil
	})
}

// Delete removes a runner that no deployment uses.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.shelf, s.users, name, ifMatch)
}

// Get returns a runner.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Runner, error) {
	return access.GetGuarded(ctx, caller, s.shelf, name)
}

// List returns the runners that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Runner], error) {
	return access.ListGuarded(ctx, caller, s.shelf, paging)
}

// Lookup returns a runner to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Runner, error) {
	return s.shelf.Get(ctx, tenant, name)
}

// Choose returns the runner for a job that belongs to no deployment: the named one, or else the tenant's default, or
// else the only one that the caller may use.
func (s *Service) Choose(ctx context.Context, caller access.Caller, named, tenantDefault string) (Runner, error) {
	if name := cmp.Or(named, tenantDefault); name != "" {
		r, err := s.Lookup(ctx, caller.Tenant, name)
		if err != nil || name == tenantDefault {
			return r, catalog.Referred("runner", err)
		}
		return r, r.UsableBy.Require(caller, Noun, name)
	}
	runners, err := s.shelf.All(ctx, caller.Tenant)
	if err != nil {
		return Runner{}, err
	}
	runners = slices.DeleteFunc(runners, func(r Runner) bool { return !r.UsableBy.Admits(caller) })
	switch len(runners) {
	case 1:
		return runners[0], nil
	case 0:
		return Runner{}, problem.InField("runner",
			"this takes a runner, and there is none to use; ask an admin for one, or to set the tenant's default_runner")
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
	runners, err := s.shelf.All(ctx, tenant)
	var users []string
	for _, r := range runners {
		if r.Connection == connection {
			users = append(users, fmt.Sprintf("the runner %q", r.Name))
		}
	}
	return users, err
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

func (s *Service) prepare(ctx context.Context, caller access.Caller, name string, d *Definition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	platform, err := s.Platform(d.Kind)
	if err != nil {
		return err
	}
	var faults problem.Fields
	catalog.CheckName("name", name, &faults)
	d.UsableBy.Check("usable_by", &faults)
	if (d.Connection == "") != (d.Kind == Local) {
		faults.Add("connection", "name the connection that starts runs; only a local runner has none")
	}
	if (d.Workflow != nil) != (d.Kind == GitHub) {
		faults.Add("workflow", "give this for a runner of kind github, and for no other")
	}
	if (d.Pipeline != nil) != (d.Kind == AzureDevOps) {
		faults.Add("pipeline", "give this for a runner of kind azure-devops, and for no other")
	}
	if err := faults.Err(); err != nil {
		return err
	}
	return platform.Prepare(ctx, caller.Tenant, d)
}

// Audience implements [access.Guarded].
func (r Runner) Audience() access.Audience { return r.UsableBy }
