package deployment

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// setResource replaces the Resource at an index with what a request asks for, and checks its inputs.
func (e *edit) setResource(ctx context.Context, i int, request ResourceRequest) error {
	old := e.content.Resources[i]
	version, err := e.pickVersion(ctx, old, request)
	if err != nil {
		return err
	}
	updated := resource{
		Key: old.Key, Name: old.Name, Module: version.Module, Version: version.Version,
		Secrets: map[string]secret.Ref{}, Aliases: request.Aliases,
	}
	if updated.Aliases == nil {
		updated.Aliases = keptAliases(old, version, e.content)
	}
	var faults problem.Fields
	request.SecretInputs = variableset.Values{Noun: "inputs", Plain: request.Inputs, Secret: request.SecretInputs}.
		Keep(old.Secrets, request.RemoveSecretInputs, &faults)
	plain, secrets := splitSecrets(request, version, &faults)
	updated.Inputs, err = e.keyReferences(plain, &faults)
	if err != nil {
		return err
	}
	values, err := mapReferences(updated.Inputs, func(reference) any { return inputs.Unknown{} })
	if err != nil {
		return err
	}
	for name, raw := range sorted(secrets) {
		values[name] = e.setSecretInput(&updated, old, name, raw, &faults)
		// A stored secret was checked only against the old module version, so it is checked again for a new one.
		if ref := updated.Secrets[name]; ref != "" && updated.Version != old.Version {
			values[name], err = e.storedSecret(ctx, ref)
			if err != nil {
				return fmt.Errorf("reading the secret input %q of %q: %w", name, updated.Name, err)
			}
		}
	}
	updated.HyphenatedTags, err = e.resourceNeedsHyphenatedTags(ctx, old, version)
	if err != nil {
		return err
	}
	supplyTags(values, version, e.content.tags(version.Home, updated.HyphenatedTags))
	for _, fault := range version.CheckInputs(values) {
		if _, declared := version.Variable(fault.Name); !declared && updated.Secrets[fault.Name] != "" {
			fault.Message = "this version of the module has no such input; name the stored secret in remove_secret_inputs"
		}
		faults.Add(inputField(fault.Name, request), "%s", fault.Message)
	}
	e.content.Resources[i] = updated
	return faults.Err()
}

// pickVersion returns the module version that a request names. A Resource may keep a version that has since been
// revoked, so that its inputs can still be edited, but it cannot move to a revoked version.
func (e *edit) pickVersion(ctx context.Context, old resource, request ResourceRequest) (module.Version, error) {
	if old.Module != "" && old.Module != request.Module {
		return module.Version{}, problem.InField("module", "a Resource keeps its module, %q; add another Resource instead",
			old.Module)
	}
	version, err := e.library.version(ctx, request.Module, request.Version)
	if problem.Is(err, problem.NotFound) {
		if _, err := e.Modules.Releases(ctx, e.record.Tenant, request.Module); err != nil {
			return module.Version{}, catalog.AsFieldError("module", err)
		}
	}
	if err != nil {
		return module.Version{}, catalog.AsFieldError("version", err)
	}
	if version.Status == module.Approved || version.Status == module.Deprecated || version.Version == old.Version {
		return version, nil
	}
	advice := "Choose another, or ask the module's owner to approve it."
	if version.Status == module.Revoked {
		advice = "A revocation is final, so choose another."
	}
	return module.Version{}, problem.New(problem.Invalid, "version_not_approved",
		"%s %s is %s, and only an approved version can be used. %s",
		version.Module, version.Version, version.Status, advice).About("version")
}

// keptAliases returns the aliases that a Resource had chosen, for the providers that the module version still has.
func keptAliases(old resource, version module.Version, content Content) map[string]string {
	kept := map[string]string{}
	for _, binding := range version.Bindings(content.Engine) {
		if alias, ok := old.Aliases[binding.Name]; ok {
			kept[binding.Name] = alias
		}
	}
	return kept
}

