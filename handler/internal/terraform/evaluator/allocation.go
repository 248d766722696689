package evaluator

import (
	"context"
	"regexp"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// One call of a built-in function can allocate gigabytes before the watchdog next looks at the heap, and cannot be
// interrupted. So each function whose result can be far larger than its operands first asks the watchdog whether there
// is room.

const (
	// smallAllocation is the size up to which the watchdog is not asked.
	smallAllocation = 4 << 20
	// hugeSize is more than any limit allows, so an estimate can stop when it gets there.
	hugeSize = 8 << 30
	// termSize is the memory of one value, apart from its text.
	termSize = 64
	// maxVerbWidth is the greatest width to which package fmt pads a value.
	maxVerbWidth = 8 << 20
)

// wideVerb matches a verb of sprintf that pads its value to a width of 100 or more, or to a variable width.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{3}|\*)`)

// allocationEstimates holds a function for each of those built-in functions. It estimates the most bytes that a call
// with the given operands allocates.
var allocationEstimates = func() map[string]func([]*ast.Term) int64 {
	all := map[string]func([]*ast.Term) int64{
		"concat": func(args []*ast.Term) int64 {
			return 3 * (printedSize(args[1]) + length(args[0])*length(args[1]))
		},
		"array.concat": func(args []*ast.Term) int64 {
			return 16 * (length(args[0]) + length(args[1]))
		},
		"array.flatten": func(args []*ast.Term) (need int64) {
			for _, inner := range members(args[0].Value) {
				need += 16 * length(inner)
			}
			return need
		},
		"replace": func(args []*ast.Term) int64 {
			return 3 * (length(args[0]) + occurrences(args[0], args[1])*length(args[2]))
		},
		"regex.replace": func(args []*ast.Term) int64 {
			return 3 * length(args[0])
		},
		"split": func(args []*ast.Term) int64 {
			return termSize * occurrences(args[0], args[1])
		},
		"indexof_n": func(args []*ast.Term) int64 {
			return 4*length(args[0]) + termSize*occurrences(args[0], args[1])
		},
		"sprintf": func(args []*ast.Term) int64 {
			format, _ := args[0].Value.(ast.String)
			// A verb with an argument index, such as %[1]s, can print any value again.
			size := length(args[0]) + printedSize(args[1])*int64(1+strings.Count(string(format), "]"))
			if strings.Count(string(format), "%") > 8 {
				size += maxVerbWidth * int64(len(wideVerb.FindAllStringIndex(string(format), hugeSize/maxVerbWidth)))
			}
			return 3 * size
		},
		"bits.lsh": func(args []*ast.Term) int64 {
			shift, _ := args[1].Value.(ast.Number)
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
			all[name] = func(args []*ast.Term) int64 { return factor * printedSize(args[:arity]...) }
		}
	}
	return all
}()

// init wraps the built-in functions. OPA keeps them in one table for the whole process, which is safe to modify only
// during initialization.
func init() {
	for name, estimate := range allocationEstimates {
		ast.BuiltinMap[name].CanSkipBctx = false
		call := topdown.GetBuiltin(name)
		limited := func(c topdown.BuiltinContext, args []*ast.Term, yield func(*ast.Term) error) error {
			if !mayAllocate(c.Context, estimate(args)) {
				return halt(name, c, errMemory)
			}
			return call(c, args, yield)
		}
		topdown.RegisterBuiltinFunc(name, limited)
	}
}

// mayAllocate reports whether the work that ctx belongs to may allocate so many bytes. If it may not, the work is
// stopped.
func mayAllocate(ctx context.Context, bytes int64) bool {
	if bytes <= smallAllocation {
		return true
	}
	guard, isLimited := ctx.Value(watchdogKey{}).(*watchdog)
	return !isLimited || guard.allows(bytes)
}

// printedSize estimates the length of values as text. That can be far more than the memory that they take, because one
// value can appear in many places.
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

// length returns the number of bytes in a string, or of members in a collection.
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
