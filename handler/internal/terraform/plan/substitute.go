package plan

import (
	"maps"
	"slices"
)

// Substitute is a value to put at a place in a plan.
type Substitute struct {
	Place
	// Value goes into change.after and planned_values.
	Value any
	// Mark goes into change.after_unknown, if the value is unknown.
	Mark any
}

// Substituted returns a copy of the plan with the substitutes in their places.
func (p *Plan) Substituted(substitutes []Substitute) *Plan {
	values, unknowns := map[int]*patch{}, map[int]*patch{}
	for _, substitute := range substitutes {
		values[substitute.Entry] = values[substitute.Entry].with(substitute.Steps, substitute.Value)
		unknown := member(element(p.doc["resource_changes"], substitute.Entry), "change", "after_unknown")
		for _, step := range substitute.Steps {
			unknown = descend(unknown, step)
		}
		if isTrue(unknown) {
			unknowns[substitute.Entry] = unknowns[substitute.Entry].with(substitute.Steps, substitute.Mark)
		}
	}
	return p.withChanges(func(entry int, change any) any {
		return edit(edit(change, "after", values[entry].apply), "after_unknown", unknowns[entry].apply)
	})
}

// withChanges returns a copy of the plan in which each resource's change is edited, and planned_values is updated to
// match.
func (p *Plan) withChanges(change func(entry int, change any) any) *Plan {
	edited := object{}
	doc := edit(p.doc, "resource_changes", func(list any) any {
		return editElements(list, func(i int, entry any) any {
			changed := edit(entry, "change", func(old any) any { return change(i, old) })
			if !identical(entry, changed) {
				edited[asString(member(entry, "address"))] = member(changed, "change")
			}
			return changed
		})
	})
	var inModule func(module any) any
	inModule = func(module any) any {
		return editList(editList(module, "child_modules", inModule), "resources", func(entry any) any {
			if change := edited[asString(member(entry, "address"))]; change != nil {
				entry = replace(entry, "values", member(change, "after"))
				return replace(entry, "sensitive_values", member(change, "after_sensitive"))
			}
			return entry
		})
	}
	doc = edit(doc, "planned_values", func(values any) any { return edit(values, "root_module", inModule) })
	return &Plan{doc: asObject(doc)}
}

// patch is a tree of edits, so that many edits of one object copy it once. The nil patch changes nothing.
type patch struct {
	value any
	below map[any]*patch
}

func (t *patch) with(steps []any, value any) *patch {
	if len(steps) == 0 {
		return &patch{value: value}
	}
	if t == nil || t.below == nil {
		t = &patch{below: map[any]*patch{}}
	}
	t.below[steps[0]] = t.below[steps[0]].with(steps[1:], value)
	return t
}

func (t *patch) apply(v any) any {
	switch {
	case t == nil:
		return v
	case t.below == nil:
		return t.value
	}
	elements := slices.Clone(asList(v))
	members := object{}
	maps.Copy(members, asObject(v))
	for step, child := range t.below {
		if index, isIndex := step.(int); isIndex {
			elements = append(elements, make([]any, max(0, index+1-len(elements)))...)
			elements[index] = child.apply(elements[index])
		} else {
			members[asString(step)] = child.apply(members[asString(step)])
		}
	}
	if elements != nil {
		return elements
	}
	return members
}
