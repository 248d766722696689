package plan

import (
	"maps"
	"slices"
	"strings"
)

// Redacted is [Plan.Redact] on a copy of the plan. The copy shares with the original every part that has no secret.
func (p *Plan) Redacted(options Redaction) (*Plan, *Scrubber) {
	redacted := *p
	return &redacted, redacted.Redact(options)
}

// IsRedacted reports whether the plan has been through redaction.
func (p *Plan) IsRedacted() bool { return p.doc[redactionMember] != nil && p.doc["prior_state"] == nil }

// SharesMember reports whether redaction left a top-level member of the plan untouched. The redacted plan must come
// from [Plan.Redacted] on this plan.
func (p *Plan) SharesMember(redacted *Plan, key string) bool {
	return identical(p.doc[key], redacted.doc[key])
}

// RedactsWantedKey reports whether redaction replaced or dropped a value inside one top-level member of the plan,
// counting only values whose nearest key is wanted. The redacted plan must come from [Plan.Redacted] on this plan.
func (p *Plan) RedactsWantedKey(redacted *Plan, key string, wanted func(key string) bool) bool {
	var differs func(key string, original, edited any) bool
	differs = func(key string, original, edited any) bool {
		switch {
		case identical(original, edited):
			return false
		case asObject(original) != nil && asObject(edited) != nil:
			for inner, child := range asObject(original) {
				other, kept := asObject(edited)[inner]
				if !kept && wanted(key) || differs(inner, child, other) {
					return true
				}
			}
			return false
		case asList(original) != nil && asList(edited) != nil:
			for i, child := range asList(original) {
				if differs(key, child, element(edited, i)) {
					return true
				}
			}
			return false
		}
		return wanted(key)
	}
	return differs(key, p.doc[key], redacted.doc[key])
}

// RedactedPlaces returns the places of the resources' new values that are wholly or partly redacted. It looks only
// inside the wanted attributes.
func (p *Plan) RedactedPlaces(wanted func(attribute string) bool) []Place {
	var places []Place
	for i, entry := range asList(p.doc["resource_changes"]) {
		after := asObject(member(entry, "change", "after"))
		for _, name := range sortedKeys(after) {
			if !wanted(name) {
				continue
			}
			eachLeaf(after[name], []any{name}, func(steps []any, leaf any) {
				if strings.Contains(asString(leaf), MarkerPrefix) {
					places = append(places, Place{Entry: i, Steps: slices.Clone(steps)})
				}
			})
		}
	}
	return places
}

// WithVisiblePriorState returns a copy of a redacted plan with a prior_state that reveals nothing new. It lists the
// objects of the unredacted plan's prior_state, and gives each managed resource the redacted values of its
// change.before. Data sources get no values, because a result may be secret without being marked.
func (p *Plan) WithVisiblePriorState(unredacted *Plan) *Plan {
	shown := object{}
	for _, source := range asList(member(p.doc, redactionMember, "data_sources")) {
		shown[asString(member(source, "address"))] = object{}
	}
	for r := range p.resources("resource_changes") {
		if before := r.change["before"]; before != nil {
			shown[r.address()] = before
		}
	}
	root := visibleModule(member(unredacted.doc, "prior_state", "values", "root_module"), shown)
	return p.withMember("prior_state", object{"values": object{"root_module": root}})
}

// visibleModule returns the part of a prior_state module whose resources are in shown, with the values from shown.
func visibleModule(module any, shown object) object {
	kept := object{}
	for _, entry := range asList(member(module, "resources")) {
		if values := shown[asString(member(entry, "address"))]; values != nil {
			resource := object{"values": values}
			for _, key := range []string{"address", "mode", "type", "name", "index", "provider_name"} {
				if value := member(entry, key); value != nil {
					resource[key] = value
				}
			}
			kept["resources"] = append(asList(kept["resources"]), resource)
		}
	}
	for _, child := range asList(member(module, "child_modules")) {
		if below := visibleModule(child, shown); len(below) > 0 {
			below["address"] = member(child, "address")
			kept["child_modules"] = append(asList(kept["child_modules"]), below)
		}
	}
	return kept
}

// OtherRedactedParts returns the parts of the plan, other than the resources' new values, that have a redacted value
// whose nearest key is wanted. A part is named by its top-level key, or by "before" for the resources' old values. See
// [Plan.RedactedPlaces] for the new values.
func (p *Plan) OtherRedactedParts(wanted func(key string) bool) []string {
	var hides func(key string, v any) bool
	hides = func(key string, v any) bool {
		for inner, child := range asObject(v) {
			if hides(inner, child) {
				return true
			}
		}
		return slices.ContainsFunc(asList(v), func(child any) bool { return hides(key, child) }) ||
			strings.Contains(asString(v), MarkerPrefix) && wanted(key)
	}
	parts := maps.Clone(p.doc)
	parts["planned_values"] = member(p.doc, "planned_values", "outputs")
	delete(parts, "resource_changes")
	for r := range p.resources("resource_changes") {
		parts["before"] = append(asList(parts["before"]), r.change["before"])
	}
	return slices.DeleteFunc(sortedKeys(parts), func(key string) bool {
		return !wanted(key) || !hides(key, parts[key])
	})
}
