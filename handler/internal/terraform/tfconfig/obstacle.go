package tfconfig

import (
	"slices"
)

// Obstacle is a reason why a configuration cannot run, although it can be read.
type Obstacle struct {
	Code string
	// At is "file" or "file:line". It is empty if the obstacle has no single location.
	At           string
	Message, Fix string
	// Missing is true if the obstacle is only that some files are not there.
	Missing bool `json:"-"`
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

// sortedSet returns the texts in order, without duplicates or empty strings.
func sortedSet(texts []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(texts))), func(t string) bool { return t == "" })
}
