package evaluator

import (
	"encoding/json"
	"reflect"
	"unsafe"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Keys and short strings repeat throughout a plan, so the converter reuses their terms. Long strings seldom repeat, and
// are not worth looking up.
const (
	maxReusedLength  = 40
	maxReusedStrings = 5000
)

// converter turns decoded JSON into Rego values. Package plan decodes equal parts of a plan into one shared map or
// slice, and the converter converts each of those only once. Rego's objects are expensive, so that saves most of the
// time and memory of OPA's own conversion.
type converter struct {
	keys, strings map[string]*ast.Term
	// composites caches the term for each map and slice.
	composites map[identity]*ast.Term
	// items is a stack for the members of the objects being converted.
	items [][2]*ast.Term
	err   error
}

// identity is the address of a map or a slice in memory. Holding the pointer keeps the value alive, so no other value
// can get the same address.
type identity struct {
	at     unsafe.Pointer
	length int
}

func newConverter() *converter {
	return &converter{
		keys: map[string]*ast.Term{}, strings: map[string]*ast.Term{}, composites: map[identity]*ast.Term{},
	}
}

func (c *converter) convert(value any) *ast.Term {
	switch typed := value.(type) {
	case nil:
		return ast.InternedNullTerm
	case bool:
		return ast.InternedTerm(typed)
	case string:
		return stringTerm(c.strings, typed)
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

func stringTerm(known map[string]*ast.Term, value string) *ast.Term {
	if len(value) > maxReusedLength {
		return ast.StringTerm(value)
	}
	term := known[value]
	if term == nil {
		term = ast.StringTerm(value)
		if len(known) < maxReusedStrings {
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
		item := ast.Item(stringTerm(c.keys, name), c.convert(value))
		c.items = append(c.items, item)
	}
	items := c.items[start:]
	c.items = c.items[:start]
	return ast.ObjectTerm(items...)
}
