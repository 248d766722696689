package plan

import "maps"

// Landed is an object as the state holds it after an apply.
type Landed struct {
	// Values is decoded JSON, with [encoding/json.Number] for numbers.
	Values map[string]any
	// Marks has the shape of the values, and is true wherever they are sensitive.
	Marks any
}

// Applied returns the real plan as it would have been with nothing unknown: each of the objects, by address, takes
// the place of what was planned for it.
func (p *Plan) Applied(objects map[string]Landed) *Plan {
	return p.withChanges(func(entry int, change any) any {
		landed, found := objects[p.Address(entry)]
		if !found || member(change, "after") == nil {
			return change
		}
		marks := addMarks(addMarks(nil, pruneMarks(member(change, "after_sensitive"))), pruneMarks(landed.Marks))
		if marks == nil {
			marks = object{}
		}
		d := draft{value: change}
		for key, value := range (object{"after": landed.Values, "after_unknown": object{}, "after_sensitive": marks}) {
			d.set(key, nil, value)
		}
		return d.value
	})
}

// WithOutput returns the plan with the value that an unknown output has got, and whether that is sensitive.
func (p *Plan) WithOutput(name string, value any, sensitive bool) *Plan {
	with := func(v any, more object) any {
		merged := object{}
		maps.Copy(merged, asObject(v))
		maps.Copy(merged, more)
		return merged
	}
	change, planned := object{"after": value, "after_unknown": false}, object{"value": value}
	doc := any(p.doc)
	if sensitive {
		change["after_sensitive"], planned["sensitive"] = true, true
		doc = edit(doc, outputsMember, func(classes any) any { return with(classes, object{name: markedOutput}) })
	}
	in := func(fields object) func(any) any {
		return func(outputs any) any { return edit(outputs, name, func(old any) any { return with(old, fields) }) }
	}
	doc = edit(doc, "output_changes", in(change))
	doc = edit(doc, "planned_values", func(values any) any { return edit(values, "outputs", in(planned)) })
	return &Plan{doc: asObject(doc)}
}
