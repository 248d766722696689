package plan

import (
	"slices"
	"strings"
	"sync"
)

// UnknownPlaces returns the places that the code sets to a value that is known only after apply. It returns only places
// whose path includes a wanted name. A value that the code leaves unset and the provider computes, such as an id, is
// not included.
func (p *Plan) UnknownPlaces(wanted func(attribute string) bool) []Place {
	var places []Place
	blocks, origins := sync.OnceValue(p.blocks), sync.OnceValue(p.newOriginTracer)
	isWanted := func(step any) bool { return asString(step) != "" && wanted(asString(step)) }
	// Resources of one type usually share one after_unknown object, so each such object is walked only once.
	wantedSteps := memoizeByObject(func(unknown any) any {
		var all [][]any
		eachLeaf(unknown, nil, func(steps []any, leaf any) {
			if isTrue(leaf) && slices.ContainsFunc(steps, isWanted) {
				all = append(all, slices.Clone(steps))
			}
		})
		return all
	})
	for i, entry := range asList(p.doc["resource_changes"]) {
		all, _ := wantedSteps(member(entry, "change", "after_unknown")).([][]any)
		if len(all) == 0 {
			continue
		}
		address := withoutKeys(asString(member(entry, "address")))
		block := blocks()[address]
		code := member(p.doc, CodeMember, address)
		causesUnknown := func(expression any) bool { return origins().causesUnknown(block, expression) }
		for _, steps := range all {
			if setByExpression(member(block.body, "expressions"), steps, causesUnknown) || dynamicBlockSets(code, steps) {
				places = append(places, Place{Entry: i, Steps: steps})
			}
		}
	}
	return places
}

// setByExpression reports whether an expression in a block, or in a list of blocks, causes the unknown value at steps.
func setByExpression(block any, steps []any, causesUnknown func(expression any) bool) bool {
	if len(steps) == 0 {
		return block != nil
	}
	if _, isIndex := steps[0].(int); isIndex {
		// If the blocks form a set, the plan has them in another order than the code, so any of them may be the source.
		return slices.ContainsFunc(asList(block), func(each any) bool {
			return setByExpression(each, steps[1:], causesUnknown)
		})
	}
	child := member(block, asString(steps[0]))
	if isExpression(child) {
		return causesUnknown(child)
	}
	return child != nil && setByExpression(child, steps[1:], causesUnknown)
}

// dynamicBlockSets reports whether steps lead to a whole dynamic block, or into an argument that a dynamic block sets.
func dynamicBlockSets(code any, steps []any) bool {
	if code == nil {
		return false
	}
	var names []string
	for _, step := range steps {
		if name, isName := step.(string); isName {
			names = append(names, name)
		}
	}
	path := strings.Join(names, ".")
	return slices.Contains(asList(member(code, "dynamic_blocks")), any(path)) ||
		slices.ContainsFunc(asList(member(code, "dynamic_arguments")), func(argument any) bool {
			return strings.HasPrefix(path+".", asString(argument)+".")
		})
}

// UnknownOutputs returns the names of the outputs that are wholly or partly unknown until the apply.
func (p *Plan) UnknownOutputs() []string {
	outputs := asObject(p.doc["output_changes"])
	return slices.DeleteFunc(sortedKeys(outputs), func(name string) bool {
		return !anyLeaf(member(outputs, name, "after_unknown"), isTrue)
	})
}
