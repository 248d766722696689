package plan

import "encoding/json"

// hidden is the marker of a marked value until scrubbing, which must tell it from a user's text that looks the same.
type hidden string

// hideMarked is the first half of redaction: it hides whatever the plan says is sensitive, and collects the seeds.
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
	// The type of an object would spell out its keys.
	return edit(replace(output, "type", "string"), "value", r.forOutput(name, member(output, "value")).hideWhole)
}

func (r *redactor) hideInvocation(entry any) any {
	unknown := member(entry, "config_unknown")
	marks := attributeMarks(pruneMarks(member(entry, "config_sensitive")), member(entry, "config_values"), nil)
	entry = edit(entry, "config_values", func(v any) any { return r.hide(v, marks, unknown) })
	return replace(entry, "config_unknown", flattenUnknown(unknown, marks))
}

// hide replaces the marked parts of v. A marked object or list becomes one marker, since its keys and its length are
// as secret as its values; so does a value whose marks do not fit its shape.
func (r *redactor) hide(v, marks, unknown any) any {
	switch {
	case v == nil || marks == nil:
		return v
	case asObject(v) != nil && asObject(marks) != nil:
		return r.hideMembers(asObject(v), asObject(marks), unknown)
	case asList(v) != nil && asList(marks) != nil:
		return r.meter.spendOnDraft(v, editElements(v, func(i int, child any) any {
			return r.hide(child, element(marks, i), element(unknown, i))
		}))
	case r.again && isMarker(asString(v)):
		return v
	}
	r.seed(v)
	if anyLeaf(unknown, isTrue) {
		// flattenUnknown drops which parts are unknown, so the digest has to cover that.
		return hidden(r.marker("partly unknown", []any{v, unknown}))
	}
	return hidden(r.marker("secret", v))
}

// hideMembers remembers its results, since a resource's values stand in the plan up to four times.
func (r *redactor) hideMembers(v, marks object, unknown any) any {
	repeats := true
	for key := range marks {
		repeats = repeats && !anyLeaf(member(unknown, key), isTrue)
	}
	at := [2]identity{identify(v), identify(marks)}
	if done, found := r.hiddenMembers[at]; found && repeats {
		return done
	}
	done := r.meter.spendOnDraft(v, editMarked(v, marks, func(key string, child any) any {
		return r.hide(child, marks[key], member(unknown, key))
	}))
	if repeats && r.hiddenMembers != nil {
		r.hiddenMembers[at] = done
	}
	return done
}

func (r *redactor) hideWhole(v any) any { return r.hide(v, true, nil) }

func (r *redactor) seed(v any) {
	anyLeaf(v, func(leaf any) bool {
		text := asString(leaf)
		if number, ok := leaf.(json.Number); ok {
			text = number.String()
		}
		if _, known := r.seeds[text]; text != "" && !known {
			r.meter.add(perSecret)
			r.seeds[text] = struct{}{}
		}
		return false
	})
}
