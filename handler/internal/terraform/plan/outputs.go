package plan

import "maps"

// outputsMember is the member in which [Plan.ClassifyOutputs] leaves, by name, the outputs that are not plain.
const outputsMember = "plangate_outputs"

const (
	// markedOutput is one of which the engine marks some part, in its old or its new value.
	markedOutput = "marked"
	// unclassifiedOutput has an old value that the state got without a word on its marks.
	unclassifiedOutput = "unclassified"
)

// ClassifyOutputs notes which outputs of a generated root module the engine marks, so that [Redaction.Unseeded] spares
// those. For each output, markOf names the one that is true if it is marked, or returns "" for such an output itself.
// These are removed, since they are no change that anybody has asked for.
func (p *Plan) ClassifyOutputs(markOf func(output string) string) {
	changes, classes := asObject(p.doc["output_changes"]), object{}
	for name, change := range changes {
		if markOf(name) == "" {
			continue
		}
		mark, before := changes[markOf(name)], member(change, "before")
		switch {
		// A mark that is unknown is that of a value whose known parts have none.
		case isTrue(member(mark, "before")) || isTrue(member(mark, "after")):
			classes[name] = markedOutput
		case before == nil || member(mark, "before") != nil:
		case member(mark, "after") == nil || !equal(before, member(change, "after")):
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

// WithholdOutputs hides the values of outputs that the engine may have marked, and reports whether there were any. In a
// plan that was not classified these are all that are generated. It comes after the fingerprint, which so stays what
// it was when the plan was approved.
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
			// The mask of unknown values would spell out the keys.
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
	changed := !same(p.doc, doc)
	p.doc = asObject(doc)
	return changed
}

// unmarkOutputs takes the mark from the outputs that are no secrets of their own.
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

// editOutputs replaces each of the objects that hold the root module's outputs by name.
func editOutputs(doc any, change func(outputs any) any) any {
	inOutputs := func(v any) any { return edit(v, "outputs", change) }
	doc = edit(doc, "output_changes", change)
	doc = edit(doc, "planned_values", inOutputs)
	doc = edit(doc, "prior_state", func(state any) any { return edit(state, "values", inOutputs) })
	return edit(doc, "configuration", func(config any) any { return edit(config, "root_module", inOutputs) })
}

// forOutput returns the redactor for an output's values. An object or a list that is only marked somewhere seeds
// nothing: it is often a whole resource, whose name and location would disappear from the rest of the plan.
func (r *redactor) forOutput(name string, values ...any) *redactor {
	for _, v := range values {
		if r.markedSomewhere(name) && (asObject(v) != nil || asList(v) != nil) {
			return &redactor{digester: r.digester, again: r.again, seeds: map[string]struct{}{}}
		}
	}
	return r
}
