package plan

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// object is a decoded JSON object. The other decoded values are []any, string, json.Number, bool and nil.
type object = map[string]any

func asObject(v any) object {
	o, _ := v.(object)
	return o
}

func asList(v any) []any {
	l, _ := v.([]any)
	return l
}

func asString(v any) string {
	s, _ := v.(string)
	return s
}

func isTrue(v any) bool {
	b, _ := v.(bool)
	return b
}

// member follows a path of keys down from v. It returns nil if a key is missing, or a value on the way is not an
// object.
func member(v any, keys ...string) any {
	for _, key := range keys {
		v = asObject(v)[key]
	}
	return v
}

// element returns an element of a list, or nil if v is not a list or is too short.
func element(v any, i int) any {
	if list := asList(v); i < len(list) {
		return list[i]
	}
	return nil
}

// anyLeaf reports whether test is true for any scalar value inside v.
func anyLeaf(v any, test func(any) bool) bool {
	switch v := v.(type) {
	case object:
		for _, child := range v {
			if anyLeaf(child, test) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(v, func(child any) bool { return anyLeaf(child, test) })
	}
	return test(v)
}

// identity is an object's address in memory. Caches use it as their key, so that work on a shared object is done only
// once. The pointer is only compared, and never dereferenced.
type identity unsafe.Pointer

func identityOf(o object) identity { return identity(reflect.ValueOf(o).UnsafePointer()) }

// memoizeByObject returns a version of f that caches its result for each object, by the object's [identity].
func memoizeByObject(f func(any) any) func(any) any {
	results := map[identity]any{}
	return func(v any) any {
		o := asObject(v)
		if o == nil {
			return f(v)
		}
		result, done := results[identityOf(o)]
		if !done {
			result = f(v)
			results[identityOf(o)] = result
		}
		return result
	}
}

// identical reports, in constant time, whether a and b are the same value in memory. An edited copy is not identical to
// its original. Scalars are compared by value.
func identical(a, b any) bool {
	switch a := a.(type) {
	case object:
		b, ok := b.(object)
		return ok && identityOf(a) == identityOf(b)
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	}
	return a == b
}

func equal(a, b any) bool {
	if identical(a, b) {
		return true
	}
	switch a := a.(type) {
	case object:
		b, ok := b.(object)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return false
}

func sortedKeys(o object) []string {
	keys := slices.AppendSeq(make([]string, 0, len(o)), maps.Keys(o))
	slices.Sort(keys)
	return keys
}
