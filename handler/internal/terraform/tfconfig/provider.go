package tfconfig

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// BuiltIn is the source of the provider that is part of the engines.
const BuiltIn = "terraform.io/builtin/terraform"

// Provider is a module's requirement for one provider.
type Provider struct {
	// Source is in lower case, and has a host only if the module names one.
	Source     string
	Constraint string
	// Aliases lists the configuration_aliases, such as "azurerm.hub".
	Aliases []string
}

// Address returns the provider's full source, given the engine's own registry.
func (p Provider) Address(registry string) string {
	if strings.Count(p.Source, "/") == 1 {
		return registry + "/" + p.Source
	}
	return p.Source
}

// ImpliedSource returns the source that the engines assume for a local name without one.
func ImpliedSource(name string) string {
	if name == "terraform" {
		return BuiltIn
	}
	return "hashicorp/" + strings.ToLower(name)
}

// ShortSource returns a provider's full source without its host.
func ShortSource(source string) string {
	_, short, _ := strings.Cut(source, "/")
	return short
}

var sourcePattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*(:[0-9]+)?/)?[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9-]*$`)

// settings reads the terraform blocks of one file.
func (l *loader) settings(blocks []*block, override bool) {
	var versions []EngineVersion
	for _, b := range blocks {
		if attribute, has := b.attributes["required_version"]; has {
			versions = append(versions, l.requiredVersion(attribute))
		}
		for _, nested := range b.nested {
			if nested.Type == "required_providers" {
				l.requiredProviders(nested, override)
				continue
			}
			l.module.RootBlocks = append(l.module.RootBlocks, describeBlock(nested))
			if nested.Type == "backend" || nested.Type == "cloud" {
				// A backend or cloud block in an override file replaces the earlier block entirely, even one of the
				// other kind.
				l.module.Backend = l.backend(nested)
			}
		}
	}
	if override && len(versions) > 0 {
		l.module.EngineVersions = slices.DeleteFunc(l.module.EngineVersions,
			func(v EngineVersion) bool { return !v.Language })
	}
	l.module.EngineVersions = append(l.module.EngineVersions, versions...)
}

func (l *loader) requiredProviders(b *hcl.Block, override bool) {
	attributes, diags := b.Body.JustAttributes()
	l.report(position(b.DefRange), diags)
	if len(l.module.Providers) > 0 && !override {
		l.add(position(b.DefRange), "A module may have one required_providers block. Merge this with the other.")
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		l.declare(name, l.requirement(attributes[name]), position(attributes[name].Range))
	}
}

func (l *loader) requirement(attribute *hcl.Attribute) Provider {
	p := Provider{Source: ImpliedSource(attribute.Name)}
	pairs, diags := hcl.ExprMap(attribute.Expr)
	if diags.HasErrors() {
		// In the older syntax, the value is only a version constraint.
		p.Constraint = l.constraint(attribute.Expr)
	}
	for _, pair := range pairs {
		switch key := l.text(pair.Key); key {
		case "source":
			p.Source = strings.ToLower(l.text(pair.Value))
			if !strings.Contains(p.Source, "/") {
				p.Source = ImpliedSource(p.Source)
			}
		case "version":
			p.Constraint = l.constraint(pair.Value)
		case "configuration_aliases":
			p.Aliases = l.aliases(attribute.Name, pair.Value)
		default:
			l.add(position(pair.Key.Range()), "A provider has no %q. Use source, version or configuration_aliases.", key)
		}
	}
	return p
}

func (l *loader) aliases(provider string, list hcl.Expression) []string {
	items, diags := hcl.ExprList(list)
	l.report(position(list.Range()), diags)
	var aliases []string
	for _, item := range items {
		if name, alias := l.providerReference(item); name != provider {
			l.add(position(item.Range()), "Write a configuration alias of this provider as %s.NAME.", provider)
		} else if alias != "" {
			aliases = append(aliases, name+"."+alias)
		}
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// use records that the module needs a provider. If the provider was not declared, its source is implied by its name.
func (l *loader) use(name, at string) {
	if _, declared := l.module.Providers[name]; !declared {
		l.declare(name, Provider{Source: ImpliedSource(name)}, at)
	}
}

func (l *loader) declare(name string, p Provider, at string) {
	if !hclsyntax.ValidIdentifier(name) || !sourcePattern.MatchString(p.Source) {
		l.add(at, `The provider %q has no valid name or source. Write a source as "namespace/name" or "host/namespace/name".`,
			name)
	}
	l.module.Providers[name] = p
}

// providerReference reads "name" or "name.alias", bare or in quotes.
func (l *loader) providerReference(expr hcl.Expression) (name, alias string) {
	if indexed, isIndexed := expr.(*hclsyntax.IndexExpr); isIndexed {
		// OpenTofu allows an index that selects one instance of a provider configuration.
		expr = indexed.Collection
	}
	var traversal hcl.Traversal
	var diags hcl.Diagnostics
	quoted, _ := fixedText(expr)
	if text, _, _ := strings.Cut(quoted, "["); text != "" {
		traversal, diags = hclsyntax.ParseTraversalAbs([]byte(text), expr.Range().Filename, expr.Range().Start)
	} else {
		traversal, diags = hcl.AbsTraversalForExpr(expr)
	}
	if !l.report(position(expr.Range()), diags) {
		return "", ""
	}
	if len(traversal) > 1 {
		if step, isName := traversal[1].(hcl.TraverseAttr); isName {
			alias = step.Name
		}
	}
	return traversal.RootName(), alias
}

func (p *parser) constraint(expr hcl.Expression) string {
	text := strings.TrimSpace(p.text(expr))
	if _, err := parseConstraint(text); err != nil {
		p.add(position(expr.Range()), `%q is not a version constraint. Write one such as ">= 1.2, < 2.0".`, text)
	}
	return text
}
