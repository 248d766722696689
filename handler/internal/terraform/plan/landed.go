package plan

import "maps"

// AppliedObject is a resource instance as the state holds it after an apply.
type AppliedObject struct {
	// Values is decoded JSON, with [encoding/json.Number] for numbers.
	Values map[string]any
	// Marks has the shape of the values, and is true wherever they are sensitive.
	Marks any
}

// Applied returns the unredacted plan as it would have been if nothing had been unknown. Each of the given objects
// replaces the planned values of the resource at its address.
func (p *Plan) Applied(objects map[string]AppliedObject) *Plan {
	return p.withChanges(func(entry int, change any) any {
		landed, found := objects[p.Address(entry)]
		if !found || member(change, "after") == nil {
			return change
		}
		marks := addMarks(addMarks(nil, pruneMarks(member(change, "after_sensitive"))), pruneMarks(landed.Marks))
		if marks == nil {
			marks = object{}
		}
		edited := copyOnWrite{value: change}
		for key, value := range (object{"after": landed.Values, "after_unknown": object{}, "after_sensitive": marks}) {
			edited.set(key, nil, value)
		}
		return edited.value
	})
}

// WithOutput returns a copy of the plan in which an unknown output has the value, and the sensitivity, that the apply
// gave it.
func (p *Plan) WithOutput(name string, value any, sensitive bool) *Plan {
	merge := func(v any, more object) any {
		merged := object{}
		maps.Copy(merged, asObject(v))
		maps.Copy(merged, more)
		return merged
	}
	change, planned := object{"after": value, "after_unknown": false}, object{"value": value}
	doc := any(p.doc)
	if sensitive {
		change["after_sensitive"], planned["sensitive"] = true, true
		doc = edit(doc, outputsMember, func(classes any) any { return merge(classes, object{name: markedOutput}) })
	}
	setFields := func(fields object) func(any) any {
		return func(outputs any) any { return edit(outputs, name, func(old any) any { return merge(old, fields) }) }
	}
	doc = edit(doc, "output_changes", setFields(change))
	doc = edit(doc, "planned_values", func(values any) any { return edit(values, "outputs", setFields(planned)) })
	return &Plan{doc: asObject(doc)}
}
