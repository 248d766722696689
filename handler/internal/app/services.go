package app

import (
	"github.com/plangate/plangate/handler/internal/app/telemetry"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/cli/starter"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/api"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/server/web"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
	"github.com/plangate/plangate/handler/internal/workflow/pipeline"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// addCatalog adds the services of what a tenant's deployments share.
func (a *App) addCatalog() {
	p := a.parts
	a.records, a.keys = deployment.NewRecords(a.ledger, p.Store.Blobs), keyring.New(a.ledger, p.Vault)
	a.Access = access.NewService(a.ledger, a.locate)
	a.Tokens = token.NewService(a.ledger, a.queue, a.Access)
	a.Tenants = tenant.NewService(a.ledger, p.Engines)
	a.Connections = connection.NewService(a.ledger, p.Vault, a.queue, a.usersOf)
	a.VariableSets = variableset.NewService(a.ledger, p.Vault, a.queue, a.usersOf)
	a.Environments = environment.NewService(a.ledger, a.usersOf)
	a.Guardrails = guardrail.NewService(a.ledger, p.Store.Blobs, a.queue, a.locate, p.ReportRetention)
	a.Channels = notify.NewService(a.ledger, p.Vault, a.queue, p.NotifyHosts, p.Transport)

	a.hosts = newHosts(p, a.Connections)
	a.Runners = dispatch.NewService(a.ledger, a.hosts.platforms, a.usersOf)
	a.States = state.NewService(a.ledger, a.hosts.inspectState, a.usersOf, p.Shortcuts.StateDir)
	a.Modules = module.NewService(a.ledger, p.Store.Blobs, a.hosts.sources, a.Connections, a.Tenants, a.Runners)
	a.Modules.Address = func(name string) string { return registry.Address(p.URL, name) }

	a.handlers[guardrail.WaiverTask] = a.Guardrails.ExpireWaiver
	a.handlers[guardrail.SubmissionTask] = a.Guardrails.ExpireSubmission
	a.handlers[connection.EraseTask] = a.Connections.Erase
	a.handlers[staging.EraseTask] = staging.New(a.ledger, p.Vault).Erase
	a.handlers[token.ExpireTask] = a.Tokens.Expire
	a.handlers[notify.TaskKind] = a.Channels.Deliver
}

// addDeployments adds deployments and their operations.
func (a *App) addDeployments() {
	p := a.parts
	checkouts := checkout.NewService(p.Store.Blobs, a.hosts.sources, registry.Host(p.URL))
	artifacts := artifact.NewStore(p.Store.Blobs)
	a.Deployments = &deployment.Service{
		Records: a.records, Vault: p.Vault, Queue: a.queue, Modules: a.Modules, Connections: a.Connections,
		Runners: a.Runners, Environments: a.Environments, States: a.States, Tenants: a.Tenants,
		Guardrails: a.Guardrails, Sources: a.hosts.sources, Checkouts: checkouts, Artifacts: artifacts,
		VariableSets: a.VariableSets,
	}
	a.Operations = &operation.Service{
		URL: p.URL, Timing: p.Timing, Ledger: a.ledger, Blobs: p.Store.Blobs, Vault: p.Vault, Queue: a.queue,
		Records: a.records, Deployments: a.Deployments, Access: a.Access, Connections: a.Connections,
		Environments: a.Environments, Guardrails: a.Guardrails, Modules: a.Modules, Runners: a.Runners,
		States: a.States, Tenants: a.Tenants, Checkouts: checkouts, Notifier: a.Channels, Artifacts: artifacts,
		RegistryHost: registry.Host(p.URL),
	}
	a.Modules.Resolver, a.VariableSets.Follow = a.Operations, a.Deployments.FollowSet
	a.Audit = &audit.Service{
		Ledger: a.ledger, Blobs: p.Store.Blobs, Queue: a.queue, Keyring: a.keys, Records: a.records,
		Operations: a.Operations, Retention: p.EvidenceRetention,
	}
	a.Operations.Observers = []operation.Observer{a.Audit.Seal, telemetry.Operations()}
	a.handlers[audit.BundleTask] = a.Audit.ExpireBundle
	a.handlers[variableset.ChangeTask] = a.Deployments.FollowSet
	a.handlers[deployment.PurgeTask] = a.purge
	a.handlers[deployment.DriftTask] = a.Operations.CheckDrift
	a.handlers[operation.SettleTask] = a.Operations.Settle
}

// addPipelines adds webhooks, and the reports to git hosts.
func (a *App) addPipelines() {
	a.Pipelines = &pipeline.Service{
		URL: a.parts.URL, AnswerTimeout: pipeline.DefaultAnswerTimeout, Ledger: a.ledger, Vault: a.parts.Vault, Queue: a.queue,
		Records: a.records, Deployments: a.Deployments, Operations: a.Operations, Connections: a.Connections,
		Modules: a.Modules,
		Hosts: map[connection.Kind]vcs.Host{
			connection.GitHub: a.hosts.github, connection.AzureDevOps: a.hosts.azureDevOps,
		},
	}
	a.Operations.Webhooks = a.Pipelines
	a.Operations.Observers = append(a.Operations.Observers, a.Pipelines.Report)
	a.handlers[pipeline.DeliveryTask] = a.Pipelines.Finish
	a.closers = append(a.closers, a.Pipelines.Close)
}

func (a *App) addUpgrades() {
	a.Upgrades = &upgrade.Service{
		Ledger: a.ledger, Blobs: a.parts.Store.Blobs, Queue: a.queue, Access: a.Access, Records: a.records,
		Deployments: a.Deployments, Modules: a.Modules, Operations: a.Operations, Tenants: a.Tenants,
	}
	a.Operations.Observers = append(a.Operations.Observers, a.Upgrades.Observe)
	a.handlers[upgrade.Task] = a.Upgrades.Advance
}

// addRoutes adds the API, the module registry and the console, which count a caller's requests together.
func (a *App) addRoutes() {
	p, limiter := a.parts, &api.Limiter{PerSecond: a.parts.RateLimit}
	a.router = api.Mount(a.Mux, a.Services, p.Authenticator, limiter)
	a.addDoctor()
	library := registry.New(registry.Config{
		URL: p.URL, Modules: a.Modules, Keys: a.keys, Caller: a.router.Caller, WriteError: api.WriteError, Now: p.Now,
	})
	library.Mount(a.Mux)

	binary := starter.BinaryHandler()
	a.Mux.Handle("GET "+starter.BinaryPath, binary)
	a.Mux.Handle("GET "+starter.ChecksumPath, binary)

	a.Console = &web.Console{
		Services: a.Services, Doctor: a.Doctor, Settings: p.Console, URL: p.URL, Auth: p.Auth,
		Authenticator: p.Authenticator, Limiter: limiter, Client: p.client(), Table: p.Store.Table, Queue: a.queue, Now: p.Now,
	}
	a.Console.Mount(a.Mux)
	a.handlers[web.SessionTask] = a.Console.ExpireSession
}
