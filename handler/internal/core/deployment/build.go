package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Build is what a runner needs to run a revision or a draft. It holds secrets, so it leaves the service only encrypted.
type Build struct {
	Root rootmodule.Spec
	// Source is set in place of Root for a repository deployment.
	Source      *protocol.Source
	Credentials protocol.Credentials
	// Approved holds the remote modules that the Resources' versions were approved with.
	Approved resolution.Resolution
}

// Secrets lists every secret in the build, for redaction.
func (b Build) Secrets() []string {
	return slices.Concat(b.Credentials.Secrets, b.Root.SecretTexts(), b.Source.SecretTexts())
}

// Build turns content into a root module and its credentials, given the credential behind each alias and the values
// of the other deployments' outputs.
func (s *Service) Build(
	ctx context.Context, tenant string, content Content, credentials map[string]connection.Credential,
	outputs OutputValues,
) (Build, error) {
	for _, use := range content.Upstream {
		if outputs[use.Identity()] == nil {
			return Build{}, fmt.Errorf("the value of %s has not been pinned", use)
		}
	}
	content.outputs = outputs
	build := Build{
		Root: rootmodule.Spec{
			Forget: content.Leftovers.Forget, Providers: slices.Concat(content.Providers, content.Leftovers.Providers),
			Imports: content.Adoption.Imports, Moves: content.Adoption.Moves,
		},
		Credentials: protocol.Credentials{Env: map[string]string{}, Aliases: map[string]map[string]string{}},
	}
	library := s.newLibrary(tenant, content)
	for _, r := range content.Resources {
		version, err := library.version(ctx, r.Module, r.Version)
		if err != nil {
			return Build{}, err
		}
		call, err := content.call(r, version)
		if err != nil {
			return Build{}, err
		}
		for name, ref := range sorted(r.Secrets) {
			value, err := s.Vault.Get(ctx, tenant, ref)
			if err != nil {
				return Build{}, fmt.Errorf("reading the secret input %q of %q: %w", name, r.Name, err)
			}
			delete(call.Inputs, name)
			declared, _ := version.Variable(name)
			call.Secrets[name] = rootmodule.SecretInput{Value: json.RawMessage(value.Reveal()), Ephemeral: declared.Ephemeral}
		}
		build.Root.Calls = append(build.Root.Calls, call)
		build.Approved.Modules = append(build.Approved.Modules, version.Resolution.Under(r.Key)...)
	}
	var err error
	build.Credentials.Secrets, err = s.formerSecretTexts(ctx, tenant, content)
	if err != nil {
		return Build{}, err
	}
	// If two aliases set the same environment variable, the later one wins. So current aliases override leftover ones,
	// and the state's alias overrides all.
	for _, aliases := range []map[string]Alias{content.Leftovers.Aliases, content.Connections} {
		for name, alias := range sorted(aliases) {
			if err := build.addAlias(name, alias, credentials[name]); err != nil {
				return Build{}, err
			}
		}
	}
	if content.Source != nil {
		if err := build.addSource(content, credentials); err != nil {
			return Build{}, err
		}
		return build, s.addVariables(ctx, tenant, content, build.Source)
	}
	if content.State.Alias != "" {
		maps.Copy(build.Credentials.Env, credentials[content.State.Alias].StateVariables())
	}
	return build, nil
}

func (c Content) call(r resource, version module.Version) (rootmodule.Call, error) {
	call := rootmodule.Call{
		Key: r.Key, Archive: version.RunArchive(), Path: version.Path, Providers: version.Bindings(c.Engine),
		Inputs: map[string]json.RawMessage{}, Secrets: map[string]rootmodule.SecretInput{},
	}
	for i, binding := range call.Providers {
		call.Providers[i].Alias = r.Aliases[binding.Name]
	}
	for _, output := range version.Outputs {
		if !output.Ephemeral {
			call.Outputs = append(call.Outputs, rootmodule.Output{Name: output.Name, Sensitive: output.Sensitive})
		}
	}
	values := make(map[string]any, len(r.Inputs))
	for name, raw := range r.Inputs {
		var err error
		values[name], err = decodeValue(raw)
		if err != nil {
			return rootmodule.Call{}, fmt.Errorf("decoding the input %q of %q: %w", name, r.Name, err)
		}
	}
	supplyTags(values, version, c.tags(version.Home, r.HyphenatedTags))
	for name, value := range sorted(values) {
		value = walk(value, []string{name}, func(ref reference) any {
			if ref.deployment != "" {
				return c.valueOf(ref)
			}
			call.References = append(call.References,
				rootmodule.Reference{Path: ref.path, Key: ref.resource, Output: ref.output})
			return nil
		})
		var err error
		call.Inputs[name], err = json.Marshal(value)
		if err != nil {
			return rootmodule.Call{}, fmt.Errorf("encoding the input %q of %q: %w", name, r.Name, err)
		}
	}
	return call, nil
}

func (b *Build) addAlias(name string, alias Alias, credential connection.Credential) error {
	for _, value := range sorted(credential.Secrets) {
		b.Credentials.Secrets = append(b.Credentials.Secrets, value.Reveal())
	}
	maps.Copy(b.Credentials.Env, credential.Variables())
	i := slices.IndexFunc(b.Root.Providers, func(p rootmodule.Provider) bool { return alias.configures(p.Source) })
	if i < 0 {
		return nil
	}
	configured := rootmodule.Alias{Name: name, Source: b.Root.Providers[i].Source, Settings: map[string]json.RawMessage{}}
	maps.Copy(configured.Settings, alias.Settings)
	arguments := credential.Arguments(alias.Provider)
	var err error
	configured.Credentials, err = b.passArguments(name, credential, arguments, configured.Settings)
	b.Root.Aliases = append(b.Root.Aliases, configured)
	return err
}

// passArguments adds a provider's plain arguments to its settings, and its secret arguments to the build's credentials.
// It returns the names of the secret arguments.
func (b *Build) passArguments(
	alias string, credential connection.Credential, arguments connection.Arguments, settings map[string]json.RawMessage,
) (secrets []string, err error) {
	for argument, value := range arguments.Plain {
		settings[argument], err = json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("encoding the argument %q of the alias %q: %w", argument, alias, err)
		}
	}
	b.Credentials.Aliases[alias] = map[string]string{}
	for argument, secretName := range sorted(arguments.Secret) {
		secrets = append(secrets, argument)
		b.Credentials.Aliases[alias][argument] = credential.Secrets[secretName].Reveal()
	}
	return secrets, nil
}

// TagsVariable is the variable that a root module in a repository declares to receive Plangate's tags.
const TagsVariable = "plangate_tags"

func (b *Build) addSource(content Content, credentials map[string]connection.Credential) error {
	src, commit := content.Source, content.Checkout
	tags, err := json.Marshal(content.tags(src.Repository.Home(src.Path), content.HyphenatedTags))
	if err != nil {
		return err
	}
	b.Source = &protocol.Source{
		Archive: cmp.Or(commit.Archive, commit.Digest), Path: src.Path, VariableFiles: src.VariableFiles,
		Variables: map[string]json.RawMessage{TagsVariable: tags}, Secrets: map[string]json.RawMessage{},
	}
	for name := range sorted(content.Connections) {
		if !slices.Contains(content.ProviderAliases, name) {
			maps.Copy(b.Credentials.Env, credentials[name].DefaultVariables())
		} else if err := b.addSignIns(name, credentials[name], commit.ProviderAliases); err != nil {
			return err
		}
	}
	return nil
}
