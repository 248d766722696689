package plan

import "slices"

// A plan says which values are sensitive by "marks", such as after_sensitive. Marks have the same shape as the value
// that they describe, with true in place of each sensitive part. After pruneMarks, nil means that nothing is marked.

// pruneMarks drops the branches that mark nothing.
func pruneMarks(marks any) any {
	if !anyLeaf(marks, isTrue) {
		return nil
	}
	switch marks := marks.(type) {
	case object:
		pruned := object{}
		for key, child := range marks {
			child = pruneMarks(child)
			if child != nil {
				pruned[key] = child
			}
		}
		return pruned
	case []any:
		return editElements(marks, func(_ int, child any) any { return pruneMarks(child) })
	}
	return true
}

// addMarks merges pruned marks into sum and returns the result. It modifies sum, which must be nil or an earlier result
// of addMarks. Where the two have different shapes, the whole value is marked.
func addMarks(sum, marks any) any {
	switch marks := marks.(type) {
	case nil:
		return sum
	case object:
		if sum == nil {
			sum = make(object, len(marks))
		}
		if sum, ok := sum.(object); ok {
			for key, child := range marks {
				sum[key] = addMarks(sum[key], child)
			}
			return sum
		}
	case []any:
		if list, ok := sum.([]any); ok || sum == nil {
			list = append(list, make([]any, max(0, len(marks)-len(list)))...)
			for i, child := range marks {
				list[i] = addMarks(list[i], child)
			}
			return list
		}
	}
	return true
}

// marksByAddress merges each resource's marks from every part of the plan, because the parts can disagree. One side of
// a change may lack a mark that the other side has, and older engines leave a provider's own marks out of
// planned_values.
func marksByAddress(doc any) object {
	all := object{}
	prune := memoizeByObject(pruneMarks)
	add := func(entry object, marks any) {
		marks = prune(marks)
		if marks != nil {
			address := asString(entry["address"])
			all[address] = addMarks(all[address], marks)
		}
	}
	changes := slices.Concat(asList(member(doc, "resource_changes")), asList(member(doc, "resource_drift")))
	for _, deferred := range asList(member(doc, "deferred_changes")) {
		changes = append(changes, member(deferred, "resource_change"))
	}
	for _, entry := range changes {
		add(asObject(entry), member(entry, "change", "before_sensitive"))
		add(asObject(entry), member(entry, "change", "after_sensitive"))
	}
	for _, values := range []any{member(doc, "planned_values"), member(doc, "prior_state", "values")} {
		eachResource(member(values, "root_module"), func(entry object) { add(entry, entry["sensitive_values"]) })
	}
	return all
}

// attributeMarks turns a mark on a whole resource into a mark on each of its attributes, so that the resource's values
// are still an object after redaction.
func attributeMarks(marks, before, after any) any {
	if marks == nil || asObject(marks) != nil {
		return marks
	}
	each := object{}
	for _, key := range keysOf(before, after, nil) {
		each[key] = true
	}
	return each
}

// editMarked is a faster [editMembers] for a change that affects only the members that have marks. Those are usually
// few.
func editMarked(v, marks any, change func(key string, child any) any) any {
	if len(asObject(v)) <= len(asObject(marks)) {
		return editMembers(v, change)
	}
	d := copyOnWrite{value: v}
	for key := range asObject(marks) {
		old := member(v, key)
		d.set(key, old, change(key, old))
	}
	return d.value
}

// flattenUnknown reduces after_unknown to a single boolean wherever a whole object or list is marked. Otherwise it
// would reveal the keys or the length of the secret.
func flattenUnknown(unknown, marks any) any {
	switch {
	case marks == nil || isBlank(unknown):
		return unknown
	case isTrue(marks):
		return anyLeaf(unknown, isTrue)
	case asList(unknown) != nil:
		return editElements(unknown, func(i int, child any) any { return flattenUnknown(child, element(marks, i)) })
	}
	return editMarked(unknown, marks, func(key string, child any) any { return flattenUnknown(child, member(marks, key)) })
}
