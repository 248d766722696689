package plan

import "maps"

// outputsMember is the top-level key under which [Plan.ClassifyOutputs] records the class of each output that may be
// secret.
const outputsMember = "plangate_outputs"

const (
	// markedOutput is an output whose old or new value the engine marks as wholly or partly sensitive.
	markedOutput = "marked"
	// unclassifiedOutput is an output for whose old value the state does not say whether it was sensitive.
	unclassifiedOutput = "unclassified"
)

// ClassifyOutputs records which outputs of a generated root module are really sensitive, so that
// [Redaction.IsGeneratedOutput] does not unmark them.
//
// A generated root module declares every output sensitive. Beside each output it has a helper output, which is true if
// the engine marks the value. markOf returns the name of an output's helper, or "" if the output is itself a helper.
// The helpers are removed from the plan, because no user asked for them.
func (p *Plan) ClassifyOutputs(markOf func(output string) string) {
	changes := asObject(p.doc["output_changes"])
	classes := object{}
	for name, change := range changes {
		if markOf(name) == "" {
			continue
		}
		helper := changes[markOf(name)]
		before := member(change, "before")
		switch {
		// If the helper's value is unknown, the known parts of the output have no mark.
		case isTrue(member(helper, "before")) || isTrue(member(helper, "after")):
			classes[name] = markedOutput
		case before == nil || member(helper, "before") != nil:
			// There is no old value, or the helper says that it was not sensitive.
		case member(helper, "after") == nil || !equal(before, member(change, "after")):
			classes[name] = unclassifiedOutput
		}
	}
	doc := maps.Clone(asObject(editOutputs(p.doc, func(outputs any) any {
		kept := maps.Clone(asObject(outputs))
		maps.DeleteFunc(kept, func(name string, _ any) bool { return markOf(name) == "" })
		return kept
	})))
	doc[outputsMember] = classes
	p.doc = doc
}

// WithholdOutputs hides the output values that may be sensitive although nothing says so, and reports whether it hid
// any. If the plan was not classified, it hides the values of all generated outputs.
//
// Call it after computing the fingerprint, so that the fingerprint stays what it was when the plan was approved.
func (p *Plan) WithholdOutputs(generated func(output string) bool) bool {
	classes := asObject(p.doc[outputsMember])
	withhold := func(v any) any {
		if v == nil || isMarker(asString(v)) {
			return v
		}
		return Marker
	}
	doc := editNamed(p.doc, "output_changes", func(name string, change any) any {
		switch {
		case classes == nil && generated(name):
			// Otherwise after_unknown would reveal the value's keys.
			change = edit(change, "after_unknown", func(v any) any { return flattenUnknown(v, true) })
			return edit(edit(change, "before", withhold), "after", withhold)
		case classes[name] == unclassifiedOutput:
			return edit(change, "before", withhold)
		}
		return change
	})
	doc = edit(doc, "planned_values", func(values any) any {
		return editNamed(values, "outputs", func(name string, output any) any {
			if classes != nil || !generated(name) {
				return output
			}
			return edit(replace(output, "type", "string"), "value", withhold)
		})
	})
	changed := !identical(p.doc, doc)
	p.doc = asObject(doc)
	return changed
}

// unmarkOutputs removes the sensitivity mark from the outputs that have it only because the root module is generated.
func unmarkOutputs(doc any, unseeded func(string) bool) any {
	if unseeded == nil {
		return doc
	}
	return editOutputs(doc, func(outputs any) any {
		return editMembers(outputs, func(name string, output any) any {
			if unseeded(name) && member(doc, outputsMember, name) != markedOutput {
				for _, mark := range []string{"sensitive", "before_sensitive", "after_sensitive"} {
					output = replace(output, mark, false)
				}
			}
			return output
		})
	})
}

// editOutputs applies a change to each of the four objects in which a plan lists the root module's outputs.
func editOutputs(doc any, change func(outputs any) any) any {
	inOutputs := func(v any) any { return edit(v, "outputs", change) }
	doc = edit(doc, "output_changes", change)
	doc = edit(doc, "planned_values", inOutputs)
	doc = edit(doc, "prior_state", func(state any) any { return edit(state, "values", inOutputs) })
	return edit(doc, "configuration", func(config any) any { return edit(config, "root_module", inOutputs) })
}

// forOutput returns the redactor to use for an output's values.
//
// If the output is an object or list that is only partly sensitive, the redactor hides it but forgets its strings. Such
// an output is often a whole resource, and its name and location would otherwise be scrubbed from the rest of the plan.
func (r *redactor) forOutput(name string, values ...any) *redactor {
	for _, v := range values {
		if r.isPartlyMarked(name) && (asObject(v) != nil || asList(v) != nil) {
			return &redactor{digester: r.digester, alreadyRedacted: r.alreadyRedacted, secrets: map[string]struct{}{}}
		}
	}
	return r
}
