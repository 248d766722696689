package resolution

import (
	"fmt"
	"slices"
	"strings"
)

// Changes says in words what differs from an earlier resolution, such as "azurerm 4.74.0 → 4.81.0".
func (r Resolution) Changes(before Resolution) []string {
	return slices.Concat(providerChanges(before.Providers, r.Providers), moduleChanges(before.Modules, r.Modules))
}

func providerChanges(before, after []Provider) (changes []string) {
	earlier := map[string]Provider{}
	for _, p := range before {
		earlier[p.Name()] = p
	}
	for _, p := range after {
		was, known := earlier[p.Name()]
		switch {
		case !known:
			changes = append(changes, fmt.Sprintf("%s %s is new", p.Name(), p.Version))
		case was.Version != p.Version:
			changes = append(changes, fmt.Sprintf("%s %s → %s", p.Name(), was.Version, p.Version))
		case !slices.ContainsFunc(p.Hashes, func(hash string) bool { return slices.Contains(was.Hashes, hash) }):
			changes = append(changes, fmt.Sprintf("%s %s has other checksums", p.Name(), p.Version))
		}
	}
	return changes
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

// Name returns the provider's source as people say it: without the engines' own registries, and without "hashicorp/".
func (p Provider) Name() string {
	name := p.Source
	for _, prefix := range []string{"registry.terraform.io/", "registry.opentofu.org/", "hashicorp/"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

// Release names the module's version, or else its commit, or else its content.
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
