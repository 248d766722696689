package evaluator

import (
	"context"
	"regexp"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// One call of a function can allocate gigabytes before the heap is next looked at, and cannot be interrupted. So the
// functions that make much out of little first ask for what they will need.

const (
	// smallNeed is not worth asking for.
	smallNeed = 4 << 20
	// hugeSize is more than any limit allows, so counting stops there.
	hugeSize = 8 << 30
	// termSize is the memory of one value, apart from its text.
	termSize = 64
	// maxVerbWidth is the most to which fmt pads a value.
	maxVerbWidth = 8 << 20
)

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{3}|\*)`)

// needs gives, for each such function, about the most bytes that a call with these operands allocates.
var needs = func() map[string]func([]*ast.Term) int64 {
	all := map[string]func([]*ast.Term) int64{
		"concat":       func(o []*ast.Term) int64 { return 3 * (printedSize(o[1]) + length(o[0])*length(o[1])) },
		"array.concat": func(o []*ast.Term) int64 { return 16 * (length(o[0]) + length(o[1])) },
		"array.flatten": func(o []*ast.Term) (need int64) {
			for _, inner := range members(o[0].Value) {
				need += 16 * length(inner)
			}
			return need
		},
		"replace":       func(o []*ast.Term) int64 { return 3 * (length(o[0]) + occurrences(o[0], o[1])*length(o[2])) },
		"regex.replace": func(o []*ast.Term) int64 { return 3 * length(o[0]) },
		"split":         func(o []*ast.Term) int64 { return termSize * occurrences(o[0], o[1]) },
		"indexof_n":     func(o []*ast.Term) int64 { return 4*length(o[0]) + termSize*occurrences(o[0], o[1]) },
		"sprintf": func(o []*ast.Term) int64 {
			format, _ := o[0].Value.(ast.String)
			// A verb with an index can repeat any value.
			size := length(o[0]) + printedSize(o[1])*int64(1+strings.Count(string(format), "]"))
			if strings.Count(string(format), "%") > 8 {
				size += maxVerbWidth * int64(len(wideVerb.FindAllStringIndex(string(format), hugeSize/maxVerbWidth)))
			}
			return 3 * size
		},
		"bits.lsh": func(o []*ast.Term) int64 {
			shift, _ := o[1].Value.(ast.Number)
			bits, _ := shift.Int64()
			return min(bits, hugeSize)
		},
	}
	for factor, names := range map[int64][]string{
		4: {
			"base64.encode", "base64url.encode", "base64url.encode_no_pad", "hex.encode", "glob.quote_meta",
			"internal.template_string", "json.marshal", "json.marshal_with_options", "strings.render_template",
			"strings.replace_n", "strings.reverse", "io.jwt.encode_sign", "urlquery.encode", "urlquery.encode_object",
		},
		termSize: {
			"json.unmarshal", "regex.find_all_string_submatch_n", "regex.find_n", "regex.split", "rego.parse_module",
			"strings.split_n", "urlquery.decode_object", "yaml.is_valid", "yaml.marshal", "yaml.unmarshal",
		},
	} {
		for _, name := range names {
			arity := ast.BuiltinMap[name].Decl.Arity()
			all[name] = func(o []*ast.Term) int64 { return factor * printedSize(o[:arity]...) }
		}
	}
	return all
}()

// OPA has one table of its own functions for the whole process, which only an init function may write.
func init() {
	for name, need := range needs {
		ast.BuiltinMap[name].CanSkipBctx = false
		call := topdown.GetBuiltin(name)
		topdown.RegisterBuiltinFunc(name, func(c topdown.BuiltinContext, o []*ast.Term, yield func(*ast.Term) error) error {
			if !mayAllocate(c.Context, need(o)) {
				return halt(name, c, errMemory)
			}
			return call(c, o, yield)
		})
	}
}

// mayAllocate asks the limits of the work that ctx belongs to, which a refusal stops.
func mayAllocate(ctx context.Context, bytes int64) bool {
	if bytes <= smallNeed {
		return true
	}
	m, confined := ctx.Value(meterKey{}).(*meter)
	return !confined || m.allows(bytes)
}

// printedSize is about the length of values as text. That can be far more than their memory, since one value can
// stand in many places.
func printedSize(terms ...*ast.Term) int64 {
	var size int64
	var add func(*ast.Term) (huge bool)
	add = func(term *ast.Term) bool {
		size += termSize / 4
		switch value := term.Value.(type) {
		case ast.String:
			size += int64(len(value))
		case ast.Number:
			size += int64(len(value))
		case *ast.Array:
			value.Until(add)
		case ast.Set:
			value.Until(add)
		case ast.Object:
			value.Until(func(key, member *ast.Term) bool { return add(key) || add(member) })
		}
		return size > hugeSize/4
	}
	for _, term := range terms {
		add(term)
	}
	return size
}

// length returns the bytes of a string, or the members of a collection.
func length(term *ast.Term) int64 {
	switch value := term.Value.(type) {
	case ast.String:
		return int64(len(value))
	case interface{ Len() int }:
		return int64(value.Len())
	}
	return 0
}

func occurrences(text, part *ast.Term) int64 {
	s, _ := text.Value.(ast.String)
	sub, _ := part.Value.(ast.String)
	return int64(strings.Count(string(s), string(sub)))
}
