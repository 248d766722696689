package evaluator

import (
	"context"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/types"
)

// narrow is a function that makes large policy libraries fast. Most rules start by scanning all resources for one type:
//
//	some r in resources        (or r := resources[_])
//	r.type == "aws_vpc"
//
// [narrowScans] rewrites such a scan to range over narrow(resources, "type", "aws_vpc"), which returns the matching
// elements from an index. The comparison stays in the rule. So narrow may return too many elements, but never too few,
// and it must keep their order. A property test compares the results of rewritten policies with those of plain OPA.
var narrow = &topdown.Builtin{
	Decl: &ast.Builtin{
		Name: "internal.plangate_narrow",
		Decl: types.NewFunction(types.Args(types.A, types.S, types.S), types.A),
	},
	Func: func(call topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		known, _ := call.Context.Value(indexesKey{}).(*indexes)
		return yield(candidates(known, operands[0], operands[1], operands[2]))
	},
}

// narrowScans rewrites the scans in the compiler's modules. It must run after imports are resolved.
func narrowScans(compiler *ast.Compiler) {
	for _, module := range compiler.Modules {
		ast.WalkBodies(module, func(body ast.Body) bool {
			for i := 1; i < len(body); i++ {
				narrowScan(compiler, body[i-1], body[i])
			}
			return false
		})
	}
}

// narrowScan rewrites a scan if the expression that follows it compares a member of the element with a string.
func narrowScan(compiler *ast.Compiler, scan, comparison *ast.Expr) {
	if scan.Negated || comparison.Negated || len(scan.With) > 0 || len(comparison.With) > 0 {
		return
	}
	element, source, replace := parseScan(scan)
	if source == nil || !source.IsGround() {
		return
	}
	// An index pays off only for a collection that is scanned again. The input and the value of a rule are, because
	// they stay the same throughout an evaluation.
	if !source.HasPrefix(ast.InputRootRef) && len(compiler.GetRulesExact(source)) == 0 {
		return
	}
	if key, value := parseComparison(comparison, element); key != nil {
		operator := ast.NewTerm(narrow.Decl.Ref()).SetLocation(scan.Location)
		collection := ast.NewTerm(source).SetLocation(scan.Location)
		replace(ast.CallTerm(operator, collection, key, value).SetLocation(scan.Location))
	}
}

// parseScan recognizes `some element in source` and `element := source[_]`, and returns a function that replaces the
// source. A scan that binds the index or key is not recognized, because it would notice that elements are missing.
func parseScan(scan *ast.Expr) (element *ast.Term, source ast.Ref, replace func(*ast.Term)) {
	if some, ok := scan.Terms.(*ast.SomeDecl); ok {
		if call, ok := some.Symbols[0].Value.(ast.Call); ok && len(call) == 3 {
			source, _ = call[2].Value.(ast.Ref)
			return call[1], source, func(narrowed *ast.Term) { call[2] = narrowed }
		}
	}
	if scan.IsAssignment() && len(scan.Operands()) == 2 {
		right := scan.Operand(1)
		if ref, ok := right.Value.(ast.Ref); ok && len(ref) > 1 {
			last := ref[len(ref)-1]
			if key, ok := last.Value.(ast.Var); ok && key.IsWildcard() {
				return scan.Operand(0), ref[:len(ref)-1], func(narrowed *ast.Term) { right.Value = ast.Ref{narrowed, last} }
			}
		}
	}
	return nil, nil, nil
}

// parseComparison recognizes `element.key == "value"`. It returns nil for any other expression.
func parseComparison(expr *ast.Expr, element *ast.Term) (key, value *ast.Term) {
	isComparison := expr.IsCall() && (expr.IsEquality() || expr.Operator().Equal(ast.Equal.Ref()))
	if !isComparison || len(expr.Operands()) != 2 {
		return nil, nil
	}
	_, isVariable := element.Value.(ast.Var)
	ref, _ := expr.Operand(0).Value.(ast.Ref)
	readsMember := len(ref) == 2 && ref[0].Equal(element) && isString(ref[1])
	if !isVariable || !readsMember || !isString(expr.Operand(1)) {
		return nil, nil
	}
	return ref[1].Copy(), expr.Operand(1).Copy()
}

func isString(term *ast.Term) bool {
	_, ok := term.Value.(ast.String)
	return ok
}

// indexes caches the index of each collection and key that one evaluation has scanned.
type indexes = simplelru.LRU[indexKey, map[ast.String][]*ast.Term]

// indexKey identifies a collection by its address in memory, and names the key by which its elements are grouped.
type indexKey struct {
	elements collection
	key      ast.Value
}

// maxIndexes bounds the memory of a policy that makes new collections in a loop.
const maxIndexes = 256

type indexesKey struct{}

func withIndexes(ctx context.Context) context.Context {
	// NewLRU fails only for a size below one.
	known, _ := simplelru.NewLRU[indexKey, map[ast.String][]*ast.Term](maxIndexes, nil)
	return context.WithValue(ctx, indexesKey{}, known)
}

// candidates returns the elements of source whose member under key equals value. If it cannot use an index, it returns
// the whole of source, which is always correct.
func candidates(known *indexes, source, key, value *ast.Term) *ast.Term {
	elements, isCollection := source.Value.(collection)
	text, isText := value.Value.(ast.String)
	if known == nil || !isCollection || !isText || !isString(key) {
		return source
	}
	groups, ok := known.Get(indexKey{elements, key.Value})
	if !ok {
		groups = group(elements, key)
		known.Add(indexKey{elements, key.Value}, groups)
	}
	if groups == nil {
		return source
	}
	return ast.ArrayTerm(groups[text]...)
}

// group builds the index of a collection: its elements by the string that each has under the key.
//
// It returns nil if the scan must visit every element. That is so if an element is not an object, and if one of the
// strings is a [placeholder], because a probe has to see the rule compare it.
func group(elements collection, key *ast.Term) map[ast.String][]*ast.Term {
	groups := map[ast.String][]*ast.Term{}
	indexable := true
	elements.Foreach(func(element *ast.Term) {
		object, ok := element.Value.(ast.Object)
		if !ok {
			indexable = false
			return
		}
		member := object.Get(key)
		if member == nil {
			return
		}
		if text, ok := member.Value.(ast.String); ok {
			groups[text] = append(groups[text], element)
			indexable = indexable && !strings.HasPrefix(string(text), placeholderPrefix)
		}
	})
	if !indexable {
		return nil
	}
	return groups
}
