package resolution

import (
	"fmt"
	"slices"
	"strings"
)

// Changes describes what this resolution installs that an earlier one did not, such as "azurerm 4.74.0 → 4.81.0".
func (r Resolution) Changes(before Resolution) []string {
	return slices.Concat(providerChanges(before.Providers, r.Providers), moduleChanges(before.Modules, r.Modules))
}

func providerChanges(before, after []Provider) (changes []string) {
	// A resolution can hold both engines' builds of a provider, and a deployment can change its engine. So a provider
	// is compared with the entry that has the same source, or failing that, the same name.
	bySource, byName := map[string]Provider{}, map[string]Provider{}
	for _, p := range before {
		bySource[p.Source] = p
		byName[p.Name()] = p
	}
	for _, p := range after {
		was, known := bySource[p.Source]
		if !known {
			was = byName[p.Name()]
		}
		if change := p.changeFrom(was); change != "" && !slices.Contains(changes, change) {
			changes = append(changes, change)
		}
	}
	return changes
}

// changeFrom describes how p differs from was, which is the zero value for a new provider. It returns "" if nothing has
// changed.
func (p Provider) changeFrom(was Provider) string {
	added := slices.DeleteFunc(slices.Clone(p.Hashes), func(hash string) bool { return slices.Contains(was.Hashes, hash) })
	switch {
	case was.Source == "":
		return fmt.Sprintf("%s %s is new", p.Name(), p.Version)
	case was.Version != p.Version:
		return fmt.Sprintf("%s %s → %s", p.Name(), was.Version, p.Version)
	case len(added) == 0:
		return ""
	case len(added) == len(p.Hashes):
		return fmt.Sprintf("%s %s has other checksums", p.Name(), p.Version)
	default:
		// A package only has to match one checksum, so each added checksum allows another package.
		return fmt.Sprintf("%s %s has further checksums", p.Name(), p.Version)
	}
}

func moduleChanges(before, after []Module) (changes []string) {
	earlier := map[string]Module{}
	for _, m := range before {
		earlier[m.Call] = m
	}
	for _, m := range after {
		was, known := earlier[m.Call]
		switch {
		case !known:
			changes = append(changes, fmt.Sprintf("module %s is new: %s %s", m.Call, m.Source, m.Release()))
		case was.Source != m.Source:
			changes = append(changes,
				fmt.Sprintf("module %s: %s %s → %s %s", m.Call, was.Source, was.Release(), m.Source, m.Release()))
		case was.Release() != m.Release():
			changes = append(changes, fmt.Sprintf("module %s: %s → %s", m.Call, was.Release(), m.Release()))
		case was.Digest != m.Digest:
			changes = append(changes, fmt.Sprintf("module %s: %s has other content", m.Call, m.Release()))
		}
	}
	return changes
}

// Name returns the provider's short name: its source without the engines' own registries and without "hashicorp/".
func (p Provider) Name() string {
	name := p.Source
	for _, prefix := range []string{"registry.terraform.io/", "registry.opentofu.org/", "hashicorp/"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

// Release describes the module by its version, or failing that by its commit or the digest of its content.
func (m Module) Release() string {
	switch {
	case m.Version != "":
		return m.Version
	case m.Commit != "":
		return fmt.Sprintf("commit %.12s", m.Commit)
	default:
		return fmt.Sprintf("content %.12s", m.Digest)
	}
}
