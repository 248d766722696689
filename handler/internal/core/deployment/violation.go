package deployment

import "slices"

// maxViolatingObjects bounds how many addresses a deployment's record holds.
const maxViolatingObjects = 100

// Violation marks an apply whose result violates a guardrail.
type Violation struct {
	Operation int      `json:"operation"`
	Addresses []string `json:"addresses,omitempty" doc:"The violating objects that no later apply has changed. It is absent if a finding names no object, or if there are too many. Only a review can then clear the violation."`
}

// MarkViolation records the objects of an apply that violate guardrails. An empty address stands for a finding that
// names no object.
func (r *Record) MarkViolation(operation int, addresses []string) {
	addresses = slices.Compact(slices.Sorted(slices.Values(addresses)))
	total := len(addresses)
	for _, v := range r.Violations {
		total += len(v.Addresses)
	}
	if total > maxViolatingObjects || slices.Contains(addresses, "") {
		addresses = nil
	}
	r.Violations = append(slices.Clone(r.Violations), Violation{Operation: operation, Addresses: addresses})
}

// ClearFixedViolations clears the violations of the objects that a later apply has changed, because guardrails have
// evaluated those objects again. If no infrastructure is left, it clears every violation.
func (r *Record) ClearFixedViolations(changed map[string]bool) {
	var remaining []Violation
	for _, v := range r.Violations {
		named := len(v.Addresses) > 0
		v.Addresses = slices.DeleteFunc(slices.Clone(v.Addresses), func(address string) bool { return changed[address] })
		if r.HasInfrastructure && (!named || len(v.Addresses) > 0) {
			remaining = append(remaining, v)
		}
	}
	r.Violations = remaining
}

// HasViolation reports whether the deployment has a violation from an apply.
func (s Summary) HasViolation(operation int) bool {
	return slices.ContainsFunc(s.Violations, func(v Violation) bool { return v.Operation == operation })
}

// ClearViolation removes the violation of an apply.
func (r *Record) ClearViolation(operation int) {
	r.Violations = slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool {
		return v.Operation == operation
	})
}
