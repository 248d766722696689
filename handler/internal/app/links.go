package app

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// The functions of this file answer one service's questions about the others, so that no two import each other.

// locate is an [access.Locator].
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

// usersOf is a [catalog.Users].
func (a *App) usersOf(ctx context.Context, tenant, kind, name string) ([]string, error) {
	users, err := a.records.UsersOf(ctx, tenant, kind, name)
	if err == nil && kind == environment.Noun {
		grants, err := a.Access.UsersOf(ctx, tenant, kind, name)
		return append(users, grants...), err
	}
	if err != nil || kind != connection.Noun {
		return users, err
	}
	runners, err := a.Runners.UsersOf(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	modules, err := a.Modules.Users(ctx, tenant, kind, name)
	return slices.Concat(users, runners, modules), err
}

// purge erases a deleted deployment's secrets and grants at once, and the rest of it after the retention of evidence.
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
