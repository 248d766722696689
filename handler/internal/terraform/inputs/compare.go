package inputs

import (
	"bytes"

	"github.com/zclconf/go-cty/cty"
)

// CompareTypes compares two type constraints. same is true if they are equivalent, including their defaults. wider is
// true if after accepts every value that before does.
func CompareTypes(before, after string) (same, wider bool) {
	a, errA := ParseType(before)
	b, errB := ParseType(after)
	if errA != nil || errB != nil {
		return before == after, before == after
	}
	schemaA, errA := Schema([]Variable{{Type: before}})
	schemaB, errB := Schema([]Variable{{Type: after}})
	same = errA == nil && errB == nil && a.cty.Equals(b.cty) && bytes.Equal(schemaA, schemaB)
	return same, widens(a.cty, b.cty)
}

func widens(from, to cty.Type) bool {
	isSequence := func(ty cty.Type) bool { return ty.IsListType() || ty.IsSetType() }
	switch {
	case to == cty.DynamicPseudoType, from.Equals(to), to == cty.String && from.IsPrimitiveType():
		return true
	case from.IsMapType() && to.IsMapType(), isSequence(from) && isSequence(to):
		return widens(from.ElementType(), to.ElementType())
	case from.IsObjectType() && to.IsObjectType():
		return widensObject(from, to)
	}
	return false
}

func widensObject(from, to cty.Type) bool {
	for name, ty := range from.AttributeTypes() {
		if !to.HasAttribute(name) || !widens(ty, to.AttributeType(name)) {
			return false
		}
	}
	for name := range to.AttributeTypes() {
		if !to.AttributeOptional(name) && (!from.HasAttribute(name) || from.AttributeOptional(name)) {
			return false
		}
	}
	return true
}
