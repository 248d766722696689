package module

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const (
	resolveFix     = "Run `plangate module version resolve`, with --runner or --lock-file if need be."
	lockConstraint = "lock_constraint"
)

// needsRunner reports whether a runner is to mend some of the blockers. None runs while a lock breaks a constraint:
// whoever wrote the lock file meant that version, so another is not chosen unasked.
func needsRunner(blockers []Blocker) bool {
	return slices.ContainsFunc(blockers, Blocker.Resolvable) &&
		!slices.ContainsFunc(blockers, func(b Blocker) bool { return b.Code == lockConstraint })
}

// blockers returns what stops the approval of a version with the resolution that its contents have, and the first of
// the tenant's engines that the code allows. The engines and the library can change, so these are never stored.
func (s *Service) blockers(
	ctx context.Context, tenant string, r record, c contents,
) ([]Blocker, protocol.Engine, error) {
	settings, err := s.tenants.Lookup(ctx, tenant)
	if err != nil {
		return nil, protocol.Engine{}, err
	}
	v := Version{Release: s.addressed(r), Interface: c.Interface}
	called, unusable, err := s.called(ctx, tenant, c.libraryCalls(v.Address))
	if err != nil {
		return nil, protocol.Engine{}, err
	}
	fitting := slices.DeleteFunc(settings.Engines(), func(e protocol.Engine) bool { return len(v.refuses(e, called)) > 0 })
	if len(fitting) == 0 {
		return slices.Concat(c.Blockers, unusable, v.refusesAll(settings.Engines(), called)), protocol.Engine{}, nil
	}
	unresolved := slices.Concat(c.unresolvedCalls(v.Address), v.lockBlockers(fitting, called))
	return slices.Concat(c.Blockers, unusable, unresolved), fitting[0], nil
}

// refuses returns why the version, or one that it calls, rules an engine out.
func (v Version) refuses(engine protocol.Engine, called []Version) (blockers []Blocker) {
	if err := rootmodule.CheckEphemeral(engine.Name, engine.Version, "a deployment of Resources"); err != nil {
		return []Blocker{{Code: "engine", Message: err.Error() + ".", Fix: "Ask a Plangate admin to add one."}}
	}
	for _, part := range append([]Version{v}, called...) {
		for _, o := range part.Engines[engine.Name].Check(engine) {
			blockers = append(blockers, Blocker{Code: o.Code, Message: o.Message, Fix: o.Fix})
		}
	}
	return blockers
}

func (v Version) refusesAll(engines []protocol.Engine, called []Version) (blockers []Blocker) {
	if len(engines) == 0 {
		return []Blocker{{Code: "engine", Message: "No engine is pinned.", Fix: "Ask a Plangate admin to pin one."}}
	}
	for _, engine := range engines {
		blockers = append(blockers, v.refuses(engine, called)...)
	}
	return unique(blockers)
}

// lockBlockers returns nothing if one of the engines has a checksum for every provider, and otherwise what the first
// one lacks. The other engine then keeps the versions, and a deployment's first plan pins its checksums.
func (v Version) lockBlockers(engines []protocol.Engine, called []Version) []Blocker {
	if slices.ContainsFunc(engines, func(e protocol.Engine) bool { return len(v.unlocked(e, called)) == 0 }) {
		return nil
	}
	return v.unlocked(engines[0], called)
}

// unlocked returns a blocker for each provider that the version's locks do not pin for an engine. They must also serve
// the versions that it calls.
func (v Version) unlocked(engine protocol.Engine, called []Version) (blockers []Blocker) {
	demands := map[string]demand{}
	for _, part := range append([]Version{v}, called...) {
		for _, p := range part.Engines[engine.Name].Providers {
			demands[p.Source] = demand{constraints: sortedSet(append(demands[p.Source].constraints, p.Constraints...))}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(demands)) {
		b := Blocker{Fix: resolveFix, resolvable: true}
		switch lock, locked := v.lock(engine, source); {
		case !locked:
			b.Code, b.Message = "lock_missing", fmt.Sprintf("No version of %s is locked.", source)
		case demands[source].refuses(lock):
			b.Code, b.resolvable = lockConstraint, false
			b.Message = fmt.Sprintf("%s is locked to %s, but the module needs %s.",
				source, lock.Version, strings.Join(demands[source].constraints, ", "))
		case len(lock.Hashes) == 0:
			b.Code, b.Message = "lock_checksums", fmt.Sprintf("%s %s is locked without a checksum.", source, lock.Version)
		default:
			continue
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// lock returns the lock of a provider as an engine can use it.
func (i Interface) lock(engine protocol.Engine, source string) (tfconfig.Lock, bool) {
	return find(i.Engines[engine.Name].usable(engine, i.Locks), func(l tfconfig.Lock) bool { return l.Source == source })
}

func (r Requirements) usable(engine protocol.Engine, locks []tfconfig.Lock) []tfconfig.Lock {
	return tfconfig.ForEngine(locks, engine, r.needs)
}

func (r Requirements) needs(source string) bool {
	return slices.ContainsFunc(r.Providers, func(p Provider) bool { return p.Source == source })
}
