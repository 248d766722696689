package rootmodule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type object = map[string]any

// providers returns the terraform and provider blocks, in the engines' JSON syntax.
func (r *renderer) providers() object {
	required, blocks := object{}, map[string][]object{}
	bySource := map[string]Provider{}
	for _, provider := range r.spec.Providers {
		name := r.localNames[provider.Source]
		bySource[provider.Source] = provider
		required[name] = object{"source": provider.Source, "version": provider.Version}
		if block := withDefaults(provider, object{}); len(block) > 0 {
			blocks[name] = append(blocks[name], block)
		}
	}
	for _, alias := range r.spec.Aliases {
		field := "aliases." + alias.Name
		name := r.localNames[alias.Source]
		r.check(field, CheckIdentifier(alias.Name))
		if name == "" {
			r.faults.Add(field, "%q is not a locked provider", alias.Source)
		} else if !r.aliases.take(name + "." + alias.Name) {
			r.faults.Add(field, "is the name of two aliases of %s", alias.Source)
		}
		blocks[name] = append(blocks[name], withDefaults(bySource[alias.Source], r.alias(field, name, alias)))
	}
	settings := object{"required_providers": required, "backend": object{r.target.Backend: object{}}}
	// The engines refuse a constraint that names a pre-release.
	if !strings.Contains(r.target.EngineVersion, "-") {
		settings["required_version"] = r.target.EngineVersion
	}
	file := object{"terraform": settings}
	if len(blocks) > 0 {
		file["provider"] = blocks
	}
	return file
}

func (r *renderer) alias(field, localName string, alias Alias) object {
	block := object{"alias": alias.Name}
	hint := localName + "__" + alias.Name + "__"
	r.faults.Nest(field+".settings", CheckSettings(alias.Settings))
	for _, name := range slices.Sorted(maps.Keys(alias.Settings)) {
		if value, err := decodeValue(alias.Settings[name]); err == nil {
			block[name] = outline(r.variable(hint+name, value), value)
		}
	}
	for _, name := range alias.Credentials {
		r.check(field+".credentials", checkArgument(name, providerMetaArguments))
		value, given := r.target.Credentials[alias.Name][name]
		if !given {
			r.faults.Add(field+".credentials", "the operation's credentials have no %q", name)
		}
		if _, set := block[name]; set {
			r.faults.Add(field+".settings."+name, "comes from the Connection: remove it from the settings")
		}
		block[name] = "${" + r.ephemeral(hint+name, value) + "}"
	}
	return block
}

// outline writes out the parts of a setting's structure that could be nested blocks, and reads the rest from the
// variable at base. In JSON syntax, the result is valid whether the provider's schema has a block or an attribute
// there.
func outline(base string, value any) any {
	if list, ok := value.([]any); ok && !slices.ContainsFunc(list, cannotBeBlock) {
		blocks := make([]any, len(list))
		for i, element := range list {
			blocks[i] = outline(fmt.Sprintf("%s[%d]", base, i), element)
		}
		return blocks
	}
	if body, ok := value.(object); ok && !cannotBeBlock(body) {
		block := object{}
		for name, element := range body {
			block[name] = outline(base+"."+name, element)
		}
		return block
	}
	if value == nil {
		return nil
	}
	return "${" + base + "}"
}

func cannotBeBlock(value any) bool {
	body, ok := value.(object)
	for name := range body {
		if !isIdentifier(name) || name == "dynamic" {
			return true
		}
	}
	return !ok
}

// withDefaults adds two settings that azurerm needs. One is a features block. The other turns off the registration of
// resource providers, which a principal that is limited to one resource group is not allowed to do.
func withDefaults(provider Provider, block object) object {
	if !strings.HasSuffix(provider.Source, "/hashicorp/azurerm") {
		return block
	}
	if block["features"] == nil {
		block["features"] = object{}
	}
	const current, legacy = "resource_provider_registrations", "skip_provider_registration"
	major, _, _ := strings.Cut(provider.Version, ".")
	switch {
	case block[current] != nil || block[legacy] != nil:
	case major == "2" || major == "3":
		block[legacy] = true
	default:
		block[current] = "none"
	}
	return block
}
