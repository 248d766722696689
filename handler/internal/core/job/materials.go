package job

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/scopecheck"
)

// materials are an operation's pins with their content and secrets.
type materials struct {
	deployment.Build
	content deployment.Content
	// credentials are by alias.
	credentials map[string]connection.Credential
	// linked are the connections that the deployment links, by alias. Their limits hold also for an operation whose
	// credentials are the read-only ones, so that its plan gets the verdict which an apply would.
	linked          map[string]connection.Connection
	download        *protocol.Download
	kept            resolution.Resolution
	guardrails      protocol.Guardrails
	steps           []protocol.Step
	stepConnections []connection.Connection
	onlyFormat      bool
}

// gather opens the content and the secrets of an operation.
func (s *Service) gather(ctx context.Context, loaded operation.Loaded) (m materials, err error) {
	d := loaded.Deployment
	m.content, err = s.Operations.Deployments.Content(ctx, d, loaded.Op.Content)
	if err != nil {
		return materials{}, err
	}
	if loaded.Op.Kind == protocol.Validate {
		m.content = m.content.WithoutSecrets()
	}
	if !loaded.Op.MakesPlan() {
		m.content = m.content.WithoutUpstream()
	}
	m.credentials, m.linked = map[string]connection.Credential{}, map[string]connection.Connection{}
	aliases := m.content.AllAliases()
	for alias, pin := range loaded.Op.Pins.Connections {
		m.credentials[alias], err = s.Connections.Open(ctx, d.Tenant, pin)
		m.linked[alias] = m.credentials[alias].Connection
		if name := aliases[alias].Connection; err == nil && loaded.Op.Pins.ReadOnly {
			m.linked[alias], err = s.Connections.Lookup(ctx, d.Tenant, name)
		}
		if err != nil {
			return materials{}, err
		}
	}
	outputs, err := s.Dependencies.Values(ctx, loaded)
	if err != nil {
		return materials{}, err
	}
	m.Build, err = s.Deployments.Build(ctx, d.Tenant, m.content, m.credentials, outputs)
	if err != nil {
		return materials{}, err
	}
	err = s.gatherSteps(ctx, loaded, &m)
	return m, err
}

// gatherForClaim is gather with what only a claim needs.
func (s *Service) gatherForClaim(ctx context.Context, loaded operation.Loaded) (materials, error) {
	m, err := s.gather(ctx, loaded)
	if err != nil {
		return materials{}, err
	}
	if err := s.Facts.Pinner.RequireStillReadOnly(ctx, loaded.Deployment.Tenant, loaded.Op, m.content); err != nil {
		return materials{}, err
	}
	// A connection that has been disabled or limited since the operation was queued is not handed out.
	use := connection.Use{Environment: loaded.Deployment.Environment}
	for alias, credential := range m.credentials {
		if err := cmp.Or(m.linked[alias].Allow(use), credential.Allow(use)); err != nil {
			return materials{}, err
		}
	}
	for _, c := range m.stepConnections {
		if err := c.Allow(use); err != nil {
			return materials{}, err
		}
	}
	if source := m.content.Source; source != nil {
		if _, err := s.Connections.Use(ctx, loaded.Deployment.Tenant, source.Repository.Connection, use); err != nil {
			return materials{}, err
		}
	}
	err = s.addRunSettings(ctx, loaded, &m)
	return m, err
}

// addRunSettings adds where to get the engine, the guardrails, and what has been resolved before.
func (s *Service) addRunSettings(ctx context.Context, loaded operation.Loaded, m *materials) error {
	tenant := loaded.Deployment.Tenant
	settings, err := s.Tenants.Lookup(ctx, tenant)
	if err != nil {
		return err
	}
	if reviewed, ok := settings.Reviewed(loaded.Op.Pins.Engine); ok {
		m.download = &protocol.Download{Checksums: reviewed.Checksums, Mirror: reviewed.Mirror}
	}
	m.guardrails = protocol.Guardrails{Deployment: loaded.Deployment.Name, Environment: loaded.Deployment.Environment}
	if loaded.Op.MakesPlan() {
		m.guardrails, err = s.Guardrails.ForRunner(ctx, tenant, GuardrailCase(loaded).Subject)
		if err != nil {
			return err
		}
	}
	m.kept = m.Approved
	for _, digest := range slices.Compact(slices.Clone(loaded.Op.KeptResolutions)) {
		earlier, err := s.Artifacts.Resolution(ctx, tenant, digest)
		if err != nil {
			return err
		}
		m.kept = m.kept.Concat(earlier)
	}
	return nil
}

// archives lists the commits and packages that the job names.
func (m materials) archives() []string {
	digests := packagesOf(m.kept.Modules)
	for _, call := range m.Root.Calls {
		digests = append(digests, call.Archive)
	}
	if m.Source != nil {
		digests = append(digests, m.content.Checkout.Archive)
	}
	return digests
}

// limits returns what each alias may touch.
func (m materials) limits() scopecheck.Limits {
	aliases := m.content.AllAliases()
	limits := scopecheck.Limits{
		Default: m.content.State.Alias, Calls: m.content.AliasesByCall(), Handwritten: m.Source != nil,
	}
	for _, name := range slices.Sorted(maps.Keys(aliases)) {
		alias, linked := aliases[name], m.linked[name]
		limits.Aliases = append(limits.Aliases, scopecheck.Alias{
			Name: name, Provider: alias.Provider, ReadOnly: alias.Access == deployment.ReadOnly,
			Connection: linked.Name, Subscription: linked.Settings["subscription_id"], Groups: linked.ResourceGroups,
			ProviderAlias: slices.Contains(m.content.ProviderAliases, name),
		})
	}
	return limits
}

// packagesOf returns the digests of modules, but not of the library's, whose status is checked each time that one is
// supplied.
func packagesOf(modules []resolution.Module) (digests []string) {
	for _, m := range modules {
		if m.Library == "" {
			digests = append(digests, m.Digest)
		}
	}
	return digests
}
