package deployment

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Definition is a deployment's settings, which is everything that a team provides except the Resources.
type Definition struct {
	Description  string           `json:"description,omitempty" maxLength:"1000"`
	Environment  string           `json:"environment"`
	Runner       string           `json:"runner"`
	Owner        string           `json:"owner" maxLength:"256" doc:"The person or team responsible for the deployment. It becomes the owner tag."`
	Project      string           `json:"project" maxLength:"256" doc:"The project that the deployment belongs to. It becomes the project tag."`
	Engine       protocol.Engine  `json:"engine,omitzero" doc:"The engine and its version. If absent, the service's default is used."`
	State        State            `json:"state,omitzero"`
	Connections  map[string]Alias `json:"connections,omitempty" maxProperties:"50" doc:"The connections and provider settings, by alias."`
	Source       *Source          `json:"source,omitempty" doc:"A root module in a repository. A deployment has either this or Resources."`
	Drift        *DriftSchedule   `json:"drift,omitempty" doc:"The schedule of drift checks. If absent, none are scheduled."`
	VolatileData []string         `json:"volatile_data,omitempty" maxItems:"50" doc:"Address patterns of data sources whose results the fingerprint leaves out."`
	Steps        []string         `json:"steps,omitempty" maxItems:"10" doc:"The steps that it runs after those of its environment. Only an admin can remove one."`

	PromoteFrom string `json:"promote_from,omitempty" doc:"The deployment in which a version must have been applied before this one can take it. Only an admin can change or remove it."`
	AutoPromote bool   `json:"auto_promote,omitempty" doc:"Takes and plans each version as soon as it has been applied there."`

	// These two are stored in the deployment's record, and not in its content, so changing them makes no revision.
	ShareOutputsWith []string  `json:"share_outputs_with,omitempty" maxItems:"200" doc:"The deployments that may use its outputs. Changing this makes no revision."`
	ExpiresAt        time.Time `json:"expires_at,omitzero" doc:"Its end date. An update without it keeps the date. Changing it makes no revision." form:"When a destroy is planned, after which it is deleted. Left empty, its environment decides."`

	Variables       map[string]json.RawMessage `json:"variables,omitempty" maxProperties:"200" doc:"Variable values, for a repository deployment only. They override its variable sets and variable files. At any depth, {\"$output\": \"OUTPUT\", \"deployment\": \"NAME\"} stands for another deployment's output."`
	SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty" maxProperties:"200" doc:"Secret variable values, which are kept in the vault and shown as null. A variable that is null or left out keeps its stored value. Variables that the root module declares sensitive are moved here."`
	VariableSets    []string                   `json:"variable_sets,omitempty" maxItems:"20" doc:"The names of variable sets. A later set overrides an earlier one, and every set overrides the variable files."`

	RemoveSecretVariables []string `json:"remove_secret_variables,omitempty" maxItems:"200" writeOnly:"true" doc:"The stored secret variables to remove."`
}

// State says where a deployment's state is.
type State struct {
	Container string `json:"container,omitempty" doc:"The name of a state container. It may be absent only in dev mode, where the state is then a local file."`
	Alias     string `json:"alias,omitempty" doc:"The read-write azure alias that signs in to the container. It is needed only if there are several."`
	Key       string `json:"key,omitempty" doc:"The key of an existing state to adopt. Setting it requires an admin, and it can be corrected until the first apply. If absent, Plangate chooses a key."`
}

// Access says what may be done through an alias.
type Access string

// The kinds of access.
const (
	ReadOnly  Access = "read-only"
	ReadWrite Access = "read-write"
)

// Alias links a connection, configures a provider, or both.
type Alias struct {
	Connection string                     `json:"connection,omitempty"`
	Access     Access                     `json:"access,omitempty" enum:"read-only,read-write" doc:"The default is read-write. A plan that changes anything through a read-only alias is blocked."`
	Provider   string                     `json:"provider,omitempty" example:"azurerm" doc:"The provider that the alias configures. An azure, aws or google connection has a default provider."`
	Settings   map[string]json.RawMessage `json:"settings,omitempty" doc:"The provider's arguments and nested blocks. They are not secret."`
}

