package evaluator

import (
	"context"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Decision is one boolean rule of a compiled bundle. It is safe for concurrent use.
type Decision struct {
	program *Program
	rule    ast.Ref
}

// CompileDecision compiles a bundle in order to query one rule, such as data.terraform.analysis.allow. The bundle must
// define that rule, and needs no deny rule.
func CompileDecision(ctx context.Context, bundle Bundle, rule string) (*Decision, error) {
	ref, err := ast.ParseRef(rule)
	if err != nil {
		return nil, fmt.Errorf("parse the rule name %q: %w", rule, err)
	}
	program, err := compile(ctx, bundle)
	if err != nil {
		return nil, err
	}
	if len(program.compiler.GetRulesExact(ref)) == 0 {
		return nil, problem.New(problem.Invalid, "no_rules", "The bundle does not define %s. Add that rule.", rule)
	}
	return &Decision{program: program, rule: ref}, nil
}

// Allows reports whether the rule is true for a plan document. An undefined rule counts as false, and a value other
// than a boolean is an error.
func (d *Decision) Allows(ctx context.Context, document map[string]any) (bool, error) {
	in := newInputs(document, Subject{})
	return withQuerier(ctx, d.program, in, Guardrail{}, func(ctx context.Context, q *querier) (bool, error) {
		value, err := q.value(ctx, d.rule)
		if err != nil || value == nil {
			return false, err
		}
		allowed, ok := value.(ast.Boolean)
		if !ok {
			return false, fmt.Errorf("%s must be a boolean, but its type is %s", d.rule, ast.ValueName(value))
		}
		return bool(allowed), nil
	})
}
