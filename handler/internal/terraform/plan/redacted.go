package plan

import (
	"maps"
	"slices"
	"strings"
)

// Redacted is [Plan.Redact] on a copy, which shares with the real plan whatever holds no secret.
func (p *Plan) Redacted(how Redaction) (*Plan, *Scrubber) {
	redacted := *p
	return &redacted, redacted.Redact(how)
}

// IsRedacted reports whether the plan has been through redaction.
func (p *Plan) IsRedacted() bool { return p.doc[recordMember] != nil && p.doc["prior_state"] == nil }

// Shares reports whether a copy that [Plan.Redacted] made has the very same top-level member as this plan.
func (p *Plan) Shares(redacted *Plan, key string) bool { return same(p.doc[key], redacted.doc[key]) }

// RedactsUnder reports whether, within a top-level member, a copy that [Plan.Redacted] made has replaced or dropped a
// value whose nearest key is a wanted one.
func (p *Plan) RedactsUnder(redacted *Plan, key string, wanted func(key string) bool) bool {
	var differs func(key string, a, b any) bool
	differs = func(key string, a, b any) bool {
		switch {
		case same(a, b):
			return false
		case asObject(a) != nil && asObject(b) != nil:
			for inner, child := range asObject(a) {
				other, kept := asObject(b)[inner]
				if !kept && wanted(key) || differs(inner, child, other) {
					return true
				}
			}
			return false
		case asList(a) != nil && asList(b) != nil:
			for i, child := range asList(a) {
				if differs(key, child, element(b, i)) {
					return true
				}
			}
			return false
		}
		return wanted(key)
	}
	return differs(key, p.doc[key], redacted.doc[key])
}

// Markers returns the places, within the wanted attributes, of the new values that are redacted in whole or in part.
func (p *Plan) Markers(wanted func(attribute string) bool) []Place {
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

// WithOutlineOf returns a redacted plan with as much of the real plan's prior_state as it shows elsewhere: which
// objects there are, and the old values of the managed ones. What a data source has read may be secret without a mark.
func (p *Plan) WithOutlineOf(unredacted *Plan) *Plan {
	shown := object{}
	for _, source := range asList(member(p.doc, recordMember, "data_sources")) {
		shown[asString(member(source, "address"))] = object{}
	}
	for r := range p.resources("resource_changes") {
		if before := r.change["before"]; before != nil {
			shown[r.address()] = before
		}
	}
	root := outline(member(unredacted.doc, "prior_state", "values", "root_module"), shown)
	return p.with("prior_state", object{"values": object{"root_module": root}})
}

// outline keeps the resources of a module that are shown, and the modules below it that have any.
func outline(module any, shown object) object {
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
		if below := outline(child, shown); len(below) > 0 {
			below["address"] = member(child, "address")
			kept["child_modules"] = append(asList(kept["child_modules"]), below)
		}
	}
	return kept
}

// HidesBesideNewValues returns the top-level members, and "before" for the resources' old values, in which a value is
// redacted whose nearest key is a wanted one. [Plan.Markers] covers the new values.
func (p *Plan) HidesBesideNewValues(wanted func(key string) bool) []string {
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
	return slices.DeleteFunc(sortedKeys(parts), func(key string) bool { return !wanted(key) || !hides(key, parts[key]) })
}
