package plan

import (
	"slices"
	"strings"
	"sync"
)

// Unknowns returns the places, at or below a wanted name, that the code sets to a value known only after apply. A
// value that the provider merely computes is not among them.
func (p *Plan) Unknowns(wanted func(attribute string) bool) []Place {
	var places []Place
	blocks, origins := sync.OnceValue(p.blocks), sync.OnceValue(p.origins)
	isWanted := func(step any) bool { return asString(step) != "" && wanted(asString(step)) }
	// Resources of one type mostly share one object of unknowns.
	wantedSteps := onceEach(func(unknown any) any {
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
		block, code := blocks()[address], member(p.doc, CodeMember, address)
		explains := func(expression any) bool { return origins().explains(block, expression) }
		for _, steps := range all {
			if sets(member(block.body, "expressions"), steps, explains) || dynamicBlockSets(code, steps) {
				places = append(places, Place{Entry: i, Steps: steps})
			}
		}
	}
	return places
}

// sets reports whether the unknown value at steps comes from an expression of a block, or of a list of blocks.
func sets(block any, steps []any, explains func(expression any) bool) bool {
	if len(steps) == 0 {
		return block != nil
	}
	if _, isIndex := steps[0].(int); isIndex {
		// The blocks of a set are not in the order of the code, so any of them may be the one.
		return slices.ContainsFunc(asList(block), func(each any) bool { return sets(each, steps[1:], explains) })
	}
	child := member(block, asString(steps[0]))
	if isExpression(child) {
		return explains(child)
	}
	return child != nil && sets(child, steps[1:], explains)
}

// dynamicBlockSets reports whether steps lead to a dynamic block as a whole, or into an argument that one sets.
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

// UnknownOutputs returns the names of the outputs of which some part is known only after apply.
func (p *Plan) UnknownOutputs() []string {
	outputs := asObject(p.doc["output_changes"])
	return slices.DeleteFunc(sortedKeys(outputs), func(name string) bool {
		return !anyLeaf(member(outputs, name, "after_unknown"), isTrue)
	})
}
