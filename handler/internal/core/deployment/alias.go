package deployment

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

var providerPattern = regexp.MustCompile(`^([a-z0-9.:-]+/)?([a-z0-9_-]+/)?[a-z0-9-]+$`)

// configures reports whether the alias is for the provider at a full source address.
func (a Alias) configures(source string) bool {
	return a.Provider != "" && strings.HasSuffix("/"+source, "/"+a.Provider)
}

func (e *edit) setAliases(ctx context.Context) error {
	var faults problem.Fields
	aliases := make(map[string]Alias, len(e.content.Connections))
	for name, alias := range sorted(e.content.Connections) {
		field := "connections." + name
		if rootmodule.CheckIdentifier(name) != nil {
			faults.Add(field, "an alias starts with a letter, and has only letters, digits, hyphens and underscores")
			continue
		}
		alias.Access = cmp.Or(alias.Access, ReadWrite)
		alias.Provider = strings.ToLower(alias.Provider)
		if alias.Connection != "" {
			if err := collectFaults(e.linkConnection(ctx, field, &alias), &faults); err != nil {
				return err
			}
		}
		e.checkAlias(field, name, alias, &faults)
		aliases[name] = alias
	}
	e.content.Connections = aliases
	return faults.Err()
}

// useConnection returns a connection if the caller and the environment may use it. An edit that a webhook started has
// no caller, so only the environment is checked.
func (e *edit) useConnection(
	ctx context.Context, name string, purpose connection.Purpose,
) (connection.Connection, error) {
	use := connection.Use{Environment: e.content.Environment, Purpose: purpose}
	if e.caller.Subject != "" {
		use.By = &e.caller
	}
	return e.Connections.Use(ctx, e.record.Tenant, name, use)
}

// linkConnection checks an alias against its connection, and sets the alias's provider from the connection's kind.
func (e *edit) linkConnection(ctx context.Context, field string, alias *Alias) error {
	conn, err := e.useConnection(ctx, alias.Connection, connection.ToLink)
	if err != nil {
		return catalog.AsFieldError(field+".connection", err)
	}
	if !conn.Kind.ForEngine() {
		return problem.InField(field+".connection",
			"%q is for Plangate's own calls to a git host; link a connection of kind azure, aws, google or env", conn.Name)
	}
	if !e.before.uses()[use{connection.Noun, conn.Name}] {
		e.linked = append(e.linked, conn.Pin())
	}
	if conn.Kind == connection.Env {
		return nil
	}
	providers := conn.Kind.Providers()
	i := slices.IndexFunc(providers, func(p string) bool { return alias.Provider == "" || alias.configures(p) })
	if i < 0 {
		return problem.InField(field+".provider", "a connection of kind %s signs in to %s", conn.Kind,
			strings.Join(providers, ", "))
	}
	alias.Provider = providers[i]
	var faults problem.Fields
	for name := range sorted(alias.Settings) {
		if conn.Arguments(alias.Provider).Sets(name) {
			faults.Add(field+".settings."+name, "the connection decides this; leave it out")
		}
	}
	return faults.Err()
}

func (e *edit) checkAlias(field, name string, alias Alias, faults *problem.Fields) {
	old := e.before.AllAliases()[name]
	changesProvider := old.Provider != "" && !old.configures(alias.Provider) && !alias.configures(old.Provider)
	switch {
	case alias.Access != ReadOnly && alias.Access != ReadWrite:
		faults.Add(field+".access", "choose read-only or read-write")
	case alias.Provider == "" && (alias.Connection == "" || len(alias.Settings) > 0 || alias.Access == ReadOnly):
		faults.Add(field+".provider", "name the provider that this alias configures, such as azurerm")
	case alias.Provider != "" && !providerPattern.MatchString(alias.Provider):
		faults.Add(field+".provider", "give a provider's type or address, such as azurerm or hashicorp/azurerm")
	case e.record.HasInfrastructure && changesProvider:
		faults.Add(field+".provider", "objects in the state may depend on this alias of %s; use a new alias", old.Provider)
	}
	faults.Nest(field+".settings", rootmodule.CheckSettings(alias.Settings))
	for setting, value := range sorted(alias.Settings) {
		decoded, _ := decodeValue(value)
		earlier, _ := decodeValue(e.before.Connections[name].Settings[setting])
		if isRiskySetting(setting, decoded) && !reflect.DeepEqual(decoded, earlier) && !e.caller.Has(access.Admin) {
			faults.Add(field+".settings."+setting, "this could send credentials elsewhere, sign in as another identity, "+
				"read a file or run a program during a plan, before any approval; ask an admin of the tenant to set it")
		}
	}
}

