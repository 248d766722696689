package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// Place is where one of a resource's new values stands.
type Place struct {
	// Entry is the resource's position in resource_changes, which redaction keeps.
	Entry int
	// Steps lead from the resource's attributes to the value. Each is a string or an int.
	Steps []any
}

// Address returns the address of an entry of resource_changes.
func (p *Plan) Address(entry int) string {
	return asString(member(element(p.doc["resource_changes"], entry), "address"))
}

// Path words a place that was found in the real plan, as far as this plan shows it. A redacted plan shows no key that
// is secret.
func (p *Plan) Path(at Place) string {
	change := member(element(p.doc["resource_changes"], at.Entry), "change")
	after, unknown := member(change, "after"), member(change, "after_unknown")
	var shown []any
	for _, step := range at.Steps {
		after, unknown = descend(after, step), descend(unknown, step)
		if after == nil && unknown == nil {
			break
		}
		if index, isIndex := step.(int); isIndex {
			step = json.Number(strconv.Itoa(index))
		}
		shown = append(shown, step)
	}
	return formatPath(shown)
}

func descend(v, step any) any {
	if index, isIndex := step.(int); isIndex {
		return element(v, index)
	}
	return member(v, asString(step))
}

// eachLeaf visits the values below v that are neither objects nor lists, in a fixed order. The steps are reused.
func eachLeaf(v any, steps []any, visit func(steps []any, leaf any)) {
	switch v := v.(type) {
	case object:
		for _, key := range sortedKeys(v) {
			eachLeaf(v[key], append(steps, key), visit)
		}
	case []any:
		for i, child := range v {
			eachLeaf(child, append(steps, i), visit)
		}
	default:
		visit(steps, v)
	}
}

// Substitute is what to put at a place.
type Substitute struct {
	Place
	// Value goes into change.after and planned_values.
	Value any
	// Mark goes into change.after_unknown, if the value is unknown.
	Mark any
}

// Substituted returns the plan with other values in some places.
func (p *Plan) Substituted(substitutes []Substitute) *Plan {
	values, unknowns := map[int]*patch{}, map[int]*patch{}
	for _, s := range substitutes {
		values[s.Entry] = values[s.Entry].with(s.Steps, s.Value)
		unknown := member(element(p.doc["resource_changes"], s.Entry), "change", "after_unknown")
		for _, step := range s.Steps {
			unknown = descend(unknown, step)
		}
		if isTrue(unknown) {
			unknowns[s.Entry] = unknowns[s.Entry].with(s.Steps, s.Mark)
		}
	}
	return p.withChanges(func(entry int, change any) any {
		return edit(edit(change, "after", values[entry].apply), "after_unknown", unknowns[entry].apply)
	})
}

// withChanges edits each resource's change, and brings planned_values into line with it.
func (p *Plan) withChanges(change func(entry int, change any) any) *Plan {
	edited := object{}
	doc := edit(p.doc, "resource_changes", func(list any) any {
		return editElements(list, func(i int, entry any) any {
			changed := edit(entry, "change", func(old any) any { return change(i, old) })
			if !same(entry, changed) {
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
	members, elements := object{}, slices.Clone(asList(v))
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
