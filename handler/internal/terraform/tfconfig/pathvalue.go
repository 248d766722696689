package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Past these, a path counts as computed.
const (
	maxPathLength = 1024
	maxLocalChain = 64
)

// origin is the directory with which a text starts.
type origin int

const (
	noOrigin origin = iota
	moduleOrigin
	// rootOrigin is path.root or path.cwd, since the engines work in the root module's directory.
	rootOrigin
)

// pathValue is as much of the start of an expression's text as can be worked out without running anything.
type pathValue struct {
	origin origin
	// text follows the origin.
	text     string
	complete bool
}

// then returns the value with another written after it.
func (v pathValue) then(next pathValue) pathValue {
	switch {
	case !v.complete:
		return v
	case v.origin == noOrigin && v.text == "":
		return next
	case v.origin == rootOrigin && v.text == "/" && next.origin == moduleOrigin:
		// path.module is relative to the root module.
		return next
	case next.origin != noOrigin || len(v.text)+len(next.text) > maxPathLength:
		return pathValue{origin: v.origin, text: v.text}
	}
	return pathValue{origin: v.origin, text: v.text + next.text, complete: next.complete}
}

// isOutside reports whether the value is an absolute path or one in a home directory, and so in no repository.
func (v pathValue) isOutside() bool {
	return v.origin == noOrigin && (strings.HasPrefix(v.text, "/") || strings.HasPrefix(v.text, "~"))
}

// evaluator works out the texts of one module's expressions.
type evaluator struct {
	locals map[string]hclsyntax.Expression
	values map[string]pathValue
	chain  int
}

func newEvaluator(locals map[string]hclsyntax.Expression) *evaluator {
	e := &evaluator{locals: locals, values: map[string]pathValue{}}
	// In a fixed order, so that a chain that is too long is always cut at the same place.
	for _, name := range slices.Sorted(maps.Keys(locals)) {
		e.local(name)
	}
	return e
}

func (e *evaluator) value(expr hclsyntax.Expression) pathValue {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if expr.Val.Type() == cty.String && expr.Val.IsKnown() && !expr.Val.IsNull() {
			text := expr.Val.AsString()
			return pathValue{text: text[:min(len(text), maxPathLength)], complete: len(text) <= maxPathLength}
		}
	case *hclsyntax.TemplateExpr:
		return e.join(expr.Parts)
	case *hclsyntax.TemplateWrapExpr:
		return e.value(expr.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return e.value(expr.Expression)
	case *hclsyntax.ScopeTraversalExpr:
		return e.reference(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		if functionName(expr) == "abspath" && len(expr.Args) == 1 {
			return absolute(e.value(expr.Args[0]))
		}
	}
	return pathValue{}
}

func (e *evaluator) join(parts []hclsyntax.Expression) pathValue {
	joined := pathValue{complete: true}
	for _, part := range parts {
		joined = joined.then(e.value(part))
		if !joined.complete {
			break
		}
	}
	return joined
}

func (e *evaluator) reference(traversal hcl.Traversal) pathValue {
	if len(traversal) != 2 {
		return pathValue{}
	}
	var name string
	switch step := traversal[1].(type) {
	case hcl.TraverseAttr:
		name = step.Name
	case hcl.TraverseIndex:
		name = e.value(&hclsyntax.LiteralValueExpr{Val: step.Key}).text
	}
	switch scope := traversal.RootName(); {
	case scope == "local":
		return e.local(name)
	case scope == "path" && name == "module":
		return pathValue{origin: moduleOrigin, complete: true}
	case scope == "path" && (name == "root" || name == "cwd"):
		return pathValue{origin: rootOrigin, complete: true}
	}
	return pathValue{}
}

func (e *evaluator) local(name string) pathValue {
	value, known := e.values[name]
	if known || e.chain == maxLocalChain {
		return value
	}
	// A local that refers to itself finds this.
	e.values[name] = pathValue{}
	e.chain++
	value = e.value(e.locals[name])
	e.chain--
	e.values[name] = value
	return value
}

// absolute returns a value as the engines take it for a path: from the root module, unless it has another origin.
func absolute(v pathValue) pathValue {
	if v.origin == noOrigin && !v.isOutside() {
		v.origin, v.text = rootOrigin, "/"+v.text
	}
	return v
}

func functionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}