// resource is a Resource as it is stored. It refers to other Resources by key, and its secrets are in the vault.
type resource struct {
	Key     string                     `json:"key"`
	Name    string                     `json:"name"`
	Module  string                     `json:"module"`
	Version string                     `json:"version"`
	Inputs  map[string]json.RawMessage `json:"inputs,omitempty"`
	Secrets map[string]secret.Ref      `json:"secrets,omitempty"`
	Aliases map[string]string          `json:"aliases,omitempty"`
	// HyphenatedTags is true if Plangate's tag names have a hyphen in place of a space. The choice is stored, so that
	// tags which have been applied are not renamed later.
	HyphenatedTags bool `json:"hyphenated_tags,omitempty"`
}

// Content is everything that a revision holds.
type Content struct {
	Definition
	Resources []resource `json:"resources,omitempty"`
	// Upstream binds each reference to another deployment's output, and PromoteFromID binds promote_from.
	Upstream      []OutputUse `json:"upstream,omitempty"`
	PromoteFromID string      `json:"promote_from_id,omitempty"`
	// outputs holds the values of Upstream while the content is being built.
	outputs OutputValues
	// Checkout is the commit of a repository deployment.
	Checkout *checkout.Checkout `json:"checkout,omitempty"`
	// VariableSecrets says where the values of the definition's secret variables are in the vault.
	VariableSecrets map[string]secret.Ref `json:"variable_secrets,omitempty"`
	// Shared holds the values that the root module gets from its variable sets, and SharedSecrets points to the
	// deployment's own copies of the secret ones. Because the values are copied, changing a set does not alter a
	// revision.
	Shared        map[string]sharedValue `json:"shared,omitempty"`
	SharedSecrets map[string]secret.Ref  `json:"shared_secrets,omitempty"`
	// ProviderAliases lists the aliases whose connections are passed to the root module's provider blocks with that
	// alias.
	ProviderAliases []string `json:"provider_aliases,omitempty"`
	// HyphenatedTags means for a root module what the field of the same name means for a Resource.
	HyphenatedTags bool `json:"hyphenated_tags,omitempty"`
	// Resolutions holds the number of the resolution that each module version uses. A first resolution has no entry.
	Resolutions map[string]int `json:"resolutions,omitempty"`
	// Providers is the one locked version of each provider that the Resources need.
	Providers []rootmodule.Provider `json:"providers,omitempty"`
	Leftovers leftovers             `json:"leftovers,omitzero"`
	// FormerSecrets are the secrets that edits most recently replaced or removed. They are still redacted from plans.
	FormerSecrets []secret.Ref `json:"former_secrets,omitempty"`
	// Adoption stays in the content until an apply has succeeded, as Leftovers does.
	Adoption Adoption `json:"adoption,omitzero"`
}

// leftovers are the parts of earlier revisions that the state may still need. They stay in the root module until an
// apply has succeeded. Otherwise the engine would find objects whose provider configuration is gone.
type leftovers struct {
	Forget    []string              `json:"forget,omitempty"`
	Providers []rootmodule.Provider `json:"providers,omitempty"`
	Aliases   map[string]Alias      `json:"aliases,omitempty"`
	// Calls holds the aliases that each Resource no longer uses, by the Resource's key.
	Calls map[string][]string `json:"calls,omitempty"`
}

// AllAliases returns the deployment's aliases, with those that only removed Resources still need.
func (c Content) AllAliases() map[string]Alias {
	all := make(map[string]Alias, len(c.Connections))
	maps.Copy(all, c.Leftovers.Aliases)
	maps.Copy(all, c.Connections)
	return all
}

// AliasesByCall returns the aliases that are passed to each Resource's module call, by the Resource's key.
func (c Content) AliasesByCall() map[string][]string {
	calls := make(map[string][]string, len(c.Resources))
	maps.Copy(calls, c.Leftovers.Calls)
	for _, r := range c.Resources {
		calls[r.Key] = slices.Concat(calls[r.Key], slices.Sorted(maps.Values(r.Aliases)))
	}
	return calls
}

