package evaluator

import (
	"encoding/json"
	"reflect"
	"unsafe"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Keys and short values repeat all through a plan. Long ones seldom do, and are not worth looking up.
const (
	maxWordLength = 40
	maxWords      = 5000
)

// converter turns decoded JSON into Rego values. A plan repeats itself, and its reader makes one map or list of equal
// parts. Rego's objects are costly to build and to hold, so converting each of those once saves most of the time and
// memory of a plain conversion.
type converter struct {
	keys, words map[string]*ast.Term
	// composites holds what has become of each map and list.
	composites map[identity]*ast.Term
	// items is a stack for the members of the objects being converted.
	items [][2]*ast.Term
	err   error
}

// identity is where a map or a list is in memory. It keeps that alive, so no other can take its place.
type identity struct {
	at     unsafe.Pointer
	length int
}

func newConverter() *converter {
	return &converter{
		keys: map[string]*ast.Term{}, words: map[string]*ast.Term{}, composites: map[identity]*ast.Term{},
	}
}

func (c *converter) convert(value any) *ast.Term {
	switch typed := value.(type) {
	case nil:
		return ast.InternedNullTerm
	case bool:
		return ast.InternedTerm(typed)
	case string:
		return text(c.words, typed)
	case json.Number:
		return ast.NumberTerm(typed)
	case []any, map[string]any:
		return c.composite(value)
	}
	converted, err := ast.InterfaceToValue(value)
	if err != nil {
		c.err = err
		return ast.InternedNullTerm
	}
	return ast.NewTerm(converted)
}

func text(known map[string]*ast.Term, value string) *ast.Term {
	if len(value) > maxWordLength {
		return ast.StringTerm(value)
	}
	term := known[value]
	if term == nil {
		term = ast.StringTerm(value)
		if len(known) < maxWords {
			known[value] = term
		}
	}
	return term
}

func (c *converter) composite(value any) *ast.Term {
	list, isList := value.([]any)
	if isList && len(list) == 0 {
		return ast.InternedEmptyArray
	}
	id := identity{reflect.ValueOf(value).UnsafePointer(), len(list)}
	term := c.composites[id]
	switch {
	case term != nil:
		return term
	case isList:
		term = c.array(list)
	default:
		members, _ := value.(map[string]any)
		term = c.object(members)
	}
	c.composites[id] = term
	return term
}

func (c *converter) array(values []any) *ast.Term {
	elements := make([]*ast.Term, len(values))
	for i, value := range values {
		elements[i] = c.convert(value)
	}
	return ast.ArrayTerm(elements...)
}

func (c *converter) object(values map[string]any) *ast.Term {
	start := len(c.items)
	for name, value := range values {
		item := ast.Item(text(c.keys, name), c.convert(value))
		c.items = append(c.items, item)
	}
	items := c.items[start:]
	c.items = c.items[:start]
	return ast.ObjectTerm(items...)
}
