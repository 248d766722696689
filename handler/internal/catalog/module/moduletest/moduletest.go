// Package moduletest gives tests approved modules, made from real git repositories.
package moduletest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// Host returns a host that reads local repositories and never calls a server.
func Host() source.Host { return git.NewLocal(git.NewRemote(git.Config{})) }

// Engines returns the engines that tests can run, OpenTofu first.
func Engines(t testing.TB) []protocol.Engine {
	t.Helper()
	var engines []protocol.Engine
	for _, engine := range testenv.Engines(t) {
		engines = append(engines, protocol.Engine{Name: engine.Name, Version: engine.Version})
	}
	return engines
}

// Owner returns a module owner of a tenant.
func Owner(tenant, subject string) access.Caller {
	return access.Caller{Identity: access.Identity{
		Tenant: tenant, Subject: subject, Name: subject, Roles: []access.Role{access.ModuleOwner},
	}}
}

// Library adds modules to one tenant of a service whose host reads local repositories.
type Library struct {
	t       testing.TB
	service *module.Service
	tenant  string
	repos   map[string]*testenv.Repo
}

// NewLibrary returns a library without modules.
func NewLibrary(t testing.TB, service *module.Service, tenant string) *Library {
	return &Library{t: t, service: service, tenant: tenant, repos: map[string]*testenv.Repo{}}
}

// Add commits files on top of the module's earlier ones, tags them, and returns the pending version.
func (l *Library) Add(name, version string, files map[string]string) module.Version {
	l.t.Helper()
	submitter := Owner(l.tenant, "module-submitter")
	repo, exists := l.repos[name]
	if !exists {
		repo = testenv.NewRepo(l.t)
		l.repos[name] = repo
		origin := module.Origin{Repository: source.Repository{URL: repo.Dir}}
		_, err := l.service.Register(l.t.Context(), submitter, module.New{Name: name, Origin: origin})
		require.NoError(l.t, err)
	}
	repo.Commit(files)
	repo.Git("tag", "v"+version)
	v, err := l.service.AddVersion(l.t.Context(), submitter, name, module.NewVersion{Version: version})
	require.NoError(l.t, err)
	return v
}

// Publish is [Library.Add] with a second person's approval.
func (l *Library) Publish(name, version string, files map[string]string) module.Version {
	l.t.Helper()
	l.Add(name, version, files)
	v, err := l.service.Approve(l.t.Context(), Owner(l.tenant, "module-approver"), name, version, module.Verdict{})
	require.NoError(l.t, err)
	return v
}
