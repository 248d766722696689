package plan

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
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

// member follows keys down from v, and returns nil where the way ends.
func member(v any, keys ...string) any {
	for _, key := range keys {
		v = asObject(v)[key]
	}
	return v
}

// element returns nil beyond the end of the list.
func element(v any, i int) any {
	if list := asList(v); i < len(list) {
		return list[i]
	}
	return nil
}

// anyLeaf reports whether test holds for a value in v that is neither an object nor a list.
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

// identity tells an object from every other in memory, so that work on a shared one need be done only once.
type identity unsafe.Pointer

func identify(o object) identity { return identity(reflect.ValueOf(o).UnsafePointer()) }

// onceEach remembers what f returns for each object.
func onceEach(f func(any) any) func(any) any {
	results := map[identity]any{}
	return func(v any) any {
		o := asObject(v)
		if o == nil {
			return f(v)
		}
		result, done := results[identify(o)]
		if !done {
			result = f(v)
			results[identify(o)] = result
		}
		return result
	}
}

// same reports in constant time that b is a itself, as opposed to an edited copy.
func same(a, b any) bool {
	switch a := a.(type) {
	case object:
		b, ok := b.(object)
		return ok && identify(a) == identify(b)
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	}
	return a == b
}

func equal(a, b any) bool {
	if same(a, b) {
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

// The edit functions leave their argument as it is. They return it if nothing changes, and otherwise a copy.

// edit replaces one member, if v is an object that has it.
func edit(v any, key string, change func(any) any) any {
	d := draft{value: v}
	if old, ok := asObject(v)[key]; ok {
		d.set(key, old, change(old))
	}
	return d.value
}

// replace is edit with a value that does not depend on the old one.
func replace(v any, key string, value any) any {
	return edit(v, key, func(any) any { return value })
}

func editMembers(v any, change func(key string, child any) any) any {
	d := draft{value: v}
	for key, old := range asObject(v) {
		d.set(key, old, change(key, old))
	}
	return d.value
}

// draft is an object that is copied when a member first changes.
type draft struct {
	value  any
	copied bool
}

func (d *draft) set(key string, old, changed any) {
	if same(old, changed) {
		return
	}
	if !d.copied {
		d.value, d.copied = maps.Clone(asObject(d.value)), true
	}
	asObject(d.value)[key] = changed
}

func editElements(v any, change func(i int, child any) any) any {
	var edited []any
	for i, old := range asList(v) {
		if changed := change(i, old); !same(old, changed) {
			if edited == nil {
				edited = slices.Clone(asList(v))
			}
			edited[i] = changed
		}
	}
	if edited == nil {
		return v
	}
	return edited
}

// editList replaces each element of the list that is the named member of v.
func editList(v any, key string, change func(any) any) any {
	return edit(v, key, func(list any) any {
		return editElements(list, func(_ int, child any) any { return change(child) })
	})
}

// editNamed replaces each member of the object that is the named member of v.
func editNamed(v any, key string, change func(name string, child any) any) any {
	return edit(v, key, func(named any) any { return editMembers(named, change) })
}

func sortedKeys(o object) []string {
	keys := slices.AppendSeq(make([]string, 0, len(o)), maps.Keys(o))
	slices.Sort(keys)
	return keys
}

// leastJSONSize is about the length of v as JSON, without the escapes.
func leastJSONSize(v any) int {
	size := len(`""`)
	switch v := v.(type) {
	case string:
		size += len(v)
	case json.Number:
		size = len(v)
	case []any:
		for _, child := range v {
			size += leastJSONSize(child) + len(",")
		}
	case object:
		for key, child := range v {
			size += len(key) + leastJSONSize(child) + len(`"":,`)
		}
	default:
		size = len("null")
	}
	return size
}

// appendJSON writes v in one canonical form. Fingerprints and markers are digests of it, so it must not change.
func appendJSON(out []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		return appendString(out, v)
	case json.Number:
		return append(out, v...)
	case bool:
		return strconv.AppendBool(out, v)
	case []any:
		out = append(out, '[')
		for i, child := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, child)
		}
		return append(out, ']')
	case object:
		out = append(out, '{')
		for i, key := range sortedKeys(v) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(append(appendString(out, key), ':'), v[key])
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

func appendString(out []byte, s string) []byte {
	const digits = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		case '\t':
			out = append(out, `\t`...)
		default:
			out = append(out, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		}
	}
	return append(append(out, s[start:]...), '"')
}
