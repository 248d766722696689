package plan

import (
	"slices"
	"strings"
)

// Unknowns returns the places, within the wanted attributes, that the code sets to a value known only after apply. A
// value that the provider merely computes is not among them.
func (p *Plan) Unknowns(wanted func(attribute string) bool) []Place {
	var places []Place
	var blocks map[string]configuredBlock
	// Resources of one type mostly share one object of unknowns.
	wantedSteps := onceEach(func(unknown any) any {
		var all [][]any
		eachLeaf(unknown, nil, func(steps []any, leaf any) {
			if isTrue(leaf) && len(steps) > 0 && wanted(asString(steps[0])) {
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
		if blocks == nil {
			blocks = p.blocks()
		}
		address := withoutKeys(asString(member(entry, "address")))
		block, code := blocks[address], member(p.doc, CodeMember, address)
		for _, steps := range all {
			if p.blockSets(block.in, member(block.body, "expressions"), steps) || dynamicBlockSets(code, steps) {
				places = append(places, Place{Entry: i, Steps: steps})
			}
		}
	}
	return places
}

// blockSets reports whether the unknown value at steps comes from an expression of a block, or of a list of blocks.
func (p *Plan) blockSets(in *configuredModule, block any, steps []any) bool {
	if len(steps) == 0 {
		return block != nil
	}
	if _, isIndex := steps[0].(int); isIndex {
		// The blocks of a set are not in the order of the code, so any of them may be the one.
		return slices.ContainsFunc(asList(block), func(each any) bool { return p.blockSets(in, each, steps[1:]) })
	}
	child := member(block, asString(steps[0]))
	if isExpression(child) {
		return p.mayBeUnknown(in, child)
	}
	return child != nil && p.blockSets(in, child, steps[1:])
}

// mayBeUnknown is false for a constant, and for known variables of which one is null. Modules pass null on for every
// optional argument, and the provider then computes the value.
func (p *Plan) mayBeUnknown(in *configuredModule, expression any) bool {
	if _, isConstant := asObject(expression)["constant_value"]; isConstant {
		return false
	}
	null := false
	for _, reference := range references(expression) {
		value, shown := p.variable(in, reference)
		if !shown {
			return true
		}
		null = null || value == nil
	}
	return !null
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
