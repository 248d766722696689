package plan

import (
	"maps"
	"strings"
)

// isFixture reports whether a document is a partial plan of the kind that people write to test a policy. It has
// resources, but no format_version.
func isFixture(doc object) bool {
	_, versioned := doc["format_version"]
	return !versioned && doc["plan_format_version"] == nil && doc["lineage"] == nil &&
		(asList(doc["resource_changes"]) != nil || member(doc, "planned_values", "root_module") != nil)
}

// fillOmitted adds the addresses, modes and actions that a plan implies but does not state. Without them, a guardrail
// could miss a change.
func fillOmitted(doc object) object {
	// Terraform 1.0.0 wrote no address in the entries of resource_drift.
	completed := editList(doc, "resource_drift", withAddress)
	if isFixture(doc) {
		completed = editList(completed, "resource_changes", func(entry any) any {
			return edit(withDefault(withAddress(entry), "mode", "managed"), "change", withActions)
		})
	}
	return asObject(completed)
}

func withAddress(value any) any {
	entry := asObject(value)
	if entry["address"] != nil || asString(entry["type"]) == "" {
		return value
	}
	var parts []string
	if module := asString(entry["module_address"]); module != "" {
		parts = append(parts, module)
	}
	if entry["mode"] == "data" {
		parts = append(parts, "data")
	}
	parts = append(parts, asString(entry["type"]))
	if name := asString(entry["name"]); name != "" {
		parts = append(parts, name)
	}
	address := strings.Join(parts, ".")
	if entry["index"] != nil {
		address += "[" + string(appendJSON(nil, entry["index"])) + "]"
	}
	return withDefault(value, "address", address)
}

func withActions(change any) any {
	before, after := member(change, "before") != nil, member(change, "after") != nil
	switch {
	case before && after:
		return withDefault(change, "actions", []any{string(Update)})
	case before:
		return withDefault(change, "actions", []any{string(Delete)})
	case after:
		return withDefault(change, "actions", []any{string(Create)})
	}
	return change
}

// withDefault returns the object with the key set to the given value, unless the key already has a value.
func withDefault(v any, key string, value any) any {
	o := asObject(v)
	if o == nil || o[key] != nil {
		return v
	}
	o = maps.Clone(o)
	o[key] = value
	return o
}
