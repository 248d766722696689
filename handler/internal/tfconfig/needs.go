package tfconfig

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/plangate/plangate/handler/internal/protocol"
)

// Obstacle is why configuration that can be read may not run.
type Obstacle struct {
	Code string
	// At is "file" or "file:line", or empty if the obstacle has no one place.
	At           string
	Message, Fix string
}

// Constraints returns the providers that the surveyed modules need, by full source, with their constraints.
func (s Survey) Constraints(locks []Lock) map[string][]string {
	constraints := map[string][]string{}
	for _, m := range s.Modules {
		for _, p := range m.Providers {
			address := p.Address(s.Engine.Registry())
			constraints[address] = append(constraints[address], p.Constraint)
		}
	}
	// The lock file is the only record of what modules from elsewhere need.
	for _, lock := range locks {
		_, named := constraints[lock.Source]
		if len(s.Remote) > 0 && (named || !isOtherRegistry(s.Engine, lock.Source)) {
			constraints[lock.Source] = append(constraints[lock.Source], lock.Constraints)
		}
	}
	delete(constraints, BuiltIn)
	for address, texts := range constraints {
		constraints[address] = sortedSet(texts)
	}
	return constraints
}

// LockCommand returns the command that locks a module's providers for an engine on the usual runners.
func LockCommand(engine protocol.Engine) string {
	program := "tofu"
	if engine.Name == protocol.Terraform {
		program = "terraform"
	}
	return program + " providers lock -platform=linux_amd64 -platform=linux_arm64"
}

// CheckLocks returns an obstacle for each provider, given by full source with its constraints, that the locks of the
// module in dir do not let an engine install.
func CheckLocks(engine protocol.Engine, dir string, locks []Lock, constraints map[string][]string) []Obstacle {
	var obstacles []Obstacle
	for _, source := range slices.Sorted(maps.Keys(constraints)) {
		if o, blocked := checkLock(engine, path.Join(dir, LockFile), locks, source, constraints[source]); blocked {
			obstacles = append(obstacles, o)
		}
	}
	return obstacles
}

func checkLock(engine protocol.Engine, file string, locks []Lock, source string, wants []string) (Obstacle, bool) {
	fix := fmt.Sprintf("Run `%s` in the module's directory, and commit %s.", LockCommand(engine), LockFile)
	obstacle := func(code, format string, args ...any) (Obstacle, bool) {
		return Obstacle{Code: code, At: file, Message: fmt.Sprintf(format, args...), Fix: fix}, true
	}
	i := slices.IndexFunc(locks, func(l Lock) bool { return l.Source == source })
	if i < 0 {
		if i = slices.IndexFunc(locks, func(l Lock) bool { return ShortSource(l.Source) == ShortSource(source) }); i >= 0 {
			return obstacle("lock_missing", "%s was made for another engine or registry: it locks %s, and %s needs %s.",
				file, locks[i].Source, engine.Name, source)
		}
		return obstacle("lock_missing", "%s is missing from %s.", source, file)
	}
	for _, constraint := range wants {
		if !AllowsProvider(constraint, locks[i].Version) {
			fix = "Delete the provider's entry. " + fix
			return obstacle("lock_constraint", "%s locks %s %s, but the module needs %s.",
				file, source, locks[i].Version, constraint)
		}
	}
	if locks[i].Platforms() == 0 {
		return obstacle("lock_checksums", `%s has no "h1:" checksums for %s, so a runner cannot verify it.`, file, source)
	}
	return Obstacle{}, false
}

// sortedSet returns the texts that are not empty, each once.
func sortedSet(texts []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(texts))), func(t string) bool { return t == "" })
}
