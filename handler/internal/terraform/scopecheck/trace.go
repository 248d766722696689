package scopecheck

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// ownNames are the attributes by which an object names itself. Any other may hold the id of something elsewhere.
var ownNames = []string{
	"id", "name", "url", "resource_id", "resource_manager_id", "resource_versionless_id", "versionless_id",
}

// follow returns the places of everything from which the configuration makes an argument.
func (s *survey) follow(o *object, name string) ([]place, error) {
	return s.once("argument "+o.blockAddress+" "+name, func() ([]place, error) {
		b := s.blocks[o.blockAddress]
		expression := member(b.body, "expressions", name)
		places, err := s.trace(b.in, b.body, expression)
		switch {
		case err != nil:
			return nil, fmt.Errorf("depends on %w", err)
		case len(places) == 0 || len(referencesOf(expression)) == 0:
			return nil, errors.New("does not refer to an object in the plan")
		}
		return places, nil
	})
}

// once keeps the cost linear where many instances share an expression, and ends any cycle.
func (s *survey) once(key string, find func() ([]place, error)) ([]place, error) {
	if s.traced[key] == nil {
		s.traced[key] = &finder{err: errors.New("a cycle of references")}
		places, err := find()
		s.traced[key] = &finder{places: places, err: err}
	}
	return s.traced[key].places, s.traced[key].err
}

// trace follows an expression of a module. The owner is the block or the call whose for_each it may use.
func (s *survey) trace(in *module, owner, expression any) ([]place, error) {
	var f finder
	f.add(idsIn(member(expression, "constant_value")))
	for _, reference := range referencesOf(expression) {
		// The padding gives every reference its kind, its name and an attribute.
		steps := append(strings.Split(reference, "."), "", "")
		switch kind, name := steps[0], steps[1]; {
		case kind == "count", kind == "each" && name == "key":
		case kind == "each":
			f.add(s.trace(in, nil, member(owner, "for_each_expression")))
		case kind == "var":
			f.add(s.variable(in, name))
		case kind == "module" && in.children[name] != nil:
			f.add(s.outputs(in.children[name], steps[2]))
		case s.blocks[in.prefix+kind+"."+name].in != nil && (steps[2] == "" || slices.Contains(ownNames, steps[2])):
			f.add(s.resource(in.prefix + kind + "." + name))
		default:
			f.add(nil, fmt.Errorf("%s%s, which the plan does not explain", in.prefix, reference))
		}
	}
	return f.result()
}

func (s *survey) variable(in *module, name string) ([]place, error) {
	return s.once(in.prefix+"var."+name, func() ([]place, error) {
		if in.parent == nil {
			return idsIn(member(s.doc, "variables", name, "value"))
		}
		if expression := member(in.call, "expressions", name); expression != nil {
			return s.trace(in.parent, in.call, expression)
		}
		return idsIn(member(in.body, "variables", name, "default"))
	})
}

// outputs follows one output or, where an index hides its name, all of them.
func (s *survey) outputs(of *module, name string) ([]place, error) {
	return s.once(of.prefix+"output."+name, func() ([]place, error) {
		if name != "" {
			return s.trace(of, nil, member(of.body, "outputs", name, "expression"))
		}
		var f finder
		for _, each := range slices.Sorted(maps.Keys(members(of.body, "outputs"))) {
			f.add(s.outputs(of, each))
		}
		return f.result()
	})
}

// resource returns the places of all instances of a block, since a reference need not say which it means.
func (s *survey) resource(address string) ([]place, error) {
	return s.once("resource "+address, func() ([]place, error) {
		var f finder
		for _, o := range s.instances[address] {
			places, err := s.planned(o)
			if err != nil || !isAzure(o.provider) {
				return nil, fmt.Errorf("%s, which has no known place", o.address)
			}
			f.add(places, nil)
		}
		return f.result()
	})
}

// idsIn returns the places of the ARM ids anywhere in a known value.
func idsIn(value any) ([]place, error) {
	var f finder
	switch value := value.(type) {
	case string:
		places, err := parseID(value)
		if err != nil || plan.IsRedacted(value) {
			return nil, errors.New("a value that is secret or is not a plain resource id")
		}
		return places, nil
	case []any:
		for _, element := range value {
			f.add(idsIn(element))
		}
	case map[string]any:
		for _, element := range value {
			f.add(idsIn(element))
		}
	}
	return f.result()
}

// referencesOf returns an expression's references without instance keys. The engines follow each with its prefixes,
// as in a.b[0].id, a.b[0], a.b; those are left out.
func referencesOf(expression any) []string {
	var references []string
	previous := ""
	for _, each := range list(member(expression, "references")) {
		reference := text(each)
		if !strings.HasPrefix(previous, reference+".") && !strings.HasPrefix(previous, reference+"[") {
			references = append(references, withoutKeys(reference))
		}
		previous = reference
	}
	return references
}
