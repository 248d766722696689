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

// Inspector signs in with an azure connection, and lists the protections that a container lacks.
type Inspector func(ctx context.Context, location Location, credential connection.Credential) ([]Gap, error)

// Service manages a tenant's state containers. Only admins change them. Other callers see the ones that they may use.
type Service struct {
	repository catalog.Repository[Container, *Container]
	inspect    Inspector
	users      catalog.Users
	localDir   string
}

// NewService returns a service that stores containers in the ledger. Only dev mode sets localDir, where deployments
// without a container then keep their state.
func NewService(ledger *evidence.Ledger, inspect Inspector, users catalog.Users, localDir string) *Service {
	return &Service{
		repository: catalog.NewRepository[Container](ledger, Noun), inspect: inspect, users: users, localDir: localDir,
	}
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
	return s.repository.Create(ctx, caller.Change(request.Name, catalog.AnyEdition), container)
}

// Update replaces a container's policy.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, policy Policy,
) (Container, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Container{}, err
	}
	return s.repository.Update(ctx, caller.Change(name, ifMatch), func(_ *evidence.Tx, c *Container) error {
		var faults problem.Fields
		policy.UsableBy.Check("usable_by", &faults)
		c.Policy = policy
		return faults.Err()
	})
}

// Delete removes the registration of a container that no deployment uses. It changes nothing in Azure.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	return access.DeleteUnused(ctx, caller, s.repository, s.users, name, ifMatch)
}

// Get returns a container.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Container, error) {
	return access.GetGuarded(ctx, caller, s.repository, name)
}

// List returns the containers that the caller may see.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Container], error) {
	return access.ListGuarded(ctx, caller, s.repository, paging)
}

// Lookup returns a container without checking roles. It is for services that have already authorized the caller.
func (s *Service) Lookup(ctx context.Context, tenant, name string) (Container, error) {
	return s.repository.Get(ctx, tenant, name)
}

// Gaps signs in with an azure connection, and lists the protections that a container lacks.
func (s *Service) Gaps(ctx context.Context, container Container, credential connection.Credential) ([]Gap, error) {
	return s.inspect(ctx, container.Location, credential)
}

// RequireProtected returns an error that lists every protection that the container lacks, or nil if it lacks none.
func (s *Service) RequireProtected(ctx context.Context, container Container, credential connection.Credential) error {
	gaps, err := s.Gaps(ctx, container, credential)
	if err != nil || len(gaps) == 0 {
		return err
	}
	return Unprotected(container.Name, gaps)
}

// Backend returns the backend for the state at the given key. If container is empty, the state is in dev mode's local
// directory. An empty workspace means the default workspace.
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
