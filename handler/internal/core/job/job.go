// Package job serves the callbacks of runners. A runner claims its operation and gets the job, fetches the code,
// submits its plan, gets a grant if it is to apply, and reports the result. grant.go is the only place that grants.
package job

import (
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
)

// Service answers runners.
type Service struct {
	Timing operation.Timing
	// RegistryHost is the library's host, as module sources name it.
	RegistryHost string

	Operations   *operation.Store
	Facts        *facts.Reader
	Inspector    *facts.Inspector
	Artifacts    artifact.Store
	Checkouts    *checkout.Service
	Connections  *connection.Service
	Deployments  *deployment.Service
	Guardrails   *guardrail.Service
	Modules      *module.Service
	Runners      *dispatch.Service
	Tenants      *tenant.Service
	Dependencies *dependency.Service
	Promotions   *promotion.Service
	Inventory    *inventory.Service
	Vault        secret.Vault
}

// GuardrailCase says whose plan an operation's is, for the guardrails. It has no plan yet.
func GuardrailCase(loaded operation.Loaded) guardrail.Case {
	d := loaded.Deployment
	return guardrail.Case{
		Context: loaded.Op.Context, DeploymentID: d.ID,
		Subject: evaluator.Subject{Deployment: d.Name, Environment: d.Environment, Author: d.Revision.Author.Name},
	}
}
