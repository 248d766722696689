package evaluator

import (
	"context"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/types"
)

// Most rules start by scanning all resources for one type:
//
//	some r in resources        (or r := resources[_])
//	r.type == "aws_vpc"
//
// The compiler makes such a scan range over narrow(resources, "type", "aws_vpc"), which answers from an index. The
// comparison stays in the rule, so narrow only has to return no less than the elements that pass it.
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

// narrowScans rewrites the scans of the compiler's modules. It runs when imports are resolved.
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

func narrowScan(compiler *ast.Compiler, scan, test *ast.Expr) {
	if scan.Negated || test.Negated || len(scan.With) > 0 || len(test.With) > 0 {
		return
	}
	element, source, replace := scanned(scan)
	// Only the input and a rule's value stay the same from one scan to the next.
	if source == nil || !source.IsGround() ||
		(!source.HasPrefix(ast.InputRootRef) && len(compiler.GetRulesExact(source)) == 0) {
		return
	}
	if key, value := compared(test, element); key != nil {
		operator, collection := ast.NewTerm(narrow.Decl.Ref()), ast.NewTerm(source).SetLocation(scan.Location)
		replace(ast.CallTerm(operator.SetLocation(scan.Location), collection, key, value).SetLocation(scan.Location))
	}
}

// scanned takes apart the two forms of scan that bind no key, and so cannot notice a shorter collection.
func scanned(scan *ast.Expr) (element *ast.Term, source ast.Ref, replace func(*ast.Term)) {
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

// compared takes apart element.key == "value".
func compared(test *ast.Expr, element *ast.Term) (key, value *ast.Term) {
	if !test.IsCall() || len(test.Operands()) != 2 || (!test.IsEquality() && !test.Operator().Equal(ast.Equal.Ref())) {
		return nil, nil
	}
	_, isVariable := element.Value.(ast.Var)
	ref, _ := test.Operand(0).Value.(ast.Ref)
	if !isVariable || len(ref) != 2 || !ref[0].Equal(element) || !isString(ref[1]) || !isString(test.Operand(1)) {
		return nil, nil
	}
	return ref[1].Copy(), test.Operand(1).Copy()
}

func isString(term *ast.Term) bool {
	_, ok := term.Value.(ast.String)
	return ok
}

// indexes holds one session's collections, by identity, each grouped by the text under one key of its elements.
type indexes = simplelru.LRU[indexKey, map[ast.String][]*ast.Term]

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
