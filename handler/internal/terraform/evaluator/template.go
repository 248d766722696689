package evaluator

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// template is the message of one definition of a check, as the source has it: a fixed text, or a format for sprintf.
type template struct {
	text      string
	arguments int
}

// filled returns the message that the template gives if every argument is the address.
func (t template) filled(address string) string {
	if t.arguments == 0 {
		return t.text
	}
	return fmt.Sprintf(t.text, slices.Repeat([]any{address}, t.arguments)...)
}

// matchesTemplate reports whether a finding's message consists only of the check's own text and the finding's address.
// Such a message cannot hold any other value from the plan.
func (c check) matchesTemplate(f rules.Finding) bool {
	return slices.ContainsFunc(c.templates, func(t template) bool { return t.filled(f.Address) == f.Message })
}

// templatesOf returns the template of a parsed definition. It returns nothing unless the message is a string literal,
// or a call of sprintf with a literal format.
func templatesOf(rule *ast.Rule) []template {
	message := assigned(rule.Body, rule.Head.Key)
	if result, isObject := message.(ast.Object); isObject {
		message = assigned(rule.Body, result.Get(ast.InternedTerm("msg")))
	}
	switch message := message.(type) {
	case ast.String:
		return []template{{text: string(message)}}
	case ast.Call:
		if len(message) != 3 || message[0].String() != ast.Sprintf.Name {
			return nil
		}
		format, isText := message[1].Value.(ast.String)
		if arguments, isList := message[2].Value.(*ast.Array); isText && isList {
			return []template{{text: string(format), arguments: arguments.Len()}}
		}
	}
	return nil
}

// assigned returns the value that a body assigns to a variable. If the term is not assigned there, it returns the
// term's own value.
func assigned(body ast.Body, term *ast.Term) ast.Value {
	if term == nil {
		return nil
	}
	for _, expr := range body {
		if (expr.IsAssignment() || expr.IsEquality()) && len(expr.Operands()) == 2 && expr.Operand(0).Equal(term) {
			return expr.Operand(1).Value
		}
	}
	return term.Value
}
