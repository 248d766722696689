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
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/cli/starter"
	"github.com/plangate/plangate/handler/internal/core/approval"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/job"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/core/quorum"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/server"
	"github.com/plangate/plangate/handler/internal/server/api"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/server/web"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
	"github.com/plangate/plangate/handler/internal/workflow/autopromote"
	"github.com/plangate/plangate/handler/internal/workflow/backtesting"
	"github.com/plangate/plangate/handler/internal/workflow/drift"
	"github.com/plangate/plangate/handler/internal/workflow/expiry"
	"github.com/plangate/plangate/handler/internal/workflow/notification"
	"github.com/plangate/plangate/handler/internal/workflow/pipeline"
	"github.com/plangate/plangate/handler/internal/workflow/spread"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// addCatalog adds the services of what a tenant's deployments share.
func (a *App) addCatalog() {
	p := a.parts
	a.records, a.keys = deployment.NewRecords(a.ledger, p.Store.Blobs), keyring.New(a.ledger, p.Vault)
	a.Access = access.NewService(a.ledger, a.locate)
	a.Access.Deployments = a.records
	a.Tokens = token.NewService(a.ledger, a.queue, a.Access)
	a.Tenants = tenant.NewService(a.ledger, p.Engines)
	a.Connections = connection.NewService(a.ledger, p.Vault, a.queue, a.usersOf)
	a.VariableSets = variableset.NewService(a.ledger, p.Vault, a.queue, a.usersOf)
	a.Steps = step.NewService(a.ledger, a.Connections, a.usersOf)
	a.Environments = environment.NewService(a.ledger, a.usersOf, a.Steps)
	a.Guardrails = guardrail.NewService(a.ledger, p.Store.Blobs, a.queue, a.locate, a.records, p.ReportRetention)
	a.Guardrails.Steps = a.Steps
	a.Channels = notify.NewService(a.ledger, p.Vault, a.queue, p.NotifyHosts, p.Transport)

	a.download = starter.NewDownload(p.Executable, a.keys.RunnerKey)
	a.hosts = newHosts(p, a.Connections, a.download)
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

// addDeployments adds deployments and their revisions.
func (a *App) addDeployments() {
	p := a.parts
	checkouts := checkout.NewService(p.Store.Blobs, a.hosts.sources, registry.Host(p.URL))
	artifacts := artifact.NewStore(p.Store.Blobs)
	a.Deployments = &deployment.Service{
		Records: a.records, Vault: p.Vault, Queue: a.queue, Modules: a.Modules, Connections: a.Connections,
		Runners: a.Runners, Environments: a.Environments, States: a.States, Tenants: a.Tenants,
		Guardrails: a.Guardrails, Sources: a.hosts.sources, Checkouts: checkouts, Artifacts: artifacts,
		VariableSets: a.VariableSets, Steps: a.Steps,
	}
	a.records.ModuleRows = a.Deployments.ModuleRows
	a.VariableSets.Follow = a.Deployments.FollowSet
	a.handlers[variableset.ChangeTask] = a.Deployments.FollowSet
	a.handlers[deployment.ListingTask] = a.records.UpdateListing
	a.handlers[deployment.PurgeTask] = a.purge
}

// addOperations adds the services that start, serve, approve and show operations.
func (a *App) addOperations() {
	p := a.parts
	a.operations = &operation.Store{Ledger: a.ledger, Blobs: p.Store.Blobs, Deployments: a.records}
	a.Dependencies = &dependency.Service{Operations: a.operations}
	a.Inventory = &inventory.Service{Operations: a.operations}
	a.Promotions = &promotion.Service{
		Operations: a.operations, Deployments: a.Deployments, Artifacts: a.Deployments.Artifacts,
	}
	pinner := &pin.Pinner{
		Dependencies: a.Dependencies, Promotions: a.Promotions,
		Operations: a.operations, Deployments: a.Deployments, Connections: a.Connections, Modules: a.Modules,
		Runners: a.Runners, States: a.States, Environments: a.Environments, Steps: a.Steps,
	}
	reader := &facts.Reader{
		Operations: a.operations, Pinner: pinner, Access: a.Access, Connections: a.Connections,
		Deployments: a.Deployments, Environments: a.Environments, Modules: a.Modules, Runners: a.Runners,
		States: a.States, Steps: a.Steps, Tenants: a.Tenants, VariableSets: a.VariableSets,
		Dependencies: a.Dependencies, Promotions: a.Promotions,
	}
	inspector := facts.NewInspector(a.Connections, a.States, a.ledger.Now)
	a.Operations = &query.Service{
		Operations: a.operations, Facts: reader, Inspector: inspector, Artifacts: a.Deployments.Artifacts,
		Inventory: a.Inventory,
	}
	a.quorum = &quorum.Service{
		Records: a.records, Access: a.Access, Environments: a.Environments, Facts: reader, Pinner: pinner,
	}
	a.Scheduler = &scheduler.Service{
		URL: p.URL, Timing: p.Timing, Operations: a.operations, Pinner: pinner, Facts: reader, Inspector: inspector,
		Query: a.Operations, Quorum: a.quorum, Deployments: a.Deployments, Modules: a.Modules, Runners: a.Runners,
		Promotions: a.Promotions, Vault: p.Vault,
	}
	a.Approvals = &approval.Service{
		Operations: a.operations, Facts: reader, Query: a.Operations, Scheduler: a.Scheduler, Access: a.Access,
	}
	a.Jobs = &job.Service{
		Timing: p.Timing, RegistryHost: registry.Host(p.URL), Operations: a.operations, Facts: reader,
		Inspector: inspector, Artifacts: a.Deployments.Artifacts, Checkouts: a.Deployments.Checkouts,
		Connections: a.Connections, Deployments: a.Deployments, Guardrails: a.Guardrails, Modules: a.Modules,
		Runners: a.Runners, Tenants: a.Tenants, Dependencies: a.Dependencies, Promotions: a.Promotions,
		Inventory: a.Inventory, Vault: p.Vault,
	}
	a.Modules.Resolver = a.Scheduler
	a.ledger.TasksAfter = a.Scheduler.WakeAfterChange
	a.handlers[deployment.InventoryTask] = a.Inventory.Index
	a.handlers[scheduler.CheckTask] = a.Scheduler.Check
	a.handlers[scheduler.WakeTenantTask] = a.Scheduler.WakeTenant
	a.handlers[deployment.WakeTask] = a.Scheduler.WakeDeployment
}

// addWorkflows adds what spans operations, and subscribes it to their changes of status.
func (a *App) addWorkflows() {
	p := a.parts
	a.Audit = &audit.Service{
		Ledger: a.ledger, Blobs: p.Store.Blobs, Queue: a.queue, Keyring: a.keys, Records: a.records,
		Operations: a.operations, Query: a.Operations, Access: a.Access, Retention: p.EvidenceRetention,
	}
	a.Pipelines = &pipeline.Service{
		URL: p.URL, AnswerTimeout: pipeline.DefaultAnswerTimeout, Ledger: a.ledger, Vault: p.Vault, Queue: a.queue,
		Records: a.records, Deployments: a.Deployments, Operations: a.operations, Scheduler: a.Scheduler,
		Query: a.Operations, Connections: a.Connections, Modules: a.Modules,
		Hosts: a.hosts.webhooks,
	}
	a.Deployments.Pushes = a.Pipelines
	a.Upgrades = &upgrade.Service{
		Ledger: a.ledger, Blobs: p.Store.Blobs, Queue: a.queue, Access: a.Access, Records: a.records,
		Deployments: a.Deployments, Modules: a.Modules, Operations: a.operations, Scheduler: a.Scheduler,
		Query: a.Operations, Approvals: a.Approvals, Quorum: a.quorum, Tenants: a.Tenants,
	}
	a.Backtests = &backtesting.Service{Operations: a.operations, Guardrails: a.Guardrails}
	driftChecks := &drift.Service{Operations: a.operations, Scheduler: a.Scheduler, Environments: a.Environments}
	notifications := &notification.Service{URL: p.URL, Query: a.Operations, Channels: a.Channels, Upgrades: a.Upgrades}
	outputs := &spread.Service{
		Operations: a.operations, Scheduler: a.Scheduler, Dependencies: a.Dependencies, Queue: a.queue,
	}
	promotions := &autopromote.Service{
		Operations: a.operations, Scheduler: a.Scheduler, Promotions: a.Promotions, Notifier: notifications,
	}
	expiries := &expiry.Service{
		Operations: a.operations, Scheduler: a.Scheduler, Deployments: a.Deployments, Environments: a.Environments,
		Notifier: notifications,
	}
	a.Pipelines.Notifier = notifications

	a.Scheduler.Webhooks = a.Pipelines
	a.Access.Logins = a.Pipelines
	a.closers = append(a.closers, a.Pipelines.Close)
	a.handlers[audit.BundleTask] = a.Audit.ExpireBundle
	a.handlers[deployment.DriftTask] = driftChecks.Check
	a.handlers[deployment.ExpiryTask] = expiries.Advance
	a.handlers[spread.Task] = outputs.Spread
	a.handlers[pipeline.DeliveryTask] = a.Pipelines.Finish
	a.handlers[pipeline.WatchTask] = a.Pipelines.Watch
	a.handlers[pipeline.CatchUpTask] = a.Pipelines.CatchUp
	a.handlers[upgrade.Task] = a.Upgrades.Advance
	a.handlers[upgrade.ListingTask] = a.Upgrades.UpdateListing
	a.handlers[upgrade.PlannedTask] = notifications.UpgradePlanned
	a.handlers[upgrade.HaltedTask] = notifications.UpgradeHalted

	// After a request these run in this order, so those that only report come last.
	for _, subscription := range []operation.Subscription{
		a.Scheduler.ResolutionSubscription(),
		a.Pipelines.NextStageSubscription(),
		driftChecks.OverwriteSubscription(),
		outputs.Subscription(),
		promotions.Subscription(),
		a.Audit.Subscription(),
		a.Upgrades.Subscription(),
		telemetry.Operations(),
		notifications.Subscription(),
		a.Pipelines.StatusSubscription(),
		expiries.Subscription(), // It can delete the deployment that the others are about.
	} {
		a.handlers[subscription.Task] = a.operations.Subscribe(subscription)
	}
}

// addRoutes adds the API, the module registry and the console, which count a caller's requests together.
func (a *App) addRoutes() {
	p := a.parts
	limiter := server.NewLimiter(p.RateLimit)
	a.router = api.Mount(a.Mux, a.Services, p.Authenticator, limiter)
	a.addDoctor()
	library := registry.New(registry.Config{
		URL: p.URL, Modules: a.Modules, Keys: a.keys, Caller: a.router.Caller, WriteError: api.WriteError, Now: p.Now,
	})
	library.Mount(a.Mux)

	download := a.download.Handler()
	for _, path := range []string{starter.BinaryPath, starter.ChecksumPath, starter.KeyPath, starter.SignaturePath} {
		a.Mux.Handle("GET "+path, download)
	}

	a.Console = &web.Console{
		Services: a.Services, Doctor: a.Doctor, Settings: p.Console, URL: p.URL, Auth: p.Auth,
		Authenticator: p.Authenticator, Limiter: limiter, Client: p.client(), Table: p.Store.Table, Queue: a.queue,
		Now: p.Now,
	}
	a.Console.Mount(a.Mux)
	a.handlers[web.SessionTask] = a.Console.ExpireSession
}
