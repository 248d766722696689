// Package server holds what the API and the console share: the services that they call, the authenticator and the rate
// limiter. The packages below it serve HTTP.
package server

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/approval"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/job"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
	"github.com/plangate/plangate/handler/internal/workflow/backtesting"
	"github.com/plangate/plangate/handler/internal/workflow/pipeline"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// Authenticator verifies a bearer token from an identity provider, and returns its owner. It does not read the store.
type Authenticator interface {
	Authenticate(ctx context.Context, bearer string) (access.Identity, error)
}

// Services are the services that the API's routes and the console's pages call.
type Services struct {
	Access       *access.Service
	Audit        *audit.Service
	Channels     *notify.Service
	Connections  *connection.Service
	Deployments  *deployment.Service
	Dependencies *dependency.Service
	Promotions   *promotion.Service
	Inventory    *inventory.Service
	Environments *environment.Service
	Guardrails   *guardrail.Service
	Modules      *module.Service
	Operations   *query.Service
	Scheduler    *scheduler.Service
	Approvals    *approval.Service
	Jobs         *job.Service
	Backtests    *backtesting.Service
	Pipelines    *pipeline.Service
	Runners      *dispatch.Service
	States       *state.Service
	Steps        *step.Service
	Tenants      *tenant.Service
	Tokens       *token.Service
	Upgrades     *upgrade.Service
	VariableSets *variableset.Service
}
