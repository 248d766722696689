package inputs

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	// maxElements limits a collection in a default, because converting one takes quadratic time.
	maxElements = 2000
	// maxOperationSize keeps the result of arithmetic in a constant short enough to print.
	maxOperationSize = 32
	// maxIterations limits the total loop iterations of all the validations in one check.
	maxIterations = 50_000
)

var errTooManyElements = fmt.Errorf("a list or map here may have at most %d elements", maxElements)

// CheckConstant refuses a constant expression that could take far longer to evaluate than to read.
func CheckConstant(expr hcl.Expression) (err error) {
	native, isNative := expr.(hclsyntax.Expression)
	if !isNative {
		return nil
	}
	visit(native, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.ForExpr:
			err = errors.New(`a constant may not use "for"; write the value out`)
		case *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr:
			if err == nil && !isSimpleArithmetic(node) {
				err = errors.New("a constant may compute with a few plain numbers only; write the result out")
			}
		case *hclsyntax.TupleConsExpr:
			if len(node.Exprs) > maxElements {
				err = errTooManyElements
			}
		case *hclsyntax.ObjectConsExpr:
			if len(node.Items) > maxElements {
				err = errTooManyElements
			}
		}
	})
	return err
}

// isSimpleArithmetic reports whether an operation has few operands, none of which is a string. A string could convert
// to a number of any size.
func isSimpleArithmetic(operation hclsyntax.Node) bool {
	nodes, hasText := 0, false
	visit(operation, func(node hclsyntax.Node) {
		_, isText := node.(*hclsyntax.TemplateExpr)
		nodes++
		hasText = hasText || isText
	})
	return nodes <= maxOperationSize && !hasText
}

func checkElements(value cty.Value) error {
	for _, part := range cty.DeepValues(value) {
		if size(part) > maxElements {
			return errTooManyElements
		}
	}
	return nil
}

// meterLoops makes all the loops in expr draw on the same number of iterations. A loop that would exceed the number
// evaluates to unknown.
func meterLoops(expr hclsyntax.Expression, left *int) {
	visit(expr, func(node hclsyntax.Node) {
		if loop, isLoop := node.(*hclsyntax.ForExpr); isLoop {
			// The collection is wrapped in parentheses so that a walk of the syntax tree still visits it.
			inner := &hclsyntax.ParenthesesExpr{Expression: loop.CollExpr, SrcRange: loop.CollExpr.Range()}
			loop.CollExpr = meteredCollection{Expression: inner, left: left}
		}
	})
}

type meteredCollection struct {
	hclsyntax.Expression
	left *int
}

// Value implements [hcl.Expression].
func (m meteredCollection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := m.Expression.Value(ctx)
	*m.left -= size(value)
	if *m.left < 0 {
		return cty.DynamicVal, nil
	}
	return value, diags
}

func size(value cty.Value) int {
	if value.IsNull() || !value.IsKnown() || !value.CanIterateElements() {
		return 0
	}
	return value.LengthInt()
}

func visit(root hclsyntax.Node, each func(hclsyntax.Node)) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		each(node)
		return nil
	})
}
