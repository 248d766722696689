package app

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// The functions in this file answer one service's questions about another, so that the services need not import each
// other.

// locate is the [access.Locator]. It looks up what a scope names in the service that owns it.
func (a *App) locate(ctx context.Context, tenant string, scope access.Scope) ([]access.Scope, error) {
	switch scope.Kind {
	case access.OnDeployment:
		d, err := a.records.ByName(ctx, tenant, scope.Name)
		return d.Scopes(), err
	case access.OnEnvironment:
		_, err := a.Environments.Lookup(ctx, tenant, scope.Name)
		return []access.Scope{access.Environment(scope.Name)}, err
	case access.OnModule:
		_, err := a.Modules.Lookup(ctx, tenant, scope.Name)
		return []access.Scope{access.Module(scope.Name)}, err
	case access.OnTenant:
		return []access.Scope{{Kind: access.OnTenant}}, nil
	default:
		return nil, problem.InField("scope.kind", "choose tenant, environment, deployment or module")
	}
}

// usersOf is the [catalog.Users]. It asks each service that can depend on a record of the given kind.
func (a *App) usersOf(ctx context.Context, tenant, kind, name string) ([]string, error) {
	users, err := a.records.UsersOf(ctx, tenant, kind, name)
	if err != nil {
		return users, err
	}
	switch kind {
	case environment.Noun:
		grants, err := a.Access.UsersOf(ctx, tenant, kind, name)
		return append(users, grants...), err
	case connection.Noun:
		runners, err := a.Runners.UsersOf(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
		writers, err := a.Connections.UsersOf(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
		steps, err := a.Steps.UsersOf(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
		modules, err := a.Modules.Users(ctx, tenant, kind, name)
		return slices.Concat(users, runners, writers, steps, modules), err
	case step.Noun:
		environments, err := a.Environments.Requiring(ctx, tenant, name)
		return append(users, environments...), err
	case dispatch.Noun:
		writers, err := a.Runners.WritersOf(ctx, tenant, name)
		return append(users, writers...), err
	default:
		return users, nil
	}
}

// purge is the task that cleans up after a deleted deployment. It erases the secrets and the role grants at once, and
// everything else when the retention period for evidence has passed.
func (a *App) purge(ctx context.Context, task tasks.Task) (time.Time, error) {
	d, err := a.records.ByID(ctx, task.Tenant, task.Subject)
	if err != nil || !d.Deleted {
		return time.Time{}, err
	}
	if _, err := a.Deployments.Purge(ctx, task); err != nil {
		return time.Time{}, err
	}
	if err := a.Access.RevokeAll(ctx, d.Tenant, access.Deployment(d.Name, d.ID)); err != nil {
		return time.Time{}, err
	}
	return a.Audit.Erase(ctx, d)
}
