package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A path that exceeds these limits counts as computed.
const (
	maxPathLength = 1024
	maxLocalChain = 64
)

// origin is the directory that a path starts from.
type origin int

const (
	noOrigin origin = iota
	moduleOrigin
	// rootOrigin is path.root or path.cwd, since the engines work in the root module's directory.
	rootOrigin
)

// pathValue is the start of an expression's text, as far as it can be determined without running anything.
type pathValue struct {
	origin origin
	// text is the part after the origin.
	text     string
	complete bool
}

// then returns v with next appended.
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

// isOutside reports whether the value is an absolute path or a path in a home directory, and so outside the repository.
func (v pathValue) isOutside() bool {
	return v.origin == noOrigin && (strings.HasPrefix(v.text, "/") || strings.HasPrefix(v.text, "~"))
}

// evaluator determines the text of one module's expressions.
type evaluator struct {
	locals map[string]hclsyntax.Expression
	values map[string]pathValue
	chain  int
}

func newEvaluator(locals map[string]hclsyntax.Expression) *evaluator {
	e := &evaluator{locals: locals, values: map[string]pathValue{}}
	// Locals are evaluated in a fixed order, so that a chain that is too long is always cut at the same place.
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
	// This placeholder stops the recursion if the local refers to itself.
	e.values[name] = pathValue{}
	e.chain++
	value = e.value(e.locals[name])
	e.chain--
	e.values[name] = value
	return value
}

// absolute interprets a value as the engines interpret a path: relative to the root module, unless it has another
// origin.
func absolute(v pathValue) pathValue {
	if v.origin == noOrigin && !v.isOutside() {
		v.origin = rootOrigin
		v.text = "/" + v.text
	}
	return v
}

func functionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}
