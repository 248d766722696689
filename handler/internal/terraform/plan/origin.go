package plan

import (
	"slices"
	"strings"
)

// originTracer decides whether an expression can be unknown. It follows the expression's references through variables,
// local values and module outputs, to the resources that they come from.
type originTracer struct {
	plan *Plan
	// unknownAttributes holds, for the address of each block, the attributes that are wholly or partly unknown in at
	// least one instance.
	unknownAttributes map[string]map[string]bool
	// answers caches the result for each reference. The key is the module's prefix followed by the reference.
	answers map[string]bool
}

func (p *Plan) newOriginTracer() *originTracer {
	o := &originTracer{plan: p, unknownAttributes: map[string]map[string]bool{}, answers: map[string]bool{}}
	for r := range p.resources("resource_changes") {
		address := withoutKeys(r.address())
		if o.unknownAttributes[address] == nil {
			o.unknownAttributes[address] = map[string]bool{}
		}
		for name, unknown := range asObject(r.change["after_unknown"]) {
			if anyLeaf(unknown, isTrue) {
				o.unknownAttributes[address][name] = true
			}
		}
	}
	return o
}

// causesUnknown reports whether an argument is unknown because of its expression. The other possibility is that the
// expression is null and the provider computes the value. That is common, because modules pass on null for every
// optional argument that their caller leaves out.
func (o *originTracer) causesUnknown(block configuredBlock, expression any) bool {
	if o.mayBeUnknown(block.module, block.body, expression) {
		return true
	}
	// No reference is unknown. If none is null either, the expression must call a function such as timestamp.
	_, isConstant := asObject(expression)["constant_value"]
	return !isConstant && !slices.ContainsFunc(references(expression), func(reference string) bool {
		value, _ := o.plan.variable(block.module, reference)
		return value == nil
	})
}

// mayBeUnknown reports whether an expression in a resource block or a module call may be wholly or partly unknown.
func (o *originTracer) mayBeUnknown(module *configuredModule, block, expression any) bool {
	if _, isConstant := asObject(expression)["constant_value"]; isConstant || expression == nil {
		return false
	}
	all := references(expression)
	return len(all) == 0 || slices.ContainsFunc(all, func(reference string) bool {
		if strings.HasPrefix(reference, "each.value") {
			source := member(block, "for_each_expression")
			return source == nil || o.mayBeUnknown(module, nil, source)
		}
		return o.refersToUnknown(module, withoutKeys(reference))
	})
}

func (o *originTracer) refersToUnknown(module *configuredModule, reference string) bool {
	key := module.prefix + " " + reference
	if _, asked := o.answers[key]; !asked {
		o.answers[key] = false // This provisional answer ends a cycle of references.
		o.answers[key] = o.follow(module, append(strings.Split(reference, "."), "", "", ""))
	}
	return o.answers[key]
}

// follow reports whether a reference may be unknown. The steps are the reference split at its dots, and padded with
// empty strings so that the first four always exist.
func (o *originTracer) follow(module *configuredModule, steps []string) bool {
	switch steps[0] {
	case "each", "count", "path", "terraform", "tofu":
		return false
	case "var":
		argument := member(module.call, "expressions", steps[1])
		return module.parent != nil && o.mayBeUnknown(module.parent, module.call, argument)
	case "local":
		local := member(o.plan.doc, CodeMember, module.prefix+"local."+steps[1])
		return local == nil || slices.ContainsFunc(asList(member(local, "references")), func(reference any) bool {
			return o.refersToUnknown(module, asString(reference))
		})
	case "module":
		child := module.child(steps[1])
		output := member(child.body, "outputs", steps[2], "expression")
		return output == nil || o.mayBeUnknown(child, nil, output)
	case "data":
		// A data source that has already been read is not in resource_changes, so nothing of it is unknown.
		unknown := o.unknownAttributes[module.prefix+strings.Join(steps[:3], ".")]
		return unknown[steps[3]] || steps[3] == "" && len(unknown) > 0
	}
	unknown, planned := o.unknownAttributes[module.prefix+strings.Join(steps[:2], ".")]
	return !planned || unknown[steps[2]] || steps[2] == "" && len(unknown) > 0
}
