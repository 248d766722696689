package scopecheck

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// selfAttributes are the attributes that identify the object itself. Any other attribute may hold the id of an object
// somewhere else.
var selfAttributes = []string{
	"id", "name", "url", "resource_id", "resource_manager_id", "resource_versionless_id", "versionless_id",
}

// follow returns the places of all the objects and ids from which the code computes an argument.
func (s *planIndex) follow(obj *object, name string) ([]place, error) {
	return s.once("argument "+obj.blockAddress+" "+name, func() ([]place, error) {
		b := s.blocks[obj.blockAddress]
		expression := member(b.body, "expressions", name)
		places, err := s.trace(b.module, b.body, expression)
		switch {
		case err != nil:
			return nil, fmt.Errorf("depends on %w", err)
		case len(places) == 0 || len(referencesOf(expression)) == 0:
			return nil, errors.New("does not refer to an object in the plan")
		}
		return places, nil
	})
}

// once caches the result of find under a key. That keeps the cost linear when many instances share an expression, and
// ends any cycle of references.
func (s *planIndex) once(key string, find func() ([]place, error)) ([]place, error) {
	if s.traced[key] == nil {
		s.traced[key] = &placeSet{err: errors.New("a cycle of references")}
		places, err := find()
		s.traced[key] = &placeSet{places: places, err: err}
	}
	return s.traced[key].places, s.traced[key].err
}

// trace returns the places that an expression in a module leads to. The owner is the resource block or module call
// whose for_each the expression may use.
func (s *planIndex) trace(current *module, owner, expression any) ([]place, error) {
	var found placeSet
	found.add(idsIn(member(expression, "constant_value")))
	for _, reference := range referencesOf(expression) {
		// The padding ensures that steps always has a kind, a name and an attribute.
		steps := append(strings.Split(reference, "."), "", "")
		namesItself := steps[2] == "" || slices.Contains(selfAttributes, steps[2])
		switch kind, name := steps[0], steps[1]; {
		case kind == "count", kind == "each" && name == "key":
		case kind == "each":
			found.add(s.trace(current, nil, member(owner, "for_each_expression")))
		case kind == "var":
			found.add(s.variable(current, name))
		case kind == "module" && current.children[name] != nil:
			found.add(s.outputs(current.children[name], steps[2]))
		case s.blocks[current.prefix+kind+"."+name].module != nil && namesItself:
			found.add(s.resource(current.prefix + kind + "." + name))
		default:
			found.add(nil, fmt.Errorf("%s%s, which the plan does not explain", current.prefix, reference))
		}
	}
	return found.result()
}

func (s *planIndex) variable(current *module, name string) ([]place, error) {
	return s.once(current.prefix+"var."+name, func() ([]place, error) {
		if current.parent == nil {
			return idsIn(member(s.doc, "variables", name, "value"))
		}
		if expression := member(current.call, "expressions", name); expression != nil {
			return s.trace(current.parent, current.call, expression)
		}
		return idsIn(member(current.body, "variables", name, "default"))
	})
}

// outputs follows one output of a module. If the name is empty, because the reference is to the whole module, it
// follows all the outputs.
func (s *planIndex) outputs(of *module, name string) ([]place, error) {
	return s.once(of.prefix+"output."+name, func() ([]place, error) {
		if name != "" {
			return s.trace(of, nil, member(of.body, "outputs", name, "expression"))
		}
		var found placeSet
		for _, each := range slices.Sorted(maps.Keys(members(of.body, "outputs"))) {
			found.add(s.outputs(of, each))
		}
		return found.result()
	})
}

// resource returns the places of all instances of a block, because a reference does not always show which instance it
// means.
func (s *planIndex) resource(address string) ([]place, error) {
	return s.once("resource "+address, func() ([]place, error) {
		var found placeSet
		for _, obj := range s.instances[address] {
			places, err := s.plannedPlaces(obj)
			if err != nil || !isAzure(obj.provider) {
				return nil, fmt.Errorf("%s, which has no known place", obj.address)
			}
			found.add(places, nil)
		}
		return found.result()
	})
}

// idsIn returns the places of the ARM ids anywhere in a known value.
func idsIn(value any) ([]place, error) {
	var found placeSet
	switch value := value.(type) {
	case string:
		places, err := parseID(value)
		if err != nil || plan.IsRedacted(value) {
			return nil, errors.New("a value that is secret or is not a plain resource id")
		}
		return places, nil
	case []any:
		for _, element := range value {
			found.add(idsIn(element))
		}
	case map[string]any:
		for _, element := range value {
			found.add(idsIn(element))
		}
	}
	return found.result()
}

// referencesOf returns an expression's references, without instance keys. The engines list each reference followed by
// its prefixes, as in a.b[0].id, a.b[0], a.b. The prefixes are left out here.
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
