package plan

import (
	"maps"
	"slices"
)

// The functions in this file never modify their argument, because parts of a plan are shared. They return the argument
// itself if nothing changes, and otherwise a copy.

// edit replaces one member, if v is an object that has it.
func edit(v any, key string, change func(any) any) any {
	d := copyOnWrite{value: v}
	if old, ok := asObject(v)[key]; ok {
		d.set(key, old, change(old))
	}
	return d.value
}

// replace is edit with a value that does not depend on the old one.
func replace(v any, key string, value any) any {
	return edit(v, key, func(any) any { return value })
}

func editMembers(v any, change func(key string, child any) any) any {
	d := copyOnWrite{value: v}
	for key, old := range asObject(v) {
		d.set(key, old, change(key, old))
	}
	return d.value
}

// copyOnWrite is an object that is copied the first time that one of its members changes.
type copyOnWrite struct {
	value  any
	copied bool
}

func (d *copyOnWrite) set(key string, old, changed any) {
	if identical(old, changed) {
		return
	}
	if !d.copied {
		d.value = maps.Clone(asObject(d.value))
		d.copied = true
	}
	asObject(d.value)[key] = changed
}

func editElements(v any, change func(i int, child any) any) any {
	var edited []any
	for i, old := range asList(v) {
		if changed := change(i, old); !identical(old, changed) {
			if edited == nil {
				edited = slices.Clone(asList(v))
			}
			edited[i] = changed
		}
	}
	if edited == nil {
		return v
	}
	return edited
}

// editList replaces each element of the list that is the named member of v.
func editList(v any, key string, change func(any) any) any {
	return edit(v, key, func(list any) any {
		return editElements(list, func(_ int, child any) any { return change(child) })
	})
}

// editNamed replaces each member of the object that is the named member of v.
func editNamed(v any, key string, change func(name string, child any) any) any {
	return edit(v, key, func(named any) any { return editMembers(named, change) })
}
