package plan

import "encoding/json"

// pendingMarker is a marker that the first step of redaction has put in place of a sensitive value. It has a type of
// its own so that the second step can tell it from a user's text that only looks like a marker.
type pendingMarker string

// hideMarked is the first step of redaction. It replaces every value that the plan marks as sensitive, and collects
// those values so that [redactor.scrub] can remove their unmarked copies.
func (r *redactor) hideMarked(doc any) any {
	marks := marksByAddress(doc)
	inChange := func(entry any) any {
		return edit(entry, "change", func(change any) any {
			return r.hideChange(change, attributeMarks(marks[asString(member(entry, "address"))],
				member(change, "before"), member(change, "after")))
		})
	}
	inValues := func(values any) any {
		values = editNamed(values, "outputs", r.hideOutputValue)
		return edit(values, "root_module", func(module any) any { return r.hideModuleValues(module, marks) })
	}
	doc = editList(doc, "resource_changes", inChange)
	doc = editList(doc, "resource_drift", inChange)
	doc = editList(doc, "deferred_changes", func(entry any) any { return edit(entry, "resource_change", inChange) })
	doc = editList(doc, "action_invocations", r.hideInvocation)
	doc = editList(doc, "deferred_action_invocations", func(entry any) any {
		return edit(entry, "action_invocation", r.hideInvocation)
	})
	doc = editNamed(doc, "output_changes", func(name string, change any) any {
		own := addMarks(nil, pruneMarks(member(change, "before_sensitive")))
		own = addMarks(own, pruneMarks(member(change, "after_sensitive")))
		return r.forOutput(name, member(change, "before"), member(change, "after")).hideChange(change, own)
	})
	doc = edit(doc, "planned_values", inValues)
	doc = edit(doc, "prior_state", func(state any) any { return edit(state, "values", inValues) })
	return r.hideConfiguration(doc, marks)
}

func (r *redactor) hideChange(change, marks any) any {
	if marks == nil {
		return change
	}
	unknown := member(change, "after_unknown")
	return editMembers(change, func(key string, v any) any {
		switch key {
		case "before", "before_identity", "after_identity":
			return r.hide(v, marks, nil)
		case "after":
			return r.hide(v, marks, unknown)
		case "after_unknown":
			return flattenUnknown(v, marks)
		}
		return v
	})
}

func (r *redactor) hideModuleValues(module any, marks object) any {
	module = editList(module, "resources", func(entry any) any {
		own := attributeMarks(marks[asString(member(entry, "address"))], member(entry, "values"), nil)
		hide := func(v any) any { return r.hide(v, own, nil) }
		return edit(edit(entry, "values", hide), "identity", hide)
	})
	return editList(module, "child_modules", func(child any) any { return r.hideModuleValues(child, marks) })
}

func (r *redactor) hideOutputValue(name string, output any) any {
	if !isTrue(member(output, "sensitive")) {
		return output
	}
	// The output's type is replaced too, because the type of an object would reveal its keys.
	return edit(replace(output, "type", "string"), "value", r.forOutput(name, member(output, "value")).hideWhole)
}

func (r *redactor) hideInvocation(entry any) any {
	unknown := member(entry, "config_unknown")
	marks := attributeMarks(pruneMarks(member(entry, "config_sensitive")), member(entry, "config_values"), nil)
	entry = edit(entry, "config_values", func(v any) any { return r.hide(v, marks, unknown) })
	return replace(entry, "config_unknown", flattenUnknown(unknown, marks))
}

// hide replaces the marked parts of a value. A marked object or list becomes a single marker, because its keys and its
// length are as secret as its contents. A value whose marks do not fit its shape also becomes a single marker.
func (r *redactor) hide(v, marks, unknown any) any {
	switch {
	case v == nil || marks == nil:
		return v
	case asObject(v) != nil && asObject(marks) != nil:
		return r.hideMembers(asObject(v), asObject(marks), unknown)
	case asList(v) != nil && asList(marks) != nil:
		return r.meter.addIntermediateCopy(v, editElements(v, func(i int, child any) any {
			return r.hide(child, element(marks, i), element(unknown, i))
		}))
	case r.alreadyRedacted && isMarker(asString(v)):
		return v
	}
	r.collectSecrets(v)
	if anyLeaf(unknown, isTrue) {
		// flattenUnknown removes the record of which parts are unknown, so the marker's digest has to cover that.
		return pendingMarker(r.marker("partly unknown", []any{v, unknown}))
	}
	return pendingMarker(r.marker("secret", v))
}

// hideMembers hides the marked members of an object. It caches its results, because a resource's values appear in the
// plan up to four times. A result that depends on unknown values is not cached.
func (r *redactor) hideMembers(members, marks object, unknown any) any {
	cacheable := true
	for key := range marks {
		cacheable = cacheable && !anyLeaf(member(unknown, key), isTrue)
	}
	cacheKey := [2]identity{identityOf(members), identityOf(marks)}
	if result, found := r.hiddenMembers[cacheKey]; found && cacheable {
		return result
	}
	result := r.meter.addIntermediateCopy(members, editMarked(members, marks, func(key string, child any) any {
		return r.hide(child, marks[key], member(unknown, key))
	}))
	if cacheable && r.hiddenMembers != nil {
		r.hiddenMembers[cacheKey] = result
	}
	return result
}

func (r *redactor) hideWhole(v any) any { return r.hide(v, true, nil) }

// collectSecrets records every string and number in a sensitive value.
func (r *redactor) collectSecrets(v any) {
	anyLeaf(v, func(leaf any) bool {
		text := asString(leaf)
		if number, ok := leaf.(json.Number); ok {
			text = number.String()
		}
		if _, known := r.secrets[text]; text != "" && !known {
			r.meter.add(perSecret)
			r.secrets[text] = struct{}{}
		}
		return false
	})
}
