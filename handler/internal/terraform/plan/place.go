package plan

import (
	"encoding/json"
	"strconv"
)

// Place locates one value inside the change.after of a resource.
type Place struct {
	// Entry is the resource's index in resource_changes. Redaction does not change it.
	Entry int
	// Steps lead from the resource's attributes to the value. Each is a string or an int.
	Steps []any
}

// Address returns the address of an entry of resource_changes.
func (p *Plan) Address(entry int) string {
	return asString(member(element(p.doc["resource_changes"], entry), "address"))
}

// Path formats a place as an attribute path, such as tags.owner. The place may come from the unredacted plan. The path
// stops at the first step that this plan does not have, so on a redacted plan it never shows a secret key.
func (p *Plan) Path(place Place) string {
	change := member(element(p.doc["resource_changes"], place.Entry), "change")
	after, unknown := member(change, "after"), member(change, "after_unknown")
	var shown []any
	for _, step := range place.Steps {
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

// eachLeaf visits the scalar values inside v, in a fixed order. The slice of steps is reused, so visit must copy it to
// keep it.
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
