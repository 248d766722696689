package rootmodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// place is a position in a call's inputs. It either holds a reference or has references below it.
type place struct {
	reference string
	children  map[string]*place
}

func (p *place) insert(path []string, reference string) error {
	for _, step := range path {
		if p.reference != "" {
			break
		}
		if p.children == nil {
			p.children = map[string]*place{}
		}
		if p.children[step] == nil {
			p.children[step] = &place{}
		}
		p = p.children[step]
	}
	if p.reference != "" || p.children != nil {
		return errors.New("overlaps another reference")
	}
	p.reference = reference
	return nil
}

func (r *renderer) references(call Call) *place {
	root := &place{}
	key := func(text string) string { return r.variable(call.Key+"__selector", text) }
	for i, reference := range call.References {
		selector, err := ParseSelector(reference.Output)
		field := fmt.Sprintf("%s.references[%d]", call.Key, i)
		switch {
		case len(reference.Path) == 0:
			r.faults.Add(field, "names no input")
		case r.keys[reference.Key] == 0:
			r.faults.Add(field, "there is no Resource with the key %q", reference.Key)
		case r.check(field, err):
			r.check(field, root.insert(reference.Path, "module."+reference.Key+"."+selector.expression(key)))
		}
	}
	return root
}

// input returns the expression for one input: its variable, with the references at and below the given place inserted.
func (r *renderer) input(hint string, raw json.RawMessage, at *place) (string, error) {
	if at != nil && at.reference != "" {
		return at.reference, nil
	}
	value, err := decodeValue(raw)
	if err != nil {
		return "", err
	}
	variable := r.variable(hint, value)
	if at == nil {
		return variable, nil
	}
	key := func(text string) string { return r.variable(hint+"__key", text) }
	return splice(variable, value, at, key)
}

// splice returns an expression that equals base, except at the places that hold references. value is the value of base.
// Map keys are written by users, so key turns each one into a variable.
func splice(base string, value any, at *place, key func(string) string) (string, error) {
	if at.reference != "" {
		return at.reference, nil
	}
	switch value := value.(type) {
	case map[string]any:
		return spliceObject(base, value, at, key)
	case []any:
		return spliceList(base, value, at, key)
	}
	return "", errors.New("has a reference inside something that is neither an object nor a list")
}

func spliceObject(base string, object map[string]any, at *place, key func(string) string) (string, error) {
	var entries []string
	for _, step := range slices.Sorted(maps.Keys(at.children)) {
		name := key(step)
		element, err := splice(base+"["+name+"]", object[step], at.children[step], key)
		if err != nil {
			return "", err
		}
		entries = append(entries, "("+name+") = "+element)
	}
	return "merge(" + base + ", { " + strings.Join(entries, ", ") + " })", nil
}

func spliceList(base string, list []any, at *place, key func(string) string) (string, error) {
	elements := make([]string, len(list))
	for i := range list {
		elements[i] = base + "[" + strconv.Itoa(i) + "]"
	}
	for _, step := range slices.Sorted(maps.Keys(at.children)) {
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(list) || strconv.Itoa(i) != step {
			return "", fmt.Errorf("has a reference at index %.20q of a list of %d", step, len(list))
		}
		elements[i], err = splice(elements[i], list[i], at.children[step], key)
		if err != nil {
			return "", err
		}
	}
	return "[" + strings.Join(elements, ", ") + "]", nil
}
