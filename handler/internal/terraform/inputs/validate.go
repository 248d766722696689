package inputs

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// hugeNumber matches text that a condition could convert to a number that takes minutes to print or divide.
var hugeNumber = regexp.MustCompile(`(^|[^0-9a-zA-Z])[0-9.]+[eEpP][+-]?[0-9]{5,}($|[^0-9a-zA-Z])`)

// scope evaluates validation blocks. When in doubt it accepts the value and leaves the decision to the plan, because a
// user has no way around a wrong refusal here.
type scope struct {
	context    *hcl.EvalContext
	iterations *int
}

func newScope(variables map[string]cty.Value) scope {
	for name, value := range variables {
		for _, part := range cty.DeepValues(value) {
			if part.Type() == cty.String && part.IsKnown() && !part.IsNull() && hugeNumber.MatchString(part.AsString()) {
				variables[name] = cty.DynamicVal
			}
		}
	}
	return scope{iterations: new(maxIterations), context: &hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(variables)},
		Functions: functions(),
	}}
}

// isFalse reports whether a condition is certainly false.
func (s scope) isFalse(condition string) bool {
	expr, diags := parseExpression(condition)
	if diags.HasErrors() || !s.canEvaluate(expr) {
		return false
	}
	result, known := s.evaluate(expr, cty.Bool)
	return known && result.False()
}

// canEvaluate reports whether the scope has every variable and function that expr refers to. Simply evaluating expr
// would not show that, because can() and try() would treat a missing function or local as a bad value.
func (s scope) canEvaluate(expr hclsyntax.Expression) bool {
	covered := true
	for _, reference := range expr.Variables() {
		covered = covered && reference.RootName() == "var"
	}
	visit(expr, func(node hclsyntax.Node) {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall {
			_, exists := s.context.Functions[call.Name]
			covered = covered && exists
		}
	})
	return covered
}

func (s scope) evaluate(expr hclsyntax.Expression, ty cty.Type) (value cty.Value, known bool) {
	// HCL panics on a few operations with mixed types. The plan will report those.
	defer func() { known = recover() == nil && known }()
	meterLoops(expr, s.iterations)
	value, diags := expr.Value(s.context)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, err := convert.Convert(value, ty)
	return value, err == nil && value.IsKnown() && !value.IsNull()
}

// message returns the validation's error message, with "…" wherever it would quote an input.
func (s scope) message(v Validation) string {
	if expr, diags := parseExpression(v.ErrorMessage); !diags.HasErrors() {
		if text := strings.TrimSpace(s.text(expr)); text != "" && text != gap {
			return strings.ReplaceAll(text, "\r\n", "\n")
		}
	}
	return "the module requires that " + strings.Join(strings.Fields(v.Condition), " ")
}

const gap = "…"

var formatVerb = regexp.MustCompile(`%[-+# 0-9.\[\]]*[a-zA-Z]`)

func (s scope) text(expr hclsyntax.Expression) string {
	if len(expr.Variables()) == 0 && s.canEvaluate(expr) {
		if value, known := s.evaluate(expr, cty.String); known {
			return value.AsString()
		}
	}
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range expr.Parts {
			text.WriteString(s.text(part))
		}
		return text.String()
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "format" && len(expr.Args) > 0 {
			return formatVerb.ReplaceAllString(s.text(expr.Args[0]), gap)
		}
	}
	return gap
}