var riskySettingPattern = regexp.MustCompile(
	`(^|_)(endpoints?|proxy|host|hostname|server|address|urls?|uri|path|paths|files?|exec|command|insecure|ca|` +
		`oidc|msi|cli|client_id|workload_identity|service_connection)(_|$)`)

// isRiskySetting reports whether a provider's setting, or one nested in it, seems to control where the provider
// connects, whom it trusts or signs in as, which files it reads or which programs it runs. Providers do not share names
// for these settings, so this recognises only the usual names.
func isRiskySetting(name string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for inner, v := range value {
			if isRiskySetting(inner, v) {
				return true
			}
		}
	case []any:
		if slices.ContainsFunc(value, func(v any) bool { return isRiskySetting("", v) }) {
			return true
		}
	}
	return riskySettingPattern.MatchString(name)
}

// checkEnvironmentVariables refuses two env connections that set the same environment variable, because the engine runs
// as one process and could see only one of the values.
func (e *edit) checkEnvironmentVariables(ctx context.Context) error {
	var faults problem.Fields
	setBy := map[string]string{}
	for name, alias := range sorted(e.content.Connections) {
		if alias.Connection == "" {
			continue
		}
		conn, err := e.Connections.Lookup(ctx, e.record.Tenant, alias.Connection)
		if err != nil {
			return catalog.AsFieldError("connections."+name+".connection", err)
		}
		if conn.Kind != connection.Env {
			continue
		}
		for _, variable := range slices.Concat(slices.Sorted(maps.Keys(conn.Settings)), conn.SecretNames) {
			if other, taken := setBy[variable]; taken && other != conn.Name {
				faults.Add("connections."+name, "%q and %q both set %s; link only one of them", other, conn.Name, variable)
			}
			setBy[variable] = conn.Name
		}
	}
	return faults.Err()
}

// bindAliases checks the alias that a Resource names for each provider, and chooses one where only one choice makes
// sense. The choices are stored, so that adding an alias later does not move existing objects to another account.
func (c Content) bindAliases(r *resource, version module.Version, faults *problem.Fields) {
	bound := map[string]string{}
	var needed []string
	for _, binding := range version.Bindings(c.Engine) {
		needed = append(needed, binding.Name)
		var candidates []string
		for name, alias := range sorted(c.Connections) {
			if alias.configures(binding.Source) {
				candidates = append(candidates, name)
			}
		}
		_, moduleAlias, isAliased := strings.Cut(binding.Name, ".")
		switch picked := r.Aliases[binding.Name]; {
		case slices.Contains(candidates, picked):
			bound[binding.Name] = picked
		case picked != "":
			faults.Add("aliases."+binding.Name,
				"the Resource %q uses the alias %q, but the deployment's aliases for %s are: %s",
				r.Name, picked, binding.Source, listOrNone(candidates))
		case len(candidates) == 1:
			bound[binding.Name] = candidates[0]
		case isAliased && slices.Contains(candidates, moduleAlias):
			bound[binding.Name] = moduleAlias
		case !isAliased && slices.Contains(candidates, c.State.Alias):
			bound[binding.Name] = c.State.Alias
		case len(candidates) > 1:
			faults.Add("aliases."+binding.Name, "the Resource %q must pick one of %s", r.Name, strings.Join(candidates, ", "))
		}
	}
	for name := range sorted(r.Aliases) {
		if !slices.Contains(needed, name) {
			faults.Add("aliases."+name, "%s %s has no such provider; it has: %s", r.Module, r.Version, listOrNone(needed))
		}
	}
	r.Aliases = bound
}

// sorted iterates over a map in key order, so that messages and generated configuration are always the same.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
