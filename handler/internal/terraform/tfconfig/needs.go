package tfconfig

import (
	"slices"
)

// Obstacle is why configuration that can be read may not run.
type Obstacle struct {
	Code string
	// At is "file" or "file:line", or empty if the obstacle has no one place.
	At           string
	Message, Fix string
}

// Constraints returns the providers that the surveyed modules need, by full source, with their constraints.
func (s Survey) Constraints() map[string][]string {
	constraints := map[string][]string{}
	for _, m := range s.Modules {
		for _, p := range m.Providers {
			address := p.Address(s.Engine.Registry())
			constraints[address] = append(constraints[address], p.Constraint)
		}
	}

	delete(constraints, BuiltIn)
	for address, texts := range constraints {
		constraints[address] = sortedSet(texts)
	}
	return constraints
}

// sortedSet returns the texts that are not empty, each once.
func sortedSet(texts []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(texts))), func(t string) bool { return t == "" })
}
