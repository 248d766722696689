package plan

import (
	"slices"
	"strings"
)

// origins tells whether an expression can be unknown, by following its references to the resources that they lead to.
type origins struct {
	plan *Plan
	// late holds, by the address of a block, the attributes of which some instance has an unknown part.
	late map[string]map[string]bool
	// answers holds what has been found of each reference, after the prefix of its module.
	answers map[string]bool
}

func (p *Plan) origins() *origins {
	o := &origins{plan: p, late: map[string]map[string]bool{}, answers: map[string]bool{}}
	for r := range p.resources("resource_changes") {
		address := withoutKeys(r.address())
		if o.late[address] == nil {
			o.late[address] = map[string]bool{}
		}
		for name, unknown := range asObject(r.change["after_unknown"]) {
			if anyLeaf(unknown, isTrue) {
				o.late[address][name] = true
			}
		}
	}
	return o
}

// explains reports whether an argument's value is unknown because of its expression. Otherwise that is null, as modules
// pass on for every optional argument, and the provider computes the value.
func (o *origins) explains(block configuredBlock, expression any) bool {
	if o.isLate(block.in, block.body, expression) {
		return true
	}
	// What is left is a function such as timestamp, of values that are not null.
	_, isConstant := asObject(expression)["constant_value"]
	return !isConstant && !slices.ContainsFunc(references(expression), func(reference string) bool {
		value, _ := o.plan.variable(block.in, reference)
		return value == nil
	})
}

// isLate reports whether an expression in a block or module call may have an unknown part.
func (o *origins) isLate(in *configuredModule, block, expression any) bool {
	if _, isConstant := asObject(expression)["constant_value"]; isConstant || expression == nil {
		return false
	}
	all := references(expression)
	return len(all) == 0 || slices.ContainsFunc(all, func(reference string) bool {
		if strings.HasPrefix(reference, "each.value") {
			source := member(block, "for_each_expression")
			return source == nil || o.isLate(in, nil, source)
		}
		return o.refersToLate(in, withoutKeys(reference))
	})
}

func (o *origins) refersToLate(in *configuredModule, reference string) bool {
	key := in.prefix + " " + reference
	if _, asked := o.answers[key]; !asked {
		o.answers[key] = false // A circle adds nothing.
		o.answers[key] = o.follow(in, append(strings.Split(reference, "."), "", "", ""))
	}
	return o.answers[key]
}

// follow takes the steps of a reference, after which come empty ones.
func (o *origins) follow(in *configuredModule, steps []string) bool {
	switch steps[0] {
	case "each", "count", "path", "terraform", "tofu":
		return false
	case "var":
		return in.parent != nil && o.isLate(in.parent, in.call, member(in.call, "expressions", steps[1]))
	case "local":
		local := member(o.plan.doc, CodeMember, in.prefix+"local."+steps[1])
		return local == nil || slices.ContainsFunc(asList(member(local, "references")), func(reference any) bool {
			return o.refersToLate(in, asString(reference))
		})
	case "module":
		child := in.child(steps[1])
		output := member(child.body, "outputs", steps[2], "expression")
		return output == nil || o.isLate(child, nil, output)
	case "data":
		// One that has been read is not among the changes.
		late := o.late[in.prefix+strings.Join(steps[:3], ".")]
		return late[steps[3]] || steps[3] == "" && len(late) > 0
	}
	late, planned := o.late[in.prefix+strings.Join(steps[:2], ".")]
	return !planned || late[steps[2]] || steps[2] == "" && len(late) > 0
}
