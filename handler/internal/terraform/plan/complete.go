package plan

import (
	"maps"
	"strings"
)

// isFixture reports whether doc is a plan as the tests of policies write one: its resources, without a version.
func isFixture(doc object) bool {
	_, versioned := doc["format_version"]
	return !versioned && doc["plan_format_version"] == nil && doc["lineage"] == nil &&
		(asList(doc["resource_changes"]) != nil || member(doc, "planned_values", "root_module") != nil)
}

// complete fills in what a plan leaves out but implies, so that no guardrail passes over a change for the lack of it.
func complete(doc object) object {
	// Terraform 1.0.0 gave drift no address.
	completed := editList(doc, "resource_drift", withAddress)
	if isFixture(doc) {
		completed = editList(completed, "resource_changes", func(entry any) any {
			return edit(withDefault(withAddress(entry), "mode", "managed"), "change", withActions)
		})
	}
	return asObject(completed)
}

func withAddress(v any) any {
	entry := asObject(v)
	if entry["address"] != nil || asString(entry["type"]) == "" {
		return v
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
	return withDefault(v, "address", address)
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

// withDefault returns an object with a member, if it had none of that name.
func withDefault(v any, key string, value any) any {
	o := asObject(v)
	if o == nil || o[key] != nil {
		return v
	}
	o = maps.Clone(o)
	o[key] = value
	return o
}
