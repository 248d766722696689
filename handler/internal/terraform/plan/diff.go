package plan

import "slices"

// Attribute is one value that a change sets, alters or removes.
type Attribute struct {
	Path              string `json:"path" doc:"Where the value is, such as security_rule[0].access."`
	Action            Action `json:"action" enum:"create,update,delete" doc:"Whether it is added, altered or removed."`
	Before            any    `json:"before,omitempty"`
	After             any    `json:"after,omitempty"`
	Unknown           bool   `json:"unknown,omitempty" doc:"The new value is known only after apply."`
	Secret            bool   `json:"secret,omitempty" doc:"Some or all of a value is redacted."`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
}

// differ lists the smallest parts in which two values differ. The old value and this list together determine the new
// value, so the fingerprint can leave out everything that stays the same.
type differ struct {
	found []Attribute
	// changedSecrets holds the paths of the secrets that change, although their old and new markers are equal.
	changedSecrets object
}

// diffObjects compares the attributes of two objects. An attribute that is null counts as absent.
func diffObjects(before, after, unknown any, changedSecrets object) []Attribute {
	return (&differ{changedSecrets: changedSecrets}).objects(before, after, unknown)
}

func (d *differ) objects(before, after, unknown any) []Attribute {
	keys := keysOf(before, after, unknown)
	if before == nil {
		d.found = slices.Grow(d.found, len(keys))
	}
	for _, key := range keys {
		old, value := member(before, key), member(after, key)
		action := Update
		if old == nil {
			action = Create
		} else if value == nil {
			action = Delete
		}
		mask := member(unknown, key)
		if old != nil || value != nil || anyLeaf(mask, isTrue) {
			d.compare(joinKey("", key), action, old, value, mask)
		}
	}
	return d.found
}

// compare records how the value at one path changes. The argument unknown is the matching part of after_unknown.
func (d *differ) compare(path string, action Action, before, after, unknown any) {
	switch {
	case isTrue(unknown):
		if action == Delete {
			action = Update
		}
		d.found = append(d.found, Attribute{Path: path, Action: action, Before: before, After: after, Unknown: true})
	case asObject(before) != nil && asObject(after) != nil:
		d.members(path, asObject(before), asObject(after), unknown)
	case asList(before) != nil && asList(after) != nil:
		d.elements(path, asList(before), asList(after), unknown)
	case anyLeaf(unknown, isTrue):
		d.partlyUnknown(path, before, after, unknown)
	case action != Update || !identical(before, after) || d.changedSecrets[path] != nil:
		d.found = append(d.found, Attribute{Path: path, Action: action, Before: before, After: after})
	}
}

// partlyUnknown splits a new value into its parts, so that each unknown part has a path of its own.
func (d *differ) partlyUnknown(path string, before, after, unknown any) {
	if before != nil {
		d.compare(path, Delete, before, nil, nil)
	}
	switch {
	case asObject(after) != nil && asObject(unknown) != nil:
		d.members(path, nil, asObject(after), unknown)
	case asList(after) != nil && asList(unknown) != nil:
		d.elements(path, nil, asList(after), unknown)
	default:
		d.compare(path, Create, nil, after, true)
	}
}

func (d *differ) members(path string, before, after object, unknown any) {
	for _, key := range keysOf(before, after, unknown) {
		old, had := before[key]
		value, has := after[key]
		if mask := member(unknown, key); had || has || anyLeaf(mask, isTrue) {
			d.compare(joinKey(path, key), actionFor(had, has), old, value, mask)
		}
	}
}

func (d *differ) elements(path string, before, after []any, unknown any) {
	// If the lists differ in length, their common tail is dropped. Otherwise one inserted or removed element would show
	// as a change to every element after it.
	for len(before) != len(after) && d.endAlike(before, after, unknown) {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	for i := range max(len(before), len(after)) {
		var old, value, mask any
		if i < len(before) {
			old = before[i]
		}
		if i < len(after) {
			value, mask = after[i], element(unknown, i)
		}
		d.compare(joinIndex(path, i), actionFor(i < len(before), i < len(after)), old, value, mask)
	}
}

// endAlike reports whether two lists are known to have equal last elements. If the resource has a secret that changes,
// equal markers do not prove that.
func (d *differ) endAlike(before, after []any, unknown any) bool {
	if len(before) == 0 || len(after) == 0 || d.changedSecrets != nil {
		return false
	}
	return equal(before[len(before)-1], after[len(after)-1]) && !anyLeaf(element(unknown, len(after)-1), isTrue)
}

// actionFor returns the action for a key or index, given whether the old value had it and whether the new value has it.
func actionFor(had, has bool) Action {
	switch {
	case !had:
		return Create
	case !has:
		return Delete
	}
	return Update
}

// keysOf returns the sorted union of the keys of its arguments. An argument that is not an object has no keys.
func keysOf(a, b, c any) []string {
	keys := make([]string, 0, len(asObject(a))+len(asObject(b))+len(asObject(c)))
	for _, v := range [...]any{a, b, c} {
		for key := range asObject(v) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// forDisplay prepares attributes for people to read. It drops the null attributes of a new block, and flags secrets.
func forDisplay(attributes []Attribute) []Attribute {
	attributes = slices.DeleteFunc(attributes, func(a Attribute) bool {
		return a.Before == nil && a.After == nil && !a.Unknown
	})
	for i, a := range attributes {
		attributes[i].Secret = IsRedacted(a.Before) || IsRedacted(a.After)
	}
	return attributes
}

// markForcing flags each attribute that forces the replacement: its path is one of replacePaths, lies inside one, or
// contains one.
func markForcing(attributes []Attribute, replacePaths []string) {
	if len(replacePaths) == 0 {
		return
	}
	forcing, around := map[string]bool{}, map[string]bool{}
	for _, path := range replacePaths {
		for _, parent := range parents(path) {
			around[parent] = true
		}
		forcing[path] = true
	}
	for i, a := range attributes {
		inside := slices.ContainsFunc(parents(a.Path), func(parent string) bool { return forcing[parent] })
		attributes[i].ForcesReplacement = forcing[a.Path] || around[a.Path] || inside
	}
}
