package module

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// demand is what one version asks of one provider.
type demand struct {
	by          Release
	constraints []string
	lock        tfconfig.Lock
}

// SelectProviders returns the one locked version of each provider for a deployment of these module versions: the
// highest among their locks that meets every constraint.
func SelectProviders(engine protocol.Engine, versions []Version) ([]rootmodule.Provider, error) {
	demands, seen := map[string][]demand{}, map[string]bool{}
	for _, v := range versions {
		if seen[v.String()] {
			continue
		}
		seen[v.String()] = true
		if err := v.requireRunnable(engine); err != nil {
			return nil, err
		}
		for _, p := range v.Engines[engine.Name].Providers {
			lock, _ := v.lock(engine, p.Source)
			demands[p.Source] = append(demands[p.Source], demand{by: v.Release, constraints: p.Constraints, lock: lock})
		}
	}
	var selected []rootmodule.Provider
	for _, source := range slices.Sorted(maps.Keys(demands)) {
		provider, err := selectProvider(source, demands[source])
		if err != nil {
			return nil, err
		}
		selected = append(selected, provider)
	}
	return selected, nil
}

// KeepNewer returns the selected providers, except that one which was newer before stays so if every constraint allows
// it. A provider refuses objects in the state that a newer version of it has written.
func KeepNewer(
	engine protocol.Engine, versions []Version, selected, before []rootmodule.Provider,
) []rootmodule.Provider {
	kept := slices.Clone(selected)
	for i, provider := range kept {
		old, found := find(before, func(p rootmodule.Provider) bool { return p.Source == provider.Source })
		if !found || CompareNumbers(old.Version, provider.Version) <= 0 {
			continue
		}
		refuses := func(p Provider) bool {
			return p.Source == old.Source && demand{constraints: p.Constraints}.refuses(tfconfig.Lock{Version: old.Version})
		}
		if !slices.ContainsFunc(versions,
			func(v Version) bool { return slices.ContainsFunc(v.Engines[engine.Name].Providers, refuses) }) {
			kept[i] = old
		}
	}
	return kept
}

func (v Version) requireRunnable(engine protocol.Engine) error {
	if !v.WasApproved() {
		return problem.New(problem.Invalid, "module_not_approved",
			"Module %s is not approved. Ask a module owner to approve it, or choose an approved version.", v.Release)
	}
	// A lock without checksums is the other engine's, and serves.
	blockers := slices.DeleteFunc(slices.Concat(v.refuses(engine, nil), v.unlocked(engine, nil)),
		func(b Blocker) bool { return b.Code == "lock_checksums" })
	if len(blockers) > 0 {
		return problem.New(problem.Invalid, "engine_mismatch",
			"Module %s cannot run on %s %s. Choose another engine, or ask its owner for a new version.\n%s",
			v.Release, engine.Name, engine.Version, lines(blockers))
	}
	return nil
}

func selectProvider(source string, demands []demand) (rootmodule.Provider, error) {
	slices.SortStableFunc(demands, func(a, b demand) int { return CompareNumbers(b.lock.Version, a.lock.Version) })
	fitting, found := find(demands, func(candidate demand) bool {
		return !slices.ContainsFunc(demands, func(d demand) bool { return d.refuses(candidate.lock) })
	})
	if !found {
		return rootmodule.Provider{}, conflict(source, demands)
	}
	provider := rootmodule.Provider{Source: source, Version: fitting.lock.Version}
	for _, d := range demands {
		if d.lock.Version == provider.Version {
			provider.Hashes = append(provider.Hashes, d.lock.Hashes...)
		}
	}
	provider.Hashes = sortedSet(provider.Hashes)
	return provider, nil
}

func (d demand) refuses(lock tfconfig.Lock) bool {
	return slices.ContainsFunc(d.constraints, func(c string) bool { return !tfconfig.AllowsProvider(c, lock.Version) })
}

// conflict explains demands, from the highest lock down, that no lock satisfies.
func conflict(source string, demands []demand) error {
	var needs, behind []string
	for _, d := range demands {
		if len(d.constraints) > 0 {
			needs = append(needs, fmt.Sprintf("Module %s needs %s %s and is locked to %s.",
				d.by, tfconfig.ShortSource(source), strings.Join(d.constraints, ", "), d.lock.Version))
		}
		if d.refuses(demands[0].lock) {
			behind = append(behind, fmt.Sprintf("%q", d.by.Module))
		}
	}
	return problem.New(problem.Invalid, "provider_conflict",
		"%s\nA deployment can use one version of a provider. Choose a version of %s that allows %s.",
		strings.Join(needs, "\n"), strings.Join(sortedSet(behind), " and of "), demands[0].lock.Version)
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func lines(blockers []Blocker) string {
	texts := make([]string, len(blockers))
	for i, blocker := range blockers {
		texts[i] = blocker.String()
	}
	return strings.Join(texts, "\n")
}
