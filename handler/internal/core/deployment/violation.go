package deployment

import "slices"

// maxViolatingObjects bounds how many addresses a deployment's record holds.
const maxViolatingObjects = 100

// Violation marks an apply that left something which a guardrail objects to.
type Violation struct {
	Operation int      `json:"operation"`
	Addresses []string `json:"addresses,omitempty" doc:"The objects that no later apply has changed. Absent if a finding names none, or there are too many: it then takes a review to clear the mark."`
}

// MarkViolation notes the objects of an apply that guardrails object to. An empty address stands for a finding that
// names no object.
func (r *Record) MarkViolation(operation int, addresses []string) {
	addresses = slices.Compact(slices.Sorted(slices.Values(addresses)))
	held := len(addresses)
	for _, v := range r.Violations {
		held += len(v.Addresses)
	}
	if held > maxViolatingObjects || slices.Contains(addresses, "") {
		addresses = nil
	}
	r.Violations = append(slices.Clone(r.Violations), Violation{Operation: operation, Addresses: addresses})
}

// MendViolations takes the mark off the objects that a later apply has changed, since they have been judged again.
// Nothing stays marked once there is no infrastructure.
func (r *Record) MendViolations(changed map[string]bool) {
	var standing []Violation
	for _, v := range r.Violations {
		named := len(v.Addresses) > 0
		v.Addresses = slices.DeleteFunc(slices.Clone(v.Addresses), func(address string) bool { return changed[address] })
		if r.HasInfrastructure && (!named || len(v.Addresses) > 0) {
			standing = append(standing, v)
		}
	}
	r.Violations = standing
}

// HasViolation reports whether the deployment is marked for an apply.
func (s Summary) HasViolation(operation int) bool {
	return slices.ContainsFunc(s.Violations, func(v Violation) bool { return v.Operation == operation })
}

// ClearViolation takes the mark of an apply off.
func (r *Record) ClearViolation(operation int) {
	r.Violations = slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool {
		return v.Operation == operation
	})
}
