package state

import (
	"context"
	"path/filepath"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Inspector lists the protections that a container lacks, as seen by an azure connection.
type Inspector func(ctx context.Context, location Location, as connection.Credential) ([]Gap, error)

// Service keeps a tenant's state containers. Admins change them; others see those that they may use.
type Service struct {
	shelf    catalog.Repository[Container, *Container]
	inspect  Inspector
	users    catalog.Users
	localDir string
}

// NewService returns the service of the containers in a ledger. Dev mode gives a local directory for the state of
// deployments that have no container.
func NewService(ledger *evidence.Ledger, inspect Inspector, users catalog.Users, localDir string) *Service {
	return &Service{shelf: catalog.NewRepository[Container](ledger, Noun), inspect: inspect, users: users, localDir: localDir}
}

// New is a request for a container.
type New struct {
	Name string `json:"name"`
	Location
	Policy
}

// Create registers an existing container. Its protections are checked when a deployment links it.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Container, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Container{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	request.check(&faults)
	request.UsableBy.Check("usable_by", &faults)
	if err := faults.Err(); err != nil {
		return Container{}, err
	}
	container := Container{Location: request.Location, Policy: request.Policy}
	return s.shelf.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), container)
}

// Update replaces a container's policy.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, policy Policy,
) (Container, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Container{}, err
	}
	return s.shelf.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, c *Container) error {
		var faults problem.Fields
		policy.UsableBy.Check("usable_by", &faults)
		c.Policy = policy
		return faults.Err()
	})
}

// Delete forgets a container that no deployment uses. Nothing in it is touched.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.shelf, s.users, name, ifMatch)
}

// Get returns a container.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Container, error) {
	return access.GetGuarded(ctx, caller, s.shelf, name)
}

// List returns the containers that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Container], error) {
	return access.ListGuarded(ctx, caller, s.shelf, paging)
}

// Lookup returns a container to another service, which has checked the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Container, error) {
	return s.shelf.Get(ctx, tenant, name)
}

// Gaps lists the protections that a container lacks, as seen by an azure connection.
func (s *Service) Gaps(ctx context.Context, container Container, as connection.Credential) ([]Gap, error) {
	return s.inspect(ctx, container.Location, as)
}

// RequireProtected refuses a container that lacks any protection, and lists all that it lacks.
func (s *Service) RequireProtected(ctx context.Context, container Container, as connection.Credential) error {
	gaps, err := s.Gaps(ctx, container, as)
	if err != nil || len(gaps) == 0 {
		return err
	}
	return Unprotected(container.Name, gaps)
}

// Backend returns the backend of the state under a key, in a container or, if that is empty, in dev mode's directory.
// The workspace is empty for the default one.
func (s *Service) Backend(ctx context.Context, tenant, container, key, workspace string) (protocol.Backend, error) {
	if container != "" {
		c, err := s.Lookup(ctx, tenant, container)
		backend := c.Backend(key)
		backend.Workspace = workspace
		return backend, err
	}
	if s.localDir == "" {
		return protocol.Backend{}, problem.InField("state.container",
			"name the container that keeps this deployment's state; an admin registers one at /api/state-containers")
	}
	file := filepath.Join(s.localDir, filepath.FromSlash(key))
	backend := protocol.Backend{Type: "local", Settings: map[string]string{"path": file}, Workspace: workspace}
	if workspace != "" {
		backend.Settings["workspace_dir"] = file + ".d"
	}
	return backend, nil
}
