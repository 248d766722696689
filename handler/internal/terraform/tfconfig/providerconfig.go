package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ProviderConfig is one provider block. A block in an override file is listed separately from the block that it
// changes.
type ProviderConfig struct {
	// Name is the provider's local name.
	Name, Alias string
	// Arguments holds the sorted names of the block's arguments, except alias and version. In JSON it includes nested
	// blocks, which look like arguments.
	Arguments []string
	// Override is true in an override file.
	Override bool
}

// configureProviders reads the provider blocks, and must run after required_providers has been read. The engines
// install a provider even if it only has a provider block, and they still obey a version argument in that block.
func (l *loader) configureProviders() {
	versions := map[string]map[string]string{}
	for _, b := range l.providerBlocks {
		config := ProviderConfig{Name: b.Labels[0], Arguments: arguments(b), Override: isOverride(b.DefRange.Filename)}
		if attribute, has := b.attributes["alias"]; has {
			config.Alias = l.text(attribute.Expr)
		}
		if attribute, has := b.attributes["version"]; has {
			if versions[config.Name] == nil {
				versions[config.Name] = map[string]string{}
			}
			versions[config.Name][config.Alias] = l.constraint(attribute.Expr)
		}
		l.use(config.Name, position(b.DefRange))
		l.module.ProviderConfigs = append(l.module.ProviderConfigs, config)
	}
	for name, byAlias := range versions {
		p := l.module.Providers[name]
		p.Constraint = strings.Join(sortedSet(append(slices.Collect(maps.Values(byAlias)), p.Constraint)), ", ")
		l.module.Providers[name] = p
	}
}

func arguments(b *block) []string {
	var names []string
	if body, isNative := b.Body.(*hclsyntax.Body); isNative {
		names = slices.Sorted(maps.Keys(body.Attributes))
	} else {
		// JSON repeats a name to repeat a nested block, so the error about duplicates is ignored.
		attributes, _ := b.Body.JustAttributes()
		names = slices.Sorted(maps.Keys(attributes))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "alias" || name == "version" })
}