// Workspace returns the name of the deployment's workspace, or "" for the default one.
func (d Definition) Workspace() string {
	if d.Source == nil {
		return ""
	}
	return d.Source.Workspace
}

// stateBlob returns the name under which the azurerm backend keeps the state.
func (d Definition) stateBlob() string {
	if d.Workspace() == "" {
		return d.State.Key
	}
	return d.State.Key + "env:" + d.Workspace()
}

// Forgets reports whether the next apply takes a removed Resource out of the state without destroying it.
func (c Content) Forgets() bool { return len(c.Leftovers.Forget) > 0 }

// ResourceNames returns the name of each Resource by its key.
func (c Content) ResourceNames() map[string]string {
	names := make(map[string]string, len(c.Resources))
	for _, r := range c.Resources {
		names[r.Key] = r.Name
	}
	return names
}

func (c Content) find(name string) int {
	return slices.IndexFunc(c.Resources, func(r resource) bool { return r.Name == name })
}

// clone returns a shallow copy. Editing the copy leaves the original alone, provided that each Resource and alias is
// replaced as a whole.
func (c Content) clone() Content {
	c.Connections = maps.Clone(c.Connections)
	c.Resources = slices.Clone(c.Resources)
	c.Leftovers.Forget = slices.Clone(c.Leftovers.Forget)
	return c
}

// keepLeftovers stores as leftovers the providers and aliases that the previous content had and this content lacks.
func (c *Content) keepLeftovers(before Content) {
	c.Leftovers.Providers = slices.DeleteFunc(slices.Concat(before.Leftovers.Providers, before.Providers),
		func(old rootmodule.Provider) bool {
			return slices.ContainsFunc(c.Providers, func(p rootmodule.Provider) bool { return p.Source == old.Source })
		})
	c.Leftovers.Aliases = before.AllAliases()
	maps.DeleteFunc(c.Leftovers.Aliases, func(name string, _ Alias) bool {
		_, kept := c.Connections[name]
		return kept
	})
	c.Leftovers.Calls = nil
	current := Content{Resources: c.Resources}.AliasesByCall()
	for key, passed := range before.AliasesByCall() {
		dropped := slices.DeleteFunc(slices.Clone(passed), func(alias string) bool {
			return slices.Contains(current[key], alias)
		})
		if len(dropped) > 0 {
			if c.Leftovers.Calls == nil {
				c.Leftovers.Calls = map[string][]string{}
			}
			c.Leftovers.Calls[key] = dropped
		}
	}
	if len(c.Leftovers.Aliases) == 0 {
		c.Leftovers.Aliases = nil
	}
	if len(c.Leftovers.Forget) == 0 {
		c.Leftovers.Forget = nil
	}
	if len(c.Leftovers.Providers) == 0 {
		c.Leftovers.Providers = nil
	}
}

// use is a record of the catalog that a deployment depends on.
type use struct{ kind, name string }

// moduleNoun names modules in the index of uses.
const moduleNoun = "module"

func (c Content) uses() map[use]bool {
	uses := map[use]bool{
		{environment.Noun, c.Environment}: true, {dispatch.Noun, c.Runner}: true, {state.Noun, c.State.Container}: true,
		{Noun, c.PromoteFromID}: true,
	}
	for _, alias := range c.AllAliases() {
		uses[use{connection.Noun, alias.Connection}] = true
	}
	for _, r := range c.Resources {
		uses[use{moduleNoun, r.Module}] = true
	}
	if c.Source != nil {
		uses[use{connection.Noun, c.Source.Repository.Connection}] = true
		uses[use{RepositoryNoun, source.Canonical(c.Source.Repository.URL)}] = true
	}
	if c.Checkout != nil {
		for _, m := range c.Checkout.Library {
			uses[use{moduleNoun, m.Module}] = true
		}
		for _, m := range c.Checkout.Ranges {
			uses[use{moduleNoun, m.Module}] = true
		}
	}
	for _, name := range c.VariableSets {
		uses[use{variableset.Noun, name}] = true
	}
	for _, name := range c.Steps {
		uses[use{step.Noun, name}] = true
	}
	maps.DeleteFunc(uses, func(u use, _ bool) bool { return u.name == "" })
	return uses
}
