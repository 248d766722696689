package plan

import "strings"

// configuredModule is a module call in a plan's configuration, or the root module.
type configuredModule struct {
	body, call any
	parent     *configuredModule
	// prefix is the start of every address in the module, such as "module.network.".
	prefix string
}

func (m *configuredModule) child(name string) *configuredModule {
	call := member(m.body, "module_calls", name)
	prefix := m.prefix + "module." + name + "."
	return &configuredModule{body: member(call, "module"), call: call, parent: m, prefix: prefix}
}

// configuredBlock is a resource or data block in a plan's configuration.
type configuredBlock struct {
	body   any
	module *configuredModule
}

// blocks returns the configuration's resource and data blocks, by address without instance keys.
func (p *Plan) blocks() map[string]configuredBlock {
	found := map[string]configuredBlock{}
	var add func(m *configuredModule)
	add = func(m *configuredModule) {
		for _, body := range asList(member(m.body, "resources")) {
			found[m.prefix+asString(member(body, "address"))] = configuredBlock{body: body, module: m}
		}
		for name := range asObject(member(m.body, "module_calls")) {
			add(m.child(name))
		}
	}
	add(&configuredModule{body: member(p.doc, "configuration", "root_module")})
	return found
}

// isExpression reports whether a value in the configuration is an expression rather than a nested block. The engines
// write an expression that has no references and is not constant, such as timestamp(), as an empty object.
func isExpression(v any) bool {
	o := asObject(v)
	_, constant := o["constant_value"]
	return o != nil && (len(o) == 0 || constant || asString(element(o["references"], 0)) != "")
}

// references returns what an expression refers to. The engines list each reference followed by its prefixes, as in
// a.b[0].id, a.b[0], a.b. The prefixes are left out here.
func references(expression any) []string {
	var found []string
	previous := ""
	for _, each := range asList(member(expression, "references")) {
		reference := asString(each)
		if !strings.HasPrefix(previous, reference+".") && !strings.HasPrefix(previous, reference+"[") {
			found = append(found, reference)
		}
		previous = reference
	}
	return found
}

// variable returns the value of a reference such as var.disk.size, if the plan shows that value. It follows the
// variable up through the module calls that pass it on. The keys in below select a part of the value.
func (p *Plan) variable(module *configuredModule, reference string, below ...string) (value any, shown bool) {
	steps := strings.Split(strings.NewReplacer(`["`, ".", `"]`, "").Replace(reference), ".")
	if steps[0] != "var" || len(steps) < 2 || strings.Contains(strings.Join(steps, ""), "[") {
		return nil, false
	}
	name := steps[1]
	below = append(steps[2:], below...)
	if module.parent == nil {
		given := member(p.doc, "variables", name)
		return member(member(given, "value"), below...), given != nil
	}
	argument := asObject(member(module.call, "expressions", name))
	constant, isConstant := argument["constant_value"]
	switch passed := references(argument); {
	case argument == nil:
		return member(member(module.body, "variables", name, "default"), below...), true
	case isConstant:
		return member(constant, below...), true
	case len(passed) == 1:
		return p.variable(module.parent, passed[0], below...)
	}
	return nil, false
}