// splitSecrets separates plain inputs from secret ones. An input that the module declares sensitive or ephemeral
// becomes secret, unless it is null or is a single reference to an output.
func splitSecrets(
	request ResourceRequest, version module.Version, faults *problem.Fields,
) (plain, secrets map[string]json.RawMessage) {
	plain, secrets = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	maps.Copy(secrets, request.SecretInputs)
	for name, raw := range sorted(request.Inputs) {
		declared, _ := version.Variable(name)
		references, _ := referencesIn(map[string]json.RawMessage{name: raw})
		isSingleReference := len(references) == 1 && len(references[0].path) == 1
		switch given, isAlsoSecret := request.SecretInputs[name]; {
		case isAlsoSecret && !variableset.IsNull(given):
			faults.Add("inputs."+name, "this is in secret_inputs too; keep one of them")
		case !declared.Sensitive && !declared.Ephemeral, variableset.IsNull(raw), isSingleReference:
			plain[name] = raw
			delete(secrets, name)
		default:
			secrets[name] = raw
		}
	}
	return plain, secrets
}

// setSecretInput queues a secret input's new value for the vault, or keeps the stored value if the new one is null. It
// returns the value to check against the module's variable, which is unknown for a stored value.
func (e *edit) setSecretInput(r *resource, old resource, name string, raw json.RawMessage, faults *problem.Fields) any {
	field := "secret_inputs." + name
	if variableset.IsNull(raw) {
		r.Secrets[name] = old.Secrets[name]
		if r.Secrets[name] == "" {
			faults.Add(field, "null keeps the stored value, and there is none; give a value or leave this out")
		}
		return inputs.Unknown{}
	}
	values, err := mapReferences(map[string]json.RawMessage{name: raw}, func(reference) any {
		faults.Add(field,
			"a secret input cannot hold a reference; give a value, or make the whole input one reference in inputs")
		return inputs.Unknown{}
	})
	if err != nil || len(raw) > secret.MaxSize {
		faults.Add(field, "give a JSON value of at most %d KiB", secret.MaxSize>>10)
		return inputs.Unknown{}
	}
	e.secrets = append(e.secrets, newSecret{name: name, value: secret.New(string(raw)), refs: r.Secrets})
	return values[name]
}

func (e *edit) storedSecret(ctx context.Context, ref secret.Ref) (any, error) {
	value, err := e.Vault.Get(ctx, e.record.Tenant, ref)
	if err != nil {
		return nil, err
	}
	return decodeValue(json.RawMessage(value.Reveal()))
}

// keyReferences rewrites references to use each Resource's key in place of its name, so that they survive a rename.
func (e *edit) keyReferences(
	values map[string]json.RawMessage, faults *problem.Fields,
) (map[string]json.RawMessage, error) {
	names := listOrNone(slices.Sorted(maps.Values(e.content.ResourceNames())))
	return rewriteReferences(values, func(ref reference) any {
		field := "inputs." + strings.Join(ref.path, ".")
		i := e.content.find(ref.resource)
		switch {
		case ref.deployment != "":
		case ref.resource == "":
			faults.Add(field, `write a reference as {"%s": "RESOURCE.OUTPUT"}, with nothing beside it but "%s"`,
				referenceKey, deploymentKey)
		case i < 0:
			faults.Add(field, "there is no Resource %q in this deployment; it has: %s", ref.resource, names)
		default:
			return ref.to(e.content.Resources[i].Key)
		}
		return ref.to("")
	})
}

// inputField returns the request field in which an error about an input is reported.
func inputField(path string, request ResourceRequest) string {
	name := path
	if i := strings.IndexAny(path, ".["); i >= 0 {
		name = path[:i]
	}
	if _, isSecret := request.SecretInputs[name]; isSecret {
		return "secret_inputs." + path
	}
	return "inputs." + path
}
